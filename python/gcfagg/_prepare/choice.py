"""Which scaling suits a view."""

from collections.abc import Sequence

import numpy as np

from .._data import Views
from .blocks import blocks
from .columns import column_statistics
from .scalings import SCALINGS

_INSPECTED_SAMPLES = 4096
_DENSEST_COUNTS = 0.1
_WIDEST_RANGE_IN_COMMON_UNITS = 10  # as a multiple of the columns' lower quartile


def chosen_scalings(data: Views, scaling: str | Sequence[str]) -> list[str]:
    """One name for each view, with every "auto" replaced by what suits that view."""
    names = [scaling] * data.n_views if isinstance(scaling, str) else scaling
    if len(names) != data.n_views or not all(name in ("auto", *SCALINGS) for name in names):
        raise ValueError(
            f"scaling must be 'auto' or one of {', '.join(map(repr, SCALINGS))}, or a list of those "
            f"with one for each of the {data.n_views} views, not {scaling!r}."
        )
    return [_suitable_scaling(data, v) if name == "auto" else name for v, name in enumerate(names)]


def _suitable_scaling(data: Views, view: int) -> str:
    rows = np.flatnonzero(data.present[:, view])
    rows = rows[:: 1 + len(rows) // _INSPECTED_SAMPLES]
    columns = column_statistics(blocks(data, view, rows), data.widths[view])
    ranges = (columns.high - columns.low)[columns.high > columns.low]
    if len(ranges) == 0:
        return "view"
    if not (columns.low < 0).any() and columns.nonzero.mean() < _DENSEST_COUNTS * columns.samples:
        return "tfidf"
    return "minmax" if ranges.max() > _WIDEST_RANGE_IN_COMMON_UNITS * np.quantile(ranges, 0.25) else "view"
