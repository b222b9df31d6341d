"""What the rules work on: the tables that are read together, and what is decided of each so far."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..._data.encoding import Encoded, encode
from ..._data.schema import Column, TableSchema
from ..._data.spelling import folded
from ..formats.sheet import Sheet
from ..options import Options
from ..variable import Variable, matching
from .candidates import Candidate

KEPT = "named in keep_columns"
ENOUGH_ROWS = 5  # with fewer, any column can look like ids or classes


@dataclass(eq=False)
class Table:
    sheet: Sheet
    columns: list[Column] = field(default_factory=list)  # one for each of the sheet's
    known: TableSchema | None = None  # what a schema says of it
    known_places: list[int] = field(default_factory=list)  # of that one's columns
    views: dict[str, list[int]] = field(default_factory=dict)  # the columns of each, in order
    candidates: list[Candidate] = field(default_factory=list)  # for its key
    key: Candidate | None = None
    is_view: bool = True  # and not a list of the samples' classes

    @classmethod
    def of(cls, sheet: Sheet) -> Table:
        names = sheet.header or [""] * sheet.width
        return cls(sheet, [Column(name or f"column{j + 1}") for j, name in enumerate(names)])

    @property
    def ids(self) -> list[str] | None:
        return self.key.ids if self.key else None

    def having(self, *roles: str | None) -> list[int]:
        return [j for j, column in enumerate(self.columns) if column.role in roles]

    def undecided(self) -> list[int]:
        return self.having(None)

    def unlisted(self) -> list[int]:
        """The open columns that no schema lists."""
        return sorted(set(self.undecided()) - set(self.known_places))

    def order(self) -> list[int]:
        """That of the schema by which it is read, and else its own."""
        return list(dict.fromkeys([*self.known_places, *range(self.sheet.width)]))

    def decide(self, places: Iterable[int], role: str, reason: str) -> None:
        """An earlier decision stands."""
        for column in (self.columns[j] for j in places):
            if column.role is None:
                column.role, column.reason = role, reason

    def position(self, j: int) -> str:
        return "last" if j == self.sheet.width - 1 else "first" if j == 0 else ""

    def word(self, j: int) -> str:
        """What an option calls the column."""
        return self.sheet.heading(j) or self.position(j) or f"column{j + 1}"

    def choice(self, j: int) -> str:
        """The same, for this table alone: 'last' would mean the last column of every table."""
        return f"'{self.sheet.name}:{self.word(j)}'"

    def named(self, wanted: str) -> list[int]:
        """The columns that an option means by COLUMN or TABLE:COLUMN."""
        sheet, names = self.sheet, [column.name for column in self.columns]
        owner, _, column = wanted.rpartition(":")
        if owner in (sheet.name, sheet.path.name, str(sheet.path)) and wanted not in names:
            wanted = column
        for spell in (str, folded):
            if found := [j for j, name in enumerate(names) if spell(name) == spell(wanted)]:
                return found
        ends = {"first": [0], "last": [sheet.width - 1]}
        return ends.get(wanted) or [j for j in range(sheet.width) if self.word(j) == wanted]

    def encode(self, view: str) -> tuple[np.ndarray, Encoded | None]:
        places = self.views[view]
        columns, cells = [self.columns[j] for j in places], [self.sheet.columns[j] for j in places]
        return encode(columns, cells, lambda k, row: self.sheet.place(places[k], row))

    def schema(self) -> TableSchema:
        order = self.order()
        groups = {view: [self.columns[j].name for j in own] for view, own in self.views.items()}
        is_whole = self.views == {self.sheet.name: [j for j in order if self.columns[j].is_in_view]}
        return TableSchema(
            self.sheet.name,
            [self.columns[j] for j in order],
            has_header=self.sheet.header is not None,
            groups={} if is_whole else groups,
            other_columns="refuse",
            below_header=self.sheet.below,
        )


@dataclass
class Job:
    """Tables are read together, for one often settles what another leaves open."""

    tables: list[Table]
    options: Options
    notes: list[str]
    array_shapes: Sequence[tuple[int, ...]] = ()  # of the matrices in other files

    @property
    def array_lengths(self) -> set[int]:
        """The numbers of samples that those allow."""
        return {n for shape in self.array_shapes for n in shape}

    def run(self, rules: Sequence[Callable[[Job], None]]) -> Job:
        for rule in rules:
            rule(self)
        return self

    def others(self, table: Table) -> list[Table]:
        return [other for other in self.tables if other is not table]

    def is_chosen(self, table: Table) -> bool:
        return any(matching([stand_in(table.sheet)], wanted) for wanted in self.options.views)

    def fits_widths(self, spare: int = 0) -> bool:
        """Whether the views have as many features as the caller expects, so that none is second-guessed."""
        expected = Counter(self.options.widths or [])
        found = Counter(len(own.having(None, "feature")) - spare for own in self.tables if own.is_view)
        return bool(expected) and (expected <= found or found <= expected)

    def shared_headings(self, table: Table) -> list[int]:
        """The open columns that another table has too, if they are too few to be its measurements."""
        elsewhere = {folded(name) for other in self.others(table) for name in other.sheet.header or []}
        shared = [j for j in table.undecided() if folded(table.columns[j].name) in elsewhere]
        shared = [j for j in shared if table.sheet.heading(j)]
        return shared if len(shared) <= 3 else []


def stand_in(sheet: Sheet) -> Variable:
    """For asking whether an option names the table."""
    return Variable(sheet.name, path=sheet.path, is_file=True)
