"""Rows that are not samples: units, footnotes, and summaries such as totals in any language."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain, takewhile

import numpy as np

from ..._data import names
from ..._data.encoding import holds_words
from ..._data.errors import DataError, listing
from ..._data.spelling import as_number, is_number, is_text, proven_mark, some
from .layout import is_remark
from .table import UNCALCULATED, Table

_SUMMARY_WORD = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)
_STATISTIC_WORD = re.compile(r"(min(imum)?|max(imum)?|median|sd|std|count|n)[.:]?", re.IGNORECASE)
_TOP_ROWS, _LAST_ROWS = 4, 12
_COLUMNS = 30  # enough to tell a summary
# How unlikely the agreement must be, for a row whose id stands out and for one whose id says nothing.
_CHANCE_IF_ODD, _CHANCE_OTHERWISE = 3e-3, 1e-5


def drop_other_rows(tables: list[Table], notes: list[str]) -> None:
    found = {table: _other_rows(table) for table in tables}
    keys = {table: _key(table) for table in tables}
    for table, rows in found.items():
        key, others = keys[table], [other for other in tables if other is not table]
        # What another table has as a sample is one.
        for other in others if rows else []:
            if key is not None and (theirs := keys[other]) is not None and holds_words(other.columns[theirs]):
                samples = set(np.delete(other.columns[theirs], found[other])) - {""}
                rows = [row for row in rows if table.columns[key][row] not in samples or _sums_up(table, row)]
        if rows:
            places = (f"{table.lines[row]} ({_first_words(table, row)!r})" for row in rows)
            notes.append(f"{table.title}: left out {table.line_word} {listing(places, 40)}, as not samples.")
        found[table] = rows
    for table, rows in found.items():
        if rows:
            table.keep_lines(np.delete(table.lines, rows))
        for row in range(len(table))[-_LAST_ROWS:] if table.width > 1 else []:
            if _sums_up(table, row) and (row == len(table) - 1 or row in _odd_rows(table.columns[0])):
                word = table.columns[0][row]
                raise DataError(f"{table.place(row, 0)}: the row, '{word}', is not a sample. Remove it.")


def _sums_up(table: Table, row: int) -> bool:
    return bool(_SUMMARY_WORD.fullmatch(str(table.columns[0][row])))


def _first_words(table: Table, row: int) -> str:
    return next((cells[row][:30] for cells in table.columns if cells.dtype == object and cells[row]), "")


def _key(table: Table) -> int | None:
    """The column in which a row says what it is."""
    texts = {j: cells for j, cells in enumerate(table.columns) if cells.dtype == object}
    named = [j for j in texts if names.is_id_column(table.column_name(j))]
    first = named or [j for j in texts if j == 0]
    worded = (j for j in first if any(map(is_text, [*texts[j][:_TOP_ROWS], *texts[j][-_LAST_ROWS:]])))
    others = (j for j in list(texts)[:_COLUMNS] if holds_words(texts[j]))
    numbered = [j for j in named if not names.is_running_number(table.column_name(j))]
    return next(chain(worded, numbered, others, first), None)


def _other_rows(table: Table) -> list[int]:
    key, n = _key(table), len(table)
    numeric = [j for j, cells in enumerate(table.columns) if cells.dtype != object or not holds_words(cells)]
    numeric = [j for j in numeric if j != key and j not in table.dates] or [j for j in numeric if j == key]
    numeric = numeric[:: len(numeric) // _COLUMNS + 1]
    if not numeric or n < 2:
        return []
    words = np.full(n, "", object) if key is None else table.columns[key]

    def has_no_number(row: int) -> bool:
        cells = (table.columns[j][row] for j in numeric)
        return not any(is_number(cell) if isinstance(cell, str) else cell == cell for cell in cells)

    def has_words(row: int) -> bool:
        cells = (table.columns[j][row] for j in numeric)
        return any(isinstance(cell, str) and is_text(cell) and cell != UNCALCULATED for cell in cells)

    def is_heading(row: int) -> bool:
        """Units, or in a turned table what was a second column of the features' names or numbers."""
        is_named_ids = names.is_id_column(words[row]) or names.is_feature_heading(words[row])
        if has_no_number(row):
            return has_words(row) or is_named_ids or is_remark(words[row])
        return table.transposed and (is_named_ids or names.is_position_heading(words[row]))

    def is_footnote(row: int) -> bool:
        is_worded = has_words(row) or is_remark(_first_words(table, row)) or _sums_up(table, row)
        return has_no_number(row) and (is_worded or row in odd)

    odd = _odd_rows(words) if key is not None else []
    most = min(n - 1, 2 * _TOP_ROWS if table.transposed else _TOP_ROWS)
    rows = list(takewhile(is_heading, range(most))) if table.header else []
    rows += takewhile(is_footnote, range(n - 1, max(len(rows), n - 1 - 2 * _LAST_ROWS), -1))
    if table.header and key is not None and table.header[key]:  # as where files were joined end to end
        rows += [row for row in np.flatnonzero(words == table.header[key]).tolist() if has_no_number(row)]
    odd = [row for row in odd if row not in rows]
    has_coded_ids = all(
        re.search(r"\d", word) and is_text(word) for word in some(words)[_TOP_ROWS:-_LAST_ROWS][:20]
    )
    if odd or not (has_coded_ids and re.search(r"\d", words[-1]) and is_text(words[-1])):
        rest = np.delete(np.arange(n), rows)
        rows += _summaries(table, numeric, rest, odd, may_be_mean=key is not None and holds_words(words))
    return sorted(set(rows))


def _odd_rows(words: np.ndarray) -> list[int]:
    """Where the ids follow a pattern, such as s1 or 2041, the few rows that break it."""
    n, shape = len(words), re.compile(r"\d+")
    sample = [shape.sub("0", word) for word in some(words)]
    usual = {own for own in set(sample) if "0" in own and sample.count(own) > min(3, len(sample) / 4)}
    if sum(own in usual for own in sample) < min(len(sample) / 2, len(sample) - _LAST_ROWS) or not usual:
        return [row for row in range(n)[-_LAST_ROWS:] if _SUMMARY_WORD.fullmatch(words[row])]
    rows = {*range(n)[:_TOP_ROWS], *range(n)[-_LAST_ROWS:]}
    if re.search(r"\n[^\d\n]*\n", "\n".join(words)):
        rows |= {row for row, word in enumerate(words) if not shape.search(word)}
    odd = (row for row in rows if shape.sub("0", words[row]) not in usual and not is_number(words[row]))
    return sorted(odd)[-200:]


def _summaries(
    table: Table, numeric: list[int], rest: np.ndarray, odd: list[int], may_be_mean: bool
) -> list[int]:
    def values(j: int) -> np.ndarray:
        if (cells := table.columns[j]).dtype != object:
            return cells.astype(float)
        decimal = table.decimal or next(filter(None, map(proven_mark, some(cells))), ".")
        return np.array([as_number(cell, decimal) for cell in cells], float)

    if not odd and not any(
        _ends_like_a_summary(values(j)[rest]) for j in {numeric[len(numeric) // 2], numeric[-1]}
    ):
        return []
    matrix = np.column_stack([values(j) for j in numeric])
    matrix[~np.isfinite(matrix)] = np.nan
    for rows, are_odd in _candidates(rest, odd):
        body = np.setdiff1d(rest, rows)
        if len(body) < (2 if are_odd else 5):
            continue
        whole = _Statistics(matrix[body])
        chances = [whole.chances(matrix[row]) for row in rows]
        for i, row in enumerate(rows if are_odd else []):  # a subtotal covers the rows since the one before
            above = body[(body < row) & (body > (rows[i - 1] if i else -1))]
            if not chances[i] and len(above) > 1:
                chances[i] = _Statistics(matrix[above]).chances(matrix[row])
        # Below a summary, rows whose ids stand out are summaries of kinds that are not known here.
        closes_table = are_odd and rows[0] > body[-1]
        if not (all(chances) or (closes_table and chances[0])):
            continue
        telling = None if are_odd else {"sum", "deviation", "deviation of all", *["mean"] * may_be_mean}
        best = [
            min([1, *(p for name, p in own.items() if not telling or name in telling)]) for own in chances
        ]
        chance = np.prod(best) if are_odd else min(best)
        is_named = _sums_up(table, rows[0]) or (
            are_odd and _STATISTIC_WORD.fullmatch(_first_words(table, rows[0]))
        )
        if chance < (_CHANCE_IF_ODD if are_odd else _CHANCE_OTHERWISE) or is_named:
            return rows
    return []


def _candidates(rest: np.ndarray, odd: list[int]) -> Iterator[tuple[list[int], bool]]:
    """Sets of rows that could sum up all the others, the largest first. A sample's id may stand out too."""
    yield from (
        (odd[-k:], True) for k in sorted({len(odd), *range(min(len(odd), _LAST_ROWS))} - {0}, reverse=True)
    )
    yield from ((odd[:k], True) for k in range(min(len(odd) - 1, _TOP_ROWS), 0, -1))
    if not odd:
        yield from ((rest[-k:].tolist(), False) for k in range(min(len(rest), _LAST_ROWS), 0, -1))


def _ends_like_a_summary(column: np.ndarray) -> bool:
    """A quick look at a column, which spares most tables the rest."""
    column = column[np.isfinite(column)]
    total, squares = column.sum(), column @ column
    for k in range(1, min(len(column) - 4, _LAST_ROWS + 1)):
        last, n = column[-k:], len(column) - k
        mean = (total - last.sum()) / n
        variance = max(0, (squares - last @ last) / n - mean**2)
        known = np.array([mean * n, mean, variance**0.5, (variance * n / (n - 1)) ** 0.5])
        if (abs(last[:, None] - known) <= _rounding(last)[:, None]).any():
            return True
    return False


def _rounding(values: np.ndarray) -> np.ndarray:
    """Half a unit of each value's last digit."""
    digits = [len(np.format_float_positional(value).partition(".")[2]) for value in values]
    return 0.5001 * 10.0 ** -np.array(digits) + 1e-7 * abs(values)


class _Statistics:
    def __init__(self, body: np.ndarray) -> None:
        self.usable = (body == body).sum(axis=0) > 1
        self.body = body = body[:, self.usable]
        count, self.deviation = (body == body).sum(axis=0), np.nanstd(body, axis=0, ddof=1)
        quantiles = np.nanquantile(body, [0, 0.25, 0.5, 0.75, 1], axis=0).reshape(5, -1)
        self.known = {
            "sum": np.nansum(body, axis=0),
            "mean": np.nanmean(body, axis=0),
            "deviation": self.deviation,
            "deviation of all": np.nanstd(body, axis=0),
            "variance": self.deviation**2,
            "variance of all": np.nanvar(body, axis=0),
            "error": self.deviation / np.sqrt(count),
            "count": count,
            **{f"quartile {i}": quantile for i, quantile in enumerate(quantiles)},
        }

    def chances(self, row: np.ndarray) -> dict[str, float]:
        """For each statistic that the row shows but for rounding, the chance of a sample as near."""
        row, found = row[self.usable], {}
        rounding = _rounding(row)
        telling = (row == row) & ((self.deviation > 0) | (row != self.known["mean"]))
        # Among counts and ratings, a sample may well have the usual value in every column.
        is_coarse = (row == np.round(row)) & ~(self.body % 1 > 0).any(axis=0)
        is_ordinary = (row == np.round(row)) & (self.body == row).any(axis=0)
        is_nearer_sum = abs(row - self.known["sum"]) < abs(row - self.known["mean"])
        either = np.where(is_nearer_sum, self.known["sum"], self.known["mean"])
        for name, statistic in (*self.known.items(), ("sum or mean", either)):
            distance = abs(row - statistic)
            agrees = telling & (distance <= rounding)
            if agrees.any() and agrees.sum() >= 0.8 * telling.sum():
                as_near = (abs(self.body - statistic) <= distance).mean(axis=0)
                chance = np.maximum(as_near, distance / np.maximum(self.deviation, 1e-300)).clip(1e-3, 1)
                gap = np.maximum(self.deviation, abs(statistic - self.known["mean"]))
                chance = np.where(
                    is_coarse, np.maximum(chance, (self.deviation / (gap**2 + 1e-300)).clip(0, 1) / 8), chance
                )
                is_sample = is_ordinary[agrees].mean() > 0.5
                found[name] = 1 if is_sample else float(chance[agrees & ~is_ordinary & (row != 0)].prod())
        return found
