"""The normalisations that `scaling=` names: what each is for, and its formulas."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from .._data import Views
from .blocks import Block, cells, row_sums
from .columns import Columns
from .sample import Sample, encoded_sources
from .tensors import Rows, signed_log

_VARIABLE_COLUMNS = 2000  # the number of highly variable genes that are kept
_HEAVY_TAIL = 6  # the 99th percentile of a column's non-zero magnitudes, as a multiple of their median
_GAP = 2  # the ratio of two consecutive magnitudes
SHORTEST_ROW = 1e-12


class Scaling(NamedTuple):
    description: str
    noisy: bool = False  # mostly sampling noise, whose size follows a row's total
    linear: bool = False


_SCALINGS = {
    "none": Scaling("values as they are", linear=True),
    "view": Scaling("one unit for all columns: centred, and scaled as a whole", linear=True),
    "standard": Scaling("each column standardised", linear=True),
    "minmax": Scaling("each column mapped to 0 to 1", linear=True),
    "mixed": Scaling(
        "mixed units or heavy tails: logarithms of heavy-tailed columns, then each by its range"
    ),
    "binary": Scaling("yes-or-no columns: every difference counts the same", linear=True),
    "proportions": Scaling("shares of a whole: square roots of each row's shares (Hellinger)"),
    "reduced": Scaling("components, as from PCA: the leading ones count most", linear=True),
    "counts": Scaling(
        "counts, such as RNA: library-size normalisation, log(1 + x), highly variable features", True
    ),
    "lognorm": Scaling("log-normalised counts: highly variable features", True, linear=True),
    "amounts": Scaling("amounts whose total matters, such as purchases: log(1 + x), scaled as a whole"),
    "antibodies": Scaling("antibody counts: centred log-ratio (CLR) within each row"),
    "tfidf": Scaling("words or rare flags: TF-IDF in rows of unit length, then LSI", True),
    "peaks": Scaling("sparse peaks: TF-IDF and LSI, without the components that follow depth", True),
}
SCALINGS = tuple(_SCALINGS)
BY_RARITY = ("tfidf", "peaks")  # the scalings that weight columns by inverse document frequency
BY_ROW_TOTAL = ("counts", "proportions", "antibodies", *BY_RARITY)  # these discard a row's total


def describe(scaling: str) -> str:
    """What the scaling is for and what it does, in a line."""
    return _SCALINGS[scaling].description


def traits(scaling: str) -> Scaling:
    return _SCALINGS[scaling]


def fitted_unit(scaling: str, sample: Block) -> np.ndarray | None:
    """What values are divided by before log(1 + x), or None if the scaling has no such unit.

    For "counts" it is a share of the row's total, and for "mixed" it is one number for each column.
    """
    if scaling == "mixed":
        return heavy_tail_units(sample)
    if scaling != "counts":
        return None
    sizes = np.abs(cells(sample))
    totals = row_sums(sample, sizes)
    # A low value stands for one count, also where the counts have been rescaled.
    return np.array(
        np.quantile(sizes[sizes > 0], 0.1) / np.median(totals[totals > 0]) if sizes.any() else 1.0
    )


def heavy_tail_units(sample: Block) -> np.ndarray:
    """For each heavy-tailed column, a small magnitude to divide by before log(1 + x). 0 for the others."""
    units, by_columns = np.zeros(sample.shape[1]), sparse.csc_array(sample)
    for j in np.flatnonzero(np.diff(by_columns.indptr) >= 10):
        values = by_columns.data[by_columns.indptr[j] : by_columns.indptr[j + 1]]
        sizes = np.sort(np.abs(values))
        low, middle, high = (np.array([0.1, 0.5, 0.99]) * (len(values) - 1)).astype(int)
        upper = sizes[middle : high + 1]
        if values.min() > 0:
            units[j] = sizes[low] if upper[-1] > _HEAVY_TAIL * upper[0] else 0
        else:
            # Values of both signs crowd around 0, where a logarithm would tear them apart. So the tail must
            # be longer, and have no gap: what lies beyond one is a group.
            gaps = np.flatnonzero(upper[1:] > _GAP * upper[:-1])
            units[j] = upper[0] if upper[gaps[0] if len(gaps) else -1] > 2 * _HEAVY_TAIL * upper[0] else 0
    return units


def shape(scaling: str, block: Rows, unit: Tensor | None, spread: Tensor) -> None:
    """The scaling's nonlinear steps, in place. All but "antibodies" leave zeros as they are."""
    values = block.values
    if scaling in ("counts", "proportions"):
        totals = block.row_sums(values.abs())
        values /= block.by_row(torch.where(totals > 0, totals, 1) * (1 if unit is None else unit))
    if scaling == "proportions":
        values.copy_(values.abs().sqrt_().copysign_(values))
    elif scaling == "mixed":
        assert unit is not None
        if unit.any():
            logs = signed_log(values / block.by_column(torch.where(unit > 0, unit, 1)))
            torch.where(block.by_column(unit > 0), logs, values, out=values)
    elif not traits(scaling).linear:
        values.copy_(signed_log(values))
    if scaling == "antibodies":
        values -= values.mean(dim=1, keepdim=True)
    elif scaling in BY_RARITY:
        values /= block.by_column(spread)
        values /= block.by_row(block.row_sums(values.square()).sqrt_().clamp_(min=SHORTEST_ROW))


def offset_and_spread(scaling: str, columns: Columns, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """What to subtract from each column, and what to divide it by. An infinite spread drops the column.

    `columns` describes the values after `shape`, except for TF-IDF, whose `shape` needs the spread.
    """
    offset, ones = columns.mean, np.ones_like(columns.mean)
    varies = columns.high > columns.low
    if scaling == "minmax":
        offset, spread = columns.low, columns.high - columns.low
    elif scaling == "mixed":
        spread = _mixed_spread(columns, sample)
    elif scaling == "standard":
        spread = np.sqrt(columns.variance)
    elif scaling in BY_RARITY:
        offset, spread = 0 * ones, 1 / np.log((columns.samples + 2) / (columns.nonzero + 1))
    elif scaling in ("counts", "lognorm", "proportions") and varies.any():
        if scaling != "proportions":
            dispersion = columns.variance / (np.abs(columns.mean) + 0.05)
            varies[np.argsort(-dispersion, kind="stable")[_VARIABLE_COLUMNS:]] = False
        # Like Pareto scaling. Standardising would give the rarest columns' noise as much say as the markers.
        spread = (columns.variance + np.median(columns.variance[varies])) ** 0.25
    else:
        spread = ones * np.sqrt(columns.variance.mean())
        if scaling == "reduced" and trend(columns.variance) > -0.5:
            spread *= np.sqrt(1 + np.arange(len(ones)) / 10)  # standardised components get a decay again
    # A column that never varied was never learned from, so what it holds in new samples is ignored.
    return offset, np.where(varies & (spread > 0), spread, np.inf)


def two_valued(sample: Block) -> np.ndarray:
    """The columns that hold nothing but 0 and 1."""
    others = (cells(sample) != 0) & (cells(sample) != 1)
    if sparse.issparse(sample):
        return np.bincount(sample.indices[others], minlength=sample.shape[1]) == 0
    return ~others.any(axis=0)


def trend(values: np.ndarray) -> float:
    """Spearman's correlation of the values with their positions: -1 if they fall throughout."""
    places = np.arange(len(values)) - (len(values) - 1) / 2
    return float(places[np.argsort(values, kind="stable")] @ places / (places @ places or 1))


def _mixed_spread(columns: Columns, sample: Sample) -> np.ndarray:
    """The divisors of the "mixed" scaling: a measured column's range, which favours multimodal columns.

    The range would favour flags most of all. So a balanced flag gets the variance of a typical measured
    column instead, and so do all the flags of one category or text together.
    """
    ranges = columns.high - columns.low
    flags = two_valued(sample.rows) & (ranges <= 1)  # the sample may lack a rare class's values
    measured = ~flags & (ranges > 0)
    deviation = np.median(np.sqrt(columns.variance[measured]) / ranges[measured]) if measured.any() else 0.5
    sources = _one_hot_groups(sample.rows, flags) if sample.sources is None else sample.sources
    together = np.bincount(sources, columns.variance * flags)[sources]
    return np.where(flags, np.sqrt(np.maximum(together, 0.25)) / deviation, ranges)


def column_sources(data: Views, view: int, sample: Block) -> np.ndarray:
    """Numbers a view's features from 0, so that those made from one category or text share a number."""
    sources = encoded_sources(data, view)
    sources = _one_hot_groups(sample, two_valued(sample)) if sources is None else sources
    return np.unique(sources, return_inverse=True)[1]


def _one_hot_groups(sample: Block, flags: np.ndarray) -> np.ndarray:
    """Numbers the columns so that adjacent, mutually exclusive flags (a one-hot encoding) share a number."""
    by_columns, starts = sparse.csc_array(sample), np.ones(len(flags), bool)
    taken = np.zeros(sample.shape[0], bool)
    for j in np.flatnonzero(flags):
        rows = by_columns.indices[by_columns.indptr[j] : by_columns.indptr[j + 1]]
        starts[j] = j == 0 or not flags[j - 1] or taken[rows].any()
        if starts[j]:
            taken[:] = False
        taken[rows] = True
    return np.cumsum(starts)
