"""Detects drift: columns whose values in a batch of new samples are unlike those in training.

Novelty judges one row at a time, and so misses a column that is empty, or that is small in every row. Here a
column has drifted if a binomial test finds too many of its cells unusual. A cell is unusual only if it would
be so in every cluster, so a batch may hold any mix of clusters. A few rows prove little.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import bdtrc

from .._data import Views
from .._data.errors import listing
from .._data.matrices import cells_per_row, dense
from .._data.schema import Column
from .._seeds import bounded_sample
from .entries import Cells
from .members import sample_rows
from .row_summaries import Reference

_JUDGED_ROWS, _JUDGED_CELLS, _FEWEST_IN_A_CLUSTER = 2000, 1 << 19, 30
_SIGNIFICANCE = 0.05  # for all of a view's columns together
_BEYOND = 0.25  # the margin around a column's training range, as a share of that range
_TOLERATED = 0.2  # the share of unusual cells that is allowed where training had none
_OTHER_SIZE = 8  # a value this many times smaller or larger than every cluster's median is unusual
_FEWEST_SIZES = 10  # a column needs this many non-zero values for its magnitudes to be checked
_NO_SIZE = 1000  # an exponent of two beyond any real value, which turns that check off


def usual_cells(data: Views, view: int, present: np.ndarray, clusters: np.ndarray) -> Reference:
    """The training statistics that the drift checks need. `present` lists rows that have the view.

    For each feature, "unknown" is the largest share of any cluster's rows that have no value for it.
    "size_exponents" bounds the clusters' median non-zero magnitudes, below and above, by powers of two.
    """
    unknown, counts = np.zeros((2, data.widths[view]))
    least, greatest = np.full((2, data.widths[view]), np.nan)
    for rows in sample_rows(clusters, present, _n_judged(data.widths[view]), _FEWEST_IN_A_CLUSTER):
        unknown = np.maximum(unknown, _unknown_cells(data, view, rows) / len(rows))
        sizes = _median_sizes(cells := Cells.of(data.views[view][rows]))
        least, greatest = np.fmin(least, sizes), np.fmax(greatest, sizes)
        counts += np.bincount(cells.column, minlength=len(counts))
    # Powers of two are precise enough, and reveal no training sample's value.
    exponents = np.array([np.frexp(least)[1] - 1, np.frexp(greatest)[1]], np.int16)
    exponents[:, counts < _FEWEST_SIZES] = [[-_NO_SIZE], [_NO_SIZE]]
    return {"unknown": unknown.astype(np.float32), "size_exponents": exponents}


def judged_rows(data: Views) -> Views:
    """A bounded sample of the rows, which keeps the drift checks cheap: they run on all new data."""
    count = _n_judged(max(map(cells_per_row, data.views)))
    return data if len(data) <= count else data[bounded_sample(len(data), count, 0, "drift")]


def _n_judged(cells_in_a_row: int) -> int:
    return min(max(_JUDGED_CELLS // cells_in_a_row, _JUDGED_ROWS // 10), _JUDGED_ROWS)


def emptied_columns(data: Views, view: int, usual: np.ndarray) -> Iterator[str]:
    """Yields warnings about columns with too many empty cells, or unknown categories or words.

    `usual` gives, for each feature, the largest share of such cells in any training cluster.
    """
    rows = np.flatnonzero(data.present[:, view])
    # The root allows extra room at middling shares, whose estimate from a few rows is least certain.
    tolerated = np.sqrt(_TOLERATED**2 + (1 - _TOLERATED**2) * usual).clip(max=1)
    is_emptied = _exceed(_unknown_cells(data, view, rows), len(rows), tolerated)
    worded = np.zeros(data.widths[view], bool)
    for column, features in features_of_columns(data, view):
        if column.type in ("category", "words"):
            worded[features] = True
            if is_emptied[features].any():
                yield f"many cells of {column.name!r} are empty, or hold words that the model does not know"
    if (is_emptied & ~worded).any():
        yield f"many cells of {_named(data, view, is_emptied & ~worded)} are empty"


def moved_columns(
    data: Views, view: int, reference: Reference, means: np.ndarray | None = None
) -> Iterator[str]:
    """Yields a warning about columns whose values have left their training range, as after a change of unit.

    If the scaling discards row totals, give the columns' training `means`. A column's share of the row must
    then have moved too, since all columns may change their unit together.
    """
    rows = data.views[view][np.flatnonzero(data.present[:, view])]
    is_measured = ~data._absent.get(view, np.zeros(data.widths[view], bool))
    cells = Cells.of(rows)
    has_moved = _have_moved(cells, reference) & is_measured
    if means is not None and has_moved.any():
        shares = cells.value / cells.by_row(np.abs(cells.value))[cells.row]
        has_moved &= _have_moved(replace(cells, value=shares * means[is_measured].sum()), reference)
    for column, features in features_of_columns(data, view):
        has_moved[features] &= column.type == "number"  # new dates are expected to be later
    if has_moved.any():
        first = int(has_moved.argmax())
        values, (low, high) = dense(rows[:, [first]]), _ranges(reference)
        yield (
            f"many values of {_named(data, view, has_moved)} are unlike those in fit, as if in another unit "
            f"({np.nanmin(values):.4g} to {np.nanmax(values):.4g} here, and about {low[first]:.4g} to "
            f"{high[first]:.4g} in fit{', for the first' if has_moved.sum() > 1 else ''})"
        )


def _have_moved(cells: Cells, reference: Reference) -> np.ndarray:
    """Which columns have many values beyond their range, or mostly values of a very different magnitude."""
    (low, high), (least, most) = _ranges(reference), _ranges(reference, _BEYOND)
    if "size_exponents" in reference:
        small, large = np.ldexp(1.0, reference["size_exponents"])
    else:  # a model of format 2
        small, large = np.maximum(low, -high), np.maximum(high, -low)
    known = cells.shape[0] - np.bincount(cells.hole_column, minlength=len(low))
    stored = np.bincount(cells.column, minlength=len(low))
    zeros = (known - stored) * ((low > 0) | (high < 0))  # elsewhere, a zero fits any unit
    outside = cells.by_column((cells.value < least[cells.column]) | (cells.value > most[cells.column]))
    sizes = np.abs(cells.value)
    are_other = (sizes < small[cells.column] / _OTHER_SIZE) | (sizes > large[cells.column] * _OTHER_SIZE)
    has_moved = _exceed(outside + zeros, known, _TOLERATED) | _exceed(cells.by_column(are_other), stored, 0.5)
    return has_moved & (high > low)


def _ranges(reference: Reference, margin: float = 0) -> np.ndarray:
    """The columns' lows and highs in training, in the data's units."""
    ends = np.array([reference["low"] - margin, reference["high"] + margin]) * reference["span"]
    return np.where(reference["rooted"], np.abs(ends), 1) * ends


def transformed_counts(data: Views, view: int, reference: Reference) -> Iterator[str]:
    """Yields a warning if a view that held whole counts in training now holds mostly fractions.

    A scaling that discards row totals is unaffected by a change of unit, but not by a log transform.
    """
    if not _are_whole(_ranges(reference)[1]).all():
        return
    are_whole = _are_whole(Cells.of(data.views[view][np.flatnonzero(data.present[:, view])]).value)
    if _exceed(np.array([np.count_nonzero(~are_whole)]), len(are_whole), 0.5).any():
        yield "most values are fractions, where fit had counts (logarithms cannot stand for those)"


def _are_whole(values: np.ndarray) -> np.ndarray:
    return np.isclose(values, values.round(), rtol=1e-9)


def _median_sizes(cells: Cells) -> np.ndarray:
    """The median magnitude of each column's non-zero values, or NaN if it has none."""
    sizes, counts = np.abs(cells.value), np.bincount(cells.column, minlength=cells.shape[1])
    ordered = np.append(sizes[np.lexsort((sizes, cells.column))], np.nan)
    return ordered[np.where(counts > 0, counts.cumsum() - counts + (counts - 1) // 2, -1)]


def _unknown_cells(data: Views, view: int, rows: np.ndarray) -> np.ndarray:
    """For each feature, how many of the rows are NaN, or have none of its column's categories or words."""
    counts = np.zeros(data.widths[view], int)
    if not (data._nan_cells[view] or data._encoding(view)):
        return counts
    block = data.views[view][rows]
    counts += np.bincount(Cells.of(block).hole_column, minlength=len(counts))
    for column, features in features_of_columns(data, view):
        if column.type in ("category", "words"):
            counts[features] = np.count_nonzero(~(dense(block[:, features]) > 0).any(axis=1))
    return counts


def features_of_columns(data: Views, view: int) -> Iterator[tuple[Column, slice]]:
    """Yields each table column with the slice of features that encode it, or nothing for a numeric view."""
    encoded, start = data._encoding(view), 0
    for column in encoded.columns if encoded else ():
        end = start + len(column.features)
        yield column, slice(start, end)
        start = end


def _exceed(strange: np.ndarray, total: np.ndarray | int, share: np.ndarray | float) -> np.ndarray:
    """Whether each count exceeds `share` of its total, by a binomial test with Bonferroni's correction."""
    return bdtrc(strange - 1, np.asarray(total, int), share) < _SIGNIFICANCE / len(strange)


def _named(data: Views, view: int, chosen: np.ndarray) -> str:
    names = data.column_names[view]
    return listing((repr(names[j]) if names else f"column {j}" for j in np.flatnonzero(chosen)), 5)
