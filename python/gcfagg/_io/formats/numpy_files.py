""".npy and .npz files. Arrays of Python objects are pickles, and are refused unread."""

from __future__ import annotations

import io
import math
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy import sparse

from ..._data.errors import DataError
from ..sizes import SizeLimit
from .checks import checked

_LONGEST_HEADER = 1 << 14


def read_npy(path: Path, limit: SizeLimit, notes: list[str]) -> dict[str, Any]:
    with path.open("rb") as file:
        shape, fortran_order, dtype = _header(file, str(path))
        size = math.prod(shape) * dtype.itemsize
        if file.tell() + size > path.stat().st_size:
            raise EOFError(f"it declares {size} bytes of values, but is {path.stat().st_size} bytes long")
    can_map = size > 0 and (len(shape) == 2 or (len(shape) > 2 and not fortran_order))
    if not can_map:
        limit.add_array(shape, dtype.itemsize, path)
    return {"": np.load(path, mmap_mode="r" if can_map else None, allow_pickle=False)}


def read_npz(path: Path, limit: SizeLimit, notes: list[str]) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        members = archive.namelist()
        if any(member.endswith(".pkl") for member in members):
            raise pickled(str(path))
        if not all(member.endswith(".npy") for member in members):
            raise DataError(
                f"{path} is a zip archive, but not an .npz or .xlsx file. Save spreadsheets as .xlsx, or "
                "unpack the archive."
            )
        for member in members:
            with archive.open(member) as file:
                shape, _, dtype = _header(file, f"'{member[:-4]}' in {path}")
            limit.add_array(shape, dtype.itemsize, path)
    with np.load(path, allow_pickle=False) as arrays:
        if not {"format", "shape", "data"} <= set(arrays):
            return dict(arrays)
        limit.add_sparse(arrays["shape"], path)
    return {"": checked(sparse.load_npz(path)).tocsr()}


def pickled(what: str) -> DataError:
    return DataError(
        f"{what} is pickled, and is not opened because a pickle can run any code. Save each view as a plain "
        "numeric array (numpy.save or numpy.savez), and text with astype(str)."
    )


def _header(file: IO[bytes], what: str) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The declared shape, whether it is in Fortran's order, and the type. Leaves the file at the values."""
    npy = np.lib.format
    start = io.BytesIO(file.read(_LONGEST_HEADER))  # numpy would read whatever length is declared
    read = npy.read_array_header_1_0 if npy.read_magic(start) == (1, 0) else npy.read_array_header_2_0
    shape, fortran_order, dtype = read(start)
    file.seek(start.tell())
    if dtype.hasobject:
        raise pickled(what)
    return shape, fortran_order, dtype
