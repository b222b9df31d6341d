"""Large matrices in temporary memory maps, which the system pages in and out as it needs."""

from __future__ import annotations

import errno
import math
import mmap
import os
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._blocks import dense_blocks
from .errors import DataError

_LARGEST_IN_MEMORY = 2**26  # bytes
_TRANSPOSING_PASSES = 16  # for CSC to CSR: each pass scans the whole matrix, and holds 1/16 of its rows


def is_large(n_bytes: float) -> bool:
    return n_bytes > _LARGEST_IN_MEMORY


def is_mapped(matrix: Any) -> bool:
    """Whether the matrix's values are memory-mapped."""
    owner = matrix.data if sparse.issparse(matrix) else matrix
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    return isinstance(owner, mmap.mmap)


def mapped_files(matrices: Iterable[Any]) -> list[Path]:
    """The paths of the files from which the matrices are memory-mapped. Temporary maps have none."""
    files = []
    for matrix in matrices:
        owner = matrix.data if sparse.issparse(matrix) else matrix
        while isinstance(owner, np.ndarray) and not isinstance(owner, np.memmap):
            owner = owner.base
        if isinstance(owner, np.memmap) and owner.filename:
            files.append(Path(owner.filename))
    return files


class Spool:
    """A temporary file without a name, which lasts as long as the arrays that are mapped from it."""

    def __enter__(self) -> Spool:
        self._file = tempfile.TemporaryFile()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with suppress(OSError):  # closing repeats a write that has failed
            self._file.close()
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DataError(
                f"Large data is unpacked into {tempfile.gettempdir()}, which is full. Set TMPDIR to a folder "
                "on a disk with more room."
            ) from error

    def write(self, values: np.ndarray) -> slice:
        """Append the values, aligned for their dtype, and return their range of bytes in the file."""
        start = self._file.seek(-self._file.tell() % values.dtype.alignment, os.SEEK_CUR)
        self._file.write(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
        return slice(start, self._file.tell())

    def mapped(self, dtype: DTypeLike = np.uint8) -> np.ndarray:
        """Map the whole file. The result is not an np.memmap, which joblib would try to reopen by name."""
        self._file.flush()
        return np.frombuffer(mmap.mmap(self._file.fileno(), 0) if self._file.tell() else bytearray(), dtype)


def stacked(blocks: Iterable[Any]) -> Any:
    """Stack arrays or CSR matrices of one dtype vertically, in a temporary memory map."""
    with Spool() as values, Spool() as columns:
        n_rows, counts = 0, [np.zeros(1, np.int64)]
        for block in blocks:
            n_rows += block.shape[0]
            values.write(block.data if sparse.issparse(block) else block)
            if sparse.issparse(block):
                columns.write(block.indices.astype(np.int32, copy=False))
                counts.append(np.diff(block.indptr))
        cells, shape = values.mapped(block.dtype), (n_rows, *block.shape[1:])
        indices = columns.mapped(np.int32)
    if not sparse.issparse(block):
        return cells.reshape(shape)
    return _compressed(sparse.csr_matrix, cells, indices, np.concatenate(counts).cumsum(), shape)


def _compressed(kind: type, values: Any, indices: Any, starts: np.ndarray, shape: tuple[int, ...]) -> Any:
    """Build a CSR or CSC matrix. Mapped indices are cast on disk, since scipy would cast them in memory."""
    wanted = np.int32 if max(len(values), *shape) <= np.iinfo(np.int32).max else np.int64
    if indices.dtype != wanted and is_mapped(indices) and 0 <= indices.min() <= indices.max() < max(shape):
        indices = stacked(indices[part].astype(wanted) for part in dense_blocks(len(indices), 1))
    return kind((values, indices, starts), shape=shape)


def from_storage(stored: Any, layout: str = "", shape: tuple[int, ...] = ()) -> Any:
    """Read an HDF5 or Zarr array, into a temporary memory map if it is large.

    With `layout` "csr" or "csc", `stored` is the group of a sparse matrix of `shape`, and the result is CSR.
    """
    if layout:
        kind = sparse.csr_matrix if layout == "csr" else sparse.csc_matrix
        values, indices = from_storage(stored["data"]), from_storage(stored["indices"])
        matrix = _compressed(kind, values, indices, stored["indptr"][...], shape)
        matrix.check_format(full_check=True)  # scipy's compiled code would follow damaged indices blindly
        if layout == "csr" or not is_mapped(matrix):
            return matrix.tocsr()
        step = -(-shape[0] // _TRANSPOSING_PASSES)
        return stacked(matrix[start : start + step].tocsr() for start in range(0, shape[0], step))
    if stored.dtype.kind not in "biuf" or not is_large(math.prod(stored.shape) * stored.dtype.itemsize):
        return stored[...]
    height = (stored.chunks or (1,))[0]  # so that no chunk is unpacked twice
    parts = dense_blocks(-(-stored.shape[0] // height), height * math.prod(stored.shape[1:]))
    return stacked(stored[height * part.start : height * part.stop] for part in parts)


def derived(source: Any, n_rows: int, rows_of: Callable[[slice], Any]) -> Any:
    """Build a matrix of `n_rows` rows, where `rows_of(part)` computes a slice of them from `source`.

    If `source` is memory-mapped and the result is large, it is built in blocks in a temporary memory map.
    """
    width = max(1, source.size // max(1, source.shape[0]))  # a sparse matrix's size counts its stored cells
    if is_mapped(source) and is_large(n_rows * width * source.dtype.itemsize):
        return stacked(map(rows_of, dense_blocks(n_rows, width)))
    return rows_of(slice(None))


def selected_rows(matrix: Any, rows: np.ndarray) -> Any:
    return derived(matrix, len(rows), lambda part: matrix[rows[part]])


def selected_columns(matrix: Any, columns: Any) -> Any:
    return derived(matrix, matrix.shape[0], lambda part: matrix[part, columns])
