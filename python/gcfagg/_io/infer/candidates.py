"""A column that may hold sample ids, and whether two such columns name the same samples."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from ..._data import names
from ..._data.dates import is_date
from ..._data.spelling import folded
from ..formats.sheet import Sheet

GIVEN, NAMED, FIRST, SHARED, ROW_NUMBERS = range(5)  # kinds of evidence for a key, strongest first


@dataclass(eq=False)
class Candidate:
    sheet: Sheet
    j: int
    evidence: int
    only_counts: bool = False  # it merely numbers the rows, and so does not identify the samples

    @cached_property
    def heading(self) -> str:
        return folded(self.sheet.heading(self.j))

    @cached_property
    def ids(self) -> list[str]:
        return self.sheet.text(self.j).tolist()

    @cached_property
    def distinct(self) -> set[str]:
        return set(self.ids)

    @property
    def is_unique(self) -> bool:
        return len(self.distinct) == len(self.ids)

    @cached_property
    def numbers(self) -> list[int]:
        """The ids as integers, or an empty list unless all of them are digits."""
        are_digits = all(map(str.isdecimal, self.ids)) and max(map(len, self.ids), default=0) < 100
        return list(map(int, self.ids)) if are_digits else []

    @cached_property
    def start(self) -> int | None:
        """0 or 1 if the column numbers the rows consecutively from there, and otherwise None."""
        first = self.numbers[0] if self.numbers else None
        return (
            first if first in (0, 1) and self.numbers == list(range(first, first + len(self.ids))) else None
        )

    @cached_property
    def are_dates(self) -> bool:
        return all(map(is_date, self.ids[:10]))

    @cached_property
    def may_coincide(self) -> bool:
        """Whether the values are serial numbers or dates, which unrelated tables may share by chance."""
        is_serial = self.numbers and max(self.numbers) - min(self.numbers) < 2 * len(self.distinct)
        return bool(is_serial) or self.are_dates

    def share_if_equal(self, other: Candidate) -> None:
        """Reuse the other's list and set of ids if they are equal, as is common, to hash them only once."""
        if self.evidence < SHARED and other.evidence < SHARED and self.ids == other.ids:
            self.ids, self.distinct = other.ids, other.distinct

    def overlaps(self, other: Candidate) -> bool:
        if self.sheet is other.sheet:
            return False
        return self.ids == other.ids or 2 * len(self.distinct & other.distinct) > min(
            len(self.distinct), len(other.distinct)
        )

    def is_alike(self, other: Candidate) -> bool:
        """Whether a value that occurs in both columns means the same thing in each."""
        if self.heading == other.heading and (self.heading or self.ids == other.ids):
            return True
        if not (self.may_coincide or other.may_coincide):
            return not self.numbers or min(self.evidence, other.evidence) < SHARED
        if SHARED in (self.evidence, other.evidence):
            return self.are_dates and self.ids == other.ids
        return names.name_one_thing(self.heading, other.heading)

    def joins(self, other: Candidate) -> bool:
        """Whether the two columns name the same samples, and not by chance."""
        is_one_distinct = any(len(own.distinct) >= 0.9 * len(own.ids) for own in (self, other))
        return is_one_distinct and self.overlaps(other) and self.is_alike(other)

    def __str__(self) -> str:
        return f"{self.sheet.column_text(self.j)} of {self.sheet.title}"
