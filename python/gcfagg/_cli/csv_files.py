"""Tables of results as CSV that is safe to open in a spreadsheet."""

import csv
import math
import re
from pathlib import Path
from typing import TextIO

import pandas as pd

from .._data import Views
from .._data.blank_rows import NO_CLUSTER, given_ids, padded

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
# A spreadsheet in another locale would split unquoted text at these, and might run the second half.
_OTHER_SEPARATORS = re.compile(r"[;\t\r\n]")


def labels_table(data: Views, assigned: pd.DataFrame) -> pd.DataFrame:
    """labels.csv. Programs may read its columns by position, so new ones go last."""
    columns = {
        "id": pd.Series(list(map(str, data.sample_ids)), dtype=object),
        "cluster": assigned.cluster.to_numpy(),
        "confidence": assigned.confidence.to_numpy(float).round(6),
        "views_present": data.present.sum(axis=1),
        "novelty": assigned.novelty.to_numpy().round(4),
    }
    return pd.DataFrame(columns)


def with_blank_rows(table: pd.DataFrame, data: Views) -> pd.DataFrame:
    """A table by sample, with a line for each blank row too, so that it lines up with the user's file."""
    columns = {"id": pd.Series(list(map(str, given_ids(data))), dtype=object)}
    for name in table.columns.drop("id"):
        values = table[name].to_numpy()
        fill = 0 if name == "views_present" else NO_CLUSTER if values.dtype.kind == "i" else math.nan
        columns[name] = padded(values, data, fill)
    return pd.DataFrame(columns)


def write_table(file: TextIO, table: pd.DataFrame) -> None:
    plain = csv.writer(file, lineterminator="\n")
    quoting = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    plain.writerow(table.columns)
    for row in table.itertuples(index=False, name=None):
        must_quote = any(isinstance(cell, str) and _OTHER_SEPARATORS.search(cell) for cell in row)
        (quoting if must_quote else plain).writerow(map(_as_text, row))


def save_table(path: Path, table: pd.DataFrame) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        write_table(file, table)


def _as_text(cell: object) -> object:
    if not isinstance(cell, str):
        return cell if cell == cell else ""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
