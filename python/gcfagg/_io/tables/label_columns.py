"""Finding the columns that hold classes, which must not become features."""

from __future__ import annotations

import random
from itertools import islice

import numpy as np
import pandas as pd

from ..._data import names
from ..._data.errors import DataError, option
from ..._data.spelling import is_text
from ..labels import has_classes
from .columns import ENOUGH_ROWS, Columns, has_text, is_discrete, label_values

_SAMPLE_ROWS = 40
_NEIGHBOURS = 3
_USUAL_CLASSES = 20


def find_labels(tables: list[Columns], notes: list[str]) -> None:
    for columns in tables:
        _take_named(columns)
    suspects = {columns: _among_measurements(columns) for columns in tables}
    _take_repeated(tables, suspects)
    for columns in tables:
        _take_appended(columns)
        _check_suspects(columns, suspects[columns], notes)


def _take_named(columns: Columns) -> None:
    table = columns.table
    columns.take_labels([j for j in columns.undecided() if names.is_label_column(table.column_name(j))])
    if not columns.has_expected_width:
        hinted = [j for j in columns.undecided() if names.may_name_classes(table.column_name(j))]
        columns.take_labels(
            [j for j in hinted if _is_classes(table.columns[j]) or all(map(is_text, table.column(j)))]
        )


def _is_classes(cells: np.ndarray) -> bool:
    return is_discrete(cells) and has_classes(pd.factorize(cells)[0])


def _among_measurements(columns: Columns) -> list[int]:
    """Columns of a few whole numbers: at an end beside measurements, or the only whole numbers of all."""
    table, features = columns.table, columns.features
    if len(table) < 2 * ENOUGH_ROWS or len(features) < 2:
        return []
    found = [
        j
        for j, *beside in (features[: _NEIGHBOURS + 1], features[::-1][: _NEIGHBOURS + 1])
        if not any(is_discrete(table.columns[k]) for k in beside)
    ]
    # Looking at all of a large table would be slow. Classes may be sorted, or come in turns.
    rows = np.array(random.Random(0).sample(range(len(table)), min(_SAMPLE_ROWS, len(table))))
    sample = ((j, table.columns[j][rows]) for j in features)
    whole = list(islice((j for j, cells in sample if is_discrete(cells) and len(pd.unique(cells)) > 1), 2))
    found += whole if len(whole) == 1 else []
    return [
        j for j in dict.fromkeys(found) if _is_classes(table.columns[j]) and not has_text(table.columns[j])
    ]


def _take_repeated(tables: list[Columns], suspects: dict[Columns, list[int]]) -> None:
    """Classes that recur in another table, where labels may stand, describe the sample, not a view."""
    found: list[tuple[Columns, int, np.ndarray]] = []
    for columns in tables:
        places = columns.undecided()[:1] + columns.shared_or_last(tables) + suspects[columns]
        for j in dict.fromkeys(columns.labels + [j for j in places if j not in columns.kept]):
            if is_discrete(cells := columns.table.columns[j]):
                found.append((columns, j, label_values(cells)))
    for columns, j, values in found:
        if j in columns.features and len(columns.features) > 1 and not columns.has_expected_width:
            twins = [
                c for c, _, theirs in found if c is not columns and _same_classes(columns, values, c, theirs)
            ]
            if twins and not any(_same_cells(columns, twin) for twin in twins):  # else the same view twice
                columns.take_labels([j])


def _same_cells(one: Columns, other: Columns) -> bool:
    return one.table.width == other.table.width and all(
        one.table.column(j) == other.table.column(j) for j in range(one.table.width)
    )


def _same_classes(one: Columns, ours: np.ndarray, other: Columns, theirs: np.ndarray) -> bool:
    if one.ids != other.ids or len(ours) != len(theirs):
        theirs = pd.Series(theirs, other.ids).reindex(one.ids or range(len(ours))).to_numpy()
    common = pd.notna(ours) & pd.notna(theirs)
    if not common.any() or (ours[common] != theirs[common]).any():
        return False
    sizes, n = np.bincount(pd.factorize(ours[common])[0]), common.sum()
    # Two columns of nearly all zeros agree by chance.
    return len(sizes) < n and n - sizes.max() >= max(2, n / 50)


def _take_appended(columns: Columns) -> None:
    """pandas numbers an appended column from 0 again."""
    j, header = columns.table.width - 1, columns.table.header or []
    if columns.labels or columns.has_expected_width or len(columns.features) < 2:
        return
    if j in columns.undecided() and header[-2:] == [str(j - 1), "0"]:
        columns.take_labels([j])


def _check_suspects(columns: Columns, suspects: list[int], notes: list[str]) -> None:
    """A few whole numbers among measurements are how many data sets store the class."""
    if columns.labels or columns.has_expected_width:
        return
    table = columns.table
    for j in (j for j in suspects if j in columns.undecided()):
        doubt = f"{table.column_text(j)} has only {len(set(table.column(j)))} whole values"
        if not table.column_name(j):
            raise DataError(
                f"{table.where}: {doubt}, so it could be labels or a feature. "
                f"Give {table.column_choice(j)} for {option('labels')} or for {option('keep_columns')}."
            )
        if len(set(table.column(j))) <= _USUAL_CLASSES:
            notes.append(f"{table.title}: {doubt}. It is a feature unless named in {option('labels')}.")
