"""Deciding which axis of each view runs over the samples."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._data.errors import DataError, listing, option
from .options import Options
from .variable import Variable

_CLEARLY_TALL = 5
_MANY_SAMPLES = 50


def sample_counts(value: Any) -> set[int]:
    """The possible numbers of samples: the lengths of the first and last axes."""
    return {value.shape[0], value.shape[-1]} if value.ndim else {1}


def is_near(count: int, n: int) -> bool:
    """Whether `count` is so close to `n` that a difference suggests lost rows, not an unrelated variable."""
    return abs(count - n) <= max(1, n / 10)


def orient(views: list[Variable], known_counts: set[int], options: Options) -> list[Variable]:
    """Copies of the views with samples in rows. Sets `is_turned` on the originals of those transposed."""
    values = [_at_least_2d(view, v, options) for v, view in enumerate(views)]
    turned = _turned(views, values, known_counts, options)
    for view, is_turned in zip(views, turned, strict=True):
        view.is_turned |= is_turned
    return [replace(view, value=_in_rows(values[v], turned[v])) for v, view in enumerate(views)]


def _at_least_2d(view: Variable, v: int, options: Options) -> Any:
    if view.value.ndim > 1:
        return view.value
    one_sample = options.widths is not None and options.widths[v : v + 1] == [view.value.size]
    return view.value.reshape((1, -1) if one_sample != (options.samples_in == "columns") else (-1, 1))


def _turned(views: list[Variable], values: list[Any], known_counts: set[int], options: Options) -> list[bool]:
    if options.samples_in:
        return [options.samples_in == "columns" and not view.is_table for view in views]
    as_stored = [False] * len(views)
    if any(0 in value.shape for value in values):
        return as_stored
    per_view = [{x.shape[0]} if v.is_table else sample_counts(x) for v, x in zip(views, values, strict=True)]
    counts = set.intersection(*per_view)
    widths = sorted(options.widths or [])
    fitting = {n for n in counts if n and sorted(math.prod(x.shape) // n for x in values) == widths}
    if fitting or counts & known_counts:
        counts = fitting & known_counts or fitting or counts & known_counts
    elif not counts or known_counts & set.union(*per_view) or all(view.is_table for view in views):
        return as_stored  # the unequal row counts are reported with the other checks
    elif len(counts) == 1:
        _check_not_just_equal_widths(views, values, min(counts))
    n = min(counts) if len(counts) == 1 else _among_equal_shapes(views, values)
    # A square view takes the orientation of the others, if they agree.
    cell_mates = [
        item for view in views if view.cell for item in view.cell.value if getattr(item, "ndim", 0) > 1
    ]
    others = [x.shape[0] != n for x in values + cell_mates if x.shape[0] != x.shape[-1]]
    square_turned = bool(others) and all(others)
    return [
        x.shape[0] != n or (x.shape[-1] == n and square_turned and not view.is_table)
        for view, x in zip(views, values, strict=True)
    ]


def _check_not_just_equal_widths(views: list[Variable], values: list[Any], n: int) -> None:
    """Refuse to transpose on equal widths alone: 100 x 20 beside 99 x 20 is more likely a lost row."""
    rows = [value.shape[0] for value in values]
    if n in rows or (n > max(rows) and all(value.ndim == 2 for value in values)):
        return
    unlike = len(set(rows)) == len(rows) and (len(rows) > 2 or min(rows) < max(rows) / 2)
    if n >= _MANY_SAMPLES and (n > min(rows) or (views[0].origin == "MATLAB" and unlike)):
        return
    raise DataError(
        f"The views have unequal row counts: {listing(views)}. If their {n} columns are the samples, "
        f"give 'columns' for {option('samples_in')}."
    )


def _among_equal_shapes(views: list[Variable], values: list[Any]) -> int:
    shape = values[0].shape
    rows, columns = shape[0], shape[-1]
    if views[0].origin != "MATLAB":
        return rows
    if len(shape) > 2:
        return columns if shape[0] == shape[1] != shape[2] and columns > 3 else rows
    if all(value.shape == shape for value in values) and (rows >= _CLEARLY_TALL * columns or rows == 1):
        return rows
    raise DataError(
        f"The views, {listing(views)}, could hold {rows} samples or {columns}, and no labels show which. "
        f"Give 'rows' or 'columns' for {option('samples_in')}."
    )


def _in_rows(value: Any, turned: bool) -> Any:
    if turned:
        value = value.T if value.ndim == 2 else value.reshape(-1, value.shape[-1]).T
    # Training reads rows, which are not contiguous in MATLAB's column-major order.
    return value if sparse.issparse(value) or isinstance(value, np.memmap) else np.ascontiguousarray(value)
