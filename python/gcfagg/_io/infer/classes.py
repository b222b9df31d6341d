"""The columns and tables that hold known classes, which must not become features."""

from __future__ import annotations

from itertools import permutations

import numpy as np
import pandas as pd

from ..._data import names
from ..._data.codes import code
from ..._data.dates import is_date
from ..._data.errors import DataError, option
from ..._data.spelling import (
    FLOAT_LIMIT,
    NO_LABEL,
    as_text,
    holds_words,
    is_discrete,
    is_number,
    is_plain_number,
    some,
    whole_number,
)
from ..labels import has_classes
from .table import ENOUGH_ROWS, Job, Table

_USUAL_CLASSES = 20
_NEIGHBOURS = 3


def whole_values(cells: np.ndarray) -> np.ndarray:
    """Floats if every cell is a whole number, else the text; NaN where a cell is empty."""
    if cells.dtype.kind in "iuf" and is_discrete(cells):
        return cells.astype(float)
    which, distinct = pd.factorize(cells := as_text(cells))
    if all(whole_number(cell) is not None or cell.casefold() in NO_LABEL for cell in distinct):
        return np.array(list(map(whole_number, distinct)), float)[which]
    return np.where(cells == "", np.nan, cells)


def label_values(cells: np.ndarray, *, as_spelled: bool = False) -> np.ndarray:
    """Each cell's code, or NaN. Whole numbers are floats unless that merges two codes or loses digits.

    With `as_spelled`, 01 stays text even if it is alone, since a model may know both 01 and 1.
    """
    values = whole_values(cells)
    are_exact = values.dtype != object and not (abs(values) >= FLOAT_LIMIT).any()
    if are_exact and cells.dtype != object:
        return values
    which, distinct = pd.factorize(as_text(cells))
    codes = np.where(pd.isna(values), np.nan, np.array(list(map(code, distinct)), object)[which])
    ours, theirs = (as_text(pd.unique(own)).tolist() for own in (values, codes))
    return values if are_exact and (ours == theirs if as_spelled else len(ours) == len(theirs)) else codes


def _are_classes(cells: np.ndarray) -> bool:
    return is_discrete(some(cells)) and has_classes(pd.factorize(cells)[0]) and is_discrete(cells)


def _are_amounts(cells: np.ndarray) -> bool:
    """Whether a column holds quantities, such as a sales target, rather than classes.

    Numbers are classes if they have few distinct values, or are roughly consecutive integers from 0 or 1.
    """
    if holds_words(cells) or len(cells) < 2 * ENOUGH_ROWS:
        return False
    distinct = pd.unique(values := whole_values(cells))
    is_counted = values.dtype != object and np.nanmax([0, *distinct]) < 2 * len(distinct)
    return not is_counted and len(distinct) > min(_USUAL_CLASSES, len(cells) / 2)


def _is_named_labels(table: Table, j: int) -> bool:
    return names.is_label_column(table.sheet.heading(j)) and not _are_amounts(table.sheet.columns[j])


def refuse_ids_and_labels(job: Job) -> None:
    for table in job.tables:
        for j in table.undecided():
            heading = table.sheet.heading(j)
            if _is_named_labels(table, j) or (
                names.is_id_column(heading) and is_discrete(table.sheet.columns[j])
            ):
                raise DataError(
                    f"Column '{heading}' of view '{table.sheet.name}' is named like an id or a label, and "
                    "would become a feature. Move it to the index (set_index), drop it, or rename it if it "
                    "is a feature."
                )


def find_outcomes(job: Job) -> None:
    """Mark as outcomes all columns of a file that `describe` names, and labels that hold quantities."""
    path, inner = job.options.side_files.get("describe", (None, ""))
    for table in job.tables:
        if table.sheet.path == path and not inner:
            table.decide(table.undecided(), "describe", "in the file that describe names")
        for j in table.having("labels") if not job.options.inherited else []:
            cells = table.sheet.columns[j]
            if _are_amounts(cells) and not (is_discrete(cells) and 2 * len(pd.unique(cells)) <= len(cells)):
                table.columns[j].role, table.columns[j].reason = "describe", "amounts, and not classes"
                job.notes.append(f"{table.word(j)} holds amounts, so it is an outcome and not the labels.")


def find_label_tables(job: Job) -> None:
    """Find the tables that hold labels instead of a view.

    The evidence is the table's name, or that it holds only text while other tables supply the views.
    """
    options, mask = job.options, job.options.side_files.get("mask", (None,))[0]
    undecided = [table for table in job.tables if table.sheet.path != mask and not job.is_chosen(table)]
    for table in undecided:
        sheet, n_open = table.sheet, len(table.having(None, "feature"))
        if table.known and table.known.other_columns != "infer":
            table.is_view = any(table.columns[j].role in (None, "feature") for j in table.known_places)
        elif options.is_side_file(sheet.path) or names.is_sample_sheet(sheet.name) or not n_open:
            table.is_view = _is_one_hot(table)
        else:
            table.is_view = not (names.is_label_variable(sheet.name) and n_open == 1)
    words = [t for t in undecided if t.is_view and not t.having("feature") and _is_only_words(t)]
    n_views = sum(table.is_view for table in job.tables) - len(words) + len(job.array_shapes)
    for table in words:
        table.is_view = _are_features(job, table, n_views)
        if not table.is_view and len(table.undecided()) > 1 and not options.views:
            job.notes.append(
                f"{table.sheet.title} has only text, so it is a view only if {option('views')} names it."
            )
    for table in (table for table in job.tables if not table.is_view and not table.known):
        table.decide(table.undecided(), "labels", "in a list of the samples' classes")


def _is_one_hot(table: Table) -> bool:
    cells = [whole_values(table.sheet.columns[j]) for j in table.undecided()]
    is_binary = all(((own == 0) | (own == 1)).all() for own in cells)
    return len(cells) > 1 and is_binary and bool(np.all(np.sum(cells, axis=0) == 1))


def _is_only_words(table: Table) -> bool:
    """Whether all undecided columns are text. Values such as 10% count as text if they look like classes."""

    def is_words(cells: np.ndarray) -> bool:
        sample = set(as_text(some(cells)))
        if any(map(is_date, sample)):
            return False
        numbers = list(filter(is_number, sample))
        return not numbers or (not any(map(is_plain_number, numbers)) and has_classes(as_text(cells)))

    columns = [table.sheet.columns[j] for j in table.undecided()]
    return all(cells.dtype == object and is_words(cells) for cells in columns)


def _are_features(job: Job, table: Table, n_views: int) -> bool:
    sheet, undecided = table.sheet, table.undecided()
    others = [j for j in undecided if not names.is_label_column(sheet.heading(j))]
    classes = [j for j in others if has_classes(sheet.text(j))]
    if not others or names.is_label_variable(sheet.name) or job.options.views:
        return False
    if len(undecided) == 1 and (classes or len(sheet) < 4):
        return len(job.tables) == 1 and not n_views
    if (n_views < 2 and not job.options.groups) or (sheet.is_one_of_several and table.key):
        return True
    is_named = sheet.path in job.options.named_files and not sheet.is_one_of_several
    return is_named and not classes and others == undecided and not job.options.widths


def find_named_labels(job: Job) -> None:
    for table in job.tables:
        named = [j for j in table.undecided() if _is_named_labels(table, j)]
        table.decide(named, "labels", "named like labels")
    fits = job.fits_widths()
    for table in (table for table in job.tables if table.known or not fits):
        sheet = table.sheet
        for j in (j for j in table.undecided() if names.may_name_classes(sheet.heading(j))):
            cells = sheet.columns[j]
            is_short = len(cells) < 2 * ENOUGH_ROWS
            if (_are_classes(cells) and not _are_amounts(cells)) or (is_short and holds_words(cells)):
                table.decide([j], "labels", "a few values, under a name for classes")
        # pandas numbers an appended column from 0 again.
        if sheet.width > 2 and (sheet.header or [])[-2:] == [str(sheet.width - 2), "0"]:
            table.decide([sheet.width - 1], "labels", "appended to the numbered columns")


def find_unnamed_labels(job: Job) -> None:
    """Mark a column as labels if another table has the same classes for the same samples.

    A lone column of a few whole numbers among measurements is ambiguous, and gets an error or a note.
    """
    views = [table for table in job.tables if table.is_view and table.undecided()]
    if job.fits_widths(spare=1) and not job.fits_widths():  # too few rows may not show classes
        last = {table: table.undecided()[-1] for table in views}
        if len({tuple(as_text(label_values(table.sheet.columns[j]))) for table, j in last.items()}) == 1:
            for table, j in last.items():
                table.decide([j], "labels", "beyond the expected width in every table")
    if job.fits_widths():
        return
    suspects = {table: _among_measurements(table) for table in views}
    found = [(table, j) for table in job.tables for j in table.having("labels")]
    for table in (table for table in views if len(table.having(None, "feature")) > 1):
        ends = table.undecided()[:1] + table.undecided()[-1:]
        places = dict.fromkeys(ends + job.shared_headings(table) + suspects[table])
        found += [(table, j) for j in places if _may_repeat(table.sheet.columns[j])]
    for (table, j), (other, k) in permutations(found, 2):
        if table.columns[j].role is None and other is not table and _same_classes(table, j, other, k):
            table.decide([j], "labels", f"the same classes as in {other.sheet.name}")
    for table in (table for table in views if not table.having("labels")):
        _check_suspects(table, suspects[table], job.notes)


def _may_repeat(cells: np.ndarray) -> bool:
    return is_discrete(some(cells)) and len(pd.unique(some(cells))) < len(some(cells))


def _among_measurements(table: Table) -> list[int]:
    """The columns of a few whole numbers that stand out among measurements.

    Such a column is first or last beside fractional columns, or is the table's only one of whole numbers.
    """
    columns, features = table.sheet.columns, table.having(None, "feature")
    if len(table.sheet) < 2 * ENOUGH_ROWS or len(features) < 2 or not table.undecided():
        return []
    ends = (features[: _NEIGHBOURS + 1], features[::-1][: _NEIGHBOURS + 1])
    found = [j for j, *beside in ends if not any(is_discrete(some(columns[k])) for k in beside)]
    whole = (j for j in features if is_discrete(some(columns[j])) and len(pd.unique(some(columns[j]))) > 1)
    if (first := next(whole, None)) is not None and next(whole, None) is None:
        found.append(first)
    return [j for j in dict.fromkeys(found) if not holds_words(columns[j]) and _are_classes(columns[j])]


def _same_classes(one: Table, j: int, other: Table, k: int) -> bool:
    ours, theirs = label_values(one.sheet.columns[j]), label_values(other.sheet.columns[k])
    if one.ids != other.ids or len(ours) != len(theirs):
        theirs = pd.Series(theirs, other.ids).reindex(one.ids or range(len(ours))).to_numpy()
    common = pd.notna(ours) & pd.notna(theirs)
    if not common.any() or (ours[common] != theirs[common]).any():
        return False
    is_same_view = one.sheet.width == other.sheet.width and all(
        np.array_equal(one.sheet.text(i), other.sheet.text(i)) for i in range(one.sheet.width)
    )
    sizes, n = np.bincount(pd.factorize(ours[common])[0]), common.sum()
    # Two columns of nearly all zeros agree by chance.
    return not is_same_view and len(sizes) < n and n - sizes.max() >= max(2, n / 50)


def _check_suspects(table: Table, suspects: list[int], notes: list[str]) -> None:
    sheet = table.sheet
    for j in (j for j in suspects if table.columns[j].role is None):
        count = len(set(sheet.text(j)))
        doubt = f"{sheet.column_text(j)} has only {count} whole values"
        if not sheet.heading(j):
            raise DataError(
                f"{sheet.where}: {doubt}, so it could be labels or a feature. "
                f"Give {table.choice(j)} for {option('labels')} or for {option('keep_columns')}."
            )
        if count <= _USUAL_CLASSES:
            notes.append(f"{sheet.title}: {doubt}. It is a feature unless named in {option('labels')}.")
