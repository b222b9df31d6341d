"""How numbers and dates are written. What a file's cells prove wins; a schema settles what they leave open."""

from __future__ import annotations

import datetime
import re

import numpy as np
import pandas as pd

from ..._data import dates
from ..._data.encoding import decimal_mark
from ..._data.errors import DataError, option
from ..._data.schema import Column
from ..._data.spelling import (
    GROUPED,
    OTHER_MARK,
    as_number,
    as_text,
    bare,
    could_be_lists,
    is_number,
    proven_mark,
    unit,
)
from ..formats.sheet import Sheet
from .table import Job, Table

_FORMATS = {(".", False): "1234.5", (",", False): "1234,5", (".", True): "1,234.5", (",", True): "1.234,5"}


def find_number_formats(job: Job) -> None:
    """A table has one decimal mark, and a column one unit."""
    for table in job.tables:
        sheet = table.sheet
        places = [j for j in table.having("feature") if table.columns[j].type == "number"]
        distinct = {j: pd.unique(sheet.columns[j]) for j in places if sheet.columns[j].dtype == object}
        written = {j: [cell for cell in cells if isinstance(cell, str)] for j, cells in distinct.items()}
        mark = job.options.decimal or _decimal_mark(table, written)
        for j in places:
            column, joined = table.columns[j], "".join(written.get(j, ""))
            _find_unit(sheet, j, column, as_text(distinct[j]) if j in distinct else np.array([], object))
            if (
                mark in joined
                or OTHER_MARK[mark] in joined
                or (sheet.decimal and sheet.columns[j].dtype.kind == "f")
            ):
                column.format = _FORMATS[mark, OTHER_MARK[mark] in joined]
            column.format = column.format or "1234"


def _decimal_mark(table: Table, written: dict[int, list[str]]) -> str:
    sheet = table.sheet
    for j, cells in written.items():
        if (
            table.columns[j].format is None
            and not table.columns[j].inherited
            and could_be_lists(cells, sheet.separator)
        ):
            cell = next(cell for cell in cells if "," in cell)
            raise DataError(
                f"{sheet.place_of(j, cell)}: {cell!r} could be a number or a list of choices. For numbers, "
                f"name the decimal mark with {option('decimal')}. For choices, give the column the type "
                f"category in {option('schema')}."
            )
    if sheet.decimal:
        return sheet.decimal
    doubtful: dict[str, tuple[int, str]] = {}
    for j, cell in (
        (j, cell) for j, cells in written.items() for cell in cells if "." in cell or "," in cell
    ):
        if mark := proven_mark(cell):
            return mark
        for mark in (mark for mark, grouped in GROUPED.items() if grouped.fullmatch(bare(cell))):
            doubtful.setdefault(mark, (j, cell))
    for mark, (j, cell) in doubtful.items():
        stored = [column for column in (table.columns[j], *table.columns) if mark in (column.format or "")]
        if stored:
            return decimal_mark(stored[0])
        is_usual = mark == "," if sheet.separator == ";" else mark == "." and sheet.kind != "workbook"
        if cell[0] in "$£" or (mark == "." and table.columns[j].inherited):
            return "."
        if is_usual and len(doubtful) == 1:
            return mark
    for mark, (j, cell) in doubtful.items():
        raise DataError(
            f"{sheet.place_of(j, cell)}: the {mark!r} in {cell!r} could mark decimals or thousands. "
            f"Name the decimal mark with {option('decimal')}."
        )
    return "."


def _find_unit(sheet: Sheet, j: int, column: Column, cells: np.ndarray) -> None:
    """15% is 15, so a plain number beside it, or in its place in a later file, is in doubt."""
    marked = cells.tolist() if re.search(r"[^-+\d.,e]", "".join(cells)) else []
    units = {unit(cell): cell for cell in marked[::-1] if is_number(cell) and unit(cell)}
    shares = [
        cell
        for cell in marked
        if "%" in units and not unit(cell) and 0 < abs(as_number(cell.replace(",", "."), ".") or 0) < 1
    ]
    if (
        len(unlike := [cell for cell in marked if cell in units.values()] + shares[:1]) > 1
        and not column.inherited
    ):
        raise DataError(
            f"{sheet.place_of(j, unlike[1])}: {unlike[1]!r} is not in the unit of {unlike[0]!r}. Use one unit in a column."
        )
    found = next(iter(units), None)
    is_other = found != column.unit and ((found and column.unit) or "%" in (found, column.unit))
    if column.format and not column.inherited and is_other and any(map(is_number, sheet.text(j))):
        raise DataError(
            f"{sheet.where}, {sheet.column_text(j)} is in {found or 'plain numbers'}, but the schema has it in "
            f"{column.unit or 'plain numbers'}. Write it as before, or change its unit in {option('schema')}."
        )
    column.unit = found or column.unit


def find_date_formats(job: Job) -> None:
    for table in job.tables:
        for j in (j for j in table.having("feature") if table.columns[j].type == "date"):
            sheet, column = table.sheet, table.columns[j]
            cells = pd.unique(sheet.text(j)).tolist() if sheet.columns[j].dtype == object else []
            if (is_day_first := dates.day_first(cells)) is None:
                is_day_first = job.options.day_first
            if is_day_first is not None:
                column.format = "day first" if is_day_first else "month first"
            if column.format is None and (cell := next(filter(dates.has_two_readings, cells), None)):
                raise DataError(
                    f"{sheet.place_of(j, cell)}: {cell!r} could have the day or the month first. In a file, "
                    f"give 'yes' or 'no' for {option('day_first')}; in pandas, use to_datetime."
                )
            column.last_year = job.options.last_year or column.last_year
            if column.last_year is None and not column.inherited:
                _check_century(sheet, j, cells)


def _check_century(sheet: Sheet, j: int, cells: list[str]) -> None:
    this_year = datetime.date.today().year
    for cell in cells:
        if (short := dates.short_year(cell)) and (year := dates.full_year(short[1], None)) > this_year:
            raise DataError(
                f"{sheet.place_of(j, cell)}: {cell!r} gives no century, and could be in {year - 100} or {year}. "
                f"Give the last year that two digits can mean, such as {this_year}, for {option('last_year')}."
            )
