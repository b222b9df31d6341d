"""Each column's mean, variance and range, from one pass over a view's blocks."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .blocks import Block, by_column, cells, column_sums


class Columns(NamedTuple):
    """NaN cells count as their column's mean, which is 0 for a column that holds nothing else."""

    samples: int
    nonzero: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    low: np.ndarray
    high: np.ndarray


def column_statistics(blocks: Iterable[Block], width: int) -> Columns:
    """Merges the blocks' statistics by Chan's parallel algorithm, so a large offset costs no precision."""
    samples, (known, nonzero, mean, squares) = 0, np.zeros((4, width))
    low, high = np.full(width, np.inf), np.full(width, -np.inf)
    for block in blocks:
        n, values = block.shape[0], cells(block)
        if sparse.issparse(block):
            stored = np.bincount(block.indices, minlength=width)
            np.fmin.at(low, block.indices, values)
            np.fmax.at(high, block.indices, values)
            np.minimum(low, 0, out=low, where=stored < n)
            np.maximum(high, 0, out=high, where=stored < n)
            nonzero += stored
        else:
            stored = np.full(width, n)
            low, high = np.fmin(low, np.fmin.reduce(block)), np.fmax(high, np.fmax.reduce(block))
            nonzero += np.count_nonzero(block, axis=0)
        holes, count = np.isnan(values), np.full(width, float(n))
        if holes.any():
            values, count = np.where(holes, 0, values), n - column_sums(block, holes)
        own_mean = column_sums(block, values) / np.maximum(count, 1)
        deviations = values - by_column(block, own_mean)
        deviations[holes] = 0
        own_squares = column_sums(block, np.square(deviations, out=deviations)) + (n - stored) * own_mean**2
        shift, share = own_mean - mean, count / np.maximum(known + count, 1)
        squares += own_squares + known * share * shift**2
        mean += share * shift
        known += count
        samples += n
    low, high = np.where(known > 0, low, 0), np.where(known > 0, high, 0)
    return Columns(samples, nonzero, mean, squares / max(samples, 1), low, high)
