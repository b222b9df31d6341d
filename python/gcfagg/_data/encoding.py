"""Categories, yes and no, dates and free text as features, the same way for old and new samples."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from . import dates
from .errors import DataError, listing, option
from .spelling import NO_VALUE, as_number, as_text, folded, is_number, is_text, some

_MOST_CATEGORIES = 50
_MOST_WORDS = 200
_FLAGS = {"yes": 1.0, "no": 0.0, "y": 1.0, "n": 0.0, "true": 1.0, "false": 0.0}
# Chinese and Japanese have no spaces, so there each character counts.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]{2,}")
_MEASUREMENT = re.compile(r"[<>≤≥~]?\s*[-+]?\d[\d.,]*\s*([^\W\d]|[°/²³*+%‰-]){0,6}")

Place = Callable[[int], str]  # says where a column's row is


@dataclass(frozen=True)
class Encoding:
    """How one column becomes features. Model files hold these fields."""

    column: str
    kind: str = "number"  # or flag, category, words, date, unused
    levels: list[str] = field(default_factory=list)  # the categories or words, one feature each
    day_first: bool | None = None

    @property
    def features(self) -> list[str]:
        if self.kind in ("number", "flag", "date"):
            return [self.column]
        return [f"{self.column}{'=' if self.kind == 'category' else ':'}{level}" for level in self.levels]

    def apply(self, cells: np.ndarray, place: Place) -> np.ndarray:
        """Samples x features. A category or word that has no feature leaves zeros."""
        if cells.dtype != object and self.kind in ("number", "flag", "date"):
            return cells[:, None]
        codes, distinct = pd.factorize(as_text(cells))
        if self.kind in ("category", "words", "unused"):
            column_of = {_key(level): j for j, level in enumerate(self.levels)}
            rows = np.zeros((len(distinct), len(self.levels)), bool)
            for i, cell in enumerate(distinct if self.levels else []):
                keys = _words(cell) if self.kind == "words" else [_key(cell)]
                rows[i, [column_of[key] for key in keys if key in column_of]] = True
            return rows[codes]
        if self.kind == "date":
            shown = dates.day_first(distinct)
            values = dates.parse(distinct, bool(self.day_first if shown is None else shown))
        else:
            values = np.array([_FLAGS.get(folded(cell), as_number(cell, ".")) for cell in distinct], float)
        for i in np.flatnonzero(np.isnan(values)).tolist() if self.kind != "flag" else []:
            if distinct[i].casefold() not in NO_VALUE:
                where = place(int((codes == i).argmax()))
                raise DataError(f"{where} has the text {distinct[i][:40]!r} where a {self.kind} belongs.")
        return values[codes, None]


@dataclass(frozen=True)
class Encoded:
    """How a view's matrix was made, and its text, which a fitted model will encode in its own way."""

    encodings: list[Encoding]
    texts: dict[int, np.ndarray]  # by the column's place in `encodings`

    def __getitem__(self, rows: slice | np.ndarray) -> Encoded:
        return Encoded(self.encodings, {j: cells[rows] for j, cells in self.texts.items()})

    def spread(self, ids: Sequence[object] | None, union: Sequence[object] | None) -> Encoded:
        """With the rows of `ids` put in the order of `union`."""
        if ids is None or union is None or list(ids) == list(union):
            return self
        row_of = {sample: row for row, sample in enumerate(ids)}
        rows = [row_of.get(sample, -1) for sample in union]
        return Encoded(self.encodings, {j: np.append(cells, "")[rows] for j, cells in self.texts.items()})

    def columns(self, matrix: np.ndarray) -> list[np.ndarray]:
        starts = np.cumsum([0, *(len(encoding.features) for encoding in self.encodings)])
        return [
            self.texts[j] if j in self.texts else matrix[:, starts[j]] for j in range(len(self.encodings))
        ]

    @property
    def features(self) -> list[str]:
        return [name for encoding in self.encodings for name in encoding.features]

    def notes(self, view: str) -> list[str]:
        named = {
            kind: listing(repr(encoding.column) for encoding in self.encodings if encoding.kind == kind)
            for kind in _KINDS_IN_WORDS
        }
        found = [f"{what} {named[kind]}" for kind, what in _KINDS_IN_WORDS.items() if named[kind]]
        return [f"In {view}: {'; '.join(found)}."] if found else []


_KINDS_IN_WORDS = {
    "category": "categories",
    "flag": "yes or no",
    "date": "dates",
    "words": "free text",
    "unused": "left out, as nearly every value differs,",
}


def holds_words(cells: np.ndarray) -> bool:
    """Whether a column of text is more than numbers with some faults among them."""
    if cells.dtype != object:
        return False
    sample = some(cells) if all(some(cells)) else some(cells[cells != ""])
    words = sum(is_text(cell) or dates.is_date(cell) for cell in sample)
    return words > sum(is_number(cell) and not dates.is_date(cell) for cell in sample)


def choose(column: str, cells: np.ndarray, place: Place, day_first: bool | None = None) -> Encoding:
    """The encoding that suits a column of text. It does not depend on the order of the rows."""
    counts = Counter(cells.tolist())
    counts.pop("", None)
    filled = sorted(cell for cell in counts if cell.casefold() not in NO_VALUE)
    if all(folded(cell) in _FLAGS for cell in filled):
        return Encoding(column, "flag")
    sample = some(np.array(filled, object))
    if np.mean(list(map(dates.is_date, sample))) > 0.5:
        shown = dates.day_first(filled) if day_first is None else day_first
        if shown is None and (cell := next(filter(dates.has_two_readings, filled), None)):
            raise DataError(
                f"{place(int((cells == cell).argmax()))}: {cell!r} could have the day or the month first. In "
                f"a file, give 'yes' or 'no' for {option('day_first')}; in pandas, use to_datetime."
            )
        return Encoding(column, "date", day_first=shown)
    repeats = len(counts) <= max(10, counts.total() / 2)
    has_units = np.mean([bool(_MEASUREMENT.fullmatch(cell)) for cell in sample]) > 0.5
    if has_units and (len(counts) > 20 or not repeats):
        cell = next(filter(is_text, filled))
        raise DataError(
            f"{place(int((cells == cell).argmax()))} has the text {cell[:40]!r} where a number belongs. "
            f"Write such values as plain numbers, or leave the column out with {option('ignore_columns')}."
        )
    is_a_choice = repeats and len(counts) <= 20 and list(counts.values()).count(1) <= len(counts) / 2
    phrases = [cell for cell in sample if " " in cell or not cell.isascii()]
    is_prose = np.mean([len(_WORD.findall(folded(cell))) for cell in phrases] or 0) > 2.5
    if is_prose and not is_a_choice and (words := _common_words(counts)):
        return Encoding(column, "words", words)
    return Encoding(column, "category", _categories(counts)) if repeats else Encoding(column, "unused")


def _key(cell: str) -> str:
    """Letter case, Unicode form and spacing make no new category, and 3 is 3.0."""
    number = as_number(cell, ".") if cell[-1:].isdigit() or cell.casefold() in ("true", "false") else None
    return " ".join(folded(cell).split()) if number is None else repr(number)


def _words(cell: str) -> set[str]:
    return set(_WORD.findall(folded(cell)))


def _commonest(counts: Mapping[str, int], most: int) -> list[str]:
    return sorted(sorted(counts, key=lambda name: (-counts[name], name))[:most])


def _categories(counts: Counter[str]) -> list[str]:
    usual: dict[str, str] = {}
    merged: Counter[str] = Counter()
    for cell in sorted(counts, key=lambda cell: (-counts[cell], cell)):
        merged[usual.setdefault(_key(cell), cell)] += counts[cell]
    return _commonest(merged, _MOST_CATEGORIES)


def _common_words(counts: Counter[str]) -> list[str]:
    texts: Counter[str] = Counter()
    for cell, count in counts.items():
        texts.update(_words(cell) if count == 1 else dict.fromkeys(_words(cell), count))
    most = 0.9 * counts.total()
    return _commonest({word: n for word, n in texts.items() if 2 <= n <= most}, _MOST_WORDS)


def encode(
    encodings: list[Encoding], columns: list[np.ndarray], place: Callable[[int, int], str]
) -> tuple[np.ndarray, Encoded]:
    """The matrix of features. `place` says where the cell in a column and row is."""
    if not any(encoding.features for encoding in encodings):
        raise DataError(
            f"{place(0, 0)} has text that differs in nearly every row, as names do, and its table has no "
            f"other feature. Leave the table out, or name the column in {option('id_column')}."
        )
    parts = [
        e.apply(cells, partial(place, j)) for j, (e, cells) in enumerate(zip(encodings, columns, strict=True))
    ]
    matrix = np.concatenate(parts, axis=1, dtype=float)
    if any(encoding.kind != "words" for encoding in encodings):  # an empty remark is no missing view
        blanks = ["", "NA"] if len(columns) > 1 else [""]
        empty = [pd.Series(c).isin(blanks) if c.dtype == object else np.isnan(c) for c in columns]
        matrix[np.all(empty, axis=0)] = np.nan
    return matrix, Encoded(encodings, {j: cells for j, cells in enumerate(columns) if cells.dtype == object})
