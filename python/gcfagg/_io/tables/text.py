"""Reading delimited text. pandas parses the rows that `layout` finds."""

from __future__ import annotations

import csv
import io
import json
import re
import warnings
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..._data import names
from ..._data.errors import DataError, option
from ..._data.spelling import NO_VALUE, is_number, proven_mark
from ..options import Options
from ..sizes import SizeLimit
from .header import has_header
from .layout import SAMPLE_LINES, find_rows, join, split
from .table import Table

_MISSING = {spell(word) for word in NO_VALUE for spell in (str, str.upper, str.title)} | {"NaN"}
# Before 3.1, pandas' usual parser gets the last digits of long numbers wrong.
_EXACT = {"float_precision": "round_trip"} if re.match(r"2\.|3\.0\.", pd.__version__) else {}


def read_text(
    table: Table, text: bytes, options: Options, limit: SizeLimit, notes: list[str], *, on_disk: bool = False
) -> Table:
    """`on_disk` says that the table's file holds these very bytes."""
    try:
        body = find_rows(table, text, options.decimal, limit, notes)
        if options.samples_in == "columns" and not _is_list_of_samples(table, body, options):
            turned = dict(enumerate(zip(*_cells(table, body), strict=True), 1))
            table.lines = np.array([number for number, cells in turned.items() if any(cells)])
            body = "".join(join(turned[number], table.separator) for number in table.lines).encode()
            table.gaps, table.transposed = [], True
        _parse(table, body, options, on_disk and body is text)
    except (csv.Error, pd.errors.ParserError) as error:
        raise DataError(f"{table.where} has a quote that is never closed: {error}") from error
    return table


def read_frame(
    table: Table, frame: pd.DataFrame, options: Options, limit: SizeLimit, notes: list[str]
) -> Table:
    """For a frame whose layout is in question."""
    table.separator, table.is_typed = "\t", True
    return read_text(
        table, frame.to_csv(sep="\t", index=False, lineterminator="\n").encode(), options, limit, notes
    )


def as_utf8(text: bytes, path: Path, encoding: str | None) -> bytes:
    """With one kind of line end, and one of them at its end."""
    encoding = encoding or json.detect_encoding(text)  # by the byte-order mark, whatever the text is
    try:
        if encoding != "utf-8" or not text.isascii():
            text = text.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise DataError(f"{option('encoding')} names '{encoding}', which is not a known encoding.") from None
    except UnicodeError:
        text = b"\0"
    if b"\0" in text:
        raise DataError(
            f"{path} is not {encoding} text. Save it as CSV in UTF-8, or name its encoding, such as cp1252, "
            f"with {option('encoding')}."
        )
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text if text.endswith(b"\n") and not text.endswith(b"\n\n") else text.rstrip(b"\n") + b"\n"


def _cells(table: Table, body: bytes) -> Iterator[list[str]]:
    return split(map(bytes.decode, io.BytesIO(body)), table.separator)


def _is_list_of_samples(table: Table, body: bytes, options: Options) -> bool:
    """Labels and masks have a row for each sample, whichever way the views lie."""
    width = sum(map(any, zip(*islice(_cells(table, body), SAMPLE_LINES), strict=True)))
    return len(table) > 1 and (
        width <= 2 or options.is_side_file(table.path) or names.is_sample_sheet(table.stem)
    )


def _parse(table: Table, body: bytes, options: Options, on_disk: bool) -> None:
    head = list(islice(_cells(table, body), SAMPLE_LINES))
    first, used = head[0], [j for j, cells in enumerate(zip(*head, strict=True)) if any(cells)]
    filled = ([row[j] for j in used] for row in _cells(table, body))
    headed = has_header(filled) if options.header is None else options.header
    top, lines, head = table.lines[0], table.lines[bool(headed) :], head[bool(headed) :]
    if not head:
        raise DataError(f"{table.where} is empty: it has a header and no rows.")
    table.decimal = "." if table.is_typed else options.decimal or _mark_in_head(head, table.separator)

    def read(path: Path | None = None, **more: Any) -> pd.DataFrame:
        layout = {"sep": table.separator, "skiprows": int(bool(headed)), "skipinitialspace": b" " in body}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such columns are read again, as text
            frame = pd.read_csv(
                path or io.BytesIO(body),
                header=None,
                keep_default_na=False,
                compression=None,
                **layout,
                **more,
            )
        frame.index = lines
        return frame

    # Ids and words must stay as they were written. Without a known mark, only integers are read as numbers.
    dtype = {j: object for j in used[:1] if not proven_mark(head[0][j])}
    path = table.path.absolute() if on_disk else None  # pandas takes several threads to a path only
    frame = read(path, dtype=dtype or None, na_values=_MISSING, decimal=table.decimal or "\1", **_EXACT)
    table.lines, table.columns = lines, [cells.to_numpy() for _, cells in frame.items()]
    others = [j for j, cells in enumerate(table.columns) if cells.dtype.kind not in "iuf"]
    if changed := [j for j in others if pd.api.types.infer_dtype(table.columns[j], skipna=False) != "string"]:
        for j, cells in read(usecols=changed, dtype=object).items():
            table.columns[j] = cells.to_numpy()
    for j in others:
        table.columns[j] = np.fromiter(map(str.strip, table.columns[j]), object, len(lines))
    kept = sorted(used + [j for j in set(range(len(first))) - set(used) if any(table.column(j))])
    table.columns, first = [table.columns[j] for j in kept], [first[j] for j in kept]
    table.reread = lambda j: read(usecols=[kept[j]], dtype=object)[kept[j]].str.strip()
    if headed:
        table.take_header(first, top)
    table.possible_header = first if headed is None else None


def _mark_in_head(head: list[list[str]], separator: str) -> str | None:
    cells = list(islice(filter(is_number, chain(*head)), 300))
    marks = set(map(proven_mark, cells)) - {None}
    if not marks and separator != ";" and "," not in "".join(cells):
        return "."
    return marks.pop() if len(marks) == 1 else None
