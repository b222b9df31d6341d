"""Applying a schema: matching each sheet to one of the schema's tables, and then matching their columns."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import product

from ..._data.errors import DataError, column_faults, listing, option
from ..._data.schema import Column, TableSchema, is_wide
from ..._data.spelling import folded
from ..options import NONE
from .table import Job, Table


def apply_schema(job: Job) -> None:
    """Match each table to one in the schema, by columns before name, since new files are often renamed."""
    tables, claimed = job.options.schema.tables, set[int]()
    for table in job.tables:
        is_namesake = [folded(known.name) == folded(table.sheet.name) for known in tables]
        likeness = [_likeness(table, *pair) for pair in zip(tables, is_namesake, strict=True)]
        if any(likeness) and not job.options.is_side_file(table.sheet.path):
            best = max(range(len(tables)), key=lambda k: (likeness[k], is_namesake[k], k not in claimed))
            claimed.add(best)
            _apply(job, table, tables[best])
    for k, known in enumerate(tables):
        if k not in claimed and known.other_columns == "infer":  # written by hand, for these files
            held = listing(table.sheet.name for table in job.tables) or "none"
            raise DataError(f"The schema names the table {known.name!r}, but the data's tables are {held}.")


def _likeness(table: Table, known: TableSchema, is_namesake: bool) -> float:
    """Score how well the table matches `known`; 0 is no match. Without a header, only the width counts."""
    if known.other_columns == "infer" and is_namesake:
        return 2
    if not known.has_header or table.sheet.header is None:
        return known.has_header == bool(table.sheet.header) and len(known.columns) == table.sheet.width
    ours, every, share = _names(table.columns), _names(known.columns), 0.0
    for columns in list(known.views().values()) or [[c for c in known.columns if c.role != "key"]]:
        theirs = _names([column for column in columns if column.type != "text"])
        share = max(share, len(ours & theirs) / max(1, len(theirs)))
    is_counted = all(map(str.isdigit, ours & every))
    if share > 0.5 or (is_namesake and share and not is_counted):
        return share + len(ours & every) / len(ours | every)
    return 0


def _names(columns: list[Column]) -> set[str]:
    return {_loosely(column.name) for column in columns}


def _loosely(name: str) -> str:
    return re.sub(r"[\s_]+", " ", folded(name or "column1"))


def _apply(job: Job, table: Table, known: TableSchema) -> None:
    columns = known.columns
    if job.options.groups:  # one wide table may stand for several
        columns = columns + [c for own in job.options.schema.tables if own is not known for c in own.columns]
        known = TableSchema(known.name)
    found = _places(table, columns)
    table.known, table.known_places = known, list(found)
    for j, stored in found.items():
        own = table.columns[j]
        table.columns[j] = replace(stored, role=own.role, reason=own.reason)
        if stored.role == "key" and (table.having("key") or job.options.id_column == NONE):
            table.decide([j], "ignored", "the schema's key, where another is given")
        elif stored.role == "describe" and job.options.describe == NONE:
            table.decide([j], "ignored", "an outcome that is not asked for")
        elif stored.role:
            table.decide([j], stored.role, stored.reason or "given in the schema")
    place_of = {id(stored): j for j, stored in found.items()}
    views = known.views() if known.groups else {"": [c for c in known.columns if c.role in (None, "feature")]}
    for view, wanted in views.items():
        places = [place_of[id(column)] for column in wanted if id(column) in place_of]
        absent = [c.name for c in wanted if id(c) not in place_of and c.role != "ignored"]
        # A group may be absent as a whole, but not in part. The model checks a wide view's columns.
        if absent and (places or not view) and not (places and is_wide(wanted)):
            raise _mismatch(table, absent)
        if view and (places := [j for j in places if table.columns[j].is_in_view]):
            table.views[view] = places


def _places(table: Table, columns: list[Column]) -> dict[int, Column]:
    """Map the table's column indices to the schema's `columns`. Repeated names are matched in order."""
    places: dict[int, int] = {}
    for spell in (str, _loosely):
        free: dict[str, list[int]] = {}
        for j in sorted(set(range(table.sheet.width)) - set(places.values()), reverse=True):
            free.setdefault(spell(table.columns[j].name), []).append(j)
        for k, column in enumerate(columns):
            if k not in places and free.get(spell(column.name)):
                places[k] = free[spell(column.name)].pop()
    return {places[k]: columns[k] for k in sorted(places)}


def set_aside_empty(job: Job) -> None:
    """Keep a table without rows from the later rules, if a full schema knows its views."""
    for table in [table for table in job.tables if not len(table.sheet)]:
        if table.known and table.known.other_columns != "infer":
            table.decide(table.undecided(), "ignored", "not in the schema")
            if not table.views and (places := [j for j in table.known_places if table.columns[j].is_in_view]):
                table.views[table.sheet.name] = places
            job.tables.remove(table)
            job.empty.append(table)
            job.notes.append(f"{table.sheet.title} has no rows, so every sample lacks it.")
    for role in sorted({"labels", "batch", "describe"} - job.options.remembered) if job.empty else []:
        for wanted, table in product(job.options.wanted(role), job.empty):
            if table.named(wanted) and not any(other.named(wanted) for other in job.tables):
                raise DataError(f"{option(role)} names '{wanted}', but {table.sheet.title} has no rows.")


def close_unlisted(job: Job) -> None:
    """Apply the schema's `other_columns` to the unlisted columns that did not become a key or labels."""
    for table in job.tables:
        others = table.known.other_columns if table.known else "infer"
        is_open = table.known and any(map(is_wide, table.known.views().values()))
        if others == "ignore" or (others == "refuse" and is_open) or not table.is_view:
            table.decide(table.unlisted(), "ignored", "not in the schema")
        elif others == "refuse" and table.unlisted():
            raise _mismatch(table, [])


def _mismatch(table: Table, absent: list[str]) -> DataError:
    refuses_others = table.known and table.known.other_columns == "refuse"
    unknown = [table.columns[j].name for j in table.unlisted()] if refuses_others else []
    message = f"{table.sheet.where} does not match the schema: it {column_faults(absent, unknown)}."
    if not absent and table.sheet.kind != "DataFrame":
        message += f" Leave those out with {option('ignore_columns')}."
    return DataError(message)
