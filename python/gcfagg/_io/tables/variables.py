"""From tables to variables: a matrix of features for each, and its label columns apart."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._data import names
from ..._data.errors import DataError, listing
from ..._data.matrices import is_matrix
from ..._data.spelling import as_text, is_number
from ..options import Options
from ..variable import Unreadable, Variable, matching
from .columns import Columns, apply_options, compare_widths, has_text, label_values
from .header import restore_gaps, settle_rows
from .id_columns import find_ids
from .label_columns import find_labels
from .numbers import to_numbers
from .table import Table


def table_variables(
    tables: list[Table], arrays: list[Variable], options: Options, notes: list[str]
) -> list[Variable]:
    """The tables are read together, for one often settles what another leaves open."""
    if not tables:
        return []
    counts = {n for v in arrays for item in v.items() if is_matrix(item.value) for n in item.value.shape}
    settle_rows(tables, counts)
    every = [Columns(table, list(range(table.width))) for table in tables]
    apply_options(every, options)
    compare_widths(every, options)
    find_ids(every, options, notes)
    restore_gaps([columns.table for columns in every if columns.ids is None], counts, notes)
    masks = [columns for columns in every if _is_mask(columns.table, options)]
    views = [columns for columns in every if columns not in masks and _may_be_view(columns, options)]
    sheets = [columns for columns in every if columns not in masks + views and not _is_one_hot(columns)]
    for columns in sheets:
        columns.take_labels(columns.features)
    compare_widths(views, options)
    find_labels(views + sheets, notes)
    _fit_widths(views, options)
    variables = [v for columns in every for v in _variables(columns, columns in views, options)]
    if left_out := [
        v.name for v in variables if v.is_side_column and any(v.path == c.table.path for c in views)
    ]:
        notes.append(f"Columns kept out of the features, as labels: {listing(left_out)}.")
    return variables


def _is_mask(table: Table, options: Options) -> bool:
    return options.side_files.get("mask", (None,))[0] == table.path


def _is_chosen(table: Table, options: Options) -> bool:
    stand_in = [Variable(table.name, None, table.path, is_file=True)]
    return any(matching(stand_in, wanted) for wanted in options.views)


def _may_be_view(columns: Columns, options: Options) -> bool:
    table = columns.table
    if _is_chosen(table, options):
        return True
    if options.is_side_file(table.path) or names.is_sample_sheet(table.path.stem):
        return False
    cells = [table.columns[j] for j in columns.features]
    is_text_sheet = any(map(has_text, cells)) and not any(
        any(map(is_number, own)) if own.dtype == object else (own == own).any() for own in cells
    )
    return (
        bool(columns.features)
        and not is_text_sheet
        and not (names.is_label_variable(table.name) and len(columns.features) == 1)
    )


def _is_one_hot(columns: Columns) -> bool:
    cells = [label_values(columns.table.columns[j]) for j in columns.features]
    is_binary = all(((own == 0) | (own == 1)).all() for own in cells)
    return len(cells) > 1 and is_binary and bool(np.all(np.sum(cells, axis=0) == 1))


def _fit_widths(views: list[Columns], options: Options) -> None:
    """With too few rows to show classes, a column too many at the end of every table is the label."""
    widths = sorted(len(columns.features) - 1 for columns in views)
    last = (tuple(as_text(label_values(c.table.columns[c.features[-1]]))) for c in views if c.features)
    if options.widths and widths == sorted(options.widths) and len(set(last)) == 1:
        for columns in views:
            columns.take_labels(columns.features[-1:])


def _variables(columns: Columns, is_view: bool, options: Options) -> list[Variable]:
    table = columns.table
    whole = Variable(table.name, None, table.path, is_file=True, from_table=True, ids=columns.ids)
    found = [_label_variable(whole, table, j, is_view) for j in columns.labels]
    if columns.features:
        return [_feature_variable(whole, columns, options), *found]
    if len(found) == 1:
        return [replace(found[0], name=table.name, is_file=True)]
    return found or [
        replace(whole, value=np.array(columns.ids or [], str), name=f"{table.name}:id", is_file=False)
    ]


def _feature_variable(whole: Variable, columns: Columns, options: Options) -> Variable:
    table = columns.table
    try:
        value: object = to_numbers(table, columns.features, options.decimal)
    except DataError:
        if not options.views or _is_chosen(table, options) or options.is_side_file(table.path):
            raise
        value = Unreadable("table")
    named = [table.header[j] for j in columns.features] if table.header else []
    just_counted = any(named == [str(j + start) for j in range(len(named))] for start in (0, 1))
    return replace(whole, value=value, transposed=table.transposed, columns=None if just_counted else named)


def _label_variable(whole: Variable, table: Table, j: int, is_view: bool) -> Variable:
    key = table.column_key(j)
    values = label_values(table.columns[j])
    return replace(
        whole,
        name=f"{table.name}:{key}",
        value=np.array(table.written(j)) if values.dtype == object else values,
        key=key,
        position=table.column_position(j),
        is_file=False,
        is_side_column=True,
        is_labels=is_view or names.is_label_column(key),
    )
