"""Columns of numbers that pandas left as text: formatted, with another decimal mark, or faulty."""

from __future__ import annotations

from contextlib import suppress

import numpy as np
import pandas as pd

from ..._data.errors import DataError, option
from ..._data.spelling import GROUPED, as_number, bare, is_number, is_text, proven_mark, unit
from .table import UNCALCULATED, Table


def to_numbers(table: Table, j: int, decimal: str) -> np.ndarray:
    if (column := table.columns[j]).dtype != object:
        return column
    if decimal == "." and "_" not in "".join(column):  # float() would accept 1_0
        with suppress(ValueError):
            return np.where(column == "", "nan", column).astype(float)
    codes, cells = pd.factorize(column)
    numbers = [as_number(cell, decimal) for cell in cells]
    if None in numbers:
        raise _fault(table, int((codes == numbers.index(None)).argmax()), j, decimal)
    units = {unit(cell): cell for cell in cells[pd.notna(numbers)][::-1]}
    if len(unlike := [cell for cell in cells if cell in units.values() and unit(cell)]) > 1:
        place = table.place(int((column == unlike[1]).argmax()), j)
        raise DataError(
            f"{place}: {unlike[1]!r} is not in the unit of {unlike[0]!r}. Use one unit in a column."
        )
    return np.array(numbers)[codes]


def _fault(table: Table, row: int, j: int, decimal: str) -> DataError:
    place, cell = table.place(row, j), table.columns[j][row]
    if is_number(cell):
        return DataError(
            f"{place}: {cell!r} is not a number with the decimal mark {decimal!r}. Use one mark throughout, "
            f"and name it with {option('decimal')}."
        )
    if cell == UNCALCULATED:
        return DataError(
            f"{place} has a formula with no result. Open the workbook in a spreadsheet, and save it."
        )
    if sum(map(is_text, table.columns[j])) > len(table) / 2:
        advice = (
            f"Name the column in {option('labels')}, {option('id_column')} or {option('ignore_columns')}; "
            f"or, if it is a feature, in {option('keep_columns')}."
        )
    elif row == 0 and table.header is None:
        advice = f"If this line is a header, give 'yes' for {option('header')}."
    else:
        advice = "Correct it, or leave the cell empty."
    return DataError(f"{place} has the text {cell[:40]!r} where a number belongs. {advice}")


def decimal_mark(table: Table, columns: list[int]) -> str:
    parsed = [table.columns[j] for j in columns if table.columns[j].dtype != object]
    is_proven = len(parsed) == len(columns) or any((cells > np.floor(cells)).any() for cells in parsed)
    if table.decimal and is_proven and not table.is_typed:
        return table.decimal
    doubtful: dict[str, tuple[int, int]] = {}
    has_integers = bool(parsed)
    for j in (j for j in columns if table.columns[j].dtype == object):
        if not any(mark in "".join(table.columns[j]) for mark in GROUPED):
            has_integers = True
            continue
        for row, cell in enumerate(table.columns[j]):
            if mark := proven_mark(cell):
                return mark
            marks = [mark for mark, grouped in GROUPED.items() if grouped.fullmatch(bare(cell))]
            has_integers |= not marks and is_number(cell)
            doubtful = dict.fromkeys(marks, (row, j)) | doubtful
    mark, (row, j) = next(iter(doubtful.items()), (".", (0, 0)))
    if not doubtful or ("," not in doubtful and table.separator != ";") or table.columns[j][row][0] in "$£":
        return "."
    if len(doubtful) == 1 and table.separator == ";" and (mark == "," or not has_integers):
        return mark
    raise DataError(
        f"{table.place(row, j)}: the {mark!r} in {table.columns[j][row]!r} could mark decimals or thousands. "
        f"Name the decimal mark with {option('decimal')}."
    )
