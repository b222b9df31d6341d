"""Checks on the keys that were found, since a wrong join gives plausible but meaningless clusters."""

from __future__ import annotations

from itertools import combinations, permutations

import numpy as np
import pandas as pd

from ..._data import names
from ..._data.errors import DataError, listing, option
from ..._data.spelling import as_text, cell_text, folded, is_blank, is_discrete, some
from ..formats.parquet import is_named_as_part
from ..formats.sheet import Sheet
from ..options import NONE
from .candidates import FIRST, GIVEN, NAMED, ROW_NUMBERS, SHARED, Candidate
from .summaries import is_summary_word
from .table import ENOUGH_ROWS, Job, Table

_OWN_VALUES = 0.8  # the share of rows; not all, since the codes 1.1 and 1.10 are parsed as one number


def check_keys(job: Job) -> None:
    """Refuse empty or duplicate ids, a final row of totals, and a column that could be ids or a feature."""
    every = [own for table in job.tables for own in table.candidates]
    for table in job.tables:
        sheet = table.sheet
        if not len(sheet):
            raise DataError(
                f"{sheet.where} is empty: it has a header and no rows. Leave it out, or name the other "
                f"tables in {option('views')}."
            )
        last = cell_text(sheet.columns[0][-1])
        if sheet.width > 1 and is_summary_word(last) and last not in sheet.text(0)[:-1]:
            raise DataError(f"{sheet.place(0, -1)}: the row, '{last}', is not a sample. Remove it.")
        if table.key:
            _check_each_once(table.key)
        for j in table.undecided() if job.options.id_column != NONE else []:
            if _may_be_ids(table, j, every):
                raise DataError(
                    f"{sheet.where}: {sheet.column_text(j)} ({listing(sheet.text(j)[:3])}, ...) could be "
                    f"sample ids or a feature. Give {table.choice(j)} for {option('id_column')} or for "
                    f"{option('keep_columns')}."
                )


def _check_each_once(key: Candidate) -> None:
    sheet = key.sheet
    if "" in key.distinct:
        raise DataError(f"{sheet.place_of(key.j, '')}: the sample id is empty.")
    if not key.is_unique:
        row = int(pd.Index(key.ids).duplicated().argmax())
        raise DataError(
            f"{sheet.place(key.j, row)} has the duplicate id {key.ids[row]!r}, first seen at "
            f"{sheet.line_word} {sheet.lines[key.ids.index(key.ids[row])]}. A sample needs one row, so sum "
            f"or average its rows first, as table.groupby({sheet.heading(key.j) or 'id'!r}).sum() does in "
            f"pandas. If the column is a feature, name it in {option('keep_columns')}."
        )


def _may_be_ids(table: Table, j: int, every: list[Candidate]) -> bool:
    if j == 0 and table.sheet.header and not table.sheet.header[0]:
        return not is_discrete(table.sheet.columns[0])
    own = next((own for own in table.candidates if own.j == j and own.evidence == SHARED), None)
    if own is None or not own.is_unique or table.key:
        return bool(own and j == 0 and own.start is not None)
    is_run = bool(own.numbers) and max(own.numbers) - min(own.numbers) == len(own.ids) - 1
    keys = (other for other in every if other.j == j == 0 or other.evidence < SHARED)
    return (is_run and j == 0) or any(map(own.overlaps, keys))


def check_joins(job: Job) -> None:
    keyed = {table: table.key for table in job.tables if table.key}
    counters = [key for key in keyed.values() if key.evidence == ROW_NUMBERS and key.start is not None]
    if len(counters) == len(job.tables) and len({len(key.ids) for key in counters}) > 1:
        for table, key in keyed.items():  # row numbers do not show which row a shorter table lacks
            table.key, table.columns[key.j].role = None, "ignored"
        return
    if job.options.inherited:  # the release that fitted the model accepted this join, and stored no key
        return
    for one, other in combinations(keyed.values(), 2):
        if GIVEN not in (one.evidence, other.evidence):
            _check_not_by_chance(one, other)
    for (table, key), (partner, theirs) in permutations(keyed.items(), 2):
        if key.evidence != GIVEN:
            _check_no_rival(table, key, partner, theirs)
    if not job.options.views:
        _check_not_parts([table.sheet for table in job.tables if not table.key and not table.known])


def check_order(job: Job) -> None:
    """Refuse to pair rows by position if a column under a shared heading has its values in another order."""
    for one, other in combinations(job.tables, 2) if job.options.id_column != NONE else []:
        have_ids = all(
            own and not (own.only_counts and own.start is not None) for own in (one.key, other.key)
        )
        if have_ids or job.options.inherited or not len(one.sheet) == len(other.sheet) >= ENOUGH_ROWS:
            continue
        theirs = {folded(name): k for k, name in enumerate(other.sheet.header or []) if name}
        for j, name in enumerate(one.sheet.header or []):
            k = theirs.get(folded(name))
            if k is not None and _are_reordered(one.sheet.columns[j], other.sheet.columns[k]):
                raise DataError(
                    f"{one.sheet.where} and {other.sheet.title} have the same values of {name!r} in "
                    f"different orders. If they name the samples, give {name!r} for {option('id_column')}; "
                    "to pair the rows in order, give 'none'."
                )


def _are_reordered(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Whether nearly every row has a value of its own that the other column has too, some in another row."""
    if not {ours.dtype.kind, theirs.dtype.kind} <= set("iuf"):
        ours, theirs = as_text(ours), as_text(theirs)
    elif all(end.reduce(ours) != end.reduce(theirs) for end in (np.fmin, np.fmax)):
        return False  # this spares most measurements the hashing
    if len(pd.unique(some(ours))) <= _OWN_VALUES * len(some(ours)):
        return False
    is_shared = pd.Index(ours).isin(theirs) & ~is_blank(ours)
    return len(pd.unique(ours[is_shared])) > _OWN_VALUES * len(ours) and bool(
        (ours != theirs)[is_shared].any()
    )


def _check_not_parts(sheets: list[Sheet]) -> None:
    suspects = [own for own in sheets if own.kind == "Parquet" or is_named_as_part(own.path)]
    for one, other in combinations(suspects, 2):
        if one.heading(0) and one.header == other.header:
            cure = "stack them"
            if one.kind == "Parquet":
                cure = "put them in a folder whose name ends in .parquet"
            raise DataError(
                f"{one.where} and {other.title} have the same columns and no ids. If they are parts of one "
                f"table, {cure}. If they are views of the same samples, name them in {option('views')}."
            )


def _check_not_by_chance(one: Candidate, other: Candidate) -> None:
    are_counts = {one.start, other.start} == {0, 1} and len(one.ids) == len(other.ids)
    if are_counts and (one.heading != other.heading or one.evidence == ROW_NUMBERS):
        one, other = (one, other) if one.start == 0 else (other, one)
        raise DataError(
            f"{one.sheet.where} numbers its rows from 0, and {other.sheet.title} from 1, as pandas and R "
            f"do. To pair the rows in order, give 'none' for {option('id_column')}; to pair equal numbers, "
            "give 'first'."
        )
    # Two unrelated first columns may share their values, as birthplace and residence do.
    are_two_lists = (
        one.evidence == other.evidence == FIRST
        and len({one.heading, other.heading} - {""}) == 2
        and not (one.distinct <= other.distinct or other.distinct <= one.distinct)
    )
    may_coincide = one.may_coincide or other.may_coincide or are_two_lists
    if not may_coincide or one.distinct.isdisjoint(other.distinct):
        return
    numbers_rows = any(own.only_counts and own.start is not None for own in (one, other))
    is_misplaced = numbers_rows and one.only_counts != other.only_counts and one.distinct != other.distinct
    if is_misplaced or are_two_lists or not one.is_alike(other):
        choices = ",".join(f"{own.sheet.name}:{own.sheet.heading(own.j) or 'first'}" for own in (one, other))
        raise DataError(
            f"The {one} and the {other} may share their values by chance. If they name the same samples, "
            f"give '{choices}' for {option('id_column')}; to pair the rows in order, give 'none'."
        )


def _check_no_rival(table: Table, key: Candidate, other: Table, theirs: Candidate) -> None:
    """Another column of ids that joins the same two tables must pair their rows in the same way."""
    for rival in table.candidates:
        is_ids = rival.evidence == NAMED or not (rival.numbers or rival.are_dates)
        owner = names.id_owner(rival.heading)
        refers_to_other = bool(owner) and other.sheet.name.casefold().startswith(owner)
        if rival is key or not is_ids or not (rival.is_unique or refers_to_other):
            continue
        twins = [own for own in other.candidates if own.heading == rival.heading and own.is_unique]
        if not twins and not names.id_owner(theirs.heading):  # such as customer_id referring to a bare id
            twins = [theirs]
        for twin in filter(rival.joins, twins):
            if not rival.is_unique:
                _check_each_once(rival)
            by_key, by_rival = (pd.Index(a.ids).get_indexer(b.ids) for a, b in ((theirs, key), (twin, rival)))
            if (by_key != by_rival).mean() > 0.5:
                raise DataError(
                    f"{table.sheet.where} could be joined to {other.sheet.title} by its "
                    f"{table.sheet.column_text(key.j)} or by its {table.sheet.column_text(rival.j)}, which "
                    f"pair the rows differently. Name the ids with {option('id_column')}."
                )
