"""Each feature's type, and the categories or words that encode it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np

from ..._data import dates, names
from ..._data.codes import code
from ..._data.encoding import FLAGS, category_key, words
from ..._data.errors import DataError, listing, option
from ..._data.schema import ALL_RARE
from ..._data.spelling import as_text, folded, holds_words, is_discrete, is_error, is_missing, some
from ..formats.sheet import UNCALCULATED, Sheet
from .table import KEPT, Job, Table

_MOST_CATEGORIES = 50
_MOST_WORDS = 200
FEWEST_ROWS = 3  # a rarer value groups nobody, and may be one person's name or address
_MEASUREMENT = re.compile(r"[<>≤≥~]?\s*[-+]?\d[\d.,]*\s*([^\W\d]|[°/²³*+%‰-]){0,6}")
_IN_WORDS = {
    "category": "categories",
    "flag": "yes or no",
    "date": "dates",
    "words": "free text",
    "text": "left out, as nearly every value differs,",
}


def find_types(job: Job) -> None:
    for table in job.tables:
        for j in table.having("describe"):
            table.columns[j].type = table.columns[j].type or _type_of(table, j)[0]
        for view, places in table.views.items():
            for j in places:
                _find_type(table, j)
            columns = [table.columns[j] for j in places]
            if not any(column.features for column in columns):
                _keep_for_a_model(table, [j for j in places if table.columns[j].reason == ALL_RARE])
            named = {
                what: [repr(c.name) for c in columns if c.type == kind] for kind, what in _IN_WORDS.items()
            }
            if found := [f"{what} {listing(own)}" for what, own in named.items() if own]:
                job.notes.append(f"In {view}: {'; '.join(found)}.")


def _find_type(table: Table, j: int) -> None:
    sheet, column = table.sheet, table.columns[j]
    if sheet.kind == "workbook" and sheet.columns[j].dtype == object and UNCALCULATED in sheet.columns[j]:
        where = sheet.place_of(j, UNCALCULATED)
        raise DataError(
            f"{where} has a formula with no result. Open the workbook in a spreadsheet, and save it."
        )
    if column.type is None:
        column.type, reason = _type_of(table, j)
        column.reason = "; ".join(filter(None, (column.reason, reason)))
    if column.type in ("category", "words") and column.levels is None:
        column.levels = (categories if column.type == "category" else _common_words)(_counts(sheet, j))
        if not column.levels:
            column.type, column.levels, column.reason = "text", None, ALL_RARE
    if column.type == "text":
        column.role = "ignored"


def _keep_for_a_model(table: Table, places: list[int]) -> None:
    """Keep columns of only rare values as categories, when the view would otherwise have no feature.

    A few new samples may have no common value, yet a fitted model can encode them. `fit` refuses such a view.
    """
    for j in places:
        column = table.columns[j]
        column.role, column.type, column.levels = "feature", "category", sorted(_counts(table.sheet, j))


def _type_of(table: Table, j: int) -> tuple[str, str]:
    """The column's type, and the reason for it. The result does not depend on the order of the rows."""
    sheet, cells = table.sheet, table.sheet.columns[j]
    if cells.dtype.kind == "M":
        return "date", "stored as dates"
    is_worded = holds_words(cells)
    if not is_worded and table.columns[j].name in sheet.categorical:
        return "category", "stored as categories"
    if not is_worded and (table.columns[j].reason == KEPT or not _are_codes(sheet, j)):
        return "number", "numbers"
    if is_worded and not sheet.heading(j) and not table.columns[j].reason and sheet.kind != "DataFrame":
        raise DataError(
            f"{sheet.where}: {sheet.column_text(j)} has words and no heading, so it could be labels, ids or "
            f"a feature. Give {table.choice(j)} for {option('labels')}, {option('id_column')} or "
            f"{option('keep_columns')}."
        )
    counts = _counts(sheet, j)
    repeats = len(counts) <= max(10, counts.total() / 2)
    if not is_worded:
        return "category" if repeats else "text", "codes, and not amounts"
    filled = np.array(sorted(cell for cell in counts if not is_missing(cell)), object)
    if all(folded(cell) in FLAGS for cell in filled):
        return "flag", "yes or no"
    if _mostly(lambda cell: dates.is_date(cell) or dates.is_no_date(cell), filled):
        return "date", "written as dates"
    if _mostly(_MEASUREMENT.fullmatch, filled) and (len(counts) > 20 or not repeats):
        return "number", "numbers, with units or limits"
    is_a_choice = repeats and len(counts) <= 20 and list(counts.values()).count(1) <= len(counts) / 2
    phrases = [len(words(cell)) for cell in some(filled) if " " in cell or not cell.isascii()]
    if np.mean(phrases or 0) > 2.5 and not is_a_choice and _common_words(counts):
        return "words", "sentences"
    return ("category", "values that repeat") if repeats else ("text", "nearly every value differs")


def _are_codes(sheet: Sheet, j: int) -> bool:
    """Whether the numbers are codes: under a heading such as zip, or zero-padded to three digits or more.

    Two digits with a leading zero may be a month or an hour.
    """
    cells = sheet.columns[j]
    if names.is_code_column(sheet.heading(j)):
        return is_discrete(cells)
    if cells.dtype != object:
        return False
    joined = "\n".join(as_text(cells))
    return bool(re.search(r"(?m)^0+[1-9]\d*$(?<=\d{3})", joined)) and not re.search("[.,]", joined)


def _mostly(test: Callable[[str], object], cells: np.ndarray) -> bool:
    return 2 * sum(map(bool, map(test, some(cells)))) > len(some(cells))


def _counts(sheet: Sheet, j: int) -> Counter[str]:
    return Counter(
        {cell: n for cell, n in Counter(sheet.text(j).tolist()).items() if cell and not is_error(cell)}
    )


def _commonest(counts: Mapping[str, int], most: int) -> list[str]:
    shared = [name for name, count in counts.items() if count >= FEWEST_ROWS]
    return sorted(sorted(shared, key=lambda name: (-counts[name], name))[:most])


def categories(counts: Counter[str]) -> list[str]:
    usual: dict[str, str] = {}
    merged: Counter[str] = Counter()
    for cell in sorted(counts, key=lambda cell: (-counts[cell], cell)):
        merged[usual.setdefault(category_key(cell), code(cell))] += counts[cell]
    return _commonest(merged, _MOST_CATEGORIES)


def _common_words(counts: Counter[str]) -> list[str]:
    """The vocabulary of a text column. Email addresses are skipped: their parts recur, but are personal."""
    texts: Counter[str] = Counter()
    for cell, count in counts.items():
        found = words(" ".join(part for part in cell.split() if "@" not in part) if "@" in cell else cell)
        texts.update(set(found) if count == 1 else dict.fromkeys(found, count))
    most = 0.9 * counts.total()
    return _commonest({word: n for word, n in texts.items() if n <= most}, _MOST_WORDS)
