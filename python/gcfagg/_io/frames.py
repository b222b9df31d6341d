"""pandas DataFrames as views, by the same rules as files. Imported only when the caller has passed one."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._data.alignment import Ids, align, positions
from .._data.encoding import Encoded
from .._data.errors import DataError
from .._data.schema import Column, Schema, TableSchema
from .formats.sheet import Sheet
from .infer import FOR_FRAMES, Job, Table
from .options import Options


class Unpacked(NamedTuple):
    views: list[Any]  # with every DataFrame made a matrix
    columns: list[list[str] | None]
    ids: Ids | None
    encoded: list[Encoded | None]
    tables: list[TableSchema]
    notes: list[str]


def unpack_frames(values: list[Any], names: list[str], schema: Schema) -> Unpacked:
    frames = {v: pd.DataFrame(x) for v, x in enumerate(values) if isinstance(x, pd.DataFrame | pd.Series)}
    tables = {v: _table(frame, names[v]) for v, frame in frames.items() if _has_cells(frame)}
    job = Job(list(tables.values()), Options.parse({}, Schema(schema.tables)), []).run(FOR_FRAMES)
    found = Unpacked(list(values), [None] * len(values), None, [None] * len(values), [], job.notes)
    for v, frame in frames.items():
        found.columns[v] = list(map(str, frame.columns))
        if v not in tables:
            found.views[v] = frame.to_numpy(float) if frame.empty else frame.sparse.to_coo().tocsr()
            continue
        found.views[v], found.columns[v], found.encoded[v] = _features(frame, tables[v])
        found.tables.append(tables[v].schema())
        if not _counts_rows(frame.index):
            found.tables[-1].columns.insert(
                0, Column(str(frame.index.name or "(index)"), "key", reason="the index")
            )
    if all(_counts_rows(frame.index) for frame in frames.values()):
        return found
    for v, frame in frames.items():
        if frame.index.to_frame().isna().any(axis=None):
            raise DataError(f"View '{names[v]}' has a row with no id: its index holds NaN.")
    ids = [frame.index.tolist() for frame in frames.values()]
    if all(own == ids[0] for own in ids):
        positions(ids[0], f"View '{names[min(frames)]}'")
        return found._replace(ids=ids[0])
    if len(frames) < len(values):
        raise DataError(
            "The DataFrames have different indexes, so the views that have no index cannot be matched to "
            "them. Pass every view as a DataFrame."
        )
    views, union = align(found.views, ids, names, is_guessed=not schema.widths)
    encoded = [own and own.spread(ids[v], union) for v, own in enumerate(found.encoded)]
    return found._replace(views=views, ids=union, encoded=encoded)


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
