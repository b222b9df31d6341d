"""Tables of results as CSV that is safe to open in a spreadsheet."""

import csv
import re
from itertools import chain
from pathlib import Path
from typing import TextIO

import pandas as pd

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
# A spreadsheet in another locale would split unquoted text at these, and might run the second half.
_OTHER_SEPARATORS = re.compile(r"[;\t\r\n]")


def write_table(file: TextIO, table: pd.DataFrame) -> None:
    plain = csv.writer(file, lineterminator="\n")
    quoting = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in chain([tuple(table.columns)], table.itertuples(index=False, name=None)):
        must_quote = any(isinstance(cell, str) and _OTHER_SEPARATORS.search(cell) for cell in row)
        (quoting if must_quote else plain).writerow(map(as_written, row))


def save_table(path: Path, table: pd.DataFrame) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        write_table(file, table)


def as_written(cell: object) -> object:
    if not isinstance(cell, str):
        return cell if cell == cell else ""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
