"""Excel workbooks. A cell keeps its type, and has the value that the spreadsheet shows."""

from __future__ import annotations

import datetime
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._data.errors import import_extra
from ..._data.spelling import Percent, cell_text, folded
from ..options import Options
from ..sizes import SizeLimit
from .checks import blaming
from .headers import SAMPLE_ROWS, read_top
from .sheet import UNCALCULATED, IsWanted, Sheet

_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+):[A-Z]+(\d+)"')
# A program that writes formulas need not store their results, and openpyxl gives such cells as empty.
_NO_RESULT = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f(?:[^>]*/>|[^>]*>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


class Formatted(NamedTuple):
    """A cell with its number format."""

    value: Any
    number_format: str
    shown: Any  # for a file that has no formats


@contextmanager
def _opened(path: Path, limit: SizeLimit) -> Iterator[tuple[Any, zipfile.ZipFile]]:
    openpyxl = import_extra("openpyxl", "office", "Reading Excel workbooks")
    with (
        blaming(path, "Excel"),
        zipfile.ZipFile(path) as archive,
        warnings.catch_warnings(),
        path.open("rb") as file,
    ):
        warnings.simplefilter("ignore")  # about styles and drawings that openpyxl does not know
        limit.add(sum(member.file_size for member in archive.infolist()), path)
        yield openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False), archive


def read_workbook(
    path: Path, name: str, is_wanted: IsWanted, options: Options, notes: list[str]
) -> list[Sheet]:
    with _opened(path, options.limit) as (book, archive):
        asked, grids, n_unwanted = set(map(folded, options.views)), {}, 0
        pages = {page: Sheet(page.title, path) for page in book.worksheets}
        for page, own in pages.items():
            if page.sheet_state != "visible" and folded(page.title) not in asked:
                notes.append(f"{path.name}: left out the sheet '{page.title}', which is hidden.")
            elif not is_wanted(own, [other for other in pages.values() if other is not own]):
                n_unwanted += 1
            elif grid := _grid(
                page, archive, partial(_value, inherited=options.inherited), options.limit, path
            ):
                grids[page.title] = grid
    several = len(grids) + n_unwanted > 1
    sheets = [Sheet(title if several else name, path, "workbook", several) for title in grids]
    for sheet, (title, grid) in zip(sheets, grids.items(), strict=True):
        _fill(sheet, grid, options, notes)
        sheet.read_again = partial(_as_stored, path, title, options.limit.limit)
    return sheets


def _as_stored(path: Path, title: str, max_bytes: int, places: list[int]) -> pd.DataFrame:
    def stored(cell: Any) -> Any:
        is_plain = isinstance(cell.value, str) or cell.number_format == "General"
        return cell.value if is_plain else Formatted(cell.value, cell.number_format, _value(cell))

    with _opened(path, limit := SizeLimit(max_bytes)) as (book, archive):
        grid = _grid(book[title], archive, stored, limit, path)
    return pd.DataFrame(list(grid.values()), list(grid), dtype=object)[places]


def _fill(sheet: Sheet, grid: dict[int, list[Any]], options: Options, notes: list[str]) -> None:
    head = [list(map(cell_text, row)) for row in islice(grid.values(), 10 * SAMPLE_ROWS)]
    n_above, width = read_top(sheet, head, options, notes)
    lines = list(grid)[n_above:]
    sheet.lines = np.array(lines, int)
    sheet.columns = [_typed([grid[line][j] for line in lines]) for j in range(width)]
    sheet.drop_blanks({j for j, heading in enumerate(sheet.header or []) if heading})
    sheet.gaps = sorted(set(range(list(grid)[n_above - 1] + 1 if n_above else 1, max(grid))) - set(grid))


def _typed(cells: list[Any]) -> np.ndarray:
    if {int} == set(map(type, cells)) and max(map(abs, cells)) < 2**63:
        return np.array(cells)
    kinds = {type(cell) for cell in cells if cell != ""}
    if kinds <= {int, float}:
        return np.array([np.nan if cell == "" else cell for cell in cells], float)
    if kinds == {datetime.datetime}:
        return np.array([cell or None for cell in cells], "M8[us]")
    return np.array([cell_text(cell) if isinstance(cell, datetime.date) else cell for cell in cells], object)


def _grid(
    page: Any, archive: zipfile.ZipFile, read: Callable[[Any], Any], limit: SizeLimit, path: Path
) -> dict[int, list[Any]]:
    """The non-empty rows by row number, padded to one width."""
    from openpyxl.utils import coordinate_to_tuple

    xml = archive.read(page._worksheet_path)
    page.reset_dimensions()  # the declared dimensions are often wrong
    rows: dict[int, list[Any]] = {}
    for number, cells in enumerate(page.iter_rows(), 1):
        limit.add(8 * len(cells) + 1, path)
        if number > 1 << 20:
            raise ValueError("it has more rows than a sheet can have")
        values = ["" if cell.value is None else read(cell) for cell in cells]
        while values and values[-1] == "":
            values.pop()
        if values:
            rows[number] = values

    def put(row: int, column: int, value: Any) -> None:
        if row in rows:
            limit.add(8 * max(1, column - len(rows[row])), path)
            rows[row] += [""] * (column - len(rows[row]))
            rows[row][column - 1] = value

    for cell in _NO_RESULT.findall(xml) if b"<f" in xml else []:
        row, column = coordinate_to_tuple(cell.decode())
        put(row, column, UNCALCULATED)
    for corner, last in _MERGED.findall(xml):  # repeat a merged cell's value in each row that it spans
        top, column = coordinate_to_tuple(corner.decode())
        limit.add(8 * max(0, int(last) - top), path)
        for row in range(top + 1, min(int(last), number) + 1) if len(rows.get(top, ())) >= column else []:
            put(row, column, rows[top][column - 1])
    width = max(map(len, rows.values()), default=0)
    limit.add(8 * width * max(rows, default=0), path)
    return {number: row + [""] * (width - len(row)) for number, row in rows.items()}


def _value(cell: Any, *, inherited: bool = False) -> Any:
    value = cell.value
    if isinstance(value, str):
        return " ".join(value.split())
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.time):
        value = datetime.timedelta(hours=value.hour, minutes=value.minute, seconds=value.second)
    if isinstance(value, datetime.timedelta):
        return value / datetime.timedelta(days=1)
    if isinstance(value, datetime.date) or inherited:
        return value
    shown = cell.number_format or ""
    if "%" in shown and "%" in re.sub(r'"[^"]*"|[\\_].', "", shown):
        return Percent(f"{100 * value:.15g}")
    return f"{value:0{len(shown)}}" if isinstance(value, int) and re.fullmatch("00+", shown) else value
