"""Passes over all samples in bounded memory."""

from collections.abc import Iterator

import numpy as np

from .._data import Views

_BLOCK_CELLS = 2**20


def dense_blocks(n_samples: int, width: int) -> Iterator[slice]:
    """Ranges of rows that are small even when made dense."""
    size = max(1, _BLOCK_CELLS // width)
    return (slice(start, min(start + size, n_samples)) for start in range(0, n_samples, size))


def dense_rows(data: Views, view: int, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Those rows of a view in float64, a small block at a time."""
    for block in dense_blocks(len(rows), data.widths[view]):
        yield data._rows(view, rows[block], dtype=np.float64)
