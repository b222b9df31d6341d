"""The columns of a batch of new samples that are no longer what they were in training.

Novelty judges one row at a time, and so misses a column that is empty, or that is small in every row. Here a
column has drifted if significantly more than half of its cells are strange. A cell is strange only if it
would be so in every cluster, so a batch may hold any mix of them, and a few rows prove nothing.
"""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.special import bdtrc

from .._data import Views
from .._data.errors import listing
from .._data.matrices import cells_per_row, dense
from .._data.schema import Column
from .entries import Cells, blocks_of_cells
from .members import sample_rows

Reference = Mapping[str, np.ndarray]  # as `fit_reference` makes it

_JUDGED_ROWS, _JUDGED_CELLS, _FEWEST_IN_A_CLUSTER = 2000, 1 << 19, 30
_SIGNIFICANCE = 0.05  # for all of a view's columns together
_BEYOND = 0.25  # of a column's range
_SMALLER = 8  # times
_NO_SIZE = -2000  # two to this power is 0


def usual_cells(data: Views, view: int, clusters: np.ndarray) -> Reference:
    """For each feature, over the clusters: the largest share of rows without it, and its least median size."""
    unknown, sizes = np.zeros(data.widths[view]), np.full(data.widths[view], np.inf)
    present = np.flatnonzero(data.present[:, view])
    for rows in sample_rows(clusters, present, _n_judged(data.widths[view]), _FEWEST_IN_A_CLUSTER):
        unknown = np.maximum(unknown, _unknown_cells(data, view, rows) / len(rows))
        sizes = np.minimum(sizes, _median_sizes(Cells.of(data.views[view][rows])))
    # Powers of two are near enough, and are nobody's value.
    exponents = np.where(np.isfinite(sizes), np.frexp(sizes)[1] - 1, _NO_SIZE)
    return {"unknown": unknown.astype(np.float32), "size_exponent": exponents.astype(np.int16)}


def judged_rows(data: Views) -> Views:
    """Enough of them to tell, since all new samples pass through here."""
    count = _n_judged(max(map(cells_per_row, data.views)))
    if len(data) <= count:
        return data
    return data[np.sort(np.random.default_rng(0).choice(len(data), count, replace=False))]


def _n_judged(cells_in_a_row: int) -> int:
    return min(max(_JUDGED_CELLS // cells_in_a_row, _JUDGED_ROWS // 10), _JUDGED_ROWS)


def emptied_columns(data: Views, view: int, usual: np.ndarray) -> Iterator[str]:
    """`usual` is, for each feature, the share of a cluster's rows that may leave it unknown."""
    rows = np.flatnonzero(data.present[:, view])
    is_emptied = _are_most(_unknown_cells(data, view, rows), len(rows), usual)
    worded = np.zeros(data.widths[view], bool)
    for column, features in features_of_columns(data, view):
        if column.type in ("category", "words"):
            worded[features] = True
            if is_emptied[features].any():
                yield f"most cells of {column.name!r} are empty, or hold words that the model does not know"
    if (is_emptied & ~worded).any():
        yield f"most cells of {_named(data, view, is_emptied & ~worded)} are empty"


def moved_columns(data: Views, view: int, reference: Reference) -> Iterator[str]:
    """Those whose values lie elsewhere, as after a change of unit."""
    span, rooted = reference["span"], reference["rooted"]

    def as_given(values: np.ndarray) -> np.ndarray:
        return np.where(rooted, np.abs(values * span), 1) * values * span

    low, high = as_given(reference["low"]), as_given(reference["high"])
    least, most = as_given(reference["low"] - _BEYOND), as_given(reference["high"] + _BEYOND)
    if "size_exponent" in reference:
        tiny = np.ldexp(1 / _SMALLER, reference["size_exponent"])
    else:  # a model of format 2
        tiny = np.maximum(low, -high) / _SMALLER
    known, stored, outside, small = np.zeros((4, len(span)))
    for rows, cells in blocks_of_cells(data.views[view], data.present[:, view]):
        known += len(rows) - np.bincount(cells.hole_column, minlength=len(span))
        stored += np.bincount(cells.column, minlength=len(span))
        outside += cells.by_column((cells.value < least[cells.column]) | (cells.value > most[cells.column]))
        small += cells.by_column(np.abs(cells.value) < tiny[cells.column])
    zeros = (known - stored) * ((low > 0) | (high < 0))  # elsewhere, a zero fits any unit
    has_moved = _are_most(outside + zeros, known) | _are_most(small, stored)
    has_moved &= (high > low) & ~data._absent.get(data.view_names[view], np.zeros(len(span), bool))
    for column, features in features_of_columns(data, view):
        has_moved[features] &= column.type == "number"  # dates move on by themselves
    if has_moved.any():
        first = int(has_moved.argmax())
        values = dense(data.views[view][:, [first]])[data.present[:, view]]
        yield (
            f"most values of {_named(data, view, has_moved)} are unlike those in fit, as if in another unit "
            f"({np.nanmin(values):.4g} to {np.nanmax(values):.4g} here, and about {low[first]:.4g} to "
            f"{high[first]:.4g} in fit{', for the first' if has_moved.sum() > 1 else ''})"
        )


def transformed_counts(data: Views, view: int, reference: Reference) -> Iterator[str]:
    """Where only a row's shares count, no unit matters, but logarithms do."""
    highs = reference["high"] * reference["span"]
    if not _are_whole(np.where(reference["rooted"], highs**2, highs)).all():
        return
    blocks = blocks_of_cells(data.views[view], data.present[:, view])
    are_whole = np.concatenate([np.zeros(0, bool), *(_are_whole(cells.value) for _, cells in blocks)])
    if _are_most(np.array([np.count_nonzero(~are_whole)]), len(are_whole)).any():
        yield "most values are fractions, where fit had counts (logarithms cannot stand for those)"


def _are_whole(values: np.ndarray) -> np.ndarray:
    return np.isclose(values, values.round(), rtol=1e-9)


def _median_sizes(cells: Cells) -> np.ndarray:
    """Of each column's values that are not zero, or infinity if it has none."""
    sizes, counts = np.abs(cells.value), np.bincount(cells.column, minlength=cells.shape[1])
    ordered = np.append(sizes[np.lexsort((sizes, cells.column))], np.inf)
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
    """Nothing, if all of the view's columns hold numbers."""
    encoded, start = data._encoding(view), 0
    for column in encoded.columns if encoded else ():
        end = start + len(column.features)
        yield column, slice(start, end)
        start = end


def _are_most(strange: np.ndarray, total: np.ndarray | int, usual: np.ndarray | float = 0) -> np.ndarray:
    """A sign test: whether their share is over halfway from the `usual` one to all."""
    chance = bdtrc(strange - 1, np.asarray(total, int), (1 + usual) / 2)
    return chance < _SIGNIFICANCE / len(strange)


def _named(data: Views, view: int, chosen: np.ndarray) -> str:
    names = data.column_names[view]
    return listing((repr(names[j]) if names else f"column {j}" for j in np.flatnonzero(chosen)), 5)
