"""Reads a view's rows in float64 blocks of bounded size. A block is sparse if most of its cells are zero."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from .._data import Views

Block = Any  # a float64 array or CSR array, which its receiver may change in place

_BLOCK_CELLS = 2**20
_BLOCK_ROWS = 4096
_KEPT_BYTES = 2**27
DENSEST_SPARSE = 0.2  # the largest share of non-zero cells in a block that is kept sparse


def blocks(data: Views, view: int, rows: np.ndarray) -> Iterator[Block]:
    """Yields the view's `rows` in order, as blocks. Every one of those samples must have the view."""
    waiting, load = [], 0.0
    for block in map(_by_density, _parts(data.views[view], rows)):
        # Each block costs time in proportion to its width, so sparse blocks with few values are joined.
        if thin := sparse.issparse(block):
            waiting.append(block)
            load += max(block.nnz / _BLOCK_CELLS, block.shape[0] / _BLOCK_ROWS)
        if waiting and (load >= 1 or not thin):
            yield _stacked(waiting)
            waiting, load = [], 0
        if not thin:
            yield block
    if waiting:
        yield _stacked(waiting)


def repeatable(read: Callable[[], Iterable[Block]]) -> Callable[[], Iterable[Block]]:
    """Returns `read` with its blocks cached, or `read` itself if they are too large to keep."""
    kept, size = [], 0
    for block in read():
        size += cells(block).nbytes + (block.indices.nbytes if sparse.issparse(block) else 0)
        if size > _KEPT_BYTES:
            return read
        kept.append(block)
    return lambda: kept


def cells(block: Block) -> np.ndarray:
    """The block's stored values (of a sparse block, only the non-zero ones), without a copy."""
    return block.data if sparse.issparse(block) else block


def by_column(block: Block, values: np.ndarray) -> np.ndarray:
    """Arranges one value per column so that it broadcasts against `cells(block)`."""
    return values[block.indices] if sparse.issparse(block) else values


def column_sums(block: Block, values: np.ndarray) -> np.ndarray:
    """Sums `values`, which are shaped like `cells(block)`, within each column."""
    if sparse.issparse(block):
        return np.bincount(block.indices, values, block.shape[1])
    return values.sum(axis=0, dtype=np.float64)


def row_sums(block: Block, values: np.ndarray) -> np.ndarray:
    if sparse.issparse(block):
        sums, used = np.zeros(block.shape[0]), np.diff(block.indptr) > 0
        sums[used] = np.add.reduceat(values, block.indptr[:-1][used], dtype=np.float64)
        return sums
    return values.sum(axis=1, dtype=np.float64)


def _parts(matrix: Any, rows: np.ndarray) -> Iterator[Any]:
    if sparse.issparse(matrix):
        sizes = matrix.indptr[rows + 1] - matrix.indptr[rows]
    else:
        sizes = np.full(len(rows), matrix.shape[1])
    costs = np.cumsum(np.maximum(sizes, _BLOCK_CELLS // _BLOCK_ROWS), dtype=np.int64)
    ends = np.searchsorted(costs, np.arange(_BLOCK_CELLS, costs.max(initial=0), _BLOCK_CELLS), "right")
    for part in np.split(rows, ends):
        if len(part):
            yield matrix[part[0] : part[-1] + 1] if (np.diff(part) == 1).all() else matrix[part]


def _by_density(part: Any) -> Block:
    n, width = part.shape
    if sparse.issparse(part):
        block = sparse.csr_array(part, dtype=np.float64, copy=True)
        block.sum_duplicates()
        block.eliminate_zeros()
        return block if block.nnz <= DENSEST_SPARSE * n * width else block.toarray()
    part = np.ascontiguousarray(part)
    stored = part != 0  # numpy finds true booleans many times faster than non-zero numbers
    if np.count_nonzero(stored) > DENSEST_SPARSE * n * width:
        return part.astype(np.float64)
    places = np.flatnonzero(stored)
    starts = np.searchsorted(places, width * np.arange(n + 1)).astype(np.int32)
    values = part.ravel()[places].astype(np.float64)
    return sparse.csr_array((values, (places % width).astype(np.int32), starts), part.shape)


def _stacked(parts: list[Block]) -> Block:
    return parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")
