"""Tests whether row totals carry information, or only reflect sequencing depth or a document's length."""

import numpy as np
from scipy import sparse

from .blocks import Block, cells, row_sums

_BINS = 30
_VALLEY = 5  # a bin separates two modes if it is this many times lower than the peaks on both sides
_COMPONENTS = 3


def are_totals_data(rows: Block) -> bool:
    """True if the row totals are multimodal and the rows' shares are not. Mere depth varies smoothly."""
    values = cells(rows)
    totals = row_sums(rows, values)
    filled = np.flatnonzero(totals > 0)
    if len(filled) <= _COMPONENTS + 1:
        return False
    # Without this, small whole numbers would each be a mode.
    dither = values[values > 0].min() * np.random.default_rng(0).random(len(filled))
    if not _has_separate_modes(np.log(totals[filled] + dither)):
        return False
    shares = sparse.csr_array(rows)[filled] / totals[filled, None]
    return not any(map(_has_separate_modes, _leading_components(sparse.csr_array(shares)).T))


def _leading_components(shares: sparse.csr_array) -> np.ndarray:
    """The rows' leading components by correspondence analysis, without the first, which is constant."""
    from sklearn.utils.extmath import randomized_svd  # slow to import, and seldom needed

    means = shares.mean(axis=0)
    scaled = sparse.csr_array(shares / np.sqrt(np.where(means > 0, means, 1)))
    return randomized_svd(scaled, _COMPONENTS + 1, random_state=0)[0][:, 1:]


def _has_separate_modes(values: np.ndarray) -> bool:
    low, high = np.quantile(values, [0.01, 0.99])
    inner = values[(low <= values) & (values <= high)]
    counts = np.bincount((_BINS * (inner - low) / (high - low or 1)).astype(int).clip(max=_BINS - 1))
    peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    return bool((peaks >= _VALLEY * (counts + 2)).any())  # plus 2, as a bin can be empty by chance
