"""Validating and normalising the options of `load`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import numpy as np

from .._data.errors import DataError, listing, option
from .._data.names import as_list
from .._data.schema import Schema, view_columns
from .._data.spelling import folded
from .sizes import SizeLimit

NONE = "none"
# The roles of variables that are not views. Each is also the name of the option that assigns it.
BESIDE_VIEWS = ("labels", "batch", "describe", "mask")
# The options that a schema stores as such. The effect of the others is recorded in its columns.
_OF_WHOLE_FILES = ("views", *BESIDE_VIEWS, "fold", "layer", "samples_in", "header", "encoding")


def _names(value: Any, name: str) -> list[str]:
    items = [] if value is None else value if isinstance(value, list | tuple) else [value]
    return [part.strip() for item in items for part in str(item).split(",") if part.strip()]


def _whole_number(value: Any, name: str) -> int | None:
    if value is not None and not str(value).removeprefix("-").isdecimal():
        raise DataError(f"{option(name)} takes a whole number, not {value!r}.")
    return None if value is None else int(value)


def _groups(value: Mapping[str, Any] | str | Sequence[str] | None, _: str) -> dict[str, list[str]]:
    """Parse `groups` from a dict, or from strings such as spend=food,rent."""
    if isinstance(value, Mapping):  # in a list, a name may hold a comma
        pairs = [
            (name, _names(own, name) if isinstance(own, str) else list(map(str, own)))
            for name, own in value.items()
        ]
    else:
        words = [word.partition("=") for word in ([value] if isinstance(value, str) else value or [])]
        pairs = [(name.strip(), _names(columns, name)) for name, _, columns in words]
    groups = {str(name): columns for name, columns in pairs}
    if len(groups) < len(pairs) or not all(groups) or not all(groups.values()):
        raise DataError(f"{option('groups')} takes each view once, with its columns, as in spend=food,rent.")
    return groups


def _name_or_none(value: object, name: str) -> str | None:
    if value is None:
        return None
    if value is False:
        return NONE
    if not isinstance(value, str | os.PathLike):
        raise DataError(f"{option(name)} takes a name or a path, not {type(value).__name__}.")
    text = os.fspath(value)
    return NONE if text.casefold() == NONE else text


def _one_name_or_several(value: object, name: str) -> str | list[str] | None:
    names = list(dict.fromkeys(filter(None, (_name_or_none(item, name) for item in as_list(value)))))
    return names if len(names) > 1 else next(iter(names), None)


def _one_of(value: str | None, name: str, allowed: tuple[str, ...]) -> str | None:
    if value is not None and value not in allowed:
        raise DataError(f"{option(name)} must be {' or '.join(map(repr, allowed))}, not {value!r}.")
    return value


def _yes_or_no(value: bool | str | None, name: str) -> bool | None:
    """Numbers are refused: header=0 means yes to pandas, and would mean no here."""
    if value is None or isinstance(value, bool | np.bool_):
        return value
    return _one_of(value, name, ("yes", "no")) == "yes"


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `load`. Each is annotated with the function that validates and normalises its value."""

    views: Annotated[list[str], _names]
    labels: Annotated[str | None, _name_or_none]
    batch: Annotated[str | list[str] | None, _one_name_or_several]
    describe: Annotated[str | list[str] | None, _one_name_or_several]
    groups: Annotated[dict[str, list[str]], _groups]
    mask: Annotated[str | None, _name_or_none]
    fold: Annotated[int | None, _whole_number]
    layer: Annotated[list[str], _names]
    id_column: Annotated[str | None, _name_or_none]
    ignore_columns: Annotated[list[str], _names]
    keep_columns: Annotated[list[str], _names]
    header: Annotated[bool | None, _yes_or_no]
    decimal: Annotated[str | None, partial(_one_of, allowed=(".", ","))]
    day_first: Annotated[bool | None, _yes_or_no]
    last_year: Annotated[int | None, _whole_number]
    encoding: Annotated[str | None, _name_or_none]
    samples_in: Annotated[str | None, partial(_one_of, allowed=("rows", "columns"))]
    widths: Annotated[list[int] | None, lambda value, _: None if value is None else list(value)]
    inherited: Annotated[bool, lambda value, _: bool(value)]  # from a model of format 1 or 2
    schema: Schema
    limit: SizeLimit  # from the argument max_bytes, never from a schema
    remembered: set[str]  # the options that come from the schema, which may not apply to these files
    named_files: list[Path] = field(default_factory=list)  # the paths as given, not a folder's contents
    # By role, where its option names a file: the path, and the VARIABLE of FILE:VARIABLE or ''.
    side_files: dict[str, tuple[Path, str]] = field(default_factory=dict)

    @classmethod
    def parse(cls, arguments: Mapping[str, Any], schema: Schema) -> Options:
        """From arguments of `load`, which win over the schema's options unless they are None."""
        if unknown := set(schema.options) - set(_PARSERS):
            known = listing(_PARSERS, 30)
            raise DataError(f"The schema has the unknown option {min(unknown)!r}. The options are {known}.")
        columns = (column for table in schema.tables for column in table.columns)
        batches = list({folded(own.name): own.name for own in columns if own.role == "batch"}.values())
        stored = {"batch": batches or None, "widths": _source_widths(schema)} | schema.options
        stored = {
            name: value for name, value in stored.items() if value is not None and arguments.get(name) is None
        }
        given = {**arguments, **stored}
        parsed = {name: parse(given.get(name), name) for name, parse in _PARSERS.items()}
        return cls(
            **parsed, schema=schema, limit=SizeLimit(arguments.get("max_bytes")), remembered=set(stored)
        )

    def for_new_files(self) -> dict[str, Any]:
        """The options to store in the schema, as JSON, without side files, which fit only these samples."""
        given = {name: getattr(self, name) for name in _OF_WHOLE_FILES if name not in self.side_files}
        given["header"] = {True: "yes", False: "no", None: None}[self.header]
        given["inherited"] = self.inherited or None
        return {name: value for name, value in given.items() if value not in (None, [])}

    @cached_property
    def text_columns(self) -> set[str]:
        """The headings under which digits are read as text at once, which spares reading them again."""
        columns = (column for table in self.schema.tables for column in table.columns)
        keys = (name.rpartition(":")[2] for name in _names(self.id_column, "id_column"))
        return {*keys, *(column.name for column in columns if column.type != "number")}

    def wanted(self, role: str) -> list[str]:
        """The names that the option for that role gives. Only batch and describe may give several."""
        return [name for name in as_list(getattr(self, role)) if name != NONE]

    def wanted_in_side_file(self, role: str) -> list[str]:
        """The VARIABLE of each FILE:VARIABLE."""
        return [name.rpartition(":")[2] for name in self.wanted(role)] if self.side_files[role][1] else []

    def is_side_file(self, path: Path) -> bool:
        return any(path == side for side, _ in self.side_files.values())


_PARSERS = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(Options, include_extras=True).items()
    if hasattr(hint, "__metadata__")
}


def _source_widths(schema: Schema) -> list[int] | None:
    """How many columns each view has in its file."""
    columns = view_columns(schema)
    return [len(columns[name]) if name in columns else width for name, width in schema.widths.items()] or None
