"""Parquet files, whose columns come with their names and types."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..._data import names
from ..._data.errors import DataError, import_extra
from ..._data.frames import is_nested, plain_column
from ..formats.checks import blaming
from ..options import Options
from ..sizes import SizeLimit
from .table import Table
from .text import read_frame


def read_parquet(table: Table, options: Options, limit: SizeLimit, notes: list[str]) -> Table:
    parquet = import_extra("pyarrow.parquet", "office", "Reading Parquet")
    with blaming(table.path, "Parquet"):
        facts = parquet.read_metadata(table.path)
        groups = map(facts.row_group, range(facts.num_row_groups))
        for chunk in (group.column(j) for group in groups for j in range(group.num_columns)):
            limit.add(max(8 * chunk.num_values, chunk.total_uncompressed_size), table.path)
        # Repeated text is stored once, and is to stay so.
        columns = map(facts.schema.column, range(facts.num_columns))
        texts = [column.path for column in columns if column.physical_type == "BYTE_ARRAY"]
        frame = parquet.ParquetFile(table.path, read_dictionary=texts).read().to_pandas()
        frame = _flattened(frame)
    if frame.empty:
        raise DataError(f"{table.path} is empty.")
    if options.samples_in == "columns" and frame.shape[1] > 2 and not names.is_sample_sheet(table.stem):
        return read_frame(table, frame, options, limit, notes)
    table.header, table.is_typed = [str(name).strip() for name in frame.columns], True
    table.lines = np.arange(1, len(frame) + 1)
    table.columns = [plain_column(cells) for _, cells in frame.items()]
    table.dates = {j for j, dtype in enumerate(frame.dtypes) if dtype.kind == "M"}
    if table.columns[0].dtype.kind in "iu":  # the rules for ids read a first column as it is written
        table.columns[0] = np.array(table.column(0), object)
    for j in [j for j in table.dates if j == 0 or names.is_id_column(table.header[j])]:
        table.columns[j] = frame.iloc[:, j].astype(str).to_numpy(object)
        table.dates.remove(j)
    return table


def _flattened(frame: pd.DataFrame) -> pd.DataFrame:
    """With its index as the first column, and a column of vectors as one column for each of their places."""
    if frame.index.names != [None] or not frame.index.equals(pd.RangeIndex(len(frame))):
        frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    if not any(is_nested(cells) for _, cells in frame.items()):
        return frame
    parts = [
        pd.DataFrame([() if x is None else x for x in cells]).add_prefix(f"{name}_")
        if is_nested(cells)
        else cells
        for name, cells in frame.items()
    ]
    return pd.concat(parts, axis=1)
