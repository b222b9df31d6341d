"""Inferring the formats of numbers and dates. Unambiguous cells win, and a schema settles the rest."""

from __future__ import annotations

import re
from itertools import chain

import numpy as np
import pandas as pd

from ..._data import dates
from ..._data.encoding import decimal_mark
from ..._data.errors import DataError, option
from ..._data.schema import Column
from ..._data.spelling import (
    FLOAT_LIMIT,
    GROUPED,
    OTHER_MARK,
    Percent,
    as_text,
    bare,
    could_be_lists,
    is_number,
    proven_mark,
    unit,
)
from ..formats.sheet import Sheet
from .table import Job, Table

_SHARE = re.compile(r"-?0?[.,]0*[1-9]\d*")
_FORMATS = {(".", False): "1234.5", (",", False): "1234,5", (".", True): "1,234.5", (",", True): "1.234,5"}


def restore_ids(job: Job) -> None:
    for table in job.tables if not job.options.inherited else []:
        for j in table.having("key"):
            sheet, parsed = table.sheet, table.sheet.columns[j]
            sheet.restore_spelling([j], with_zeros=True)
            if parsed.dtype.kind == "f" and sheet.columns[j] is not parsed:  # 3.0 joins another table's 3
                is_whole = (parsed == np.floor(parsed)) & (abs(parsed) < FLOAT_LIMIT)
                sheet.columns[j] = np.where(is_whole, as_text(parsed), sheet.columns[j])


def restore_codes(job: Job) -> None:
    """Labels, batches and categories are names, so 1.10 is not 1.1."""
    for table in job.tables if not job.options.inherited else []:
        categories = [
            j for j in table.having(None, "feature", "describe") if table.columns[j].type == "category"
        ]
        table.sheet.restore_spelling(table.having("labels", "batch") + categories)


def find_number_formats(job: Job) -> None:
    """Set each numeric column's format and unit. A table has one decimal mark, and a column one unit."""
    for table in job.tables:
        sheet = table.sheet
        places = [j for j in table.having("feature", "describe") if table.columns[j].type == "number"]
        distinct = {j: pd.unique(sheet.columns[j]) for j in places if sheet.columns[j].dtype == object}
        written = {j: [cell for cell in cells if isinstance(cell, str)] for j, cells in distinct.items()}
        mark = job.options.decimal or _decimal_mark(table, written)
        for j in places:
            column, joined = table.columns[j], "".join(written.get(j, ""))
            if (j in distinct or column.unit) and not column.inherited:
                _find_unit(sheet, j, column, as_text(distinct.get(j, sheet.columns[j])).tolist())
            column.stores_shares = any(isinstance(cell, Percent) for cell in distinct.get(j, ())) or None
            was_parsed = sheet.decimal and sheet.columns[j].dtype.kind == "f"
            if was_parsed or "." in joined or "," in joined:
                column.format = _FORMATS[mark, OTHER_MARK[mark] in joined]
            column.format = column.format or "1234"


def _decimal_mark(table: Table, written: dict[int, list[str]]) -> str:
    sheet = table.sheet
    marked = {j: [cell for cell in cells if "." in cell or "," in cell] for j, cells in written.items()}
    for j in (j for j in written if not (table.columns[j].format or table.columns[j].inherited)):
        if could_be_lists(written[j], sheet.separator):
            cell = next(cell for cell in marked[j] if "," in cell)
            raise DataError(
                f"{sheet.place_of(j, cell)}: {cell!r} could be a number or a list of choices. For numbers, "
                f"name the decimal mark with {option('decimal')}. For choices, give the column the type "
                f"category in {option('schema')}."
            )
    if proven := sheet.decimal or next(filter(None, map(proven_mark, chain(*marked.values()))), None):
        return proven
    for j, cell in ((j, cell) for j, cells in marked.items() for cell in cells):
        for mark, grouped in GROUPED.items():
            if grouped.fullmatch(bare(cell)):
                return _settled(table, j, cell, mark)
    return "."


def _settled(table: Table, j: int, cell: str, mark: str) -> str:
    """Choose the decimal mark for an ambiguous cell such as 1.234, by the schema or by convention."""
    sheet = table.sheet
    for column in (table.columns[j], *table.columns):
        if mark in (column.format or ""):
            return decimal_mark(column)
    if cell[0] in "$£" or (mark == "." and table.columns[j].inherited):
        return "."
    if mark == ("," if sheet.separator == ";" else ".") and sheet.kind != "workbook":
        return mark
    raise DataError(
        f"{sheet.place_of(j, cell)}: the {mark!r} in {cell!r} could mark decimals or thousands. "
        f"Name the decimal mark with {option('decimal')}."
    )


def _find_unit(sheet: Sheet, j: int, column: Column, cells: list[str]) -> None:
    """Set the column's unit, and refuse mixed units or a unit other than the schema's.

    15% is read as 15, so 0.2 in the same column is ambiguous, and so are plain numbers there in a later file.
    """
    units = {}
    if unit("".join(cells)):
        units = {unit(cell): cell for cell in cells[::-1] if unit(cell) and is_number(cell)}
    unlike = [cell for cell in cells if cell in units.values() or ("%" in units and _SHARE.fullmatch(cell))]
    if len(unlike) > 1:
        one, other = unlike[:2] if unit(unlike[0]) else (units["%"], unlike[0])
        raise DataError(
            f"{sheet.place_of(j, other)}: {other!r} is not in the unit of {one!r}. Use one unit in a column."
        )
    found = next(iter(units), None)
    is_other = found != column.unit and ((found and column.unit) or "%" in (found, column.unit))
    if column.format and is_other and any(map(is_number, cells)):
        raise DataError(
            f"{sheet.where}, {sheet.column_text(j)} is in {found or 'plain numbers'}, but the schema has it "
            f"in {column.unit or 'plain numbers'}. Write it as before, or change its unit in "
            f"{option('schema')}."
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
    for cell in cells:
        if (short := dates.short_year(cell)) and (
            year := dates.full_year(short[1], None)
        ) > dates.LAST_SURE_YEAR:
            raise DataError(
                f"{sheet.place_of(j, cell)}: {cell!r} gives no century, and could be in {year - 100} or "
                f"{year}. Give the last year that two digits can mean for {option('last_year')}."
            )
