"""Parquet, whose columns come with their names and types. One table may lie in several part files."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..._data import spool
from ..._data.errors import DataError, import_extra
from ..sizes import SizeLimit
from .checks import blaming
from .sheet import Sheet, first_nested

_BLOCK_ROWS = 4096
_TYPED = ("boolean", "date", "time", "datetime", "datetime64", "timedelta", "timedelta64")
_NULLABLE = {"int64": pd.Int64Dtype(), "uint64": pd.UInt64Dtype()}  # as floats they would lose digits
# The names of part files, as Spark, Dask, Arrow, DuckDB, Hive and Hugging Face write them.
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
    """A large table is read a few columns at a time, and its numbers go to a temporary memory map."""
    parts = [_Part(path, limit) for path in paths]
    for part in parts:
        if set(part.sizes) != set(parts[0].sizes):
            raise DataError(
                f"{paths[0]} and {part.path.name} are named as parts of one table, but have other columns. "
                "If they are views, rename them."
            )
    n_rows = sum(part.facts.num_rows for part in parts)
    if not parts[0].sizes:
        raise DataError(f"{paths[0]} is empty.")
    sheet = Sheet(name, paths[0], "Parquet", lines=np.arange(1, n_rows + 1), categorical=parts[0].categorical)
    filled = [part for part in parts if part.facts.num_rows] or parts
    sizes = {field: sum(part.sizes[field] for part in parts) for field in parts[0].sizes}
    if spool.is_large(sum(sizes.values())):
        columns = _mapped(
            each for fields in _few_at_a_time(sizes) for each in _columns(sheet.plain, filled, fields)
        )
    else:
        columns = [*_columns(sheet.plain, filled, []), *_columns(sheet.plain, filled, list(sizes))]
    if not columns:
        raise DataError(f"{paths[0]} is empty.")
    sheet.header, sheet.columns = map(list, zip(*columns, strict=True))
    sheet.places, sheet.read_again = list(range(sheet.width)), partial(_as_stored, filled, sizes)
    return sheet


def _as_stored(parts: list[_Part], sizes: dict[str, int], places: list[int]) -> pd.DataFrame:
    """The columns of booleans, dates and times. A time with a zone is given as its local time."""

    def typed(cells: pd.Series) -> pd.Series | None:
        cells = cells.dt.tz_localize(None) if cells.dtype.kind == "M" else cells
        return cells.astype(object) if pd.api.types.infer_dtype(cells) in _TYPED else None

    columns = (cells for fields in _few_at_a_time(sizes) for _, cells in _columns(typed, parts, fields))
    frame = pd.DataFrame(
        {j: own for j, own in enumerate(columns) if isinstance(own, pd.Series) and j in places}
    )
    return frame.set_axis(frame.index + 1)


def _few_at_a_time(sizes: dict[str, int]) -> Iterator[list[str]]:
    """Yield batches of fields that fit in memory. The first is empty, and stands for the index."""
    fields, total = list[str](), np.inf
    for field, size in sizes.items():
        if spool.is_large(total := total + size):
            yield fields
            fields, total = [], size
        fields.append(field)
    yield fields


def _columns(
    convert: Callable[[pd.Series], Any], parts: list[_Part], fields: list[str]
) -> list[tuple[str, Any]]:
    """The headings and cells of `fields` or, if it is empty, of the index that pandas saved."""
    if len(fields) == 1 and (vectors := _vectors(parts, fields[0])) is not None:
        return [(f"{fields[0]}_{j}".strip(), cells) for j, cells in enumerate(vectors.T)]
    frames = [part.read(fields) for part in parts]
    frame = pd.concat(frames)
    if not fields:
        if frame.index.names == [None] and all(_counts_rows(own.index, len(parts)) for own in frames):
            return []
        names = [name or "" for name in frame.index.names]
        frame = frame.iloc[:, :0].reset_index(names=names, allow_duplicates=True)
    columns = [column for _, cells in frame.reset_index(drop=True).items() for column in _flattened(cells)]
    return [(str(cells.name).strip(), convert(cells)) for cells in columns]


def _vectors(parts: list[_Part], field: str) -> np.ndarray | None:
    """Read a large column of equally long float vectors into a temporary memory map. None for any other."""
    if not spool.is_large(sum(part.sizes[field] for part in parts)):
        return None
    kinds = [own.type for part in parts for own in part.schema if own.name == field]
    if kinds != kinds[:1] * len(parts) or getattr(kinds[0], "value_type", None) not in ("float", "double"):
        return None
    lengths = set[int]()

    def values(part: _Part) -> Iterator[np.ndarray]:
        with part.opened() as file:
            for batch in file.iter_batches(_BLOCK_ROWS, columns=[field]):
                lengths.update(batch[0].value_lengths().unique().to_pylist())
                yield batch[0].flatten().to_numpy(zero_copy_only=False)

    cells = spool.stacked(block for part in parts for block in values(part))
    return cells.reshape(-1, *lengths) if len(lengths) == 1 and all(lengths) else None


def _mapped(columns: Iterable[tuple[str, np.ndarray]]) -> list[tuple[str, np.ndarray]]:
    """Move the numeric columns, one at a time, into a temporary memory map."""
    with spool.Spool() as file:
        places = [
            (
                heading,
                cells.dtype,
                cells if cells.dtype == object or spool.is_mapped(cells) else file.write(cells),
            )
            for heading, cells in columns
        ]
        stored = file.mapped()
    return [
        (heading, stored[cells].view(dtype) if isinstance(cells, slice) else cells)
        for heading, dtype, cells in places
    ]


def _counts_rows(index: pd.Index, n_parts: int) -> bool:
    start = index[0] if n_parts > 1 and len(index) and index.dtype.kind == "i" else 0
    return index.equals(pd.RangeIndex(start, start + len(index)))


class _Part:
    """One Parquet file. The constructor adds its declared size to the limit, before any part is unpacked."""

    def __init__(self, path: Path, limit: SizeLimit) -> None:
        self.path, self._parquet = path, import_extra("pyarrow.parquet", "office", "Reading Parquet")
        with blaming(path, "Parquet"), self._parquet.ParquetFile(path) as file:
            self.facts, self.schema, sizes = file.metadata, file.schema_arrow, Counter[str]()
            self._owners = owners = [own[0] for own in file.reader.column_paths]
            for group in map(self.facts.row_group, range(self.facts.num_row_groups)):
                for field, chunk in zip(owners, map(group.column, range(group.num_columns)), strict=True):
                    limit.add(size := max(8 * chunk.num_values, chunk.total_uncompressed_size), path)
                    sizes[field] += size
            columns = map(self.facts.schema.column, range(self.facts.num_columns))
            self._texts = [column.path for column in columns if column.physical_type == "BYTE_ARRAY"]
            saved = self.schema.pandas_metadata or {}
            index = saved.get("index_columns", [])
            self.sizes = {field: sizes[field] for field in self.schema.names if field not in index}
            categories = [own for own in saved.get("columns", []) if own["pandas_type"] == "categorical"]
            self.categorical = {own["name"] for own in categories if not own["metadata"]["ordered"]}

    @contextmanager
    def opened(self) -> Iterator[Any]:
        # Dictionary-encoded text stays encoded. Without a buffer, pyarrow would read a row group whole.
        options = {"read_dictionary": self._texts, "buffer_size": 2**20, "pre_buffer": False}
        with (
            blaming(self.path, "Parquet"),
            self._parquet.ParquetFile(self.path, metadata=self.facts, **options) as file,
        ):
            yield file

    def read(self, fields: list[str]) -> pd.DataFrame:
        """Read `fields` or, if it is empty, the index."""
        wanted = set(fields) or set(self._owners) - set(self.sizes)
        places = [j for j, field in enumerate(self._owners) if field in wanted]  # names can be ambiguous
        with self.opened() as file:
            table = file.reader.read_all(places)
            with_nulls = {own.type: _NULLABLE.get(str(own.type)) for own in table.columns if own.null_count}
            return table.to_pandas(types_mapper=with_nulls.get if any(with_nulls.values()) else None)


def _flattened(cells: pd.Series) -> Iterator[pd.Series]:
    """Expand a column of vectors or records into one column for each element or field."""
    if (first := first_nested(cells)) is None:
        yield cells
        return
    records = [x if isinstance(x, type(first)) else () for x in cells]
    for _, inner in pd.DataFrame([x if isinstance(x, dict) else dict(enumerate(x)) for x in records]).items():
        yield from _flattened(inner.rename(f"{cells.name}_{inner.name}"))
