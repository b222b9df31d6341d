"""Excel workbooks. Each sheet's cells become text, so that one set of rules finds the table in it."""

from __future__ import annotations

import datetime
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from ..._data.errors import DataError, import_extra
from ..._data.spelling import folded
from ..formats.checks import blaming
from ..options import Options
from ..sizes import SizeLimit
from .table import UNCALCULATED, Table
from .text import read_text

_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+):[A-Z]+(\d+)"')
# A program that writes formulas need not store their results, and openpyxl gives such cells as empty.
_NO_RESULT = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f(?:[^>]*/>|[^>]*>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def read_workbook(path: Path, name: str, options: Options, limit: SizeLimit, notes: list[str]) -> list[Table]:
    openpyxl = import_extra("openpyxl", "office", "Reading Excel workbooks")
    texts = {}
    with (
        blaming(path, "Excel"),
        zipfile.ZipFile(path) as archive,
        path.open("rb") as file,
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")  # about styles and drawings that openpyxl does not know
        limit.add(sum(member.file_size for member in archive.infolist()), path)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        asked = set(map(folded, options.views))
        for sheet in book.worksheets:
            if sheet.sheet_state != "visible" and folded(sheet.title) not in asked:
                notes.append(f"{path.name}: left out the sheet '{sheet.title}', which is hidden.")
            elif rows := _rows(sheet, archive.read(sheet._worksheet_path), limit, path):
                texts[sheet.title] = rows
    if not texts:
        raise DataError(f"{path} is empty.")
    tables = []
    for title, rows in texts.items():
        table = Table(path, title if len(texts) > 1 else name, separator="\t", is_typed=True)
        table.sheet = title if len(texts) > 1 else ""
        try:
            tables.append(read_text(table, rows, options, limit, notes))
        except DataError as error:
            if not table.sheet or limit.used > limit.limit or rows.count(b"\n") > 50:
                raise
            notes.append(f"Not used: {error}")
    return tables


def _rows(sheet: Any, xml: bytes, limit: SizeLimit, path: Path) -> bytes:
    from openpyxl.utils import coordinate_to_tuple

    sheet.reset_dimensions()  # the declared ones are often wrong
    rows: dict[int, list[str]] = {}
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        limit.add(8 * len(values) + 1, path)
        if number > 1 << 20:
            raise ValueError("it has more rows than a sheet can have")
        if values.count(None) < len(values):
            rows[number] = list(map(_text, values))

    def put(row: int, column: int, text: str) -> None:
        if row in rows:
            limit.add(8 * max(0, column - len(rows[row])) + len(text), path)
            rows[row] += [""] * (column - len(rows[row]))
            rows[row][column - 1] = text

    for cell in _NO_RESULT.findall(xml) if b"<f" in xml else []:
        row, column = coordinate_to_tuple(cell.decode())
        put(row, column, UNCALCULATED)
    for corner, last in _MERGED.findall(xml):  # a cell that spans several rows holds for each of them
        top, column = coordinate_to_tuple(corner.decode())
        limit.add(8 * max(0, int(last) - top), path)
        for row in range(top + 1, min(int(last), number) + 1) if len(rows.get(top, ())) >= column else []:
            put(row, column, rows[top][column - 1])
    width = max(
        (max((j for j, cell in enumerate(row, 1) if cell), default=0) for row in rows.values()), default=0
    )
    if not width:
        return b""
    limit.add(width * max(rows), path)
    lines = ("\t".join([*rows.get(row, ()), *[""] * width][:width]) + "\n" for row in range(1, max(rows) + 1))
    return "".join(lines).encode(errors="replace")


def _text(value: object) -> str:
    if isinstance(value, str):
        value = " ".join(value.split())
        return '"' + value.replace('"', '""') + '"' if '"' in value else value
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, datetime.time):
        value = datetime.timedelta(hours=value.hour, minutes=value.minute, seconds=value.second)
    if isinstance(value, datetime.timedelta):
        value = value / datetime.timedelta(days=1)
    if isinstance(value, bool):
        return str(value).upper()
    return "" if value is None else str(value).removesuffix(".0")
