"""MATLAB files up to version 7, read by scipy."""

from __future__ import annotations

import inspect
import io
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from scipy import sparse
from scipy.io import loadmat, matlab

from ..sizes import SizeLimit
from ..variable import Unreadable

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_MOST_STRUCT_ITEMS = 64
# scipy 1.18 warns unless this is given, and before 1.15 it is not known.
_SPARSE_KIND = {"spmatrix": False} if "spmatrix" in inspect.signature(loadmat).parameters else {}


def read(path: Path, limit: SizeLimit, notes: list[str]) -> dict[str, Any]:
    size = path.stat().st_size
    with path.open("rb") as file:
        if matlab.matfile_version(file)[0] == 0:  # version 4 has no compression
            limit.add(size, path)
            end = size
        else:
            end = _end_of_variables(file, size, path, limit)
        file.seek(0)
        contents = loadmat(file if end == size else io.BytesIO(file.read(end)), **_SPARSE_KIND)
    if end < size:
        notes.append(f"{path.name} has {size - end} stray bytes after its last variable.")
    named = ((name, value) for name, value in contents.items() if not name.startswith("__"))
    return dict(field for name, value in named for field in _fields(name, value))


def _end_of_variables(file: BinaryIO, size: int, path: Path, limit: SizeLimit) -> int:
    """Walk the variables' tags, for scipy tells neither the size of a cell nor where the variables stop."""
    file.seek(_HEADER_BYTES - 2)
    tag = struct.Struct("<II" if file.read(2) == b"IM" else ">II")
    end = _HEADER_BYTES
    while end < size:
        file.seek(end)
        kind, stored = tag.unpack(file.read(tag.size).ljust(tag.size, b"\0"))
        if kind not in (_MATRIX, _COMPRESSED):
            break
        end += tag.size + stored
        if end > size:
            raise EOFError(f"it ends at byte {size}, inside a variable that runs to byte {end}")
        if kind == _COMPRESSED:
            stored = tag.unpack(zlib.decompressobj().decompress(file.read(min(stored, 4096)), tag.size))[1]
        limit.add(stored, path)
    if end <= _HEADER_BYTES != size:
        raise EOFError("no variable follows its header")
    return end


def _fields(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A struct's fields become variables of their own."""
    if type(value) is not np.ndarray or not value.dtype.names or not 0 < value.size <= _MOST_STRUCT_ITEMS:
        yield name, _convert(value)
        return
    for i, record in enumerate(value.ravel(order="F"), 1):
        for field in value.dtype.names:
            yield from _fields(f"{name}({i}).{field}" if value.size > 1 else f"{name}.{field}", record[field])


def _convert(value: Any) -> Any:
    if sparse.issparse(value):
        value = sparse.csc_matrix(value)
        value.check_format(full_check=True)
        return value
    if type(value) is not np.ndarray:
        return Unreadable("MATLAB object")
    if value.dtype.names:
        return Unreadable("struct")
    if value.dtype == object:
        items = [_convert(item) for item in value.ravel(order="F")]
        return items[0] if len(items) == 1 else items
    return value
