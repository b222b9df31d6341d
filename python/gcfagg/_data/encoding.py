"""Encoding a table's columns as numeric features, as the schema specifies. Nothing is inferred here."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial, reduce

import numpy as np
import pandas as pd

from . import dates
from .codes import code, code_finder
from .errors import DataError, option
from .schema import Column
from .spelling import as_number, as_text, folded, is_blank, is_missing, is_number
from .spool import is_mapped, stacked

FLAGS = {"yes": 1.0, "no": 0.0, "y": 1.0, "n": 0.0, "true": 1.0, "false": 0.0}
_BLOCK_ROWS = 2048  # few enough to transpose within the CPU cache

Place = Callable[[int], str]  # describes the location of a column's row, for error messages


@dataclass(frozen=True)
class Encoded:
    """The columns that a view was encoded from, and their text, which a fitted model encodes again."""

    columns: list[Column]
    texts: dict[int, np.ndarray]  # by index in `columns`, for all but numbers and dates

    def __getitem__(self, rows: slice | np.ndarray) -> Encoded:
        return Encoded(self.columns, {j: cells[rows] for j, cells in self.texts.items()})

    def spread(self, rows: np.ndarray) -> Encoded:
        """Select `rows`. An index of -1 gives empty cells."""
        return Encoded(self.columns, {j: np.append(cells, "")[rows] for j, cells in self.texts.items()})

    def without(self, names: set[str]) -> Encoded:
        kept = [j for j, column in enumerate(self.columns) if column.name not in names]
        texts = {place: self.texts[j] for place, j in enumerate(kept) if j in self.texts}
        return Encoded([self.columns[j] for j in kept], texts)

    def cells(self, matrix: np.ndarray) -> list[np.ndarray]:
        starts = np.cumsum([0, *(len(column.features) for column in self.columns)])
        return [self.texts[j] if j in self.texts else matrix[:, starts[j]] for j in range(len(self.columns))]

    @property
    def features(self) -> list[str]:
        return [name for column in self.columns for name in column.features]


def encode(
    columns: list[Column], cells: list[np.ndarray], place: Callable[[int, int], str]
) -> tuple[np.ndarray, Encoded | None]:
    """The feature matrix, and its `Encoded`, which is None if all columns are numbers.

    `place(column, row)` describes a cell's location for error messages.
    """
    if not any(column.features for column in columns):
        raise DataError(
            f"{place(0, 0)} has text that differs in nearly every row, as names do, and its table has no "
            f"other feature. Leave the table out, or name the column in {option('id_column')}."
        )
    parts = [
        _ENCODERS.get(column.type or "", _indicators)(column, own, partial(place, j))
        for j, (column, own) in enumerate(zip(columns, cells, strict=True))
    ]
    if all(column.type == "number" for column in columns):
        return _side_by_side(parts), None
    matrix = _side_by_side(parts)
    is_amount = [column.type in ("number", "date") for column in columns]
    texts = {j: as_text(own) for j, own in enumerate(cells) if not is_amount[j]}
    used = [j for j, column in enumerate(columns) if column.type != "text" or column.inherited]
    if any(columns[j].type != "words" for j in used):  # empty free text alone is not a missing view
        empty = (
            np.isnan(parts[j])
            if is_amount[j]
            else is_blank(texts[j]) | ((texts[j] == "NA") & (len(used) > 1))
            for j in used
        )
        matrix[reduce(np.logical_and, empty)] = np.nan
    return matrix, Encoded(columns, texts)


def _side_by_side(parts: list[np.ndarray]) -> np.ndarray:
    """Stack the parts as the columns of a float matrix, which is memory-mapped if any part is.

    A matrix in memory is filled by two threads, since most of the time goes into page faults on new memory.
    """
    n, columns = len(parts[0]), [column for part in parts for column in np.atleast_2d(part.T)]

    def block(start: int, end: int) -> np.ndarray:
        return np.array([column[start : min(start + _BLOCK_ROWS, end)] for column in columns], float).T

    if any(map(is_mapped, parts)):
        return stacked(block(start, n) for start in range(0, n, _BLOCK_ROWS))
    matrix = np.empty((n, len(columns)))

    def fill(start: int, end: int) -> None:
        for at in range(start, end, _BLOCK_ROWS):
            matrix[at : min(at + _BLOCK_ROWS, end)] = block(at, end)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(fill, (0, len(matrix) // 2), (len(matrix) // 2, len(matrix))))
    return matrix


def decimal_mark(column: Column) -> str:
    return "," if (column.format or "").endswith(",5") else "."


def _numbers(column: Column, cells: np.ndarray, place: Place) -> np.ndarray:
    if cells.dtype.kind in "biuf":
        return cells
    cells, mark = cells if cells.dtype == object else as_text(cells), decimal_mark(column)
    if mark == "." and "_" not in "".join(as_text(cells)):  # float() would accept 1_0
        with suppress(ValueError):
            return np.where(cells == "", "nan", cells).astype(float)
    codes, distinct = pd.factorize(cells)
    numbers = [as_number(cell, mark) if isinstance(cell, str) else cell for cell in distinct]
    is_flag, texts = column.type == "flag", as_text(distinct)
    # A column that held TRUE and FALSE may now hold yes and no.
    if is_flag or (None in numbers and all(folded(cell) in FLAGS or is_missing(cell) for cell in texts)):
        numbers = [FLAGS.get(folded(cell), number) for cell, number in zip(texts, numbers, strict=True)]
    if None not in numbers:
        return np.array(numbers, float)[codes]
    cell, where = distinct[numbers.index(None)], place(int((codes == numbers.index(None)).argmax()))
    if is_number(cell):
        raise DataError(
            f"{where}: {cell!r} is not a number with the decimal mark {mark!r}. Use one mark throughout, "
            f"and name it with {option('decimal')}."
        )
    raise DataError(
        f"{where} has the text {cell[:40]!r} where {'yes or no' if is_flag else 'a number'} belongs. "
        "Correct it, or leave the cell empty. If the column holds categories, give it that type in "
        f"{option('schema')}."
    )


def _days(column: Column, cells: np.ndarray, place: Place) -> np.ndarray:
    if cells.dtype.kind == "M":
        years = cells.astype("M8[Y]").astype(int) + 1970
        return np.where(np.isin(years, () if column.inherited else (1, 9999)), np.nan, dates.days(cells))
    codes, distinct = pd.factorize(as_text(cells))
    last_year = column.last_year or (None if column.inherited else dates.LAST_YEAR)
    days = dates.parse(distinct, column.format == "day first", last_year)
    for i in np.flatnonzero(np.isnan(days)).tolist():
        if not is_missing(distinct[i]) and not dates.is_no_date(distinct[i]):
            where = place(int((codes == i).argmax()))
            if cells.dtype != object:
                raise DataError(f"{where} has the number {distinct[i]}, but the column held dates before.")
            raise DataError(f"{where} has the text {distinct[i][:40]!r} where a date belongs.")
    return days[codes]


def _indicators(column: Column, cells: np.ndarray, place: Place) -> np.ndarray:
    """One-hot categories, or a binary bag of words. A value that is not among the levels gives zeros."""
    if not column.levels:
        return np.zeros((len(cells), 0))
    codes, distinct = pd.factorize(as_text(cells))
    key = _released_key if column.inherited else category_key
    feature_of = {key(level): j for j, level in enumerate(column.levels)}
    find = str if column.inherited else code_finder(feature_of)
    rows = np.zeros((len(distinct), len(column.levels)), bool)
    for i, cell in enumerate(distinct):
        found = words(cell, with_marks=not column.inherited) if column.type == "words" else [find(key(cell))]
        rows[i, [feature_of[own] for own in found if own in feature_of]] = True
    return rows[codes]


_ENCODERS = {"number": _numbers, "flag": _numbers, "date": _days}


def category_key(cell: str) -> str:
    """A category's code, in which letter case, Unicode form and spacing do not count."""
    return code(" ".join(folded(cell).split()))


def _released_key(cell: str) -> str:
    """Models of formats 1 and 2 know a category that looks like a number only by its float."""
    number = as_number(cell, ".") if cell[-1:].isdigit() or cell.casefold() in ("true", "false") else None
    return " ".join(folded(cell).split()) if number is None else repr(number)


def words(cell: str, *, with_marks: bool = True) -> list[str]:
    return _word(with_marks and not cell.isascii()).findall(folded(cell))


@cache
def _word(with_marks: bool) -> re.Pattern[str]:
    """The pattern of a word. Each Chinese or Japanese character is a word of its own.

    `with_marks` admits combining marks, with which many scripts write their vowels.
    """
    letter = r"[^\W\d_\u3040-\u9fff]"
    later = letter
    if with_marks:
        characters = map(chr, range(0x20000))
        marks = "".join(c for c in characters if unicodedata.category(c) in ("Mn", "Mc") and c != "\ufe0f")
        later = rf"(?:[\u200c\u200d]?(?:{letter}|[{marks}]))"
    return re.compile(rf"[\u3040-\u9fff]|{letter}{later}+")
