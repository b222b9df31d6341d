"""The one place where views are checked, whether they come from memory or from files."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from . import cells
from .alignment import Ids, align, look_up, presence
from .blank_rows import unpadded, without_blank_rows
from .errors import DataError, listing, option, shape_text
from .matrices import View, as_matrix, count_not_finite, dense, from_tensor, is_instance
from .measurements import measurements
from .schema import Schema
from .views import Views


def as_views(
    views: Any,
    present: Any = None,
    *,
    allow_nan: bool | None = False,
    batch: Any = None,
    schema: Schema | None = None,
    keep: Collection[str] = (),
) -> Views:
    """Check views that are in memory, and find the missing ones. Nothing passed in is changed.

    Args:
        views: A list, or a dict by name, of arrays, sparse matrices, memory maps, tensors or DataFrames
            (aligned by index); one such view alone; a MuData or AnnData; or a Views.
        present: n x V, False where a sample lacks a view. A row of NaN is missing whatever this says.
            Its rows follow the result's `sample_ids`, unless it is a DataFrame with an index of ids.
        allow_nan: Accept rows that are only partly NaN, and count their cells in `_nan_cells`.
            None accepts them only where the data has tables or DataFrames.
        batch: n values, a Series by id, or a column's name, which replace the data's own `batch`.
        schema: A fitted model's, by which its new samples' DataFrames are read.
        keep: The views and columns to use although they are named like bookkeeping.

    A Views is scanned again, in one pass and without a copy, for its arrays may have been changed since.
    """
    if isinstance(views, Views):
        data = views if views._with_bookkeeping is None else measurements(views, keep)
        data = data._with(views=list(map(as_matrix, data.views, data.view_names)), _given=None)
        _check_row_counts(data.views, data.view_names)
        data.present = _as_mask(data.present, data)
        if isinstance(batch, str):
            raise DataError(
                f"To take the batches from {batch!r}, give batch= to load or to Views, not to fit."
            )
    elif cells.holds_cells(views):
        data, batch = gather_cells(views, batch, cells.Request())
    else:
        values, names = _split(views)
        if column := batch if isinstance(batch, str) else None:
            values, batch = _take_column(values, column)
        data = gather(values, names, has_view_names=isinstance(views, Mapping), schema=schema)
        data._batch_column = column
    if present is not None:
        data.present = data.present & _as_mask(present, data)
    if not isinstance(views, Views):
        if data._batch_column:
            data.schema.options["batch"] = data._batch_column
        data = measurements(data, keep)
    data = without_blank_rows(find_missing(data, allow_nan=allow_nan))
    if data._given is not None:
        warnings.warn(data.notes[-1], stacklevel=3)
    if batch is not None or data.batch is not None:
        data.batch = per_sample(data.batch if batch is None else batch, data, "batch")
    return data


def per_sample(values: Any, data: Views, name: str) -> np.ndarray:
    """One value for each sample, in the data's order."""
    column = unpadded(_in_sample_order(np.asarray(from_tensor(values)), values, data, name), data)
    if column.shape not in ((len(data),), (len(data), 1)):
        raise DataError(
            f"{name} needs one value for each of the {len(data)} samples, not {shape_text(column.shape)}."
        )
    return column.ravel()


def _in_sample_order(values: np.ndarray, source: Any, data: Views, name: str) -> np.ndarray:
    """By id if both sides have ids, and otherwise by position."""
    if data._has_sample_ids and is_instance(source, "pandas", "DataFrame", "Series"):
        ids, wanted = source.index.tolist(), data.sample_ids.tolist()
        if ids != wanted and (ids != list(range(len(ids))) or set(ids) == set(wanted)):
            return look_up(values, ids, wanted, name)
    return values


def gather(
    values: list[Any],
    names: list[str],
    *,
    has_view_names: bool,
    ids: Ids | None = None,
    columns: list[list[str] | None] | None = None,
    schema: Schema | None = None,
) -> Views:
    """Matrices of equal length, whose cells have not been looked at yet."""
    if not values:
        raise DataError("The data has no view.")
    encoded: list[Any] = [None] * len(values)
    tables: list[Any] = []
    notes: list[str] = []
    if has_frames := any(is_instance(value, "pandas", "DataFrame", "Series") for value in values):
        from .._io.frames import unpack_frames  # `Views` takes DataFrames, by the rules for files

        values, columns, ids, encoded, tables, notes = unpack_frames(values, names, schema or Schema())
    views = list(map(as_matrix, values, names))
    _check_row_counts(views, names)
    n = views[0].shape[0]
    return Views._of(
        views=views,
        present=np.ones((n, len(views)), bool),
        notes=notes,
        schema=Schema(tables, {name: int(view.shape[1]) for name, view in zip(names, views, strict=True)}),
        _encoded=encoded,
        _has_tables=has_frames,
        view_names=names,
        sample_ids=np.arange(n) if ids is None else np.fromiter(ids, object, n),
        column_names=columns or [None] * len(views),
        _has_view_names=has_view_names,
        _has_sample_ids=ids is not None,
        _nan_cells=[0] * len(views),
        _shapes={
            name: tuple(x.shape[1:])
            for name, x in zip(names, values, strict=True)
            if getattr(x, "ndim", 0) > 2
        },
    )


def gather_cells(value: Any, batch: Any, request: cells.Request) -> tuple[Views, Any]:
    """As `gather`, in the order of obs; and `batch`, or the column of obs that it names."""
    found = cells.from_memory(value, replace(request, columns=[batch] if isinstance(batch, str) else []))
    names, ids = [m.name for m in found.modalities], [m.cells for m in found.modalities]
    order = list(map(str, value.obs.index)) if cells.is_cells(value) else []
    values, union = align([m.matrix for m in found.modalities], ids, names, order)
    data = gather(
        values, names, has_view_names=True, ids=union, columns=[m.features for m in found.modalities]
    )
    data.present = presence(ids, union)
    data.notes, data._unused, data._modalities = list(found.notes), found.notes, names
    data._has_view_names = not isinstance(value, list | tuple)
    if isinstance(batch, str):
        data._batch_column, batch = batch, cells.obs_column(found.obs, batch, "batch")
    return data, batch


def find_missing(data: Views, *, allow_nan: bool | None) -> Views:
    """Mark rows of NaN as missing, and refuse what is not finite in the rows that remain."""
    present, nan_cells = data.present.copy(), []
    if len(hidden := np.flatnonzero(~present.any(axis=1))) and not present.all(axis=1).any():
        raise DataError(
            f"The mask leaves {len(hidden):,} samples with no view, the first in {_row(data, hidden[0])}, "
            "and none with every view, so it seems inverted. It needs True or 1 where a sample has a view."
        )
    for v, view in enumerate(data.views):
        nans, infinities = count_not_finite(view)
        present[:, v] &= nans < view.shape[1]
        for row in np.flatnonzero(present[:, v] & (infinities > 0))[:1]:
            raise DataError(f"{_cell(data, v, row, np.isinf)} is infinite. Views must hold finite numbers.")
        nan_cells.append(int(nans[present[:, v]].sum()))
        if nan_cells[v] and not (data._has_tables if allow_nan is None else allow_nan):
            row = np.flatnonzero(present[:, v] & (nans > 0))[0]
            raise DataError(
                f"{_cell(data, v, row, np.isnan)} is NaN or empty, but the row is only partly NaN, so it is "
                f"not a missing view. The view has {nan_cells[v]} such cells. Fill them, or have them filled "
                f"with the estimator's {option('fill_nan')}."
            )
    return data._with(notes=list(data.notes), present=present, _nan_cells=nan_cells)


def _split(views: Any) -> tuple[list[Any], list[str]]:
    if isinstance(views, Mapping):
        return list(views.values()), list(map(str, views))
    views = from_tensor(views)
    if isinstance(views, np.ndarray):
        # What scipy reads from a MATLAB cell, or V x n x d as in mvlearn. n x 28 x 28 is one view.
        if views.dtype == object and views.size and np.ndim(views.flat[0]) >= 2:
            views = list(views.flat)
        elif views.ndim == 3 and views.shape[0] <= max(views.shape[1], 16):
            views = list(views)
    if hasattr(views, "shape"):
        views = [views]
    if not isinstance(views, list | tuple):
        raise DataError(
            f"Expected a matrix, a DataFrame or a list of them, not {type(views).__name__}. "
            "To read files, use gcfagg.load(path)."
        )
    return list(views), [f"view{v}" for v in range(len(views))]


def _take_column(values: list[Any], column: str) -> tuple[list[Any], Any]:
    """The views without that column, and its values."""
    holders = [value for value in values if _has_column(value, column)]
    if not holders:
        raise DataError(f"batch= names {column!r}, but no DataFrame has that column.")
    merged = holders[0][column]
    for other in (frame[column] for frame in holders[1:]):
        ours, theirs = merged.astype(object).align(other.astype(object))
        if ((ours != theirs) & ours.notna() & theirs.notna()).any():
            raise DataError(f"The views disagree on {column!r}, which batch= names.")
        merged = ours.where(ours.notna(), theirs)
    rest = [value.drop(columns=column) if _has_column(value, column) else value for value in values]
    return rest, merged


def frames_have_column(views: Any, column: str | None) -> bool:
    if isinstance(views, Mapping):
        views = list(views.values())
    return any(
        _has_column(value, column) for value in (views if isinstance(views, list | tuple) else [views])
    )


def _has_column(value: Any, column: str | None) -> bool:
    return is_instance(value, "pandas", "DataFrame") and column in value.columns


def _check_row_counts(views: list[View], names: list[str]) -> None:
    if len({view.shape[0] for view in views}) > 1:
        counts = listing(f"'{name}' has {view.shape[0]}" for name, view in zip(names, views, strict=True))
        raise DataError(
            f"The views have unequal row counts: {counts}. Every view needs one row per sample, "
            "unless the rows have ids to match them by."
        )


def _as_mask(present: Any, data: Views) -> np.ndarray:
    present = from_tensor(present)
    mask = dense(present)
    if is_instance(present, "pandas", "DataFrame") and set(present.columns) == set(data.view_names):
        mask = present[data.view_names].to_numpy()
    mask = _in_sample_order(mask, present, data, "present")
    n = data.views[0].shape[0]
    if mask.shape != (n, data.n_views):
        raise DataError(
            f"present must be samples x views, {n} x {data.n_views}, but it is {shape_text(mask.shape)}."
        )
    if mask.dtype != bool and not np.isin(mask, (0, 1)).all():
        raise DataError("present must hold only True and False, or 1 and 0.")
    return mask.astype(bool)


def _row(data: Views, row: int) -> str:
    return (
        f"row {row} (id '{data.sample_ids[row]}')" if data._has_sample_ids else f"row {row} (counting from 0)"
    )


def _cell(data: Views, v: int, row: int, test: np.ufunc) -> str:
    j, columns = int(test(dense(data.views[v][row : row + 1])).argmax()), data.column_names[v]
    return f"In view '{data.view_names[v]}', {_row(data, row)}, column {repr(columns[j]) if columns else j}"
