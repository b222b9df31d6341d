"""From tables to variables: a matrix of features for each, and its label columns apart."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._data import names
from ..._data.errors import DataError, listing, option
from ..._data.matrices import is_matrix
from ..._data.spelling import as_text, is_number, is_plain_number
from ..labels import has_classes
from ..options import Options
from ..variable import Unreadable, Variable, matching
from .columns import Columns, apply_options, compare_widths, has_text, label_values
from .features import feature_variable, find_groups
from .header import restore_gaps, settle_rows
from .id_columns import check_rows_are_samples, find_ids
from .label_columns import find_labels
from .rows import drop_other_rows
from .table import Table


def table_variables(
    tables: list[Table], arrays: list[Variable], options: Options, notes: list[str]
) -> list[Variable]:
    """The tables are read together, for one often settles what another leaves open."""
    if not tables:
        return []
    counts = {n for v in arrays for item in v.items() if is_matrix(item.value) for n in item.value.shape}
    settle_rows(tables, counts)
    drop_other_rows(tables, notes)
    if not options.samples_in and not options.widths:
        check_rows_are_samples([table for table in tables if not options.views or _is_chosen(table, options)])
    every = [Columns(table, list(range(table.width))) for table in tables]
    apply_options(every, options, notes)
    compare_widths(every, options)
    find_ids(every, options, notes)
    every = _without_side_sheets(every, options, notes)
    restore_gaps([columns.table for columns in every if columns.ids is None], counts, notes)
    masks = [columns for columns in every if _is_mask(columns.table, options)]
    views = [columns for columns in every if columns not in masks and _may_be_view(columns, options)]
    words = [c for c in views if _is_only_words(c) and not (c.kept or _is_chosen(c.table, options))]
    is_short_of_views = len(views) - len(words) < 2 and not counts and not options.groups
    views = [c for c in views if c not in words or _are_features(c, options, is_short_of_views)]
    sheets = [columns for columns in every if columns not in masks + views and not _is_one_hot(columns)]
    for columns in sheets:
        columns.take_labels(columns.features)
    compare_widths(views, options)
    find_labels(views + sheets, notes)
    _fit_widths(views, options)
    find_groups(views, options, notes)
    for columns in (c for c in words if c in sheets and len(c.labels) > 1 and not options.views):
        notes.append(
            f"{columns.table.title} has only text, so it is a view only if {option('views')} names it."
        )
    if left_out := [f"{c.table.name}:{c.table.column_key(j)}" for c in views for j in c.labels]:
        notes.append(f"Columns kept out of the features, as labels: {listing(left_out, 40)}.")
    return [v for columns in every for v in _variables(columns, columns in views, options)]


def _without_side_sheets(every: list[Columns], options: Options, notes: list[str]) -> list[Columns]:
    """A workbook's notes and pivot tables, whose rows pair with those of no other table."""

    def pair(one: Columns, other: Columns) -> bool:
        if one.ids and other.ids:
            return not set(one.ids).isdisjoint(other.ids)
        return len(one.table) == len(other.table)

    if not any(columns.table.sheet for columns in every):
        return every
    paired = [one for one in every if any(pair(one, other) for other in every if other is not one)]
    most = max(len(columns.table) for columns in paired or every)
    side = [
        c
        for c in every
        if c.table.sheet
        and not (c in paired or c.kept or _is_chosen(c.table, options))
        and (
            len(c.table) <= most / 2
            or (c.table.width == 1 and c.ids is None)
            or (paired and _is_only_words(c))
        )
    ]
    notes[:] = [note for note in notes if not note.startswith(tuple(f"{c.table.title}:" for c in side))]
    notes += [f"Not used: {c.table.title}, whose rows match those of no other table." for c in side]
    return [columns for columns in every if columns not in side]


def _is_mask(table: Table, options: Options) -> bool:
    return options.side_files.get("mask", (None,))[0] == table.path


def _is_chosen(table: Table, options: Options) -> bool:
    stand_in = [Variable(table.name, None, table.path, is_file=True)]
    return any(matching(stand_in, wanted) for wanted in options.views)


def _may_be_view(columns: Columns, options: Options) -> bool:
    table = columns.table
    if _is_chosen(table, options):
        return True
    if options.is_side_file(table.path) or (names.is_sample_sheet(table.stem) and not columns.known):
        return False
    return bool(columns.features) and not (names.is_label_variable(table.name) and len(columns.features) == 1)


def _is_only_words(columns: Columns) -> bool:
    """Doses such as 10% count as words, unless they are too many to be classes."""

    def has_numbers(cells: np.ndarray) -> bool:
        if cells.dtype != object:
            return bool((cells == cells).any())
        numbers = [cell for cell in set(cells) if is_number(cell)]
        return any(map(is_plain_number, numbers)) or (bool(numbers) and not has_classes(cells))

    cells = [columns.table.columns[j] for j in columns.features]
    return not any(map(has_numbers, cells)) and any(
        has_text(own) or any(map(is_number, own)) for own in cells if own.dtype == object
    )


def _are_features(columns: Columns, options: Options, is_short_of_views: bool) -> bool:
    """A table of only words lists the samples' classes, unless it cannot, or the data needs it as a view."""
    table = columns.table
    others = [j for j in columns.features if not names.is_label_column(table.column_name(j))]
    classes = [j for j in others if has_classes(table.columns[j])]
    if not others or names.is_label_variable(table.name) or options.views:
        return False
    if len(columns.features) == 1 and (classes or len(table) < 4):
        return False
    if is_short_of_views or (table.sheet and columns.ids is not None):
        return True
    is_only_features = not (classes or columns.labels) and others == columns.features and not options.widths
    return is_only_features and table.path in options.named_files and not table.sheet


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
    batch = [_label_variable(whole, table, j, False) for j in columns.batch if j not in columns.labels]
    batch = [replace(variable, is_labels=False) for variable in batch]
    if columns.features:
        groups = columns.groups or {table.name: columns.features}
        views = [_view(replace(whole, name=name), columns, own, options) for name, own in groups.items()]
        return views + found + batch
    if len(found) == 1:
        return [replace(found[0], name=table.name, is_file=True), *batch]
    return found + batch or [
        replace(whole, value=np.array(columns.ids or [], str), name=f"{table.name}:id", is_file=False)
    ]


def _view(whole: Variable, columns: Columns, chosen: list[int], options: Options) -> Variable:
    table = columns.table
    try:
        view = feature_variable(whole, columns, chosen, options)
    except DataError:
        if (
            not options.views
            or columns.groups
            or _is_chosen(table, options)
            or options.is_side_file(table.path)
        ):
            raise
        return replace(whole, value=Unreadable("table"))
    return replace(view, is_features=bool(columns.groups or view.encoded))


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
