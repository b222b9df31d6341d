"""Recognising numbers and missing values in a table's cells, in their many spellings."""

import re
import unicodedata
from collections.abc import Collection
from decimal import Decimal
from itertools import pairwise

import numpy as np

from .dates import is_date

NO_LABEL = frozenset(("", "na", "n/a", "nan", "-nan", "null", "none", "<na>", "#n/a", "?"))
# The extra spellings mean a missing value only among numbers: as labels they may be classes, like - and +.
_NO_VALUE = NO_LABEL | {
    *(".", "..", "...", "-", "--", "---", "–", "—", "−"),
    *("\\n", "nat", "nil", "missing", "unknown", "(blank)"),
    *("n.a.", "n.a", "n.d.", "n/d", "nd", "k.a.", "(null)", "undefined", "not available", "+nan", "#na"),
}
_SPREADSHEET_ERROR = re.compile(r"#[¡¿]?[\w/]+[!?]|#N/?[ADV]|#GETTING_DATA|Err:\d{3}", re.IGNORECASE)
_NUMBER = re.compile(r"[-+−]?((\d[\d.,]*|[.,]\d+)(e[-+−]?\d+)?|inf|infinity)|true|false", re.IGNORECASE)
_UNIT = r"(?:[A-Z]{0,2}[$€£¥￥₹₩₽₺₪฿]|[%‰]|USD|EUR|GBP|CHF|JPY|CNY|INR|[CA][AU]D|[SND][EOK]K|kr\.?|zł|Kč)"
_FORMATTED = re.compile(
    rf"(?P<before>[-+−(]?(?:{_UNIT}\s*[-+−(]?)?)"
    r"(?P<digits>\d{1,3}(?:['’\s]\d{3})+(?:[.,]\d*)?|\d[\d.,]*|[.,]\d+)"
    rf"(?P<after>[-)]?(?:\s?{_UNIT})?\)?)"
)
_ACCOUNTING_ZERO = re.compile(rf"{_UNIT}\s*-|-\s*{_UNIT}")
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－＋％", "0123456789.,-+%")
_SPREAD = (np.arange(100) + np.random.default_rng(0).random(100) / 2) / 100
_TRUTHS = {"true": 1.0, "false": 0.0}
# Finds digits that a float would not preserve: leading zeros, a telephone number's plus, or 16 digits or
# more. It searches cells that are each preceded by a newline.
SPELLED_DIGITS = re.compile(r"(?m)\n(0\d|\+\d{7}|\d{16,}$)")
FLOAT_LIMIT = 2**53  # from here on, several integers share one float
OTHER_MARK = {".": ",", ",": "."}
GROUPED = {  # by thousands separator: digits grouped in threes, or in twos as in India
    mark: re.compile(
        rf"[-+−]?[1-9](\d{{0,2}}([{mark}]\d{{3}})+|\d?([{mark}]\d\d)+[{mark}]\d{{3}})([{other}]\d*)?"
    )
    for mark, other in OTHER_MARK.items()
}


class Percent(float):
    """A workbook's cell that shows a percentage, as the number shown."""

    def __str__(self) -> str:
        return f"{self:.15g}%"


def folded(text: str) -> str:
    """Normalise text for comparison, by Unicode NFKC and case folding."""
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


def is_error(cell: str) -> bool:
    """#DIV/0!, #SPILL! and the like, in any language."""
    return bool(_SPREADSHEET_ERROR.fullmatch(cell))


def is_missing(cell: str) -> bool:
    return cell.casefold() in _NO_VALUE or is_error(cell)


def is_text(cell: str) -> bool:
    return not is_missing(cell) and not is_number(cell)


def is_limit(cell: str) -> bool:
    """Whether the cell is a censored value, such as <0.5."""
    return bool(re.match(r"[<>≤≥]=? ?[.,]?\d", cell))


def cell_text(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    return "" if cell is None or cell != cell else str(cell).removesuffix(".0").removesuffix(" 00:00:00")


def as_text(cells: np.ndarray) -> np.ndarray:
    from pandas.api.types import infer_dtype  # too slow an import for data that has no tables

    if cells.dtype == object and infer_dtype(cells, skipna=False) == "string":
        return cells
    values = (cells.astype("M8[us]") if cells.dtype.kind == "M" else cells).tolist()
    return np.fromiter(map(str if cells.dtype.kind in "iu" else cell_text, values), object, len(cells))


def is_blank(cells: np.ndarray) -> np.ndarray:
    return cells == "" if cells.dtype == object else cells != cells


def whole_number(cell: str) -> int | None:
    """The integer in a cell such as 3, 3.0 or 3.000e+00, or else None."""
    if re.fullmatch(r"-?\d+([.,]0*)?|-?\d\.\d+e\+\d+", cell):
        cell = cell.replace(",", ".")
        return int(Decimal(cell)) if float(cell).is_integer() else None
    return None


def is_discrete(cells: np.ndarray) -> bool:
    """Whether a column holds words, dates or whole numbers, rather than fractional numbers."""
    if cells.dtype != object:
        return cells.dtype.kind != "f" or not (cells > np.floor(cells)).any()
    numbers = filter(is_number, set(as_text(cells)))
    return holds_words(cells) or all(
        cell.isalpha() or whole_number(bare(cell)) is not None for cell in numbers
    )


def some(cells: np.ndarray) -> np.ndarray:
    """A fixed sample of a column, of at most 200 cells. It is jittered so as not to follow periodic rows."""
    return cells if len(cells) <= 2 * len(_SPREAD) else cells[(_SPREAD * len(cells)).astype(int)]


def holds_words(cells: np.ndarray) -> bool:
    """Whether a column is words or dates, rather than numbers with some faults among them."""
    if cells.dtype != object:
        return False
    sample = as_text(some(cells))
    if not all(sample):
        sample = as_text(some(cells[cells != ""]))
    if 2 * sum(map(is_limit, sample)) > len(sample):
        return not any(map(is_number, set(as_text(cells))))
    numbers = [cell for cell in sample if is_number(cell) and not is_date(cell)]
    others = [cell for cell in sample if is_text(cell) or is_date(cell)]
    # A numeric column may be mostly "trace" or "not found", but it has few distinct texts of that kind.
    return len(others) > len(numbers) and 2 * len(set(others)) >= len(set(numbers))


def as_number(cell: str, decimal: str) -> float | None:
    """Parse a cell. NaN if it is missing, and None if it is not a number with this decimal mark."""
    if is_missing(cell) or cell.casefold() in _TRUTHS:
        return _TRUTHS.get(cell.casefold(), np.nan)
    grouping, cell = OTHER_MARK[decimal], cell if is_plain_number(cell) else bare(cell)
    plain = cell.replace(grouping, "") if GROUPED[grouping].fullmatch(cell) else cell
    if is_plain_number(plain) and grouping not in plain and plain.count(decimal) <= 1:
        return float(plain.replace(",", ".").replace("−", "-"))
    return None


def proven_mark(cell: str) -> str | None:
    """The decimal mark, if the cell shows it unambiguously. In 1,234 the comma may also group thousands."""
    digits = bare(cell)
    marks = re.findall("[.,]", digits) if is_plain_number(digits) else []
    is_grouped = bool(marks and GROUPED[marks[0]].fullmatch(digits))
    if len(marks) > 1:
        return OTHER_MARK[marks[0]] if is_grouped else None
    return marks[0] if marks and not is_grouped else None


def could_be_lists(cells: Collection[str], separator: str) -> bool:
    """Whether cells such as 1,3 could be multiple-choice answers rather than decimals.

    The evidence is that a number after the comma also occurs first or alone in some cell, as a choice would.
    """
    lists = [cell.split(",") for cell in cells if "," in cell]
    if not lists or not all(re.fullmatch(r"[1-9]\d?", part) for parts in lists for part in parts):
        return False
    tails = {parts[-1] for parts in lists}
    if tails != {"5"} and all(int(a) < int(b) for parts in lists for a, b in pairwise(parts)):
        return any(cell.partition(",")[0] in tails for cell in cells)
    # Halves, and lists out of order, are in doubt only where decimal commas are unusual.
    return separator == "," and 2 * len(tails.intersection(cells)) >= len(tails)
