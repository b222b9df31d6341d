"""Finding the columns that hold classes, which must not become features."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from .. import names
from ..errors import DataError, option
from ..labels import has_classes
from .columns import ENOUGH_ROWS, Columns, is_discrete, label_values
from .table import is_text


def find_labels(tables: list[Columns], notes: list[str]) -> None:
    for columns in tables:
        table = columns.table
        columns.take_labels([j for j in columns.undecided() if names.is_label_column(table.column_name(j))])
        hinted = [j for j in columns.undecided() if names.may_name_classes(table.column_name(j))]
        if not columns.has_expected_width:
            columns.take_labels(
                [j for j in hinted if _looks_like_classes(table.column(j), few_rows_suffice=True)]
            )
    _take_repeated(tables)
    for columns in tables:
        _check_last_column(columns, notes)


def _looks_like_classes(cells: list[str], *, few_rows_suffice: bool = False) -> bool:
    if few_rows_suffice and all(map(is_text, cells)):
        return True
    return is_discrete(cells) and has_classes(cells)


def _take_repeated(tables: list[Columns]) -> None:
    """Classes that stand first, last or under one name in several tables describe the sample, not a view."""
    found: list[tuple[Columns, int, dict[Hashable, object]]] = []
    for columns in tables:
        table = columns.table
        for j in dict.fromkeys(columns.labels + columns.undecided()[:1] + columns.shared_or_last(tables)):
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


def _check_last_column(columns: Columns, notes: list[str]) -> None:
    """A few whole numbers after columns of measurements are how many data sets store the class."""
    table, j = columns.table, columns.table.width - 1
    if (
        columns.labels
        or columns.has_expected_width
        or j not in columns.undecided()
        or len(columns.features) < 2
    ):
        return
    if table.header and table.header[j] == "0" and table.header[j - 1] == str(j - 1):
        columns.take_labels([j])  # pandas numbers an appended column from 0 again
        return
    cells = table.column(j)
    if len(cells) < 2 * ENOUGH_ROWS or not _looks_like_classes(cells) or any(map(is_text, cells)):
        return
    if any(is_discrete(table.column(k)) for k in columns.features[-4:-1]):
        return
    doubt = f"the last column, {table.column_text(j)}, has only {len(set(cells))} whole values"
    if not table.column_name(j):
        raise DataError(
            f"{table.path}: {doubt}, so it could be labels or a feature. "
            f"Give 'last' for {option('labels')} or for {option('keep_columns')}."
        )
    notes.append(f"{table.path.name}: {doubt}. It is a feature unless named in {option('labels')}.")
