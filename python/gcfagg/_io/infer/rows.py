"""Deciding which rows are samples, as opposed to headers, units, footnotes, totals and empty rows."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from itertools import takewhile

import numpy as np
import pandas as pd

from ..._data import names
from ..._data.dates import is_date
from ..._data.errors import DataError, listing, option
from ..._data.spelling import (
    cell_text,
    holds_words,
    is_discrete,
    is_limit,
    is_missing,
    is_number,
    is_text,
    some,
)
from ..formats.sheet import Sheet
from ..options import Options
from .summaries import is_summary_word, summary_rows
from .table import Job

_TOP_ROWS, _LAST_ROWS = 4, 24
_UNLIKELY, _UNUSUAL = 0.005, 0.2
_LONG_TABLE = 5000
_COLUMNS = 30  # enough to tell what a row is
_REMARK = re.compile(r"[*†‡§#(¹²³]|.*:( |$)")
_DIGITS = re.compile(r"\d+")


def settle_headers(job: Job) -> None:
    """A first row of numbers is a header if the other files' numbers of samples say so."""
    sheets, known = [table.sheet for table in job.tables], job.options.schema.tables
    sure = [sheet for sheet in sheets if not sheet.possible_header]
    counts = job.array_lengths | {len(sheet) + gaps for sheet in sure for gaps in (0, len(sheet.gaps))}
    for sheet in (sheet for sheet in sheets if sheet.possible_header):
        cells = sheet.possible_header or []
        if len(sheet) not in counts and len(sheet) - 1 in counts:
            sheet.header, sheet.gaps = cells, [gap for gap in sheet.gaps if gap > sheet.lines[0]]
            sheet.keep_lines(sheet.lines[1:])
        elif len(sheet) not in counts and sheet.width > 1 and all(own.has_header for own in known):
            raise DataError(
                f"{sheet.where}, line {sheet.lines[0]} ({' '.join(cells[:8])}) could be a header of numbers "
                f"or a sample. Give 'yes' or 'no' for {option('header')}."
            )


def drop_other_rows(job: Job) -> None:
    """Drop rows of headings, footnotes and summaries, unless another table has a sample of that name."""
    found = {_Rows(table.sheet): list[int]() for table in job.tables if len(table.sheet) > 1}
    for own, rows in found.items():
        rows += sorted({*own.headings(job.options), *own.footnotes()})
        rows += own.summaries(rows)
    for own, rows in found.items():
        others = [other for other in found if rows and other is not own]
        samples = {name for other in others for name in np.delete(other.names, found[other]) if name}
        if rows := [row for row in rows if own.names[row] not in samples or is_summary_word(own.names[row])]:
            own.drop(sorted(rows), job.notes)


class _Rows:
    """Classifies a sheet's rows by their names (ids or first words) and their cells in numeric columns."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.texts = [j for j, cells in enumerate(sheet.columns) if cells.dtype == object][:_COLUMNS]
        worded = [j for j in self.texts if holds_words(sheet.columns[j])]
        named = [j for j in self.texts if names.is_id_column(sheet.heading(j))]
        named = [j for j in named if not names.is_running_number(sheet.heading(j))]
        first = [0] if 0 in self.texts and sheet.width > 1 and is_discrete(some(sheet.columns[0])) else []
        if not sheet.header and not any(map(is_text, sheet.text(0)[[0, -1]])):
            first = []
        self.key = next(iter(named + first + worded), None)
        self.names = np.full(len(sheet), "", object) if self.key is None else sheet.text(self.key)
        self.odd = _odd_rows(self.names)
        self.worded = [j for j in worded if j != self.key]
        others = [j for j in range(0, sheet.width, sheet.width // _COLUMNS + 1) if j != self.key]
        self.numeric = [
            j for j in others if sheet.columns[j].dtype.kind != "M" and not holds_words(sheet.columns[j])
        ]

    def cells(self, row: int, places: list[int]) -> list[str]:
        return [text for j in places if (text := cell_text(self.sheet.columns[j][row]))]

    def first_words(self, row: int) -> str:
        return next(iter(self.cells(row, self.texts)), "")

    def has_number(self, row: int) -> bool:
        return any(is_limit(cell) or is_number(cell) for cell in self.cells(row, self.numeric))

    def headings(self, options: Options) -> list[int]:
        """The rows of units or questions below the header, and repeated headers in concatenated files."""
        sheet, top = self.sheet, range(min(len(self.sheet) - 1, _TOP_ROWS))
        if sheet.header is None:
            return []
        known = {words for table in options.schema.tables for words in table.below_header}
        rows = list(takewhile(lambda row: self._is_heading(row, known, options), top))
        sheet.below = list(map(self.first_words, rows))
        lower = [cell_text(cells[0]) for cells in sheet.columns] if rows else sheet.header
        if len(set(zip(sheet.header, lower, strict=True))) > len(set(sheet.header)):
            sheet.above, sheet.header = sheet.header, lower  # the upper row only grouped the columns
        # A repeated header makes all columns text.
        is_all_text = len(self.texts) == min(sheet.width, _COLUMNS)
        heading = sheet.header[self.key] if self.key is not None and is_all_text else ""
        again = np.flatnonzero(self.names == heading).tolist() if heading else []
        return rows + [row for row in again if not self.has_number(row)]

    def _is_heading(self, row: int, known: set[str], options: Options) -> bool:
        """Whether the row is part of the header.

        Its name must break the pattern of the ids, if they have one, and its cells must not suit their
        columns.
        """
        if self.has_number(row) or (self.odd is not None and row not in self.odd):
            return False
        dated = [j for j in self.worded if is_date(cell_text(self.sheet.columns[j][len(self.sheet) // 2]))]
        words = [
            cell for cell in self.cells(row, self.numeric + dated) if is_text(cell) and not is_date(cell)
        ]
        is_ruled = self.odd is not None and all(map(is_missing, self.cells(row, self.texts)))  # all dashes
        if words or is_ruled or names.is_id_column(self.names[row]) or self.first_words(row) in known:
            return True
        if options.header or self._recurs(row) or len(self.cells(row, self.worded)) < len(self.worded):
            return False
        chance = math.prod(_share_of_singles(self.sheet.columns[j]) for j in {*self.worded, self.key or 0})
        if self.odd is not None and (chance < _UNLIKELY or row > 0):
            return True
        if self.worded and not options.inherited and chance < (_UNLIKELY if self.odd is None else _UNUSUAL):
            raise DataError(
                f"{self.sheet.place(self.worded[0], row)} has {self.cells(row, self.worded)[0][:40]!r}, in a "
                "row unlike any other. If that belongs to the header, remove it; if it is a sample, give "
                f"'yes' for {option('header')}."
            )
        return False

    def _recurs(self, row: int) -> bool:
        """Whether any of the row's text cells occurs again in its column."""
        columns = (self.sheet.columns[j] for j in self.texts if j not in self.numeric)
        return any(cells[row] != "" and np.count_nonzero(cells == cells[row]) > 1 for cells in columns)

    def footnotes(self) -> list[int]:
        last = len(self.sheet) - 1
        return list(takewhile(self._is_footnote, range(last, max(0, last - _LAST_ROWS), -1)))

    def _is_footnote(self, row: int) -> bool:
        """Whether the row is a footnote. One with a category or a date is a sample, even without numbers."""
        words = self.first_words(row)
        if self.has_number(row) or self.sheet.width == 1 or not is_text(words) or self._recurs(row):
            return False
        usual = self.first_words(row // 2)
        if _REMARK.match(words) and not _REMARK.match(usual):
            return True
        filled = [j for j in range(self.sheet.width) if self.cells(row, [j])]
        is_phrase = words.count(" ") > usual.count(" ") or is_summary_word(words)
        return set(filled[1:]) <= set(self.numeric) and (is_phrase or row in (self.odd or []))

    def summaries(self, others: list[int]) -> list[int]:
        odd = None if self.odd is None else [row for row in self.odd if row not in others]
        is_coded = self.key is not None and is_text(self.names[len(self.names) // 2])
        if not self.numeric or (odd == [] and is_coded):
            return []
        rows = np.delete(np.arange(len(self.sheet)), others)
        return summary_rows([self.sheet.columns[j] for j in self.numeric], self.names, rows, odd or [])

    def drop(self, rows: list[int], notes: list[str]) -> None:
        sheet = self.sheet
        places = listing((f"{sheet.lines[row]} ({self.first_words(row)[:30]!r})" for row in rows), 40)
        notes.append(f"{sheet.title}: left out {sheet.line_word} {places}, as not samples.")
        sheet.keep_lines(np.delete(sheet.lines, rows))


def _share_of_singles(cells: np.ndarray) -> float:
    """The probability that a sample's value is unique in its column: a smoothed Good-Turing estimate."""
    counts = np.bincount(pd.factorize(cells[_TOP_ROWS:])[0])
    return (np.count_nonzero(counts == 1) + 1) / (counts.sum() + 1)


def _odd_rows(ids: np.ndarray) -> list[int] | None:
    """The rows whose ids break the others' pattern, such as s1 or 2041. None if there is no pattern."""
    shapes = [_DIGITS.sub("0", word) for word in some(ids)]
    usual = {own for own in set(shapes) if "0" in own and shapes.count(own) > min(3, len(shapes) / 4)}
    if not usual or sum(own in usual for own in shapes) < min(len(shapes) / 2, len(shapes) - _LAST_ROWS // 2):
        return None

    def odd_among(rows: Iterable[int]) -> set[int]:
        return {row for row in rows if _DIGITS.sub("0", ids[row]) not in usual and not is_number(ids[row])}

    odd = odd_among([*range(len(ids))[:_TOP_ROWS], *range(len(ids))[-_LAST_ROWS:]])
    if odd or len(ids) < _LONG_TABLE:  # a table with subtotals also ends with one
        odd |= odd_among(row for row, word in enumerate(ids) if not _DIGITS.search(word))
    return sorted(odd)[-200:]


def restore_gaps(job: Job) -> None:
    """In tables without ids, restore rows of bare separators as missing views, if the row counts agree.

    That is how pandas writes a missing view, and dropping such rows would pair the rows of different samples.
    """
    sheets, counts = [table.sheet for table in job.tables if table.ids is None], job.array_lengths
    if not any(sheet.gaps for sheet in sheets):
        return
    lines = {sheet: np.union1d(sheet.lines, np.array(sheet.gaps, int)) for sheet in sheets}
    with_gaps, without = {len(own) for own in lines.values()}, set(map(len, sheets))
    counts = counts | {len(table.sheet) for table in job.tables if table.ids is not None}
    n = max(np.sum(own <= sheet.lines[-1]) for sheet, own in lines.items())  # up to the last row of values
    if len(with_gaps) == 1 and with_gaps <= counts:
        n = min(with_gaps)
    if n > min(with_gaps):
        return
    if len(without) == 1 and (not counts or without <= counts) and len(with_gaps) > 1:
        return
    for sheet, own in lines.items():
        if restored := n - len(sheet):
            sheet.keep_lines(own[:n])
            job.notes.append(
                f"{sheet.title}: {restored} row(s) of empty cells are samples that lack this view."
            )
