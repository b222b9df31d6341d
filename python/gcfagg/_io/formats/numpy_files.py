""".npy and .npz files. Arrays of Python objects are pickles, and are refused unread."""

from __future__ import annotations

import math
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy import sparse

from ..._data.errors import DataError
from ..sizes import SizeLimit


def read_npy(path: Path, limit: SizeLimit, notes: list[str]) -> dict[str, Any]:
    with path.open("rb") as file:
        size, can_map = _header(file, str(path))
        if file.tell() + size > path.stat().st_size:
            raise EOFError(f"it declares {size} bytes of values, but is {path.stat().st_size} bytes long")
    if not can_map:
        limit.add(size, path)
    return {"": np.load(path, mmap_mode="r" if can_map else None, allow_pickle=False)}


def read_npz(path: Path, limit: SizeLimit, notes: list[str]) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        members = archive.namelist()
        if any(member.endswith(".pkl") for member in members):
            raise pickled(str(path))
        if not all(member.endswith(".npy") for member in members):
            raise DataError(
                f"{path} is a spreadsheet or a zip archive, not an .npz file. Save each sheet as CSV, or "
                "unpack the archive."
            )
        for member in members:
            with archive.open(member) as file:
                limit.add(_header(file, f"'{member[:-4]}' in {path}")[0], path)
    if {"format.npy", "shape.npy", "data.npy"} <= set(members):
        matrix = sparse.load_npz(path)
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
        return {"": matrix.tocsr()}
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)


def pickled(what: str) -> DataError:
    return DataError(
        f"{what} is pickled, and is not opened because a pickle can run any code. Save each view as a plain "
        "numeric array (numpy.save or numpy.savez), and text with astype(str)."
    )


def _header(file: IO[bytes], what: str) -> tuple[int, bool]:
    """The declared size, and whether a memory map of it can serve as a view."""
    npy = np.lib.format
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, fortran_order, dtype = read(file)
    if dtype.hasobject:
        raise pickled(what)
    size = math.prod(shape) * dtype.itemsize
    return size, size > 0 and (len(shape) == 2 or (len(shape) > 2 and not fortran_order))
