"""The statistics of each row that novelty is computed from, with a fast path for dense rows without NaN."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._data.matrices import View
from .entries import Cells, blocks_of_cells, sum_into

Reference = Mapping[str, np.ndarray]  # one view's training statistics; it holds no sample's row

FOLDED_WIDTH = 128  # the number of buckets that a wide view's columns are hashed into
LARGEST = 1e100  # values are clipped to this, so that their squares stay finite
_CACHED_CELLS, _FEWEST_ROWS = 2**16, 32


class Summary(NamedTuple):
    furthest: np.ndarray  # how far the worst cell that is not zero lies beyond its column's range
    folded: np.ndarray  # the rows after feature hashing
    unknown: np.ndarray  # marks the entries of `folded` that a NaN cell went into
    sizes: np.ndarray  # see `_sizes`


def summaries(reference: Reference, view: View, present: np.ndarray) -> Iterator[tuple[np.ndarray, Summary]]:
    """Yields the row numbers and the summary of the `present` rows, a block at a time."""
    if sparse.issparse(view):
        for rows, cells in blocks_of_cells(view, present):
            yield rows, summary_of_cells(reference, cells)
        return
    view, width = np.asarray(view), view.shape[1]
    folding = sum_into(
        (width, min(width, FOLDED_WIDTH)), np.arange(width), reference["fold"], reference["sign"]
    )
    step = max(_FEWEST_ROWS, _CACHED_CELLS // width)
    for start in range(0, len(view), step):
        if len(rows := start + np.flatnonzero(present[start : start + step])):
            block = view[rows]
            if np.isnan(block).any():
                yield rows, summary_of_cells(reference, Cells.of(block))
            else:
                yield rows, _summary_of_dense(reference, block.astype(np.float64, copy=False), folding)


def summary_of_cells(reference: Reference, cells: Cells) -> Summary:
    cells = _scaled(with_roots(cells, reference["rooted"]), reference["span"])
    furthest = _furthest(reference, cells.shape[0], cells.row, cells.column, cells.value)
    return Summary(furthest, *_folded(reference, cells), _sizes(reference, cells))


def _summary_of_dense(reference: Reference, values: np.ndarray, folding: np.ndarray) -> Summary:
    """As `summary_of_cells`, for dense rows without NaN. It overwrites `values`."""
    rooted, low, high = reference["rooted"], reference["low"], reference["high"]
    values[:, rooted] = _signed_roots(values[:, rooted])
    with np.errstate(over="ignore"):
        values /= reference["span"]
    places = np.flatnonzero((values < low) | (values > high))
    places = places[values.flat[places] != 0]
    values.flat[places] = beyond = values.flat[places].clip(-LARGEST, LARGEST)
    row, column = np.divmod(places, values.shape[1])
    furthest = _furthest(reference, len(values), row, column, beyond)
    is_narrow = values.shape[1] <= FOLDED_WIDTH  # so that folding only reorders the columns
    folded = values.take(np.argsort(reference["fold"]), axis=1) if is_narrow else values @ folding
    positive = np.maximum(values, 0)
    values -= positive
    sizes = positive @ (high >= 0).astype(float) - values @ (low < 0).astype(float)
    return Summary(furthest, folded, np.zeros(folded.shape, bool), sizes)


def _furthest(
    reference: Reference, n_rows: int, row: np.ndarray, column: np.ndarray, value: np.ndarray
) -> np.ndarray:
    furthest = np.zeros(n_rows)
    np.maximum.at(
        furthest, row, np.maximum(reference["low"][column] - value, value - reference["high"][column])
    )
    return furthest


def _signed_roots(values: np.ndarray) -> np.ndarray:
    return np.copysign(np.sqrt(np.abs(values)), values)


def with_roots(cells: Cells, rooted: np.ndarray) -> Cells:
    return replace(cells, value=np.where(rooted[cells.column], _signed_roots(cells.value), cells.value))


def _scaled(cells: Cells, span: np.ndarray) -> Cells:
    with np.errstate(over="ignore"):
        return replace(cells, value=(cells.value / span[cells.column]).clip(-LARGEST, LARGEST))


def _folded(reference: Reference, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """The rows after feature hashing, and a mask of the entries that a NaN cell went into."""
    fold, sign = reference["fold"], reference["sign"]
    shape = cells.shape[0], min(cells.shape[1], FOLDED_WIDTH)
    folded = sum_into(shape, cells.row, fold[cells.column], sign[cells.column] * cells.value)
    return folded, sum_into(shape, cells.hole_row, fold[cells.hole_column], None) > 0


def _sizes(reference: Reference, cells: Cells) -> np.ndarray:
    """Each row's L1 norm, without values of a sign that their column never had in training.

    A NaN cell counts as its column's mean.
    """
    familiar = np.where(
        cells.value > 0, reference["high"][cells.column] >= 0, reference["low"][cells.column] < 0
    )
    holes = np.bincount(cells.hole_row, np.abs(reference["mean"][cells.hole_column]), cells.shape[0])
    return cells.by_row(np.abs(cells.value) * familiar) + holes
