"""Splits the samples into blocks, to process them in bounded memory."""

from collections.abc import Iterator

_BLOCK_CELLS = 2**20


def dense_blocks(n_samples: int, width: int) -> Iterator[slice]:
    """Slices of rows with at most `_BLOCK_CELLS` cells each when dense, but at least one row."""
    size = max(1, _BLOCK_CELLS // width)
    return (slice(start, min(start + size, n_samples)) for start in range(0, n_samples, size))
