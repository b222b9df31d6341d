"""Variables: the named values found in files, which may become views, labels or masks."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from .._data.alignment import Source
from .._data.errors import DataError, listing, option, shape_text
from .._data.matrices import is_numeric
from .._data.schema import Column
from .._data.spelling import folded


@dataclass(frozen=True)
class Unreadable:
    """Stands for a value that cannot be data here, such as a MATLAB object."""

    kind: str


@dataclass(eq=False, kw_only=True)
class Variable(Source):
    """A named value in a file: an array, a sparse matrix, a list (a MATLAB cell array) or `Unreadable`."""

    path: Path
    key: str = ""  # its name inside the file
    role: str = ""  # one of the roles that roles.py describes
    is_file: bool = False  # it is the whole content of its file, so the user meant it to be used
    is_turned: bool = False  # its file has the samples in columns
    position: str = ""  # "first" or "last" for a table's first or last column
    column: Column | None = None  # its entry in the schema, for a column of labels, batches or outcomes
    cell: Variable | None = None

    @property
    def is_table(self) -> bool:
        """Whether the rows are known to be the samples, as in a table or single-cell data."""
        return self.origin in ("table", "modality")

    @property
    def short_name(self) -> str:
        """The name without the prefix of the file or struct that holds the variable."""
        return self.name if self.is_file else re.split(r"[:.]", self.name)[-1]

    def items(self) -> list[Variable]:
        """The items of a cell array, or else the variable itself."""
        if not isinstance(self.value, list):
            return [self]
        return [
            replace(self, name=f"{self.name}{{{i}}}", value=item, cell=self)
            for i, item in enumerate(self.value, 1)
        ]

    def __str__(self) -> str:
        if isinstance(self.value, Unreadable):
            return f"{self.name} ({self.value.kind})"
        if isinstance(self.value, list):
            return f"{self.name} (cell of {len(self.value)})"
        return f"{self.name} ({shape_text(self.value.shape) if is_numeric(self.value) else 'text'})"


def matching(variables: list[Variable], wanted: str) -> list[Variable]:
    """The variables that a user means by a name, a file's name, or `cell{i}`."""
    for spell in (str, folded):
        for spellings in (
            lambda v: [v.name],
            lambda v: [v.path.name, v.path.stem, str(v.path)] if v.is_file else [],
            lambda v: _inside(v.path, v.key),
            lambda v: _inside(v.path, v.position),
        ):
            if found := [v for v in variables if spell(wanted) in map(spell, spellings(v))]:
                return found
    if item := re.fullmatch(r"(.+)[{](\d+)[}]", wanted):
        number = int(item[2])
        return [v.items()[number - 1] for v in matching(variables, item[1]) if 0 < number <= len(v.items())]
    return []


def _inside(path: Path, key: str) -> list[str]:
    return [key, f"{path.name}:{key}", f"{path.stem}:{key}", f"{path}:{key}"] if key else []


def require(variables: list[Variable], wanted: str, option_name: str) -> list[Variable]:
    if found := matching(variables, wanted):
        return found
    raise DataError(
        f"{option(option_name)} names '{wanted}', but the data holds only {listing(variables, 30)}."
    )


def having(variables: list[Variable], *roles: str) -> list[Variable]:
    return [variable for variable in variables if variable.role in roles]


def several(candidates: Iterable[object], what: str, option_name: str) -> DataError:
    or_none = "" if option_name in ("views", "batch") else ", or give 'none'"
    return DataError(
        f"Several {what} could be the {option_name}: {listing(candidates)}. "
        f"Choose with {option(option_name)}{or_none}."
    )
