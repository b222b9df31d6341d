"""The user's tables with their original cells, which are read only to write an annotated file."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._data import Views
from .._data.alignment import positions, rows_of
from .._data.blank_rows import given_rows
from .._data.codes import code
from .._data.encoding import decimal_mark, encode
from .._data.schema import Column
from .._data.spelling import SPELLED_DIGITS, as_number, bare, cell_text, is_missing, unit
from .formats.workbook import Formatted
from .infer import Table

_ZONED = re.compile(r":\d\d.*(Z|UTC|[-+][\d:]+)$", re.IGNORECASE)


@dataclass
class Originals:
    """Reads the tables again on first use. That is in the dry run, so they may change during training."""

    read: Callable[[], tuple[Any, list[Table]]]

    @cached_property
    def tables(self) -> dict[Table, dict[int, np.ndarray]]:
        return {table: _cells(table) for table in self.read()[1] if table.views and len(table.sheet)}


def written_columns(data: Views, view: int) -> Iterator[tuple[Column, np.ndarray]]:
    """The view's columns and those of its table that are in no view, for the samples that have the view."""
    name, rows = data.view_names[view], np.flatnonzero(data.present[:, view])
    tables = data._originals.tables if data._originals else {}
    named = [table for table in tables if name in table.views]
    renamed = [table for table in tables if table.known and name in table.known.views()]  # in `edit`
    for table in (named or renamed)[:1]:
        places = given_rows(data)[rows]
        if table.ids is not None:
            places = rows_of(data.sample_ids[rows].tolist(), positions(table.ids, "The table"))
        others = set().union(*table.views.values()) - set(table.views.get(name) or range(table.sheet.width))
        yield from ((table.columns[j], own[places]) for j, own in tables[table].items() if j not in others)


def _cells(table: Table) -> dict[int, np.ndarray]:
    """Each column but the key. A cell that its file stores with a type keeps it, and text is interpreted."""
    sheet, keys = table.sheet, table.having("key")
    places = [j for j in range(sheet.width) if j not in keys]
    are_parsed = [
        own.type == "number" and x.dtype != object
        for own, x in zip(table.columns, sheet.columns, strict=True)
    ]
    sheet.restore_spelling([j for j in places if not are_parsed[j]], with_zeros=True)
    cells = {j: sheet.columns[j] for j in places}
    if sheet.kind != "text" and sheet.read_again and not sheet.is_turned:
        stored = sheet.read_again([sheet.places[j] for j in places]).reindex(sheet.lines)
        cells |= {j: stored[k].to_numpy(object) for j in places if (k := sheet.places[j]) in stored}
        places = [j for j in places if sheet.places[j] not in stored]
    return cells | {j: _interpreted(table, j) for j in places if cells[j].dtype == object}


def _interpreted(table: Table, j: int) -> np.ndarray:
    """Turn text into the numbers or dates that it was read as, wherever they can show all that it does."""
    sheet, column = table.sheet, table.columns[j]
    which, distinct = pd.factorize(sheet.text(j))
    cells = distinct.tolist()
    if SPELLED_DIGITS.search("\n".join(["", *cells])) and column.type != "date":
        return sheet.text(j)
    if column.type in ("number", "date"):
        values = encode([column], [distinct], lambda *_: sheet.where)[0][:, 0].tolist()
        pairs = zip(cells, values, strict=True)
        cells = [
            _amount(cell, x, column) if np.isfinite(x) and not cell.isalpha() else cell for cell, x in pairs
        ]
    elif column.type is None and sheet.kind != "Parquet":
        cells = _numbers_if_lossless(cells, sheet.decimal or ".")
    return np.fromiter(cells, object, len(cells))[which]


def _amount(cell: str, value: float, column: Column) -> Any:
    if column.type == "date":
        moment = datetime(1970, 1, 1) + timedelta(milliseconds=round(value * 86_400_000))
        return cell if _ZONED.search(cell) else moment if value % 1 else moment.date()  # Excel has no zones
    if not (sign := unit(cell)):
        return value
    digits = f"{0:.{len(bare(cell).partition(decimal_mark(column))[2])}f}"
    if sign == "%":  # Excel stores 6% as 0.06
        return Formatted(float(f"{value / 100:.15g}"), f"{digits}%", cell)
    return Formatted(value, f"#,##{digits} " + re.sub("(.)", r"\\\1", sign), cell)


def _numbers_if_lossless(cells: list[str], mark: str) -> list[Any]:
    """Numbers, if one format spells them all as they were. So 9.50 and 7.25 are, but not 9.50 and 9.5."""
    numbers = {cell: as_number(cell, mark) for cell in cells if not is_missing(cell)}
    if not numbers or not all(x is not None and np.isfinite(x) for x in numbers.values()):
        return cells
    if all(code(cell).replace(mark, ".") in (cell_text(x), f"{x:.18e}") for cell, x in numbers.items()):
        return [numbers.get(cell, cell) for cell in cells]
    form = f".{len(next(iter(numbers)).partition(mark)[2])}f"
    if all(cell.replace(mark, ".") == format(x, form) for cell, x in numbers.items()):
        return [Formatted(numbers[x], format(0, form), numbers[x]) if x in numbers else x for x in cells]
    return cells
