"""Finding each table's column of sample ids."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..._data import names
from ..._data.errors import DataError, listing, option
from ..._data.spelling import is_number, is_text
from ..labels import has_classes
from ..options import NONE, Options
from .columns import ENOUGH_ROWS, Columns, has_text, is_discrete, whole_number
from .table import Table


def find_ids(tables: list[Columns], options: Options, notes: list[str]) -> None:
    for columns in tables:
        table = columns.table
        named = [j for j in columns.undecided() if names.is_id_column(table.column_name(j))]
        named = [
            j for j in named if table.column_name(j).casefold() != "index" or is_discrete(table.columns[j])
        ]
        if table.width == 1 and not named:
            continue
        asked = [] if options.id_column in (None, NONE) else columns.named(str(options.id_column))
        if 0 in columns.undecided() and 0 not in named + asked and _first_column_is_ids(columns, tables):
            named = [*named, 0]
        if not named and not asked:
            named = [j for j in columns.shared_or_last(tables) if _recurs_as_ids(columns, j, tables)]
        # A name that the user gave wins over a running number that a library added.
        if len(named) > 1:
            named.sort(
                key=lambda j: (has_classes(table.columns[j]), _is_running_number(table.column_name(j)))
            )
        chosen = [] if options.id_column == NONE else (asked or named)[:1]
        if left_out := [j for j in named if j not in chosen]:
            notes.append(f"{table.path.name}: left out {listing(map(table.column_text, left_out))}, as ids.")
        if chosen:
            columns.take_ids(chosen[0])
        columns.remove(left_out)
    # Row numbers that a library added say nothing of which row a shorter table lacks.
    if (
        options.id_column is None
        and len({len(c.table) for c in tables}) > 1
        and all(map(_has_row_numbers, tables))
    ):
        for columns in tables:
            columns.ids = None


def _has_row_numbers(columns: Columns) -> bool:
    n = len(columns.table)
    counted = any(columns.ids == [str(start + i) for i in range(n)] for start in (0, 1))
    return counted and columns.ids == columns.table.column(0) and not columns.table.column_name(0)


def _recurs_as_ids(columns: Columns, j: int, tables: list[Columns]) -> bool:
    """Distinct words or integers, most of which another table has under the same name."""
    name, cells = columns.table.column_name(j), columns.table.columns[j]
    if not name or columns.has_expected_width or not (has_text(cells) or is_discrete(cells)):
        return False
    others = (other.table.written(k) for other in tables if other is not columns for k in other.named(name))
    return len(pd.unique(cells)) >= max(ENOUGH_ROWS, 0.9 * len(cells)) and any(
        len(set(columns.table.written(j)) & set(other)) > len(cells) / 2 for other in others
    )


def _is_running_number(name: str) -> bool:
    return name.casefold() in ("", "index", "unnamed: 0")


def _first_column_is_ids(columns: Columns, tables: list[Columns]) -> bool:
    table = columns.table
    name, is_unnamed = table.column_name(0), table.header and not table.header[0]
    if names.is_label_column(name) or not (is_unnamed or table.columns[0].dtype == object):
        return False
    cells = table.column(0)
    if is_unnamed:
        if not all(is_number(cell) and whole_number(cell) is None for cell in cells):
            return True
        raise _doubt(table)
    if len(set(cells)) <= len(cells) / 2:
        return False
    if np.mean(list(map(is_text, cells[:: len(cells) // 500 + 1]))) > 0.5:
        return True
    if not all(cell.isdigit() for cell in cells):
        return False
    if any(cell.startswith("0") and len(cell) > 1 for cell in cells):
        return True
    if len(cells) < ENOUGH_ROWS or columns.has_expected_width or len(set(cells)) < 0.9 * len(cells):
        return False
    others = [other.table for other in tables if other is not columns and other.table.width > 1]
    sharing = [other for other in others if len(set(cells) & set(other.column(0))) > len(cells) / 2]
    if any(name == other.column_name(0) and (name or cells == other.column(0)) for other in sharing):
        return True
    numbers = sorted(map(int, cells))
    if len(set(cells)) == len(cells) and (sharing or numbers[-1] - numbers[0] == len(cells) - 1):
        raise _doubt(table)
    return False


def _doubt(table: Table) -> DataError:
    return DataError(
        f"{table.path}: {table.column_text(0)} ({listing(table.column(0)[:3])}, ...) could be sample ids or "
        f"a feature. Give {table.column_choice(0)} for {option('id_column')} or for "
        f"{option('keep_columns')}."
    )
