"""What each column of a table is, and what the user's options say about it."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..._data.encoding import Encoding
from ..._data.errors import DataError, listing, option
from ..._data.spelling import NO_LABEL, NO_VALUE, as_text, bare, folded, is_text
from ..options import NONE, Options
from .table import Table

ENOUGH_ROWS = 5  # with fewer, any column can look like ids or classes
_INTEGER = re.compile(r"-?\d+([.,]0*)?")
_SCIENTIFIC = re.compile(r"-?\d\.\d+e\+\d+")


@dataclass(eq=False)
class Columns:
    """What each of a table's columns is. All start as features."""

    table: Table
    features: list[int]
    kept: list[int] = field(default_factory=list)  # features by the user's word
    ids: list[str] | None = None
    labels: list[int] = field(default_factory=list)
    batch: list[int] = field(default_factory=list)
    groups: dict[str, list[int]] = field(default_factory=dict)
    known: dict[int, Encoding] = field(default_factory=dict)  # a fitted model's columns of words or dates
    has_expected_width: bool = False  # as many features as the caller expects, so none is second-guessed

    def undecided(self) -> list[int]:
        kept = set(self.kept)
        return [j for j in self.features if j not in kept]

    def named(self, wanted: str) -> list[int]:
        """The columns that an option means by COLUMN or TABLE:COLUMN."""
        table = self.table
        owner, _, column = wanted.rpartition(":")
        if owner in (table.name, table.path.name, str(table.path)) and wanted not in (table.header or []):
            wanted = column
        for spell in (str, folded):
            if found := [j for j, name in enumerate(table.header or []) if spell(name) == spell(wanted)]:
                return found
        ends = {"first": [0], "last": [table.width - 1]}
        return ends.get(wanted) or [j for j in range(table.width) if table.column_key(j) == wanted]

    def shared_or_last(self, tables: list[Columns]) -> list[int]:
        """Where ids and labels may stand: last, or under one of the few names that other tables have too."""
        headers = (other.table.header or [] for other in tables if other is not self)
        elsewhere = {name for header in headers for name in header if name}
        shared = [j for j in self.undecided() if self.table.column_name(j) in elsewhere]
        return list(dict.fromkeys(self.undecided()[-1:] + (shared if len(shared) <= 3 else [])))

    def remove(self, columns: list[int]) -> None:
        self.features = [j for j in self.features if j not in columns]

    def take_labels(self, columns: list[int]) -> None:
        self.labels += [j for j in columns if j in self.features]
        self.remove(columns)

    def take_ids(self, j: int) -> None:
        self.ids = self.table.written(j)
        self.remove([j])
        if "" in (distinct := set(self.ids)):
            raise DataError(f"{self.table.place(self.ids.index(''), j)}: the sample id is empty.")
        if len(distinct) < len(self.ids):
            row = int(pd.Index(self.ids).duplicated().argmax())
            raise DataError(
                f"{self.table.place(row, j)} has the duplicate id {self.ids[row]!r}, first seen at "
                f"{self.table.lines[self.ids.index(self.ids[row])]}. If this column is not the ids, name the "
                f"right one, or 'none', with {option('id_column')}."
            )


def whole_number(cell: str) -> int | None:
    """3, 3.0 and 3.000e+00 alike."""
    if _INTEGER.fullmatch(cell) or _SCIENTIFIC.fullmatch(cell):
        number = float(cell.replace(",", "."))
        return int(number) if number.is_integer() else None
    return None


def label_values(cells: np.ndarray) -> np.ndarray:
    """Floats if every label is an integer, else the text; NaN where a cell is empty."""
    if cells.dtype != object:
        return cells.astype(float) if is_discrete(cells) else label_values(as_text(cells))
    codes, distinct = pd.factorize(cells)
    if all(whole_number(cell) is not None or cell.casefold() in NO_LABEL for cell in distinct):
        return np.array(list(map(whole_number, distinct)), float)[codes]
    return np.where(cells == "", np.nan, cells)


def compare_widths(tables: list[Columns], options: Options) -> None:
    expected, found = Counter(options.widths or []), Counter(len(c.features) for c in tables)
    fits = bool(expected) and (expected <= found or found <= expected)
    for columns in tables:
        columns.has_expected_width = fits


def apply_options(tables: list[Columns], options: Options, notes: list[str]) -> None:
    for columns in tables:
        _keep_expected(columns, options.expected)
        for wanted in (name for group in options.groups.values() for name in group):
            columns.kept += columns.named(wanted)
    for name in ("ignore_columns", "keep_columns"):
        for wanted in getattr(options, name):
            if wanted not in options.absent_ok:
                _require(tables, wanted, name)
            for columns in tables:
                (columns.kept.extend if name == "keep_columns" else columns.remove)(columns.named(wanted))
    for columns in tables:
        if ignored := sorted(set(range(columns.table.width)) - set(columns.features)):
            keys = listing(map(columns.table.column_key, ignored), 40)
            notes.append(f"{columns.table.title}: left out {keys}, as asked.")
    if options.id_column not in (None, NONE):
        _require(tables, str(options.id_column), "id_column")
    for columns in tables:
        path, inner = options.side_files.get("labels", (None, options.labels))
        if inner and inner != NONE and path in (None, columns.table.path):
            columns.take_labels(columns.named(inner))
        path, inner = options.side_files.get("batch", (None, options.batch))
        if inner and inner != NONE and path in (None, columns.table.path):
            columns.batch = columns.named(inner)
            columns.remove(columns.batch)


def _keep_expected(columns: Columns, expected: list[list[Encoding]]) -> None:
    """A few new samples cannot show what their columns are, but the model knows."""
    place = {name: j for j, name in enumerate(columns.table.header or [])} if expected else {}
    for view in expected:
        if all(encoding.column in place or encoding.kind == "unused" for encoding in view):
            own = {place[encoding.column]: encoding for encoding in view if encoding.column in place}
            columns.kept += own
            columns.known |= {j: encoding for j, encoding in own.items() if encoding.kind != "number"}


def _require(tables: list[Columns], wanted: str, option_name: str) -> None:
    if not any(columns.named(wanted) for columns in tables):
        known = dict.fromkeys(name for columns in tables for name in columns.table.header or [])
        raise DataError(
            f"{option(option_name)} names '{wanted}', but no table has that column. "
            f"The choices are {listing(['first', 'last', *known])}."
        )


def is_discrete(cells: np.ndarray) -> bool:
    if cells.dtype != object:
        return not (cells != np.floor(cells))[cells == cells].any()
    filled = [cell for cell in pd.unique(cells) if cell.casefold() not in NO_VALUE]
    return all(map(is_text, filled)) or all(whole_number(bare(cell)) is not None for cell in filled)


def has_text(cells: np.ndarray) -> bool:
    return cells.dtype == object and any(map(is_text, pd.unique(cells)))
