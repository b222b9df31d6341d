"""Keeping the original cells that the views do not preserve, so that the user's tables can be written out."""

from collections.abc import Iterator

import numpy as np

from .._data import Views
from .._data.alignment import positions, rows_of
from .._data.blank_rows import given_rows
from .._data.schema import Column, view_columns
from .._data.spelling import SPELLED_DIGITS, as_text
from .._data.views import Written
from .infer import Table


def written_columns(tables: list[Table], data: Views) -> list[Written]:
    """The columns to keep as written: those in no view, such as labels, and those whose encoding is lossy."""
    in_views = view_columns(data.schema)
    used = {id(column) for view in data.view_names for column in in_views.get(view, [])}
    found = []
    for table in tables:
        views = [view for view in table.views if view in data.view_names]
        columns = [
            (column.name, np.array(cells))  # a copy, so that the rest of the table can be freed
            for column, cells in zip(table.columns, table.sheet.columns, strict=True)
            if views and column.role != "key" and (id(column) not in used or _is_lossy(column, cells))
        ]
        if columns:
            found.append(Written(views, table.ids, columns))
    return found


def written_cells(data: Views, view: int, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the name and original cells of each kept column of a view's table. `rows` must have the view."""
    for table in data._written:
        if data.view_names[view] in table.views:
            places = given_rows(data)[rows]
            if table.ids is not None:
                places = rows_of(data.sample_ids[rows].tolist(), positions(table.ids, "The table"))
            for name, cells in table.columns:
                yield name, (cells.astype("M8[us]") if cells.dtype.kind == "M" else cells)[places]


def _is_lossy(column: Column, cells: np.ndarray) -> bool:
    """Whether encoding may lose information: 9999-12-31 becomes a missing value, and 007 becomes 7."""
    if column.type == "number" and cells.dtype == object:
        return bool(SPELLED_DIGITS.search("\n" + "\n".join(as_text(cells))))
    return column.type == "date"
