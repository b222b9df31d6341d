"""Dates as features: days since 1970-01-01, in UTC where a time zone is given."""

import re
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_TIME = r"([T ,] ?\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([AP]M)? ?(Z|UTC|[-+]\d\d:?(\d\d)?)?)?"
_ISO = re.compile(rf"[12]\d{{3}}-(0\d|1[012])(-\d\d{_TIME})?", re.IGNORECASE)
_EITHER_ORDER = re.compile(rf"([0-3]?\d)([-/.])([0-3]?\d)\2([12]\d{{3}}|\d\d){_TIME}", re.IGNORECASE)
_ONE_ORDER = re.compile(
    rf"([12]\d{{3}}[-/.]\d\d?[-/.]\d\d?|([a-z]{{3,9}},? )?(\d\d?[-. ]+{_MONTH}[-, ]+(\d\d)?\d\d"
    rf"|{_MONTH} (\d\d?(st|nd|rd|th)?,? )?\d{{4}})){_TIME}",
    re.IGNORECASE,
)


def is_date(cell: str) -> bool:
    return bool(_ISO.fullmatch(cell) or _EITHER_ORDER.fullmatch(cell) or _ONE_ORDER.fullmatch(cell))


def day_first(cells: Iterable[str]) -> bool | None:
    """Whether the day comes before the month, if some date shows it."""
    found = [match for match in map(_EITHER_ORDER.fullmatch, cells) if match]
    shown = {int(match[1]) > 12 for match in found if max(int(match[1]), int(match[3])) > 12}
    return max(shown) if shown else True if any(match[2] == "." for match in found) else None


def has_two_readings(cell: str) -> bool:
    match = _EITHER_ORDER.fullmatch(cell)
    return match is not None and int(match[1]) != int(match[3])


def parse(cells: Iterable[str], is_day_first: bool) -> np.ndarray:
    """NaN for what is not a date."""
    texts = pd.Series(
        [_year_first(cell, is_day_first) if is_date(cell) else None for cell in cells], dtype=object
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas remarks on formats that it had to guess
        return days(pd.to_datetime(texts, format="mixed", utc=True, errors="coerce"))


def _year_first(cell: str, is_day_first: bool) -> str:
    """Left to itself, pandas would swap the day and month of only those dates that do not fit."""
    if not (match := _EITHER_ORDER.fullmatch(cell)):
        return cell
    day, month = map(int, (match[1], match[3]) if is_day_first else (match[3], match[1]))
    year = int(match[4]) + (0 if len(match[4]) == 4 else 2000 if int(match[4]) < 50 else 1900)
    return f"{year}-{month:02}-{day:02}{match[5] or ''}" if month <= 12 else ""


def days(times: Any) -> np.ndarray:
    """Of a Series of times or of durations."""
    values = (times.dt.tz_convert(None) if isinstance(times.dtype, pd.DatetimeTZDtype) else times).to_numpy()
    values = values.astype("M8[us]") - np.datetime64(0, "us") if values.dtype.kind == "M" else values
    return values / np.timedelta64(1, "D")


def date_text(day: float) -> str:
    return str(np.datetime64(int(np.floor(day)), "D")) if abs(day) < 1e7 else ""
