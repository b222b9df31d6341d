"""A table's feature columns as numbers."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..._data.errors import DataError, option
from ..._data.spelling import GROUPED, as_number, is_number, is_text, proven_mark
from .table import Table

_BLOCK_ROWS = 2048  # turned within the cache


def to_numbers(table: Table, columns: list[int], decimal: str | None) -> np.ndarray:
    decimal = decimal or _decimal_mark(table, columns)
    numbers, matrix = [_numbers(table, j, decimal) for j in columns], np.empty((len(table), len(columns)))
    for rows in (slice(start, start + _BLOCK_ROWS) for start in range(0, len(table), _BLOCK_ROWS)):
        matrix[rows] = np.array([cells[rows] for cells in numbers]).T
    return matrix


def _numbers(table: Table, j: int, decimal: str) -> np.ndarray:
    if table.columns[j].dtype != object:
        return table.columns[j]
    codes, cells = pd.factorize(table.columns[j])
    numbers = [as_number(cell, decimal) for cell in cells]
    if None not in numbers:
        return np.array(numbers)[codes]
    row = int((codes == numbers.index(None)).argmax())
    place, cell = table.place(row, j), table.columns[j][row]
    if is_number(cell):
        raise DataError(
            f"{place}: {cell!r} is not a number with the decimal mark {decimal!r}. Use one mark throughout, "
            f"and name it with {option('decimal')}."
        )
    if sum(map(is_text, table.columns[j])) > len(table) / 2:
        advice = (
            f"If the column is not a feature, name it in {option('labels')}, {option('id_column')} or "
            f"{option('ignore_columns')}."
        )
    elif row == 0 and table.header is None:
        advice = f"If this line is a header, give 'yes' for {option('header')}."
    else:
        advice = "Correct it, or leave the cell empty."
    raise DataError(f"{place} has the text {cell[:40]!r} where a number belongs. {advice}")


def _decimal_mark(table: Table, columns: list[int]) -> str:
    parsed = [table.columns[j] for j in columns if table.columns[j].dtype != object]
    if table.decimal and (
        len(parsed) == len(columns) or any((cells > np.floor(cells)).any() for cells in parsed)
    ):
        return table.decimal
    doubtful: dict[str, tuple[int, int]] = {}
    has_integers = bool(parsed)
    for j in (j for j in columns if table.columns[j].dtype == object):
        for row, cell in enumerate(table.columns[j]):
            if mark := proven_mark(cell):
                return mark
            marks = [mark for mark, grouped in GROUPED.items() if grouped.fullmatch(cell)]
            has_integers |= not marks and is_number(cell)
            doubtful = dict.fromkeys(marks, (row, j)) | doubtful
    mark, (row, j) = next(iter(doubtful.items()), (".", (0, 0)))
    if not doubtful or ("," not in doubtful and table.separator != ";"):
        return "."
    if len(doubtful) == 1 and table.separator == ";" and (mark == "," or not has_integers):
        return mark
    raise DataError(
        f"{table.place(row, j)}: the {mark!r} in {table.columns[j][row]!r} could mark decimals or thousands. "
        f"Name the decimal mark with {option('decimal')}."
    )
