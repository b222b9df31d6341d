"""Passes over all samples in bounded memory."""

from collections.abc import Iterator

_BLOCK_CELLS = 2**20


def dense_blocks(n_samples: int, width: int) -> Iterator[slice]:
    """Ranges of rows that are small even when made dense."""
    size = max(1, _BLOCK_CELLS // width)
    return (slice(start, min(start + size, n_samples)) for start in range(0, n_samples, size))
