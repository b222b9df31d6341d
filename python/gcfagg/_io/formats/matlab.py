"""MATLAB files up to version 7, read by scipy."""

from __future__ import annotations

import io
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from scipy import sparse
from scipy.io import loadmat, matlab, whosmat

from ..sizes import SizeLimit
from ..variable import Unreadable
from .checks import as_sparse_arrays, checked

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_SPARSE = 5  # the array class of sparse matrices
_MOST_STRUCT_ITEMS = 64
_SPARSE_KIND = as_sparse_arrays(loadmat)


def read(path: Path, limit: SizeLimit, notes: list[str]) -> dict[str, Any]:
    with path.open("rb") as file:
        if matlab.matfile_version(file)[0] == 0:  # version 4 has neither compression nor cells
            for _, shape, kind in whosmat(file):
                if kind == "sparse":
                    limit.add_sparse(shape, path)
                else:
                    limit.add_array(shape, 8, path)
            limit.add(path.stat().st_size, path)
            contents = loadmat(file, **_SPARSE_KIND)
        else:
            contents = loadmat(_unpacked(file, path, limit, notes), **_SPARSE_KIND)
    named = ((name, value) for name, value in contents.items() if not name.startswith("__"))
    return dict(field for name, value in named for field in _fields(name, value))


def _unpacked(file: BinaryIO, path: Path, limit: SizeLimit, notes: list[str]) -> io.BytesIO:
    """The file decompressed and without trailing bytes. Declared sizes are added to `limit` first."""
    file.seek(0)
    plain, header = io.BytesIO(), file.read(_HEADER_BYTES)
    plain.write(header)
    tag = struct.Struct("<II" if header[-2:] == b"IM" else ">II")
    for where, length in _variables(file, tag, path, limit, notes):
        file.seek(where)
        kind, stored = tag.unpack(file.read(tag.size))
        variable = file.read(stored)
        if kind == _COMPRESSED:
            # Asking for one byte more makes zlib go on to the checksum.
            variable = zlib.decompressobj().decompress(variable, tag.size + length + 1)
        contents = memoryview(variable)[tag.size * (kind == _COMPRESSED) :]
        if len(contents) != length:
            raise EOFError("a variable is not as long as it declares")
        _declare_matrix(contents, tag, limit, path)
        plain.writelines([tag.pack(_MATRIX, length), contents])
    return plain


def _variables(
    file: BinaryIO, tag: struct.Struct, path: Path, limit: SizeLimit, notes: list[str]
) -> list[tuple[int, int]]:
    """Each variable's offset in the file, and its decompressed length."""
    size, end, found = path.stat().st_size, _HEADER_BYTES, []
    while end < size:
        file.seek(start := end)
        kind, stored = tag.unpack(file.read(tag.size).ljust(tag.size, b"\0"))
        if kind not in (_MATRIX, _COMPRESSED):
            notes.append(f"{path.name} has {size - end} stray bytes after its last variable.")
            break
        end += tag.size + stored
        if end > size:
            raise EOFError(f"it ends at byte {size}, inside a variable that runs to byte {end}")
        if kind == _COMPRESSED:
            stored = tag.unpack(zlib.decompressobj().decompress(file.read(min(stored, 4096)), tag.size))[1]
        limit.add(stored, path)
        found.append((start, stored))
    if not found and size != _HEADER_BYTES:
        raise EOFError("no variable follows its header")
    return found


def _declare_matrix(contents: memoryview, tag: struct.Struct, limit: SizeLimit, path: Path) -> None:
    """Add to `limit` the arrays that scipy allocates before it reads their values, in nested cells too."""
    order, parts = tag.format[0], list(_elements(contents, tag))
    if len(parts) < 2:  # an empty cell
        return
    kind = struct.unpack_from(f"{order}I", parts[0][1])[0] & 0xFF
    if kind == _SPARSE:
        limit.add_sparse(np.frombuffer(parts[1][1], f"{order}i4"), path)
    elif kind < _SPARSE:  # cells, structs, objects and text
        limit.add_array(np.frombuffer(parts[1][1], f"{order}i4"), 8, path)
    for kind, inner in parts:
        if kind == _MATRIX:
            _declare_matrix(inner, tag, limit, path)


def _elements(contents: memoryview, tag: struct.Struct) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at + tag.size <= len(contents):
        kind, length = tag.unpack_from(contents, at)
        at += tag.size
        if kind >> 16:  # up to four bytes, which lie in the tag itself
            yield kind & 0xFFFF, contents[at - 4 : at]
            continue
        if at + length > len(contents):
            raise EOFError(f"a part declares {length} bytes, more than its variable holds")
        yield kind, contents[at : at + length]
        at += length + -length % 8


def _fields(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield a variable's name and value or, for a struct, those of each of its fields."""
    if type(value) is not np.ndarray or not value.dtype.names or not 0 < value.size <= _MOST_STRUCT_ITEMS:
        yield name, _convert(value)
        return
    for i, record in enumerate(value.ravel(order="F"), 1):
        for field in value.dtype.names:
            yield from _fields(f"{name}({i}).{field}" if value.size > 1 else f"{name}.{field}", record[field])


def _convert(value: Any) -> Any:
    if sparse.issparse(value):
        return checked(sparse.csc_matrix(value))
    if type(value) is not np.ndarray:
        return Unreadable("MATLAB object")
    if value.dtype.names:
        return Unreadable("struct")
    if value.dtype == object:
        items = [_convert(item) for item in value.ravel(order="F")]
        return items[0] if len(items) == 1 else items
    return value
