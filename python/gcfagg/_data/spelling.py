"""How people write numbers, and the lack of one, in a table's cells."""

import re
import unicodedata

import numpy as np

NO_LABEL = frozenset(("", "na", "n/a", "nan", "-nan", "null", "none", "<na>", "#n/a", "?"))
# These may be classes too, such as - beside +. Among numbers they mean that there is none.
NO_VALUE = NO_LABEL | {
    *(".", "..", "...", "-", "--", "---", "–", "—", "−"),
    *("\\n", "nat", "nil", "missing", "unknown", "(blank)"),
    *("n.a.", "n.a", "n.d.", "n/d", "nd", "k.a.", "(null)", "undefined", "not available", "+nan", "#na"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#nv", "#wert!", "#zahl!", "#n/d"),
}
_NUMBER = re.compile(r"[-+−]?((\d[\d.,]*|[.,]\d+)(e[-+−]?\d+)?|inf|infinity)|true|false", re.IGNORECASE)
_UNIT = r"(?:[A-Z]{0,2}[$€£¥￥₹₩₽₺₪฿]|[%‰]|USD|EUR|GBP|CHF|JPY|CNY|INR|[CA][AU]D|[SND][EOK]K|kr\.?|zł|Kč)"
_FORMATTED = re.compile(
    rf"(?P<before>[-+−(]?(?:{_UNIT}\s*[-+−(]?)?)"
    r"(?P<digits>\d{1,3}(?:['’\s]\d{3})+(?:[.,]\d*)?|\d[\d.,]*|[.,]\d+)"
    rf"(?P<after>[-)]?(?:\s?{_UNIT})?\)?)"
)
_ACCOUNTING_ZERO = re.compile(rf"{_UNIT}\s*-|-\s*{_UNIT}")
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－＋％", "0123456789.,-+%")
_WORDS = {"true": 1.0, "false": 0.0, **dict.fromkeys(NO_VALUE, np.nan)}
_OTHER_MARK = {".": ",", ",": "."}
GROUPED = {  # in threes, or in twos as in India
    mark: re.compile(
        rf"[-+−]?[1-9](\d{{0,2}}([{mark}]\d{{3}})+|\d?([{mark}]\d\d)+[{mark}]\d{{3}})([{other}]\d*)?"
    )
    for mark, other in _OTHER_MARK.items()
}


def folded(text: str) -> str:
    """The same in any letter case, with accents composed or apart, and at full or half width."""
    return unicodedata.normalize("NFKC", text).casefold()


def bare(cell: str) -> str:
    """A number without its currency, percent sign or spaces. Brackets, or a dash after it, mean minus."""
    found = _FORMATTED.fullmatch(cell if cell.isascii() else cell.translate(_FULL_WIDTH))
    if not found or ("(" in cell) != (")" in cell):
        return "0" if _ACCOUNTING_ZERO.fullmatch(cell) else cell
    is_negative = re.search("[-−(]", found["before"] + found["after"])
    return "-" * bool(is_negative) + re.sub(r"['’\s]", "", found["digits"])


def unit(cell: str) -> str:
    return found[0] if (found := re.search(_UNIT, cell)) else ""


def is_plain_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_number(cell: str) -> bool:
    return is_plain_number(cell) or is_plain_number(bare(cell))


def is_text(cell: str) -> bool:
    return cell.casefold() not in NO_VALUE and not is_number(cell)


def as_text(cells: np.ndarray) -> np.ndarray:
    if cells.dtype == object:
        return cells
    return np.array(["" if x != x else str(x).removesuffix(".0") for x in cells.tolist()], object)


def some(cells: np.ndarray) -> np.ndarray:
    """Enough of a column to tell what it mostly holds."""
    return cells[:: len(cells) // 150 + 1 | 1]


def as_number(cell: str, decimal: str) -> float | None:
    """NaN for a missing value, and None for what is no number with this decimal mark."""
    if cell.casefold() in _WORDS:
        return _WORDS[cell.casefold()]
    grouping, cell = _OTHER_MARK[decimal], cell if is_plain_number(cell) else bare(cell)
    plain = cell.replace(grouping, "") if GROUPED[grouping].fullmatch(cell) else cell
    if is_plain_number(plain) and grouping not in plain and plain.count(decimal) <= 1:
        return float(plain.replace(",", ".").replace("−", "-"))
    return None


def proven_mark(cell: str) -> str | None:
    """The decimal mark that a cell proves. 1,234 proves nothing, for it may be a thousand and more."""
    digits = bare(cell)
    marks = re.findall("[.,]", digits) if is_plain_number(digits) else []
    if len(marks) > 1:
        return marks[-1] if marks[0] != marks[-1] else _OTHER_MARK[marks[0]]
    is_doubtful = bool(marks) and GROUPED[marks[0]].fullmatch(digits)
    return marks[0] if marks and not is_doubtful else None
