"""From tables to variables: a matrix for each view, and each column of labels, batches or outcomes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from .._data import names
from .._data.errors import DataError, listing, option
from .._data.matrices import is_matrix
from .._data.schema import Schema, view_columns
from .._data.spelling import as_text
from .formats.sheet import IsWanted, Sheet
from .infer import FOR_FILES, Job, Table
from .infer.candidates import GIVEN
from .infer.classes import label_values, whole_values
from .infer.given import require_column
from .infer.table import stand_in
from .options import BESIDE_VIEWS, Options
from .outcomes import outcome_values
from .variable import Variable, matching


def wanted_sheets(
    read: Callable[[IsWanted], list[Sheet]], arrays: list[Variable], options: Options
) -> list[Sheet]:
    """Read the sheets that the options need.

    With `views`, another table is read only if it is named like labels, metadata or a mask, or if something
    that an option names has not been found. So an unrelated table cannot cause an error.
    """
    if not options.views:
        return read(lambda sheet, others: True)
    roles = [role for role in BESIDE_VIEWS if role not in options.side_files]
    asked = [(role, wanted) for role in roles for wanted in options.wanted(role)]
    words = [*options.views, *(wanted.partition(":")[0] for _, wanted in asked)]
    words += [table.name for table in options.schema.tables if not table.views()]

    def is_named(sheet: Sheet, others: list[Sheet]) -> bool:
        if any(test(sheet.name) for test in (names.is_label_variable, names.is_sample_sheet, names.is_mask)):
            return True
        # Among all its sheets, since Customers means one sheet of customers.xlsx if there is such a sheet.
        book = list(map(stand_in, [sheet, *others]))
        return options.is_side_file(sheet.path) or any(book[0] in matching(book, word) for word in words)

    def is_unnamed(sheet: Sheet, others: list[Sheet]) -> bool:
        return not is_named(sheet, others)

    def holds(sheet: Sheet, wanted: str) -> bool:
        return bool(matching([stand_in(sheet)], wanted) or Table.of(sheet).named(wanted))

    sheets = read(is_named)
    if not all(matching([*arrays, *map(stand_in, sheets)], wanted) for wanted in options.views):
        return sheets + read(is_unnamed)
    needed = [wanted for role, wanted in asked if role not in options.remembered]
    lacking = [x for x in needed if not matching(arrays, x) and not any(holds(own, x) for own in sheets)]
    others = read(is_unnamed) if lacking else []
    return sheets + [sheet for sheet in others if any(holds(sheet, wanted) for wanted in lacking)]


def infer_tables(
    sheets: list[Sheet], arrays: list[Variable], options: Options, notes: list[str]
) -> list[Table]:
    shapes = [item.value.shape for v in arrays for item in v.items() if is_matrix(item.value)]
    job = Job(list(map(Table, sheets)), options, notes, shapes).run(FOR_FILES)
    tables = sorted(job.tables + job.empty, key=lambda table: sheets.index(table.sheet))
    if labels := [f"{t.sheet.name}:{t.word(j)}" for t in tables if t.is_view for j in t.having("labels")]:
        notes.append(f"Columns kept out of the features, as labels: {listing(labels, 40)}.")
    return tables


def check_all_known(tables: list[Table], view_names: list[str], schema: Schema) -> None:
    """If the schema lists every table and column, refuse a view whose table matches none of its tables."""
    is_whole = all(own.has_header and own.other_columns == "refuse" for own in schema.tables)
    if not (schema.tables and is_whole and set(schema.widths) <= set(view_columns(schema))):
        return
    for table in tables:
        if not table.known and table.sheet.heading(-1) and not set(table.views).isdisjoint(view_names):
            raise DataError(
                f"{table.sheet.where} has the columns of none of the schema's tables "
                f"({listing(own.name for own in schema.tables)}). Leave it out, or choose with "
                f"{option('views')}."
            )


def check_kept(tables: list[Table], variables: list[Variable], options: Options) -> None:
    """Check that the names in `keep_columns` exist.

    This runs after all files are read, since a name may also be a view, or a feature of single-cell data.
    """
    if not tables or "keep_columns" in options.remembered:
        return
    for wanted in options.keep_columns:
        spellings = {wanted, wanted.partition(":")[2]}
        if not any(spellings & {v.name, *(v.columns or ())} for v in variables):
            require_column(tables, wanted, "keep_columns")


def table_variables(table: Table, options: Options, notes: list[str]) -> list[Variable]:
    whole = replace(stand_in(table.sheet), origin="table", ids=table.ids, has_checked_ids=True)
    whole.has_guessed_ids = bool(table.key and table.key.evidence != GIVEN and not options.inherited)
    views = [_view(replace(whole, name=name), table) for name in table.views]
    if not len(table.sheet):
        return views
    labels, batch = (list(_side_columns(whole, table, role, options)) for role in ("labels", "batch"))
    outcomes = [
        replace(_of_column(whole, table, j), value=outcome_values(table, j, notes), role="describe")
        for j in table.having("describe")
    ]
    if not views and len(labels) == 1:
        labels = [replace(labels[0], name=whole.name, is_file=True)]
    if views or labels or batch or outcomes:
        return views + labels + batch + outcomes
    return [
        replace(
            whole, value=np.array(table.ids or [], str), name=f"{whole.name}:id", is_file=False, role="ids"
        )
    ]


def _view(whole: Variable, table: Table) -> Variable:
    matrix, encoded = table.encode(whole.name)
    features = [name for j in table.views[whole.name] for name in table.columns[j].features]
    # A plain table of numbers may yet turn out to be one-hot labels or a mask, so its role stays open.
    is_settled = encoded or table.known or table.having("labels") or whole.name != table.sheet.name
    return replace(
        whole,
        value=matrix,
        columns=features if table.sheet.header or encoded else None,
        encoded=encoded,
        role="view" if is_settled else "",
        is_turned=table.sheet.is_turned,
    )


def _side_columns(whole: Variable, table: Table, role: str, options: Options) -> Iterator[Variable]:
    for j in table.having(role):
        word, cells = table.word(j), table.sheet.columns[j]
        values = whole_values(cells) if options.inherited else label_values(cells, as_spelled=role == "batch")
        is_sure = table.is_view or table.known or names.is_label_column(word)
        yield replace(
            _of_column(whole, table, j),
            value=as_text(values).astype(str) if values.dtype == object else values,
            role="classes" if role == "labels" and not is_sure else role,
        )


def _of_column(whole: Variable, table: Table, j: int) -> Variable:
    word, column = table.word(j), table.columns[j]
    return replace(
        whole, name=f"{whole.name}:{word}", key=word, position=table.position(j), is_file=False, column=column
    )
