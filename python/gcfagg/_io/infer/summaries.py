"""Detecting rows of totals, means and the like by their values, which works in any language."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable

import numpy as np

from ..._blocks import dense_blocks
from ..._data.spelling import as_number, as_text, proven_mark, some
from .table import ENOUGH_ROWS

_SUMMARY_WORD = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)
_STATISTIC_WORD = re.compile(r"(min(imum)?|max(imum)?|median|sd|std|count|n)[.:]?", re.IGNORECASE)
_MOST_AT_THE_END = 6
# A summary row's chance of matching by accident must be below these: if its id is odd, and if it is not.
_CHANCE_IF_ODD, _CHANCE_OTHERWISE = 0.02, 1e-5


def is_summary_word(name: str) -> bool:
    return bool(_SUMMARY_WORD.fullmatch(name))


def summary_rows(columns: list[np.ndarray], names: np.ndarray, rows: np.ndarray, odd: list[int]) -> list[int]:
    """The summary rows: among `odd`, whose ids break the pattern, or else at the table's end."""
    if not odd:
        return _at_the_end(columns, names, rows)
    numbers = _Numbers(columns)
    body, found = np.setdiff1d(rows, odd), list[int]()
    whole = _Statistics(numbers, body, with_ranks=True)
    for i, row in enumerate(odd):
        chance = whole.chance(row)
        parts = [body[(body < row) & (body > (odd[i - 1] if i else -1))]]  # for a subtotal
        if i >= len(odd) - _MOST_AT_THE_END:  # a sample's id may stand out too
            parts.append(np.setdiff1d(rows[rows < row], found))
        for part in parts if chance >= _CHANCE_IF_ODD else []:
            chance = min(chance, _Statistics(numbers, part).chance(row))
        is_named = chance < np.inf and (is_summary_word(names[row]) or _STATISTIC_WORD.fullmatch(names[row]))
        # Odd rows below the table's final summary are taken for statistics of other kinds.
        if chance < _CHANCE_IF_ODD or is_named or (found and len(body) and found[-1] > body[-1]):
            found.append(row)
    return found


def _at_the_end(columns: list[np.ndarray], names: np.ndarray, rows: np.ndarray) -> list[int]:
    """The summary rows at the table's end. A quick test on two columns rules out most tables."""
    counts = range(min(_MOST_AT_THE_END, len(rows) - 2), 0, -1)
    probes = [_values(columns[j])[rows] for j in {len(columns) // 2, len(columns) - 1}]
    counts_left = [count for count in counts if any(_may_sum_up(probe, count) for probe in probes)]
    numbers = _Numbers(columns if counts_left else [])
    for count in counts_left:
        chance = _Statistics(numbers, rows[:-count]).chance(rows[-count])
        is_named = chance < np.inf and is_summary_word(names[rows[-count]])
        if is_named or (chance < _CHANCE_OTHERWISE and len(rows) - count >= ENOUGH_ROWS):
            return rows[-count:].tolist()
    return []


def _may_sum_up(values: np.ndarray, count: int) -> bool:
    body = values[:-count][~np.isnan(values[:-count])]
    distances = abs(values[-count] - body.sum() / np.array([1, max(1, len(body))]))
    return bool(distances.min() <= _rounding(values[-count:][:1])[0])


def _rounding(values: np.ndarray) -> np.ndarray:
    """Half a unit of each value's last digit."""
    digits = np.array([len(np.format_float_positional(value).partition(".")[2]) for value in values])
    return 0.5001 * 10.0**-digits + 1e-7 * abs(values)


def _values(cells: np.ndarray) -> np.ndarray:
    if cells.dtype == object:
        mark = next(filter(None, map(proven_mark, as_text(some(cells)))), ".")
        cells = np.array([as_number(cell, mark) if isinstance(cell, str) else cell for cell in cells], float)
    return np.where(np.isfinite(cells), cells, np.nan)


class _Numbers:
    """A table's columns as floats of one type, which are copied only a few at a time."""

    def __init__(self, columns: list[np.ndarray]) -> None:
        self.columns = [_values(cells) if cells.dtype == object else cells for cells in columns]
        self.dtype = np.result_type(np.float16, *(_values(cells[:1]).dtype for cells in self.columns))

    def by_column(self, summary: Callable[[np.ndarray, slice], np.ndarray], rows: np.ndarray) -> np.ndarray:
        """Apply `summary(values, columns)` to `rows` of each block of columns, and join on the last axis."""
        found = []
        for part in dense_blocks(len(self.columns), max(1, len(rows))):
            body = np.array([cells[rows] for cells in self.columns[part]], self.dtype)
            found.append(summary(_values(body).T, part))
        return np.concatenate(found, axis=-1)


def _usual_statistics(body: np.ndarray, with_ranks: bool) -> np.ndarray:
    """The statistics that a summary may hold, one per row. Sum, mean and standard deviation come first."""
    count = (body == body).sum(axis=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # about columns without values
        mean, deviation = np.nanmean(body, axis=0), np.nanstd(body, axis=0, ddof=1)
        known = [mean * count, mean, deviation, deviation * np.sqrt(1 - 1 / count)]
        if with_ranks:
            quartiles = np.nanquantile(body, [0, 0.25, 0.5, 0.75, 1], axis=0)
            known += [*quartiles, count, deviation**2, deviation / np.sqrt(count)]
    return np.array(known)


class _Statistics:
    def __init__(self, numbers: _Numbers, rows: np.ndarray, *, with_ranks: bool = False) -> None:
        self.numbers, self.rows = numbers, rows
        self.known = numbers.by_column(lambda body, _: _usual_statistics(body, with_ranks), rows)
        self.mean, self.deviation = self.known[1:3]

    def chance(self, place: int) -> float:
        """The probability that a sample matches a statistic as closely as row `place`; inf for no match."""
        row = self.numbers.by_column(lambda body, _: body[0], np.array([place]))
        rounding = _rounding(row)
        telling = (row == row) & ((self.deviation > 0) | (abs(row - self.mean) > rounding))
        either = np.where(abs(row - self.known[0]) < abs(row - self.mean), self.known[0], self.mean)
        best = np.inf
        for statistic in (*self.known, either):
            agrees = telling & (abs(row - statistic) <= rounding)
            if agrees.any() and agrees.sum() >= 0.8 * telling.sum():
                # Among counts and ratings, a sample may well have the usual value in every column.
                recurs = self.numbers.by_column(lambda body, part: (body == row[part]).any(axis=0), self.rows)
                rare = agrees & ~((row % 1 == 0) & recurs) & (row != 0)
                deviation = np.maximum(self.deviation, rounding)
                chances = 2 * rounding / deviation / (1 + ((statistic - self.mean) / deviation) ** 4)
                best = min(best, chances[rare].clip(0, 1).prod() if 2 * rare.sum() >= agrees.sum() else 1)
        return best
