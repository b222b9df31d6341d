"""MATLAB version 7.3 files, and plain HDF5, read by h5py."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from ..sizes import SizeLimit
from ..variable import Unreadable
from .checks import checked

_DEEPEST = 6  # references and links can form loops


def read(path: Path, limit: SizeLimit, notes: list[str]) -> dict[str, Any]:
    with h5py.File(path, "r") as file:
        nodes = dict(_members(file, "", 0))
        for node in nodes.values():
            _declare_variable(node, limit, path, 0)
        return {name: _convert(node) for name, node in nodes.items()}


def declare(node: h5py.Group | h5py.Dataset, limit: SizeLimit, path: Path, depth: int = 0) -> None:
    """Add the unpacked size of a dataset, or of a whole group, to `limit`. External storage is refused."""
    if depth > _DEEPEST:
        raise ValueError("its groups are nested too deeply")
    if isinstance(node, h5py.Group):
        for name in node:
            declare(member(node, name), limit, path, depth + 1)
        return
    if node.external or node.is_virtual:
        raise ValueError(f"{node.name} keeps its values in another file")
    limit.add_chunked(node.shape or (), node.chunks or (), node.dtype, path)


def member(group: h5py.Group, name: str) -> Any:
    if isinstance(group.get(name, getlink=True), h5py.ExternalLink):
        raise ValueError(f"{name} keeps its values in another file")
    return group[name]


def _members(group: h5py.Group, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    """Yield the name and node of each variable. A struct's fields become variables of their own."""
    for name in group:
        if name.startswith("#") or not isinstance(group.get(name, getlink=True), h5py.HardLink):
            continue
        node = group[name]
        if isinstance(node, h5py.Group) and not _is_sparse(node) and depth < _DEEPEST:
            yield from _members(node, f"{prefix}{name}.", depth + 1)
        else:
            yield prefix + name, node


def _declare_variable(node: Any, limit: SizeLimit, path: Path, depth: int) -> None:
    """Add all that `_convert` will read to `limit`, counting each part before it is opened."""
    if depth > _DEEPEST:
        raise ValueError("its cells are nested too deeply")
    if _is_sparse(node):
        limit.add_sparse([node.attrs["MATLAB_sparse"]], path)
        declare(node, limit, path)
    elif isinstance(node, h5py.Dataset):
        declare(node, limit, path)
        for item in _cell_items(node) or ():
            _declare_variable(item, limit, path, depth + 1)


def _is_sparse(node: Any) -> bool:
    return isinstance(node, h5py.Group) and "MATLAB_sparse" in node.attrs


def _cell_items(node: h5py.Dataset) -> list[Any] | None:
    return [node.file[item] for item in np.ravel(node[()])] if h5py.check_ref_dtype(node.dtype) else None


def _convert(node: Any) -> Any:
    if _is_sparse(node):
        starts = node["jc"][()].astype(np.int64)
        values, rows = (node[part][()] if part in node else np.zeros(0) for part in ("data", "ir"))
        shape = int(node.attrs["MATLAB_sparse"]), len(starts) - 1
        return checked(sparse.csc_matrix((values, rows.astype(np.int64), starts), shape=shape))
    if not isinstance(node, h5py.Dataset):
        return Unreadable("struct")
    if "MATLAB_object_decode" in node.attrs:
        return Unreadable("MATLAB object")
    if node.attrs.get("MATLAB_empty") or node.shape is None:
        return np.zeros((0, 0))
    if (items := _cell_items(node)) is not None:
        return _convert(items[0]) if len(items) == 1 else list(map(_convert, items))
    if h5py.check_string_dtype(node.dtype):
        return np.asarray(node.asstr()[()], str)
    if node.dtype.kind not in "biuf":
        return Unreadable("complex or compound values")
    values = np.asarray(node[()])
    if "MATLAB_class" not in node.attrs:
        return values
    if node.attrs["MATLAB_class"] in (b"char", "char"):
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in np.atleast_2d(values.T)])
    return values.T  # MATLAB stores its axes in reverse
