"""A small sample of a view's rows, from which its scaling is chosen and its outliers are defined."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._data import Views
from .blocks import DENSEST_SPARSE, Block, blocks, cells
from .odd import Limits, usual_limits
from .tensors import as_rows

_MOST_ROWS = 2048
_FEWEST_ROWS = 128
_MOST_CELLS = 2**20
_COST_OF_A_ZERO = 0.05  # the lowest density that is assumed when the number of rows is chosen


class Sample(NamedTuple):
    # NaN, codes and outliers are replaced: by 0 in a sparse block, else by other values of their column.
    rows: Block
    limits: Limits
    whole: np.ndarray  # marks the rows in which no cell was replaced
    sources: np.ndarray | None  # for each feature, the column of a table that it was made from
    has_codes: bool


def sample_of(data: Views, view: int) -> Sample:
    """The sample depends neither on the seed nor on whether the view is stored sparsely."""
    rows, width = np.flatnonzero(data.present[:, view]), data.widths[view]
    # In a random order, any prefix is spread over all rows and cannot line up with a periodic pattern.
    rows = rows[np.random.default_rng(0).choice(len(rows), min(len(rows), _MOST_ROWS), replace=False)]
    first = list(blocks(data, view, np.sort(rows[:_FEWEST_ROWS])))
    density = sum(np.count_nonzero(cells(block)) for block in first) / (
        min(len(rows), _FEWEST_ROWS) * width or 1
    )
    count = max(_FEWEST_ROWS, int(_MOST_CELLS / (width * max(density, _COST_OF_A_ZERO))))
    parts = list(blocks(data, view, np.sort(rows[:count]))) or [np.zeros((1, width))]
    if density <= DENSEST_SPARSE and width > _FEWEST_ROWS:
        block = sparse.vstack(list(map(sparse.csr_array, parts)), format="csr")
    else:
        block = np.concatenate([part.toarray() if sparse.issparse(part) else part for part in parts])
    sources, limits = encoded_sources(data, view), usual_limits(block)
    has_codes = len(limits.tame(as_rows(block), "drop")[0]) > 0
    holes = np.isnan(cells(block))
    if sparse.issparse(block):
        whole = np.diff(np.r_[0, np.cumsum(holes)][block.indptr]) == 0
        block.data[holes] = 0
        block.eliminate_zeros()
        return Sample(block, limits, whole, sources, has_codes)
    # One value in all of a column's empty cells would be a spike, beside which its tails would look heavy.
    for j in np.flatnonzero(holes.any(axis=0)):
        known, n_holes = block[~holes[:, j], j], int(holes[:, j].sum())
        evenly = (2 * np.arange(n_holes) + 1) * len(known) // (2 * n_holes)
        block[holes[:, j], j] = known[evenly] if len(known) else 0
    return Sample(block, limits, ~holes.any(axis=1), sources, has_codes)


def encoded_sources(data: Views, view: int) -> np.ndarray | None:
    """For each feature of a table, the column that it was made from."""
    if encoded := data._encoding(view):
        return np.array([j for j, each in enumerate(encoded.columns) for _ in each.features])
    return None
