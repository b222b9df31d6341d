"""Choosing each table's key: the column of sample ids, by which the tables are joined."""

from __future__ import annotations

from itertools import combinations

import pandas as pd

from ..._data import names
from ..._data.dates import is_date
from ..._data.errors import listing
from ..._data.spelling import as_text, folded, holds_words, is_discrete, some
from ..options import NONE
from .candidates import FIRST, GIVEN, NAMED, ROW_NUMBERS, SHARED, Candidate
from .table import ENOUGH_ROWS, Job, Table

_REASONS = {
    NAMED: "named like ids",
    FIRST: "distinct names in the first column",
    SHARED: "its values recur in another table",
    ROW_NUMBERS: "row numbers",
}
_LONGEST_NAME = 4  # in words


def find_keys(job: Job) -> None:
    for table in job.tables:
        table.candidates = _candidates(job, table)
    every = [own for table in job.tables for own in table.candidates]
    for earlier, own in combinations(every, 2):
        own.share_if_equal(earlier)
    has_choice = any(len(table.candidates) > 1 for table in job.tables)
    partners = {
        own: list(filter(own.joins, every)) if has_choice or own.evidence == SHARED else [] for own in every
    }
    for own in every:
        are_counts = own.evidence == SHARED and all(x.start is not None for x in (own, *partners[own]))
        own.only_counts = own.evidence == ROW_NUMBERS or are_counts
    order = list(dict.fromkeys(own.heading for own in every))  # so that all tables break a tie alike
    for table in job.tables:
        likely = [own for own in table.candidates if own.evidence != SHARED or partners[own]]
        if likely and job.options.id_column != NONE:
            table.key = min(
                likely, key=lambda own: (*_weakness(own, partners[own]), order.index(own.heading))
            )
            table.decide([table.key.j], "key", _REASONS.get(table.key.evidence, ""))
        spare = [
            own.j for own in likely if own is not table.key and (own.evidence == NAMED or own.only_counts)
        ]
        table.decide(spare, "ignored", "ids, but not the key")
        if spare:
            job.notes.append(
                f"{table.sheet.title}: left out {listing(map(table.sheet.column_text, spare))}, as ids."
            )


def _weakness(own: Candidate, partners: list[Candidate]) -> tuple[int, ...]:
    """A sort key for candidates, best first.

    The best joins the most tables, preferably under one heading. Whole numbers rank lower unless their
    heading is named like ids.
    """
    joined = {other.sheet for other in partners if not other.only_counts}
    namesakes = {other.sheet for other in partners if other.heading == own.heading}
    is_weak = own.evidence == SHARED and bool(own.numbers)
    ranks = own.evidence != GIVEN, own.only_counts, -len(joined), is_weak, -len(namesakes)
    return *ranks, not own.is_unique, own.evidence


def _candidates(job: Job, table: Table) -> list[Candidate]:
    sheet, undecided = table.sheet, table.undecided()
    evidence = dict.fromkeys(table.having("key"), GIVEN)
    for j in undecided:
        if names.is_running_number(heading := sheet.heading(j)):
            if sheet.header and (heading or not (j or sheet.header[0])) and is_discrete(sheet.columns[j]):
                evidence[j] = FIRST if holds_words(sheet.columns[j]) else ROW_NUMBERS
        elif names.is_id_column(heading) and (
            j == 0 or folded(heading) == "id" or is_discrete(some(sheet.columns[j]))
        ):
            evidence[j] = NAMED
    if (
        sheet.width > 1
        and undecided[:1] == [0]
        and 0 not in evidence
        and _are_names(table, job.options.inherited)
    ):
        evidence[0] = FIRST
    if sheet.width > 1 and len(sheet) >= ENOUGH_ROWS and (table.known or not job.fits_widths()):
        shared, has_key = job.shared_headings(table), min(evidence.values(), default=SHARED) < SHARED
        ends = [*undecided[:3], *undecided[-1:]] if sheet.header else undecided[:1]
        for j in shared + [j for j in ends if sheet.columns[j].dtype == object or not has_key]:
            cells = some(sheet.columns[j])
            fewest = min(20, len(cells) / 2) if j in shared else 0.9 * len(cells)  # a key may be repeated
            if j not in evidence and is_discrete(cells) and len(pd.unique(cells)) > fewest:
                evidence[j] = SHARED
    return [Candidate(sheet, j, own) for j, own in evidence.items()]


def _are_names(table: Table, is_inherited: bool) -> bool:
    """Whether the first column has mostly distinct words or zero-padded digits, not dates or sentences."""
    cells, heading = table.sheet.columns[0], table.sheet.heading(0)
    if cells.dtype != object or names.is_label_column(heading) or names.is_code_column(heading):
        return False
    sample = as_text(some(cells))
    n_features = sum(is_date(cell) or cell.count(" ") >= _LONGEST_NAME for cell in sample)
    if 2 * n_features > len(sample) and not is_inherited:
        return False
    is_padded = all(map(str.isdigit, sample)) and any(cell[0] == "0" != cell for cell in sample)
    return (holds_words(cells) or is_padded) and 2 * len(set(cells.tolist())) > len(cells)


def drop_side_sheets(job: Job) -> None:
    """Drop a workbook's sheets of notes and pivot tables, whose rows match those of no other table."""

    def pair(one: Table, other: Table) -> bool:
        if one.key and other.key:
            return not one.key.distinct.isdisjoint(other.key.distinct)
        return len(one.sheet) == len(other.sheet) > 0

    if not any(table.sheet.is_one_of_several for table in job.tables):
        return
    paired = [one for one in job.tables if any(pair(one, other) for other in job.others(one))]
    most = max(len(table.sheet) for table in paired or job.tables)
    for table in list(job.tables):
        sheet = table.sheet
        if not sheet.is_one_of_several or table in paired or table.having("feature") or job.is_chosen(table):
            continue
        is_prose = sheet.width == 1 or (paired and all(map(holds_words, sheet.columns)))
        if len(sheet) <= most / 2 or is_prose:
            job.tables.remove(table)
            job.notes[:] = [note for note in job.notes if not note.startswith(f"{sheet.title}:")]
            job.notes.append(f"Not used: {sheet.title}, whose rows match those of no other table.")
