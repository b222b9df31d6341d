"""A CSV or TSV file's cells, still as text."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path

# Rows are kept joined by this, for a string per cell would take ten times the file's size.
JOINER = "\0"
NO_VALUE = frozenset(("", "na", "n/a", "nan", "-nan", "null", "none", "<na>", "#n/a", "?"))
_NUMBER = re.compile(r"[-+−]?((\d[\d.,]*|[.,]\d+)(e[-+−]?\d+)?|inf|infinity)|true|false", re.IGNORECASE)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_text(cell: str) -> bool:
    return cell.casefold() not in NO_VALUE and not is_number(cell)


def split(row: str) -> list[str]:
    return row.split(JOINER)


@dataclass(eq=False)
class Table:
    path: Path
    name: str
    separator: str
    width: int
    rows: dict[int, str]  # by line number
    gaps: list[int] = field(default_factory=list)  # the lines that hold only separators
    header: list[str] | None = None
    first_row_may_be_header: bool = False
    transposed: bool = False

    def column(self, j: int) -> list[str]:
        if j == self.width - 1:
            return [row.rpartition(JOINER)[2] for row in self.rows.values()]
        return [row.split(JOINER, j + 1)[j] for row in self.rows.values()]

    def take_header(self) -> None:
        line = next(iter(self.rows))
        self.header = split(self.rows.pop(line))
        self.header[0] = self.header[0].removeprefix("# ")  # as numpy.savetxt writes it
        self.gaps = [gap for gap in self.gaps if gap > line]
        self.first_row_may_be_header = False

    def column_name(self, j: int) -> str:
        """Empty unless the header gives more than a number."""
        return self.header[j] if self.header and not is_number(self.header[j]) else ""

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

    def place(self, line: int, j: int) -> str:
        return f"{self.path}, {'column' if self.transposed else 'line'} {line}, {self.column_text(j)}"
