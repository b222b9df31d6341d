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
    columns: list[Column] = field(default_factory=list)  # one for each column of the sheet
    known: TableSchema | None = None  # the schema's table that this one matches
    known_places: list[int] = field(default_factory=list)  # the indices of the columns that `known` lists
    views: dict[str, list[int]] = field(default_factory=dict)  # each view's column indices, in order
    candidates: list[Candidate] = field(default_factory=list)  # the columns that could be the key
    key: Candidate | None = None
    is_view: bool = True  # False for a table of labels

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
        """The undecided columns that the schema does not list."""
        return sorted(set(self.undecided()) - set(self.known_places))

    def order(self) -> list[int]:
        """The column indices in the schema's order. A short schema leaves them in the sheet's order."""
        every = range(self.sheet.width)
        is_short = self.known and self.known.other_columns == "infer" and len(self.known_places) < len(every)
        return list(every if is_short else dict.fromkeys([*self.known_places, *every]))

    def decide(self, places: Iterable[int], role: str, reason: str) -> None:
        """Give these columns a role and a reason, unless they have a role already."""
        for column in (self.columns[j] for j in places):
            if column.role is None:
                column.role, column.reason = role, reason

    def position(self, j: int) -> str:
        return "last" if j == self.sheet.width - 1 else "first" if j == 0 else ""

    def word(self, j: int) -> str:
        """The name by which an option can refer to the column."""
        return self.sheet.heading(j) or self.position(j) or f"column{j + 1}"

    def choice(self, j: int) -> str:
        """The column as 'TABLE:COLUMN', for messages: a bare 'last' would mean that of every table."""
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
    """The tables that are read together, since one often resolves an ambiguity in another."""

    tables: list[Table]
    options: Options
    notes: list[str]
    array_shapes: Sequence[tuple[int, ...]] = ()  # of the matrices in other files
    empty: list[Table] = field(default_factory=list)  # tables of the schema that have no rows here

    @property
    def array_lengths(self) -> set[int]:
        """The possible numbers of samples of the matrices in other files."""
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
        """Whether the views have the expected widths, in which case no feature is suspected to be a label.

        `spare` is the number of extra columns to expect in each table.
        """
        expected = Counter(self.options.widths or [])
        found = Counter(len(own.having(None, "feature")) - spare for own in self.tables if own.is_view)
        return bool(expected) and (expected <= found or found <= expected)

    def shared_headings(self, table: Table) -> list[int]:
        """The undecided columns whose headings another table has too. None if over three: those are data."""
        elsewhere = {folded(name) for other in self.others(table) for name in other.sheet.header or []}
        shared = [j for j in table.undecided() if folded(table.columns[j].name) in elsewhere]
        shared = [j for j in shared if table.sheet.heading(j)]
        return shared if len(shared) <= 3 else []


def stand_in(sheet: Sheet) -> Variable:
    """A placeholder variable for the sheet, to test with `matching` whether an option names it."""
    return Variable(sheet.name, path=sheet.path, is_file=True)
