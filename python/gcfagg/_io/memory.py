"""`Views` and `as_views`, the entry points for data in memory."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .. import _data
from .._data import cells
from .._data.alignment import gather
from .._data.blank_rows import without_blank_rows
from .._data.errors import DataError
from .._data.matrices import as_matrix, check_row_counts, from_tensor
from .._data.measurements import measurements
from .._data.names import as_list, by_name
from .._data.schema import Schema
from .._data.validation import as_mask, find_missing, per_sample
from .frames import frames_have_column, read_frames, take_column


class Views(_data.Views):
    """Several views of the same n samples, from memory or as `load` returns them.

    `len` counts the samples, and indexing by a slice, row numbers or booleans gives those samples' Views,
    so scikit-learn's cross-validation splits samples.

    Args:
        views: A list, or a dict by name, of arrays, sparse matrices, memory maps, tensors or DataFrames.
            Each is [n, d], and one alone is one view. DataFrames are joined by their index, and their
            categories, dates and text become features. Arrays are not copied. Rows with no view are left out.
        present: Booleans, [n, V], False where a sample lacks a view. A row of NaN is missing in any case.
        labels: The known classes, [n]. A Series is matched by its index.
        batch: Each sample's batch, such as its patient or site, given like `labels` or as a column's name.
            Several covariates go in a DataFrame, an [n, c] array, or a list of columns' names.
        keep_columns: Columns or views to use although they are named like hashtags, control probes or an
            aligner's counters, such as N_unmapped.

    Attributes:
        views: A matrix for each view, [n, d]: a numpy array, a memory map or a scipy CSR matrix.
        present: Booleans, [n, V]. Where False, the sample lacks the view, and that row may hold anything.
        labels: The known classes, [n], for scoring only, or None.
        batch: The n values of a grouping that should not become the clusters, or None. Several columns are
            n x c, sorted by name.
        outcomes: A DataFrame of the columns that `load` was asked to `describe`, or None.
        view_names: One name per view.
        sample_ids: The ids as they were written, [n], or row numbers from 0 if the data has none.
        column_names: For each view, its columns' names, or None.
        schema: How the tables were read: each column's role, type, format and encoding, with the reason.
        notes: Sentences that say what was decided or left out in reading.
        n_samples, n_views, widths: n, V, and each view's d.
        is_complete: Whether every sample has every view.

    Examples:
        >>> import numpy as np
        >>> import gcfagg
        >>> image, text = np.random.default_rng(0).normal(size=(2, 10, 4))
        >>> text[0] = np.nan  # the first sample has no text
        >>> data = gcfagg.Views({"image": image, "text": text})
        >>> data.present.shape, data.is_complete
        ((10, 2), False)
        >>> data[:5]
        <Views: 5 samples; image: 4, text: 4>
    """

    def __init__(
        self,
        views: Any,
        *,
        present: Any = None,
        labels: Any = None,
        batch: Any = None,
        keep_columns: str | Sequence[str] = (),
    ) -> None:
        keep = [keep_columns] if isinstance(keep_columns, str) else keep_columns
        vars(self).update(vars(as_views(views, present, allow_nan=True, batch=batch, keep=keep)))
        if labels is not None:
            self.labels = per_sample(labels, self, "labels")


def as_views(
    views: Any,
    present: Any = None,
    *,
    allow_nan: bool | None = False,
    batch: Any = None,
    schema: Schema | None = None,
    keep: Collection[str] = (),
    request: cells.Request = cells.USUAL,
) -> _data.Views:
    """Check views that are in memory, and find the missing ones. Nothing passed in is changed.

    Args:
        views: A list, or a dict by name, of arrays, sparse matrices, memory maps, tensors or DataFrames
            (aligned by index); one such view alone; a MuData or AnnData; or a Views.
        present: n x V, False where a sample lacks a view. A row of NaN is missing whatever this says.
            Its rows follow the result's `sample_ids`, unless it is a DataFrame with an index of ids.
        allow_nan: Accept rows that are only partly NaN, and count their cells in `_nan_cells`.
            None accepts them only where the data has tables or DataFrames.
        batch: n values or rows of them, or columns' names, which replace the data's own `batch`.
        schema: A fitted model's, by which its new samples' DataFrames are read.
        keep: The views and columns to use although they are named like bookkeeping.
        request: The modalities and layer to take from a MuData or AnnData.

    A Views is scanned again, in one pass and without a copy, for its arrays may have been changed since.
    """
    column = _named_columns(views, batch)
    if not isinstance(views, _data.Views):
        data, values = _gathered(views, column, schema or Schema(), request)
        batch = batch if column is None else values
    elif column is None:
        data = _with_shapes_checked(views if views._with_bookkeeping is None else measurements(views, keep))
    else:
        raise DataError(f"To take the batches from {batch!r}, give batch= to load or to Views, not to fit.")
    if present is not None:
        data.present = data.present & as_mask(present, data)
    if not isinstance(views, _data.Views):
        data = measurements(data, keep)
    data = without_blank_rows(find_missing(data, allow_nan=allow_nan))
    if data._given is not None:
        warnings.warn(data.notes[-1], stacklevel=3)
    if isinstance(batch, pd.DataFrame):  # so that new samples may list the columns in another order
        batch = batch.sort_index(axis=1, key=lambda names: names.astype(str))
    if batch is not None or data.batch is not None:
        data.batch = per_sample(data.batch if batch is None else batch, data, "batch", several=True)
    return data


def _named_columns(views: Any, batch: Any) -> str | list[str] | None:
    """The column or columns that `batch` names, or None if it holds the batch values themselves."""
    if isinstance(batch, str):
        return batch
    if not isinstance(batch, list | tuple) or not all(isinstance(name, str) for name in batch):
        return None
    if len(set(batch)) < len(batch) or not any(has_column(views, name) for name in batch):
        return None
    return batch[0] if len(batch) == 1 else sorted(batch)


def has_column(views: Any, name: str) -> bool:
    return cells.has_column(views, name) or frames_have_column(views, name)


def _with_shapes_checked(data: _data.Views) -> _data.Views:
    data = data._with(views=list(map(as_matrix, data.views, data.view_names)), _given=None)
    check_row_counts(data.views, data.view_names)
    data.present = as_mask(data.present, data)
    return data


def _gathered(
    views: Any, column: str | list[str] | None, schema: Schema, request: cells.Request
) -> tuple[_data.Views, Any]:
    """Join the views, and return them with the values of the batch column or columns, if any."""
    is_alone, batch = cells.is_cells(views), None
    if is_alone:
        found = cells.choose(views, replace(request, columns=as_list(column)))
    else:
        found = cells.combine(_named(views))
    if not found.sources:
        raise DataError(" ".join(["The data has no view.", *found.notes]))
    modalities = [source for source in found.sources if source.origin == "modality"]
    if column is not None:
        taken = [
            cells.obs_column(found.obs, name, "batch") if modalities else take_column(found.sources, name)
            for name in as_list(column)
        ]
        batch = taken[0] if len(taken) == 1 else pd.concat(taken, axis=1)
    tables, notes = read_frames(found.sources, schema)
    cells.check_not_separate_samples(modalities)
    order = list(map(str, views.obs.index)) if is_alone else []
    data = gather(found.sources, has_view_names=is_alone or isinstance(views, Mapping), order=order)
    data.schema.tables, data.notes, data._unused = tables, [*found.notes, *notes, *data.notes], found.notes
    if column is not None:
        data._batch_column = data.schema.options["batch"] = column
    return data, batch


def _named(views: Any) -> dict[str, Any]:
    if isinstance(views, Mapping):
        return by_name(views.items(), "views")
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
    return {f"view{v}": view for v, view in enumerate(views)}
