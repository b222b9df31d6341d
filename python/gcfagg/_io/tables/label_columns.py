"""Finding the columns that hold classes, which must not become features."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Hashable

from ..._data import names
from ..._data.errors import DataError, option
from ..labels import has_classes
from .columns import ENOUGH_ROWS, Columns, is_discrete, label_values
from .table import is_text, split

_SAMPLE_ROWS = 40
_NEIGHBOURS = 3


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
        hinted = {
            j: table.column(j) for j in columns.undecided() if names.may_name_classes(table.column_name(j))
        }
        columns.take_labels(
            [j for j, cells in hinted.items() if all(map(is_text, cells)) or _is_classes(cells)]
        )


def _is_classes(cells: list[str]) -> bool:
    return is_discrete(cells) and has_classes(cells)


def _among_measurements(columns: Columns) -> list[int]:
    """Columns of a few whole numbers: at an end beside measurements, or the only whole numbers of all."""
    table, features = columns.table, columns.features
    if len(table.rows) < 2 * ENOUGH_ROWS or len(features) < 2:
        return []
    found = [
        j
        for j, *beside in (features[: _NEIGHBOURS + 1], features[::-1][: _NEIGHBOURS + 1])
        if not any(is_discrete(table.column(k)) for k in beside)
    ]
    # Taking out every column of a wide table would be slow. Classes may be sorted, or come in turns.
    rows = random.Random(0).sample(list(table.rows.values()), min(_SAMPLE_ROWS, len(table.rows)))
    sample = list(zip(*map(split, rows), strict=True))
    whole = [j for j in features if len(set(sample[j])) > 1 and is_discrete(list(sample[j]))]
    cells = {j: table.column(j) for j in found + (whole if len(whole) == 1 else [])}
    return [j for j in cells if _is_classes(cells[j]) and not any(map(is_text, cells[j]))]


def _take_repeated(tables: list[Columns], suspects: dict[Columns, list[int]]) -> None:
    """Classes that recur in another table, where labels may stand, describe the sample, not a view."""
    found: list[tuple[Columns, int, dict[Hashable, object]]] = []
    for columns in tables:
        table = columns.table
        places = columns.undecided()[:1] + columns.shared_or_last(tables) + suspects[columns]
        for j in dict.fromkeys(columns.labels + [j for j in places if j not in columns.kept]):
            if is_discrete(cells := table.column(j)):
                pairs = zip(columns.ids or range(len(cells)), label_values(cells), strict=True)
                found.append((columns, j, {key: value for key, value in pairs if value is not None}))
    for columns, j, values in found:
        twins = [
            (other, k) for other, k, theirs in found if other is not columns and _same_classes(values, theirs)
        ]
        if j in columns.features and len(columns.features) > 1 and not columns.has_expected_width and twins:
            if any(other.table.rows == columns.table.rows for other, _ in twins):
                continue  # the same view twice
            columns.take_labels([j])


def _same_classes(ours: dict[Hashable, object], theirs: dict[Hashable, object]) -> bool:
    common = [key for key in ours if key in theirs]
    if any(ours[key] != theirs[key] for key in common):
        return False
    sizes = Counter(ours[key] for key in common)
    # Two columns of nearly all zeros agree by chance.
    return len(sizes) < len(common) and len(common) - max(sizes.values()) >= max(2, len(common) / 50)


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
                f"{table.path}: {doubt}, so it could be labels or a feature. "
                f"Give {table.column_choice(j)} for {option('labels')} or for {option('keep_columns')}."
            )
        notes.append(f"{table.path.name}: {doubt}. It is a feature unless named in {option('labels')}.")
