"""pandas DataFrames as views, by the same rules as files."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._data.alignment import Source
from .._data.encoding import Encoded
from .._data.errors import DataError
from .._data.schema import Column, Schema, TableSchema
from .formats.sheet import Sheet
from .infer import FOR_FRAMES, Job, Table
from .options import Options


def read_frames(sources: list[Source], schema: Schema) -> tuple[list[TableSchema], list[str]]:
    """Replace each source's DataFrame or Series by a matrix. Returns the tables' schemas, and the notes."""
    frames = {
        own: pd.DataFrame(own.value) for own in sources if isinstance(own.value, pd.DataFrame | pd.Series)
    }
    tables = {own: _table(frame, own.name) for own, frame in frames.items() if _has_cells(frame)}
    job = Job(list(tables.values()), Options.parse({}, Schema(schema.tables)), []).run(FOR_FRAMES)
    has_ids, described = not all(_counts_rows(frame.index) for frame in frames.values()), []
    for source, frame in frames.items():
        if source.origin != "modality":
            source.origin, source.has_guessed_ids = "table", not schema.widths
        if has_ids:
            if frame.index.to_frame().isna().any(axis=None):
                raise DataError(f"View '{source.name}' has a row with no id: its index holds NaN.")
            source.ids = frame.index.tolist()
        if source not in tables:
            source.value = frame.to_numpy(float) if frame.empty else frame.sparse.to_coo().tocsr()
            source.columns = list(map(str, frame.columns))
            continue
        source.value, source.columns, source.encoded = _features(frame, tables[source])
        described.append(tables[source].schema())
        if not _counts_rows(frame.index):
            key = Column(str(frame.index.name or "(index)"), "key", reason="the index")
            described[-1].columns.insert(0, key)
    return described, job.notes


def _has_cells(frame: pd.DataFrame) -> bool:
    is_sparse = all(
        isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in set(frame.dtypes)
    )
    return not (frame.empty or is_sparse)


def _is_one_matrix(frame: pd.DataFrame) -> bool:
    dtype, *others = set(frame.dtypes)
    return not others and isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _table(frame: pd.DataFrame, name: str) -> Table:
    sheet = Sheet(name, kind="DataFrame", lines=frame.index.to_numpy())
    if not _is_one_matrix(frame):
        return Table(sheet.take_frame(frame))
    sheet.header, sheet.columns = list(map(str, frame.columns)), list(frame.to_numpy().T)
    return Table(sheet)


def _features(frame: pd.DataFrame, table: Table) -> tuple[Any, list[str], Encoded | None]:
    if len(table.views) != 1:
        raise DataError(
            f"{table.sheet.where} holds {len(table.views)} of the model's views. Pass a DataFrame for each."
        )
    (places,) = table.views.values()
    columns = [table.columns[j] for j in places]
    table.views = {table.sheet.name: places}
    if _is_one_matrix(frame) and all(column.type == "number" for column in columns):  # it needs no copy
        matrix = frame.to_numpy() if places == list(range(frame.shape[1])) else frame.to_numpy()[:, places]
        return matrix, [column.name for column in columns], None
    matrix, encoded = table.encode(table.sheet.name)
    return matrix, [name for column in columns for name in column.features], encoded


def _counts_rows(index: pd.Index) -> bool:
    return index.name is None and isinstance(index, pd.RangeIndex) and index.equals(pd.RangeIndex(len(index)))


def take_column(sources: list[Source], column: str) -> pd.Series:
    """Remove the column of batches from the DataFrames that have it, and return its values."""
    holders = [source for source in sources if frames_have_column(source.value, column)]
    if not holders:
        raise DataError(f"batch= names {column!r}, but no DataFrame has that column.")
    merged = holders[0].value[column]
    for source in holders[1:]:
        ours, theirs = merged.astype(object).align(source.value[column].astype(object))
        if ((ours != theirs) & ours.notna() & theirs.notna()).any():
            raise DataError(f"The views disagree on {column!r}, which batch= names.")
        merged = ours.where(ours.notna(), theirs)
    for source in holders:
        source.value = source.value.drop(columns=column)
    return merged


def frames_have_column(views: Any, column: str | None) -> bool:
    return any(column in frame.columns for frame in frames_in(views))


def frames_in(views: Any) -> list[pd.DataFrame]:
    values = (
        views.values()
        if isinstance(views, Mapping)
        else views
        if isinstance(views, list | tuple)
        else [views]
    )
    return [value for value in values if isinstance(value, pd.DataFrame)]
