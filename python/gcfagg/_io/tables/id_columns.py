"""Finding each table's column of sample ids."""

from __future__ import annotations

from itertools import permutations

import numpy as np
import pandas as pd

from ..._data import names
from ..._data.errors import DataError, listing, option
from ..._data.spelling import as_text, folded, is_number, is_text, some
from ..labels import has_classes
from ..options import NONE, Options
from .columns import ENOUGH_ROWS, Columns, has_text, is_discrete, whole_number
from .table import Table


def find_ids(tables: list[Columns], options: Options, notes: list[str]) -> None:
    found = {columns: _candidates(columns, tables, options) for columns in tables}
    usual = [columns.table.column_name(own[0]) for columns, own in found.items() if own][:1]
    for columns, named in found.items():
        table = columns.table
        asked = [] if options.id_column in (None, NONE) else columns.named(str(options.id_column))
        if len(named) > 1 and not has_classes(table.columns[named[1]]):  # the same kind of id in every table
            named[:2] = sorted(
                named[:2], key=lambda j: not (table.column_name(j) and [table.column_name(j)] == usual)
            )
        chosen = [] if options.id_column == NONE else (asked or named)[:1]
        if left_out := [j for j in named if j not in chosen]:
            notes.append(f"{table.title}: left out {listing(map(table.column_text, left_out))}, as ids.")
        try:
            for j in chosen:
                columns.take_ids(j)
        except DataError:
            if not table.sheet or len(table) > 50 or any(cells.dtype != object for cells in table.columns):
                raise  # unless it is a sheet of notes
        columns.remove(left_out)
    if options.id_column is None:
        _check_numbering(tables)


def _candidates(columns: Columns, tables: list[Columns], options: Options) -> list[int]:
    """The columns that hold ids, the best first."""
    table = columns.table
    named = [j for j in columns.undecided() if names.is_id_column(table.column_name(j))]
    named = [j for j in named if not _is_measured(columns, j, tables)]
    if table.width == 1 and not named:
        return []
    asked = [] if options.id_column in (None, NONE) else columns.named(str(options.id_column))
    if 0 in columns.undecided() and 0 not in named + asked and _first_column_is_ids(columns, tables):
        named = [*named, 0]
    if not named and not asked:
        named = [j for j in columns.shared_or_last(tables) if _recurs_as_ids(columns, j, tables)]
    elif not asked and len(named) == 1 and _numbers_rows(table, named[0]):
        places = dict.fromkeys(columns.undecided()[:3] + columns.shared_or_last(tables))
        named = [j for j in places if j not in named and _are_real_ids(columns, j, tables)][:1] + named
    if len(named) > 1:  # a name that the user gave wins over a running number that a library added
        named.sort(
            key=lambda j: (has_classes(table.columns[j]), names.is_running_number(table.column_name(j)))
        )
    return named


def _is_measured(columns: Columns, j: int, tables: list[Columns]) -> bool:
    """A feature that only has the name of an id."""
    name, cells = columns.table.column_name(j), columns.table.columns[j]
    if folded(name) == "index":
        return not is_discrete(cells)
    if (
        j == 0
        or folded(name) == "id"
        or cells.dtype == object
        or (is_discrete(cells) and not names.is_also_a_gene(name))
    ):
        return False
    own = set(columns.table.column(j))
    others = (other.table.column(k) for other in tables if other is not columns for k in other.named(name))
    return len(own) < len(cells) or not any(len(own & set(other)) > len(own) / 2 for other in others)


def _numbers_rows(table: Table, j: int) -> bool:
    """Added by a library, or counting the rows under a name that does not say ids."""
    name, cells = table.column_name(j), table.columns[j]
    if not all(cell.isdigit() for cell in as_text(some(cells))):
        return False
    return names.is_running_number(name) or (
        not names.is_id_column(name) and _first_count(table.column(j)) is not None
    )


def _first_count(ids: list[str] | None) -> int | None:
    """0 or 1, if the ids count from there."""
    is_count = ids and ids[0] in ("0", "1") and all(cell == str(i) for i, cell in enumerate(ids, int(ids[0])))
    return int(ids[0]) if ids and is_count else None


def _are_real_ids(columns: Columns, j: int, tables: list[Columns]) -> bool:
    """All distinct, and mostly found in another table: under the same name, under an id's, or as words."""
    table, cells = columns.table, columns.table.columns[j]
    if (
        not table.column_name(j)
        or not is_discrete(cells)
        or len(pd.unique(cells)) < max(ENOUGH_ROWS, len(cells))
    ):
        return False
    own, is_words = set(table.written(j)), has_text(cells)
    for other in (other for other in tables if other is not columns):
        first = [
            k
            for k in range(min(3, other.table.width))
            if not names.is_running_number(other.table.column_name(k))
        ]
        alike = [k for k in first if is_words or names.is_id_column(other.table.column_name(k))]
        for theirs in map(other.table.written, {*other.named(table.column_name(j)), *alike}):
            if len(set(theirs)) == len(theirs) and len(own & set(theirs)) > min(len(own), len(theirs)) / 2:
                return True
    return False


def _check_numbering(tables: list[Columns]) -> None:
    """Row numbers that a library added say nothing of which row a shorter table lacks, or where it starts."""
    if len({len(c.table) for c in tables}) > 1 and all(map(_has_row_numbers, tables)):
        for columns in tables:
            columns.ids = None
    starts = {_first_count(columns.ids): columns.table for columns in tables}
    if 0 in starts and 1 in starts and len(starts[0]) == len(starts[1]):
        headings = [starts[start].column_name(0) for start in (0, 1)]
        if headings[0] != headings[1] or names.is_running_number(headings[0]):
            raise DataError(
                f"{starts[0].where} numbers its rows from 0, and {starts[1].title} from 1, as pandas and R "
                f"do. To pair the rows in order, give 'none' for {option('id_column')}; to pair equal "
                "numbers, give 'first'."
            )


def check_rows_are_samples(tables: list[Table]) -> None:
    """Tables with a row for each gene have the same columns, and would be joined by gene."""
    for table, other in permutations((table for table in tables if table.header and table.width > 2), 2):
        heading, *columns = map(table.column_name, range(table.width))
        if len(shared := set(columns) & set(other.header or []) - {""}) <= max(2, len(columns) / 2):
            continue
        rows = set(as_text(table.columns[0]))
        is_unnamed = not heading or folded(heading) in ("name", "id")
        has_other_rows = len(rows & set(as_text(other.columns[0]))) < min(len(table), len(other)) / 2
        if (
            names.is_feature_heading(heading)
            or (
                is_unnamed and has_other_rows and has_text(some(table.columns[0])) and len(rows) > len(shared)
            )
            or sum(map(names.is_sample_name, shared)) > len(shared) / 2
            or any(
                len(shared & set(as_text(t.columns[0]))) > len(shared) / 2
                for t in tables
                if t.width < table.width
            )
        ):
            raise DataError(
                f"{table.where} and {other.title} have the same columns ({listing(columns, 3)}). "
                f"If those are the samples, give 'columns' for {option('samples_in')}, and else 'rows'."
            )


def _has_row_numbers(columns: Columns) -> bool:
    is_first = columns.ids == columns.table.column(0) and not columns.table.column_name(0)
    return is_first and _first_count(columns.ids) is not None


def _recurs_as_ids(columns: Columns, j: int, tables: list[Columns]) -> bool:
    """Distinct words or integers, most of which another table has under the same name."""
    name, cells = columns.table.column_name(j), columns.table.columns[j]
    if not name or columns.has_expected_width or not (has_text(cells) or is_discrete(cells)):
        return False
    others = (other.table.written(k) for other in tables if other is not columns for k in other.named(name))
    return len(pd.unique(cells)) >= max(ENOUGH_ROWS, 0.9 * len(cells)) and any(
        len(set(columns.table.written(j)) & set(other)) > len(cells) / 2 for other in others
    )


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
    if np.mean(list(map(is_text, some(table.columns[0])))) > 0.5:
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
        f"{table.where}: {table.column_text(0)} ({listing(table.column(0)[:3])}, ...) could be sample ids or "
        f"a feature. Give {table.column_choice(0)} for {option('id_column')} or for "
        f"{option('keep_columns')}."
    )
