"""A table's feature columns as numbers."""

from __future__ import annotations

import re

import numpy as np

from ..._data.errors import DataError, option
from .table import JOINER, NO_VALUE, Table, is_number, is_text, split

_WORDS = {"true": 1.0, "false": 0.0, **dict.fromkeys(NO_VALUE, np.nan)}
_GROUPED = {
    mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{other}]\d*)?")
    for mark, other in (".,", ",.")
}
_OTHER_MARK = {".": ",", ",": "."}


def to_numbers(table: Table, columns: list[int], decimal: str | None) -> np.ndarray:
    decimal = decimal or _decimal_mark(table, columns)
    grouping = _OTHER_MARK[decimal]
    matrix = np.empty((len(table.rows), len(columns)))
    for i, (line, row) in enumerate(table.rows.items()):
        cells = split(row)
        text = JOINER.join([cells[j] for j in columns])
        try:
            if grouping in text or "_" in text:  # float() would accept these
                raise ValueError
            matrix[i] = list(map(float, split(text.replace(",", "."))))
        except ValueError:
            matrix[i] = [_number(cells[j], decimal, table, line, j) for j in columns]
    return matrix


def _number(cell: str, decimal: str, table: Table, line: int, j: int) -> float:
    if cell.casefold() in _WORDS:
        return _WORDS[cell.casefold()]
    grouping = _OTHER_MARK[decimal]
    plain = cell.replace(grouping, "") if _GROUPED[grouping].fullmatch(cell) else cell
    if is_number(plain) and grouping not in plain and plain.count(decimal) <= 1:
        return float(plain.replace(",", ".").replace("−", "-"))
    if is_number(cell):
        raise DataError(
            f"{table.place(line, j)}: {cell!r} is not a number with the decimal mark {decimal!r}. Use one "
            f"mark throughout, and name it with {option('decimal')}."
        )
    if sum(map(is_text, table.column(j))) > len(table.rows) / 2:
        advice = (
            f"If the column is not a feature, name it in {option('labels')}, {option('id_column')} or "
            f"{option('ignore_columns')}."
        )
    elif line == next(iter(table.rows)) and table.header is None:
        advice = f"If this line is a header, give 'yes' for {option('header')}."
    else:
        advice = "Correct it, or leave the cell empty."
    raise DataError(f"{table.place(line, j)} has the text {cell[:40]!r} where a number belongs. {advice}")


def _decimal_mark(table: Table, columns: list[int]) -> str:
    """The mark that some cell proves. 1,234 proves nothing, for it may be a thousand and more."""
    if table.separator != ";" and not any("," in row for row in table.rows.values()):
        return "."
    doubtful: dict[str, tuple[int, int, str]] = {}
    has_integers = False
    for line, row in table.rows.items():
        cells = split(row)
        for j, cell in ((j, cells[j]) for j in columns if is_number(cells[j])):
            marks = re.findall("[.,]", cell)
            if not marks:
                has_integers = True
            elif len(marks) > 1:
                return marks[-1] if marks[0] != marks[-1] else _OTHER_MARK[marks[0]]
            elif _GROUPED[marks[0]].fullmatch(cell):
                doubtful.setdefault(marks[0], (line, j, cell))
            else:
                return marks[0]
    if not doubtful:
        return "."
    mark, (line, j, cell) = next(iter(doubtful.items()))
    if len(doubtful) == 1 and (mark == "," or not has_integers) and (table.separator == ";" or mark == "."):
        return mark
    raise DataError(
        f"{table.place(line, j)}: the {mark!r} in {cell!r} could mark decimals or thousands. "
        f"Name the decimal mark with {option('decimal')}."
    )
