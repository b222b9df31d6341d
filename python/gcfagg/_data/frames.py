"""pandas DataFrames as views. Imported only when the caller has passed one."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from . import names as naming
from .alignment import Ids, align, positions
from .errors import DataError


def unpack_frames(
    values: list[Any], names: list[str]
) -> tuple[list[Any], list[list[str] | None], Ids | None]:
    """The views with every DataFrame made a matrix, their columns' names, and the samples' ids."""
    frames = {
        v: pd.DataFrame(value)
        for v, value in enumerate(values)
        if isinstance(value, pd.DataFrame | pd.Series)
    }
    views = [_numbers(frames[v], names[v]) if v in frames else value for v, value in enumerate(values)]
    columns: list[list[str] | None] = [
        list(map(str, frames[v].columns)) if v in frames else None for v in range(len(values))
    ]
    indexes = [frame.index for frame in frames.values()]
    if all(_counts_rows(index) for index in indexes):
        return views, columns, None
    for v, frame in frames.items():
        if frame.index.to_frame().isna().any(axis=None):
            raise DataError(f"View '{names[v]}' has a row with no id: its index holds NaN.")
    ids = [index.tolist() for index in indexes]
    if all(own == ids[0] for own in ids):
        positions(ids[0], f"View '{names[min(frames)]}'")
        return views, columns, ids[0]
    if len(frames) < len(values):
        raise DataError(
            "The DataFrames have different indexes, so the views that have no index cannot be matched to "
            "them. Pass every view as a DataFrame."
        )
    views, union = align(views, ids, names)
    return views, columns, union


def _counts_rows(index: pd.Index) -> bool:
    return index.name is None and isinstance(index, pd.RangeIndex) and index.equals(pd.RangeIndex(len(index)))


def _numbers(frame: pd.DataFrame, name: str) -> Any:
    for column in map(str, frame.columns):
        if naming.is_id_column(column) or naming.is_label_column(column):
            raise DataError(
                f"Column '{column}' of view '{name}' is named like an id or a label, and would become a "
                "feature. Move it to the index (set_index), drop it, or rename it if it is a feature."
            )
    dtypes = set(frame.dtypes)
    if dtypes and all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
        return frame.sparse.to_coo().tocsr()
    if len(dtypes) == 1 and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return frame.to_numpy()
    matrix = np.empty(frame.shape)
    for j, (column, cells) in enumerate(frame.items()):
        if cells.dtype.kind in "mMc":
            raise DataError(f"Column '{column}' of view '{name}' holds {cells.dtype}, not real numbers.")
        numbers = (
            cells if cells.dtype.kind in "biuf" else pd.to_numeric(cells.astype(object), errors="coerce")
        )
        text = cells[numbers.isna().to_numpy() & cells.notna().to_numpy()]
        if len(text):
            raise DataError(
                f"Column '{column}' of view '{name}' has the text {text.iloc[0]!r} in row {text.index[0]}, "
                "where a number belongs."
            )
        matrix[:, j] = numbers.astype("float64").to_numpy()
    return matrix
