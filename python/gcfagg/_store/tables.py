"""Tables of results as CSV that is safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO, TypeAlias

import numpy as np
import pandas as pd

_BLOCK_CELLS = 2**17
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
# A spreadsheet in another locale would split unquoted text at these, and might run the rest as a formula.
_OTHER_SEPARATORS = re.compile(r"[;\t\r\n]")
_NEEDS_CARE = re.compile(r'["\0;\t\r\n]|,\s*[=+\-@]')  # searched in cells joined by commas

Parts: TypeAlias = pd.DataFrame | Iterable[pd.DataFrame]  # a table, whole or in chunks of rows


def write_table(file: TextIO, table: Parts) -> None:
    for number, part in enumerate([table] if isinstance(table, pd.DataFrame) else table):
        if number == 0:
            _write_rows(file, [tuple(part.columns)])
        step = max(1, _BLOCK_CELLS // max(1, part.shape[1]))
        for start in range(0, len(part), step):
            _write_block(file, part.iloc[start : start + step])


def save_table(path: Path, table: Parts) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        write_table(file, table)


def as_written(cell: object) -> object:
    if not isinstance(cell, str):
        return "" if cell is pd.NA or cell != cell else cell
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def _write_rows(file: TextIO, rows: Iterable[tuple]) -> None:
    plain = csv.writer(file, lineterminator="\n")
    quoting = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        must_quote = any(isinstance(cell, str) and _OTHER_SEPARATORS.search(cell) for cell in row)
        (quoting if must_quote else plain).writerow(map(as_written, row))


def _write_block(file: TextIO, block: pd.DataFrame) -> None:
    """Write the same text as `_write_rows`, but format whole columns at once if no cell needs escaping."""
    columns = [texts for _, cells in block.items() if (texts := _plain_texts(cells)) is not None]
    if len(columns) == block.shape[1] > 1:
        file.write("\n".join(map(",".join, zip(*columns, strict=True))) + "\n")
    else:
        _write_rows(file, block.itertuples(index=False, name=None))


def _plain_texts(cells: pd.Series) -> list[str] | None:
    values = cells.to_numpy()
    if values.dtype in (np.int64, np.float64):
        codes, bits = pd.factorize(values.view(np.int64))  # by their bits, since -0.0 equals 0.0
        distinct = np.array(list(map(str, bits.view(values.dtype).tolist())), object)
        return np.where(values == values, distinct[codes], "").tolist()
    if pd.api.types.infer_dtype(values, skipna=True) != "string":
        return None
    texts = np.where(pd.isna(values), "", values).tolist()
    joined = "," + ",".join(texts)
    return texts if joined.count(",") == len(texts) and not _NEEDS_CARE.search(joined) else None
