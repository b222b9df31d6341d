"""labels.csv: one row a sample, safe to open in a spreadsheet."""

import csv
import re
from pathlib import Path
from typing import TextIO

import numpy as np

from .._data import Views

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
# A spreadsheet in another locale would split an unquoted id at these, and might run the second half.
_OTHER_SEPARATORS = re.compile(r"[;\t\r\n]")


def write_labels(file: TextIO, data: Views, clusters: np.ndarray, confidence: np.ndarray) -> None:
    plain = csv.writer(file, lineterminator="\n")
    quoting = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    plain.writerow(["id", "cluster", "confidence", "views_present"])
    columns = (data.sample_ids, clusters, confidence.astype(float).round(6), data.present.sum(axis=1))
    for sample_id, *numbers in zip(*(column.tolist() for column in columns), strict=True):
        text = str(sample_id)
        if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
            text = f"'{text}"
        (quoting if _OTHER_SEPARATORS.search(text) else plain).writerow([text, *numbers])


def save_labels(path: Path, data: Views, clusters: np.ndarray, confidence: np.ndarray) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_labels(file, data, clusters, confidence)
