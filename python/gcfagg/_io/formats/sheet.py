"""`Sheet`: a table's cells with the types that its file declares, and their locations for error messages."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..._data.errors import DataError
from ..._data.spelling import FLOAT_LIMIT, as_text, is_blank, is_discrete, is_plain_number

UNCALCULATED = "=?"  # stands for a workbook's formula that has no result


@dataclass(eq=False)
class Sheet:
    """A table as it was read, before its columns have roles.

    Each column is an array of numbers, of datetimes, or of objects. The objects are text, with "" for an
    empty cell, and may include numbers.
    """

    name: str
    path: Path = field(default_factory=Path)
    kind: str = "text"  # or workbook, Parquet, DataFrame
    is_one_of_several: bool = False  # its workbook has other sheets
    header: list[str] | None = None
    above: list[str] | None = None  # the row over the header
    below: list[str] = field(default_factory=list)  # the first words of each row of units or questions
    # The first row, if only other files can tell whether it is a header.
    possible_header: list[str] | None = None
    columns: list[np.ndarray] = field(default_factory=list)
    categorical: set[str] = field(default_factory=set)  # the columns declared as unordered categoricals
    lines: np.ndarray = field(default_factory=lambda: np.arange(0))  # each row's number in the file
    gaps: list[int] = field(default_factory=list)  # the lines that hold only separators
    separator: str = ""
    decimal: str | None = None  # the decimal mark, if it is given or the first rows show it
    is_turned: bool = False
    # Reads some columns again as the file has them, by line number. It may omit plain numbers and text.
    read_again: Callable[[list[int]], pd.DataFrame] | None = None
    places: list[int] = field(default_factory=list)  # each column's index in the file
    integers: set[int] = field(default_factory=set)  # the places whose first rows are plain integers

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def title(self) -> str:
        return f"{self.path.name}, sheet '{self.name}'" if self.is_one_of_several else self.path.name

    @property
    def where(self) -> str:
        return f"View '{self.name}'" if self.kind == "DataFrame" else str(self.path.parent / self.title)

    @property
    def line_word(self) -> str:
        return "column" if self.is_turned else "line" if self.kind == "text" else "row"

    def text(self, j: int) -> np.ndarray:
        return as_text(self.columns[j])

    def heading(self, j: int) -> str:
        """The column's heading, or "" if it has none or the heading is a number."""
        return self.header[j] if self.header and not is_plain_number(self.header[j]) else ""

    def column_text(self, j: int) -> str:
        kind = "row" if self.is_turned else "column"
        return f"{kind} '{self.heading(j)}'" if self.heading(j) else f"{kind} {j + 1}"

    def place(self, j: int, row: int) -> str:
        if self.kind == "DataFrame":
            return f"The {self.column_text(j)} of view '{self.name}', in row {self.lines[row]},"
        return f"{self.where}, {self.line_word} {self.lines[row]}, {self.column_text(j)}"

    def place_of(self, j: int, cell: str) -> str:
        return self.place(j, int((self.text(j) == cell).argmax()))

    def restore_spelling(self, places: list[int], *, with_zeros: bool = False) -> None:
        """Give a text file's columns back the spelling that parsing them may have lost, as in 1.10.

        A column of plain integers is read again only `with_zeros`, as in 007.
        """
        if self.kind != "text" or self.read_again is None or self.is_turned:
            return

        def is_intact(j: int) -> bool:
            cells = self.columns[j]
            if cells.dtype == object:
                return pd.api.types.infer_dtype(cells) == "string"
            is_plain = self.places[j] in self.integers and not with_zeros
            return is_plain and is_discrete(cells) and not (abs(cells) >= FLOAT_LIMIT).any()

        if lossy := [j for j in places if not is_intact(j)]:
            written = self.read_again([self.places[j] for j in lossy]).reindex(self.lines)
            for j in lossy:
                self.columns[j] = self.plain(written[self.places[j]])

    def keep_lines(self, lines: np.ndarray) -> None:
        """Keep the rows with these line numbers. A line that has no row gets an empty one."""
        rows = pd.Index(self.lines).get_indexer(lines)
        self.columns, self.lines = [cells[rows] for cells in self.columns], lines
        for j, cells in enumerate(self.columns if (rows < 0).any() else []):
            nothing: Any = {"O": "", "M": np.datetime64("NaT", "us")}.get(cells.dtype.kind, np.nan)
            self.columns[j] = np.where(rows < 0, nothing, cells)

    def take_frame(self, frame: pd.DataFrame) -> Sheet:
        self.header = [str(name) for name in frame.columns]
        for name, dtype in zip(self.header, frame.dtypes, strict=True):
            if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
                self.categorical.add(name)
        self.columns = [self.plain(cells) for _, cells in frame.items()]
        return self

    def plain(self, cells: pd.Series) -> np.ndarray:
        if cells.dtype.kind == "M":
            return pd.to_datetime(cells, utc=True).dt.tz_convert(None).to_numpy()
        if cells.dtype.kind == "m":
            return cells.to_numpy() / np.timedelta64(1, "D")
        if cells.dtype.kind in "iuf" and isinstance(cells.dtype, np.dtype):
            return cells.to_numpy()
        if cells.dtype.kind in "iu" and not cells.hasnans:
            return cells.to_numpy(np.uint64 if cells.dtype.kind == "u" else np.int64)
        if cells.dtype.kind in "bf" or (cells.dtype.kind in "iu" and not (cells.abs() >= FLOAT_LIMIT).any()):
            return cells.to_numpy(np.float64, na_value=np.nan)
        if cells.dtype.kind == "c" or first_nested(cells) is not None:
            raise DataError(f"{self.where}, column '{cells.name}' holds {cells.dtype}, not real numbers.")
        codes, distinct = pd.factorize(cells)
        return np.array([*(x if isinstance(x, float) else str(x).strip() for x in distinct), ""], object)[
            codes
        ]

    def drop_blanks(self, used: set[int]) -> Sheet:
        """Drop the empty rows, recording them in `gaps`, and the empty columns that are not in `used`."""
        kept = [j for j, cells in enumerate(self.columns) if j in used or not is_blank(cells).all()]
        self.columns, self.places = [self.columns[j] for j in kept], kept
        self.header, self.above, self.possible_header = (
            row and [row[j] for j in kept] for row in (self.header, self.above, self.possible_header)
        )
        blank = np.flatnonzero(is_blank(self.columns[-1])) if kept else np.arange(len(self))
        for cells in self.columns[:-1] if len(blank) else []:
            blank = blank[is_blank(cells[blank])]
        if len(blank):
            self.gaps = self.lines[blank].tolist()
            self.keep_lines(np.delete(self.lines, blank))
        return self


# Whether to read a sheet, given the other sheets of its workbook. It is decided before cells are loaded.
IsWanted = Callable[[Sheet, list[Sheet]], bool]


def first_nested(cells: pd.Series) -> Any:
    """The first value of a column of lists or records, and otherwise None."""
    first = next(iter(cells.dropna()), None) if cells.dtype == object else None
    return first if isinstance(first, list | dict | np.ndarray) else None
