"""An Excel workbook of the clusters, what sets them apart, and each view's rows with their cluster."""

import math
import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import closing
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._data import Views
from .._data.errors import import_extra
from .._data.matrices import dense
from .._data.spelling import cell_text
from .._io.formats.sheet import UNCALCULATED
from .._io.formats.workbook import Formatted
from .._io.written import written_columns
from .csv_files import with_blank_rows
from .outcome import Outcome

# Excel's limits, less the header row and our three leading columns.
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TITLE = 1_048_575, 16_381, 31
_MOST_CELLS = 5_000_000  # per view; this many take about a minute to write
_EXACT_BELOW = 10**15  # Excel keeps 15 digits of a number, and a card or an account may have more
_FIRST_YEAR = 1900  # Excel shows an earlier date as ####
_COLUMN_WIDTHS = {"name": 45, "cluster_name": 45, "description": 45, "feature": 28}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NOT_IN_A_TITLE = re.compile(r"[\\/*?:\[\]']")


def check(data: Views) -> None:
    import_extra("openpyxl", "office", "Writing a workbook")
    if len(data) > _MOST_ROWS:
        raise ValueError(
            f"a sheet holds {_MOST_ROWS:,} samples, and the data has {len(data):,}: leave out --annotate"
        )
    for view, name in enumerate(data.view_names):
        if not _fits(data, view):
            warnings.warn(
                f"The view '{name}' is too large for a sheet, so the workbook will lack it.", stacklevel=1
            )


def write(path: Path, outcome: Outcome) -> None:
    from openpyxl import Workbook

    book, data = Workbook(write_only=True), outcome.data
    labels = outcome.labels.drop(columns="name", errors="ignore").astype({"id": str})
    labels.insert(2, "cluster_name", labels.cluster.map(outcome.clusters.set_index("cluster")["name"]))
    for title, table in (
        ("Clusters", outcome.clusters),
        ("Explanation", outcome.features()),
        ("Outcomes", outcome.profile),
        ("Samples", with_blank_rows(labels, data).astype({"id": str})),
    ):
        if table is not None:
            _add_sheet(book, title, list(table.columns), table.itertuples(index=False, name=None))
    leading = labels[["id", "cluster", "cluster_name"]]
    for view, name in enumerate(data.view_names):
        if _fits(data, view):
            names, rows = _as_given(data, view)
            kept = leading.to_numpy(object)[data.present[:, view]]
            _add_sheet(
                book,
                name,
                [*leading, *names],
                ([*first, *rest] for first, rest in zip(kept, rows, strict=True)),
            )
    book.save(path)


def _fits(data: Views, view: int) -> bool:
    return (
        data.widths[view] <= _MOST_COLUMNS and data.widths[view] * data.present[:, view].sum() <= _MOST_CELLS
    )


def _as_given(data: Views, view: int) -> tuple[list[str], Iterable[Sequence[Any]]]:
    """The column names and the rows of the samples that have the view, as its table or matrix has them."""
    if written := list(written_columns(data, view)):
        columns = ((own.astype("M8[us]") if own.dtype.kind == "M" else own).tolist() for _, own in written)
        return [column.name for column, _ in written], zip(*columns, strict=True)
    rows, matrix = np.flatnonzero(data.present[:, view]), data.views[view]
    names = data._names(view) or list(map(str, range(data.widths[view])))
    return names, (dense(matrix[row : row + 1])[0].tolist() for row in rows)


def _add_sheet(book: Any, name: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    title = _NOT_IN_A_TITLE.sub("_", _NOT_IN_XML.sub("_", name))
    sheet = book.create_sheet(title[: _LONGEST_TITLE - 3] or "view")  # leaves room for a duplicate's suffix
    sheet.freeze_panes = "B2"
    for number, text in enumerate(header, 1):
        width = _COLUMN_WIDTHS.get(text, min(max(len(text) + 4, 12), 30))
        sheet.column_dimensions[get_column_letter(number)].width = width
    heads = [_cell(sheet, text) for text in header]
    for head in heads:
        head.font = Font(bold=True)
    with closing(sheet):  # after an error, an open sheet would print a traceback of its own
        sheet.append(heads)
        for row in rows:
            sheet.append([_cell(sheet, value) for value in row])


def _cell(sheet: Any, value: Any) -> Any:
    """Convert a value for Excel. Text stays text, even if it starts with = or spells an error like #N/A."""
    value, number_format = value[:2] if isinstance(value, Formatted) else (value, None)
    if pd.isna(value) or value in ("", UNCALCULATED) or (isinstance(value, float) and math.isinf(value)):
        return None
    if isinstance(value, int) and abs(value) >= _EXACT_BELOW:
        value = str(value)
    if isinstance(value, date) and value.year < _FIRST_YEAR:
        value = cell_text(value)
    if not (number_format or isinstance(value, str)):
        return value
    from openpyxl.cell import WriteOnlyCell

    if isinstance(value, str):
        cell = WriteOnlyCell(sheet, _NOT_IN_XML.sub("\ufffd", value))
        cell.data_type = "s"
    else:
        cell = WriteOnlyCell(sheet, value)
        cell.number_format = number_format
    return cell
