"""Summarises outcome columns, which the fit never saw, by cluster: a rate or mean, its interval and lift."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

_UPPER_QUANTILE = 0.975  # of a 95% interval
_COLUMNS = ["cluster", "column", "value", "mean", "low", "high", "lift", "count", "overall"]


def profile(outcomes: pd.DataFrame, clusters: np.ndarray) -> pd.DataFrame:
    """A row for each column, value and cluster. `outcomes` holds floats or categories, and NaN."""
    numbers, codes = np.unique(clusters, return_inverse=True)
    parts = []
    for column, cells in outcomes.items():
        known = cells.notna().to_numpy()
        members = codes[known]
        counts = np.bincount(members, minlength=len(numbers))
        for value, amounts in _measures(cells[known]):
            with np.errstate(divide="ignore", invalid="ignore"):
                means = np.bincount(members, amounts, len(numbers)) / counts
                low, high = _wilson(means, counts) if value else _student(means, counts, amounts, members)
                overall = amounts.sum() / np.float64(len(amounts))
            lift = means / overall if overall > 0 else np.nan  # a ratio to a loss would have the wrong sign
            found = (numbers, column, value, means, low, high, lift, counts, overall)
            parts.append(pd.DataFrame(dict(zip(_COLUMNS, found, strict=True))))
    return pd.concat(parts, ignore_index=True)


def _measures(cells: pd.Series) -> Iterator[tuple[str, np.ndarray]]:
    """Yields (value, amounts) to average: an indicator for each category, or else the numbers themselves.

    For numbers the value is "", or "1" if they are all 0 or 1.
    """
    if isinstance(cells.dtype, pd.CategoricalDtype) and len(cells):
        for value in cells.cat.categories:
            yield value, (cells == value).to_numpy(float)
    else:
        amounts = cells.to_numpy(float)
        yield "1" if len(cells) and np.isin(amounts, (0, 1)).all() else "", amounts


def _wilson(rates: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's score interval, which does not shrink to a point at 0% or 100%."""
    pull = ndtri(_UPPER_QUANTILE) ** 2 / counts
    centre = (rates + pull / 2) / (1 + pull)
    margin = np.sqrt(pull * rates * (1 - rates) + pull**2 / 4) / (1 + pull)
    return (centre - margin).clip(0, rates), (centre + margin).clip(rates, 1)


def _student(
    means: np.ndarray, counts: np.ndarray, amounts: np.ndarray, members: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Student's t interval. It is NaN for fewer than two values."""
    variances = np.bincount(members, (amounts - means[members]) ** 2, len(means)) / (counts - 1)
    margin = stdtrit(counts - 1, _UPPER_QUANTILE) * np.sqrt(variances / counts)
    return means - margin, means + margin
