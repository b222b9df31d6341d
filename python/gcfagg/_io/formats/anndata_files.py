""".h5ad and .h5mu files. anndata decodes each part, and only the parts that are used."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
from scipy import sparse

from ..._data.cells import Cells, unpack
from ..._data.errors import import_extra
from ..options import Options
from ..sizes import SizeLimit
from .checks import checked
from .hdf5 import declare, member


def holds(file: h5py.File) -> bool:
    """By what it calls itself or, before anndata 0.8, by the tables that every such file has."""
    tables = [file.get(name) for name in ("obs", "var")]
    return file.attrs.get("encoding-type") in ("anndata", "MuData") or all(
        table is not None and ("_index" in table.attrs or _is_records(table)) for table in tables
    )


def _is_records(node: Any) -> bool:
    return isinstance(node, h5py.Dataset) and node.dtype.names is not None


def read(path: Path, options: Options, limit: SizeLimit) -> Cells:
    anndata = import_extra("anndata", "single-cell", f"Reading {path.name}")
    with h5py.File(path, "r") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", anndata.OldFormatWarning)
        if _is_records(file["obs"]):  # before anndata 0.7, whose parts cannot be decoded one by one
            declare(file, limit, path)
            warnings.simplefilter("ignore", FutureWarning)  # on graphs that it moves out of uns
            data = anndata.read_h5ad(path)
            for matrix in (data.X, getattr(data.raw, "X", None), *data.layers.values()):
                checked(matrix)
        else:
            data = (_StoredMuData if "mod" in file else _StoredAnnData)(file, limit, path)
        return unpack(data, options.layer, options.views, path.stem)


class _Parts(Mapping[str, Any]):
    """The members of a group, each counted and decoded when it is first asked for."""

    def __init__(self, group: Any, limit: SizeLimit, path: Path) -> None:
        self._group, self._limit, self._path = group, limit, path
        self._decoded: dict[str, Any] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._group)

    def __len__(self) -> int:
        return len(self._group)

    def __contains__(self, name: object) -> bool:
        return name in self._group

    def __getitem__(self, name: str) -> Any:
        from anndata.io import read_elem

        if name not in self._decoded:
            node = member(self._group, name)
            declare(node, self._limit, self._path)
            value = read_elem(node)
            self._decoded[name] = checked(value).tocsr() if sparse.issparse(value) else value
        return self._decoded[name]

    def within(self, name: str) -> tuple[Any, SizeLimit, Path]:
        return member(self._group, name) if name in self else {}, self._limit, self._path


class _StoredAnnData:
    """Stands for the AnnData in a group."""

    def __init__(self, group: h5py.Group, limit: SizeLimit, path: Path) -> None:
        self._parts = parts = _Parts(group, limit, path)
        self.layers, self.obsm, self.uns = (_Parts(*parts.within(name)) for name in ("layers", "obsm", "uns"))

    X = property(lambda self: self._parts.get("X") if "X" in self._parts else None)
    obs = property(lambda self: self._parts["obs"])
    var = property(lambda self: self._parts["var"])

    @cached_property
    def raw(self) -> _StoredAnnData | None:
        group, limit, path = self._parts.within("raw")
        return _StoredAnnData(group, limit, path) if isinstance(group, h5py.Group) else None


class _StoredMuData:
    def __init__(self, file: h5py.File, limit: SizeLimit, path: Path) -> None:
        self.obs = _Parts(file, limit, path)["obs"]
        group = member(file, "mod")
        order = dict.fromkeys(name for name in (*group.attrs.get("mod-order", ()), *group) if name in group)
        self.mod = {name: _StoredAnnData(member(group, name), limit, path) for name in order}
