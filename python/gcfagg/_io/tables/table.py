"""A table's cells: each column holds numbers if pandas could read it so, and otherwise text."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from ..._data.spelling import as_text, is_plain_number

UNCALCULATED = "=?"  # stands for a workbook's formula that has no result


def file_stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip") else path.stem


@dataclass(eq=False)
class Table:
    path: Path
    name: str
    header: list[str] | None = None
    columns: list[np.ndarray] = field(default_factory=list)
    lines: np.ndarray = field(default_factory=lambda: np.arange(0))  # each row's number in the file
    gaps: list[int] = field(default_factory=list)  # the lines that hold only separators
    possible_header: list[str] | None = None  # the first row, where only the other files can tell
    separator: str = ""
    decimal: str | None = None  # the mark by which the numbers were read
    reread: Callable[[int], pd.Series] | None = None  # a column of numbers as it was written, by line
    transposed: bool = False
    sheet: str = ""  # if its workbook has others too
    is_typed: bool = False  # the file itself tells numbers from text
    dates: set[int] = field(default_factory=set)  # the columns whose numbers are days since 1970

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def stem(self) -> str:
        return self.sheet or file_stem(self.path)

    @property
    def title(self) -> str:
        return f"{self.path.name}, sheet '{self.sheet}'" if self.sheet else self.path.name

    @property
    def where(self) -> str:
        return str(self.path.parent / self.title)

    @property
    def line_word(self) -> str:
        return "column" if self.transposed else "row" if self.is_typed else "line"

    def column(self, j: int) -> list[str]:
        return as_text(self.columns[j]).tolist()

    def written(self, j: int) -> list[str]:
        """As `column`, but 007 stays 007."""
        if self.columns[j].dtype == object or self.reread is None:
            return self.column(j)
        return self.reread(j).reindex(self.lines, fill_value="").tolist()

    def keep_lines(self, lines: np.ndarray | list[int]) -> None:
        """A line that is not a row yet becomes an empty one."""
        rows = pd.Index(self.lines).get_indexer(lines)
        self.columns, self.lines = [cells[rows] for cells in self.columns], np.asarray(lines)
        if (rows < 0).any():
            self.columns = [np.where(rows < 0, "" if c.dtype == object else np.nan, c) for c in self.columns]

    def take_header(self, cells: list[str], line: int) -> None:
        self.header = [cells[0].removeprefix("# "), *cells[1:]]  # as numpy.savetxt writes it
        self.gaps = [gap for gap in self.gaps if gap > line]

    def column_name(self, j: int) -> str:
        """Empty unless the header gives more than a number."""
        return self.header[j] if self.header and not is_plain_number(self.header[j]) else ""

    def column_position(self, j: int) -> str:
        return "last" if j == self.width - 1 else "first" if j == 0 else ""

    def column_key(self, j: int) -> str:
        """What an option calls the column."""
        return self.column_name(j) or self.column_position(j) or f"column{j + 1}"

    def column_choice(self, j: int) -> str:
        """The same, for this table alone: 'last' would mean the last column of every table."""
        return f"'{self.name}:{self.column_key(j)}'"

    def column_text(self, j: int) -> str:
        kind = "row" if self.transposed else "column"
        return f"{kind} '{self.column_name(j)}'" if self.column_name(j) else f"{kind} {j + 1}"

    def place(self, row: int, j: int) -> str:
        return f"{self.where}, {self.line_word} {self.lines[row]}, {self.column_text(j)}"
