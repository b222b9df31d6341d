"""AnnData and MuData in .h5ad, .h5mu and .zarr. Each element is decoded only when it is needed."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import h5py
from scipy import sparse

from ..._data.cells import Cells, Request, unpack
from ..._data.errors import DataError, import_extra
from ..._data.spool import from_storage
from ..sizes import SizeLimit
from . import hdf5, zarr_stores
from .checks import checked


def holds(file: Any) -> bool:
    """Whether this is AnnData or MuData, by its encoding-type or, before anndata 0.8, by its obs and var."""
    return file.attrs.get("encoding-type") in ("anndata", "MuData") or all(
        table is not None and ("_index" in table.attrs or _is_records(table))
        for table in map(file.get, ("obs", "var"))
    )


def _is_records(node: Any) -> bool:
    return isinstance(node, h5py.Dataset) and node.dtype.names is not None


def read(path: Path, request: Request, limit: SizeLimit) -> Cells:
    anndata = import_extra("anndata", "single-cell", f"Reading {path.name}")
    with h5py.File(path, "r") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", anndata.OldFormatWarning)
        if not _is_records(file["obs"]):
            return unpack(_stored(file, partial(hdf5.declare, limit=limit, path=path)), request)
        hdf5.declare(file, limit, path)  # files from before anndata 0.7 can only be read whole
        warnings.simplefilter("ignore", FutureWarning)  # anndata warns as it moves graphs out of uns
        data = anndata.read_h5ad(path)
        for matrix in (data.X, getattr(data.raw, "X", None), *data.layers.values()):
            checked(matrix)
        return unpack(data, request)


def read_zarr(path: Path, request: Request, limit: SizeLimit) -> Cells:
    import_extra("anndata", "single-cell", f"Reading {path.name}")
    if not holds(store := zarr_stores.open_store(path)):
        raise DataError(f"{path} is a Zarr store, but no AnnData or MuData. Give the folder of one.")
    return unpack(_stored(store, partial(zarr_stores.declare, limit=limit, path=path)), request)


def _stored(group: Any, declare: Callable[[Any], None]) -> _StoredAnnData | _StoredMuData:
    def decode(node: Any) -> Any:
        from anndata.io import read_elem

        declare(node)
        encoding = node.attrs.get("encoding-type")
        if encoding in ("csr_matrix", "csc_matrix"):
            return from_storage(node, encoding[:3], tuple(map(int, node.attrs["shape"])))
        if getattr(node, "ndim", 0) == 2 and node.dtype.kind in "biuf":
            return from_storage(node)
        value = read_elem(node)
        return checked(value).tocsr() if sparse.issparse(value) else value

    return (_StoredMuData if "mod" in group else _StoredAnnData)(group, decode)


def _member(group: Any, name: str) -> Any:
    """A member of the group, or an empty dict if there is none of that name."""
    if name not in group:
        return {}
    return hdf5.member(group, name) if isinstance(group, h5py.Group) else group[name]


class _Parts(Mapping[str, Any]):
    """The members of a group, each decoded when it is first asked for."""

    def __init__(self, group: Any, decode: Callable[[Any], Any]) -> None:
        self._group, self._decode = group, decode
        self._decoded: dict[str, Any] = {}

    def __iter__(self) -> Iterator[str]:
        order = getattr(self._group, "attrs", {}).get("mod-order", ())
        return iter(dict.fromkeys(name for name in (*order, *sorted(self._group)) if name in self))

    def __len__(self) -> int:
        return len(self._group)

    def __contains__(self, name: object) -> bool:
        return name in self._group

    def get(self, name: str, default: Any = None) -> Any:
        """Overridden because `Mapping.get` would mistake a damaged member's KeyError for absence."""
        if name not in self:
            return default
        return self[name]

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        if name not in self._decoded:
            self._decoded[name] = self._decode(_member(self._group, name))
        return self._decoded[name]


class _StoredAnnData:
    """A lazy stand-in for the AnnData that is stored in a group."""

    def __init__(self, group: Any, decode: Callable[[Any], Any]) -> None:
        self._group, self._decode, self._parts = group, decode, _Parts(group, decode)
        self.layers, self.obsm, self.uns = (
            _Parts(_member(group, name), decode) for name in ("layers", "obsm", "uns")
        )

    X = property(lambda self: self._parts.get("X"))
    obs = property(lambda self: self._parts["obs"])
    var = property(lambda self: self._parts["var"])

    @cached_property
    def raw(self) -> _StoredAnnData | None:
        group = _member(self._group, "raw")  # may also be an array that encodes None
        return _StoredAnnData(group, self._decode) if hasattr(group, "keys") and "X" in group else None


class _StoredMuData:
    def __init__(self, group: Any, decode: Callable[[Any], Any]) -> None:
        self.obs = _Parts(group, decode)["obs"]
        self.mod = _Parts(_member(group, "mod"), partial(_StoredAnnData, decode=decode))
