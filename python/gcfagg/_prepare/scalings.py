"""The ways to scale a view's columns."""

import numpy as np

from .columns import Columns

_DESCRIPTIONS = {
    "none": "values as they are",
    "view": "one unit for all columns: centred, and scaled as a whole",
    "standard": "each column standardised",
    "minmax": "each column mapped to 0 to 1",
    "tfidf": "word counts: logarithms, weighted by rarity, in rows of unit length",
}
SCALINGS = tuple(_DESCRIPTIONS)


def describe(scaling: str) -> str:
    """What the scaling is for and what it does, in a line."""
    return _DESCRIPTIONS[scaling]


def offset_and_spread(scaling: str, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
    zeros = np.zeros_like(columns.mean)
    if scaling == "none":
        return zeros, zeros + 1
    if scaling == "minmax":
        offset, spread = columns.low, columns.high - columns.low
    elif scaling == "standard":
        offset, spread = columns.mean, np.sqrt(columns.variance)
    elif scaling == "tfidf":
        offset, spread = zeros, 1 / np.log((columns.samples + 2) / (columns.nonzero + 1))
    else:
        offset, spread = columns.mean, zeros + np.sqrt(columns.variance.mean())
    # A column that never varied was never learned from, so what it holds in new samples is ignored.
    return offset, np.where((columns.high > columns.low) & (spread > 0), spread, np.inf)
