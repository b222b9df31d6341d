"""How people write numbers, and the lack of one, in a table's cells."""

import re

import numpy as np

NO_VALUE = frozenset(("", "na", "n/a", "nan", "-nan", "null", "none", "<na>", "#n/a", "?"))
_NUMBER = re.compile(r"[-+−]?((\d[\d.,]*|[.,]\d+)(e[-+−]?\d+)?|inf|infinity)|true|false", re.IGNORECASE)
_WORDS = {"true": 1.0, "false": 0.0, **dict.fromkeys(NO_VALUE, np.nan)}
_OTHER_MARK = {".": ",", ",": "."}
GROUPED = {
    mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{other}]\d*)?")
    for mark, other in _OTHER_MARK.items()
}


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_text(cell: str) -> bool:
    return cell.casefold() not in NO_VALUE and not is_number(cell)


def as_text(cells: np.ndarray) -> np.ndarray:
    if cells.dtype == object:
        return cells
    return np.array(["" if x != x else str(x).removesuffix(".0") for x in cells.tolist()], object)


def as_number(cell: str, decimal: str) -> float | None:
    """NaN for a missing value, and None for what is no number with this decimal mark."""
    if cell.casefold() in _WORDS:
        return _WORDS[cell.casefold()]
    grouping = _OTHER_MARK[decimal]
    plain = cell.replace(grouping, "") if GROUPED[grouping].fullmatch(cell) else cell
    if is_number(plain) and grouping not in plain and plain.count(decimal) <= 1:
        return float(plain.replace(",", ".").replace("−", "-"))
    return None


def proven_mark(cell: str) -> str | None:
    """The decimal mark that a cell proves. 1,234 proves nothing, for it may be a thousand and more."""
    marks = re.findall("[.,]", cell) if is_number(cell) else []
    if len(marks) > 1:
        return marks[-1] if marks[0] != marks[-1] else _OTHER_MARK[marks[0]]
    return marks[0] if marks and not GROUPED[marks[0]].fullmatch(cell) else None
