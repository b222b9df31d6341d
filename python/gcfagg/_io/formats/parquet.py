"""Parquet, whose columns come with their names and types. One table may lie in several part files."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from ..._data.errors import DataError, import_extra
from ..sizes import SizeLimit
from .checks import blaming
from .sheet import Sheet, first_nested

# As Spark, Dask, Arrow, DuckDB, Hive and Hugging Face name them.
_PART = re.compile(
    r"(?P<table>.*?)[-_.]?((part|chunk|shard)[-_.]?\d+.*|\d+-of-\d+.*)|data_\d+|0\d*(_\d+)?|[-\da-f]{32,}.*",
    re.IGNORECASE,
)


def is_named_as_part(path: Path) -> bool:
    return bool(_PART.fullmatch(path.name.partition(".")[0]))


def table_of_part(path: Path) -> str | None:
    """The name of the table that the file is a part of, if it is one."""
    folder = path.absolute().parent
    if part := _PART.fullmatch(path.stem):
        return part["table"] or folder.stem
    return folder.stem if folder.suffix.lower() == ".parquet" or (folder / "_SUCCESS").exists() else None


def read_parquet(paths: list[Path], name: str, limit: SizeLimit) -> Sheet:
    parts = [_read_part(path, limit) for path in paths]
    for path, (part, _) in zip(paths, parts, strict=True):
        if set(part.columns) != set(parts[0][0].columns):
            raise DataError(
                f"{paths[0]} and {path.name} are named as parts of one table, but have other columns. "
                "If they are views, rename them."
            )
    frame = pd.concat([part for part, _ in parts if len(part)] or [parts[0][0]])
    if frame.empty:
        raise DataError(f"{paths[0]} is empty.")
    if frame.index.names != [None] or not all(_counts_rows(part.index, len(paths)) for part, _ in parts):
        frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    columns = [column for _, cells in frame.reset_index(drop=True).items() for column in _flattened(cells)]
    sheet = Sheet(name, paths[0], "Parquet", lines=np.arange(1, len(frame) + 1))
    sheet.take_frame(pd.concat(columns, axis=1).rename(columns=lambda heading: str(heading).strip()))
    sheet.categorical = parts[0][1]
    return sheet


def _counts_rows(index: pd.Index, n_parts: int) -> bool:
    start = index[0] if n_parts > 1 and len(index) and index.dtype.kind == "i" else 0
    return index.equals(pd.RangeIndex(start, start + len(index)))


def _read_part(path: Path, limit: SizeLimit) -> tuple[pd.DataFrame, set[str]]:
    """With the columns that pandas saved as unordered categories."""
    parquet = import_extra("pyarrow.parquet", "office", "Reading Parquet")
    with blaming(path, "Parquet"):
        facts = parquet.read_metadata(path)
        groups = map(facts.row_group, range(facts.num_row_groups))
        for chunk in (group.column(j) for group in groups for j in range(group.num_columns)):
            limit.add(max(8 * chunk.num_values, chunk.total_uncompressed_size), path)
        # Repeated text is stored once, and is to stay so.
        columns = map(facts.schema.column, range(facts.num_columns))
        texts = [column.path for column in columns if column.physical_type == "BYTE_ARRAY"]
        table = parquet.ParquetFile(path, read_dictionary=texts).read()
        saved = (table.schema.pandas_metadata or {}).get("columns", [])
        categories = [own for own in saved if own["pandas_type"] == "categorical"]
        return table.to_pandas(), {own["name"] for own in categories if not own["metadata"]["ordered"]}


def _flattened(cells: pd.Series) -> Iterator[pd.Series]:
    """A column of vectors or records becomes one column for each of their places or fields."""
    if (first := first_nested(cells)) is None:
        yield cells
        return
    nothing: object = {} if isinstance(first, dict) else ()
    for _, inner in pd.DataFrame([x if isinstance(x, type(first)) else nothing for x in cells]).items():
        yield from _flattened(inner.rename(f"{cells.name}_{inner.name}"))
