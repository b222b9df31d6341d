"""Dates as features: days since 1970-01-01, in UTC where a time zone is given."""

import re
import warnings
from collections.abc import Iterable

import numpy as np

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_TIME = r"([T ,] ?\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([AP]M)? ?(Z|UTC|[-+]\d\d:?(\d\d)?)?)?"
_ISO = re.compile(rf"[12]\d{{3}}-(0\d|1[012])(-\d\d{_TIME})?", re.IGNORECASE)
_EITHER_ORDER = re.compile(rf"([0-3]?\d)([-/.])([0-3]?\d)\2([12]\d{{3}}|\d\d){_TIME}", re.IGNORECASE)
_ONE_ORDER = re.compile(
    rf"([12]\d{{3}}[-/.]\d\d?[-/.]\d\d?|([a-z]{{3,9}},? )?(\d\d?[-. ]+{_MONTH}[-, ]+(\d\d)?\d\d"
    rf"|{_MONTH} (\d\d?(st|nd|rd|th)?,? )?\d{{4}})){_TIME}",
    re.IGNORECASE,
)
_NO_DATE = re.compile(
    rf"((9999|0001|0000)[-/.]\d\d?[-/.]\d\d?|\w+[-/. ]+\w+[-/., ]+(9999|0001|0000)){_TIME}", re.IGNORECASE
)
_SHORT_YEAR = re.compile(r"(?:[A-Za-z]+,? )?\d\d?[-/. ]+(?:\d\d?|[A-Za-z]+)[-/., ]+(\d\d)(?!\d)")
# Spreadsheets read two digits as a year up to 2029 or, on newer systems, up to 2049.
LAST_SURE_YEAR, LAST_YEAR = 2029, 2049


def is_date(cell: str) -> bool:
    return bool(_ISO.fullmatch(cell) or _EITHER_ORDER.fullmatch(cell) or _ONE_ORDER.fullmatch(cell))


def day_first(cells: Iterable[str]) -> bool | None:
    """Whether the day precedes the month, or None if no date shows it. Dots, as in 1.2.24, mean day first."""
    found = [match for match in map(_EITHER_ORDER.fullmatch, cells) if match]
    shown = {int(match[1]) > 12 for match in found if max(int(match[1]), int(match[3])) > 12}
    return max(shown) if shown else True if any(match[2] == "." for match in found) else None


def has_two_readings(cell: str) -> bool:
    match = _EITHER_ORDER.fullmatch(cell)
    return match is not None and int(match[1]) != int(match[3])


def is_no_date(cell: str) -> bool:
    """Whether the cell is a placeholder date such as 9999-12-31, a database's "no end" or "never"."""
    return bool(_NO_DATE.fullmatch(cell))


def short_year(cell: str) -> re.Match[str] | None:
    """Match a date that has a two-digit year. Group 1 is the year."""
    return _SHORT_YEAR.match(cell)


def parse(cells: Iterable[str], is_day_first: bool, last_year: int | None) -> np.ndarray:
    """Days since 1970, or NaN for a cell that is not a date.

    Without `last_year`, pandas chooses the century of a two-digit year in a date that names its month.
    """
    import pandas as pd  # imported late, so that callers of `is_date` do not wait for it

    texts = [_in_full(cell, is_day_first, last_year) if is_date(cell) else None for cell in cells]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas remarks on formats that it had to guess
        times = pd.to_datetime(pd.Series(texts, dtype=object), format="mixed", utc=True, errors="coerce")
    return days(times.dt.tz_convert(None).to_numpy())


def full_year(digits: str, last_year: int | None) -> int:
    last = last_year or LAST_YEAR
    return last - (last - int(digits)) % 100


def _in_full(cell: str, is_day_first: bool, last_year: int | None) -> str:
    """Expand a two-digit year, and rewrite a numeric date as year-month-day.

    pandas would otherwise choose the order cell by cell, swapping day and month only where they do not fit.
    """
    if (year := short_year(cell)) and (last_year or _EITHER_ORDER.fullmatch(cell)):
        cell = f"{cell[: year.start(1)]}{full_year(year[1], last_year)}{cell[year.end(1) :]}"
    if not (match := _EITHER_ORDER.fullmatch(cell)):
        return cell
    day, month = map(int, (match[1], match[3]) if is_day_first else (match[3], match[1]))
    return f"{match[4]}-{month:02}-{day:02}{match[5] or ''}" if month <= 12 else ""


def days(times: np.ndarray) -> np.ndarray:
    return (times.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def date_text(day: float) -> str:
    return str(np.datetime64(int(np.floor(day)), "D")) if abs(day) < 1e7 else ""
