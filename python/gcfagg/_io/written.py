"""The cells of tables that the views do not hold as they were written, for a copy of the user's data."""

import re

import numpy as np

from .._data import Views
from .._data.schema import view_columns
from .._data.spelling import as_text
from .._data.views import Written
from .infer import Table

_LEADING_ZERO = re.compile(r"(?m)^0\d+$")


def written_columns(tables: list[Table], data: Views) -> list[Written]:
    """Those that are in no view, such as labels, and numbers with leading zeros."""
    in_views = view_columns(data.schema)
    used = {id(column) for view in data.view_names for column in in_views.get(view, [])}
    found = []
    for table in tables:
        views = [view for view in table.views if view in data.view_names]
        columns = [
            (column.name, np.array(cells))  # a copy, which lets the rest of the file go
            for column, cells in zip(table.columns, table.sheet.columns, strict=True)
            if views
            and column.role != "key"
            and (id(column) not in used or (column.type == "number" and _has_leading_zeros(cells)))
        ]
        if columns:
            found.append(Written(views, table.ids, columns))
    return found


def _has_leading_zeros(cells: np.ndarray) -> bool:
    return cells.dtype == object and bool(_LEADING_ZERO.search("\n".join(as_text(cells))))
