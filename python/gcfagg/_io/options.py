"""The options of `load`, in one spelling each."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .._data.errors import DataError, listing, option
from .._data.schema import Schema, view_columns

NONE = "none"
# A schema's columns hold what the other options said.
_OF_WHOLE_FILES = ("views", "labels", "batch", "mask", "fold", "layer", "samples_in", "header", "encoding")


@dataclass(frozen=True, kw_only=True)
class Options:
    views: list[str]
    labels: str | None
    batch: str | None
    groups: dict[str, list[str]]
    mask: str | None
    fold: int | None
    layer: list[str]
    id_column: str | None
    ignore_columns: list[str]
    keep_columns: list[str]
    header: bool | None
    decimal: str | None
    day_first: bool | None
    last_year: int | None
    encoding: str | None
    samples_in: str | None
    widths: list[int] | None
    inherited: bool  # from a model of format 1 or 2, whose files are read as its release read them
    schema: Schema
    remembered: set[str]  # the options that only the schema gives, which these files may have no use for
    named_files: list[Path] = field(default_factory=list)  # not those found in a folder
    # Where labels, batch or mask names a file: its path, and the VARIABLE of FILE:VARIABLE or ''.
    side_files: dict[str, tuple[Path, str]] = field(default_factory=dict)

    @classmethod
    def parse(cls, arguments: Mapping[str, Any], schema: Schema) -> Options:
        """From arguments of `load`, which win over the schema's options unless they are None."""
        known = [own.name for own in fields(cls)]
        known = known[: known.index("schema")]
        if unknown := set(schema.options) - set(known):
            raise DataError(
                f"The schema has the unknown option {min(unknown)!r}. The options are {listing(known, 30)}."
            )
        batches = [c.name for table in schema.tables for c in table.columns if c.role == "batch"]
        stored = {"batch": next(iter(batches), None), "widths": _source_widths(schema)} | schema.options
        stored = {
            name: value for name, value in stored.items() if value is not None and arguments.get(name) is None
        }
        given = {**arguments, **stored}
        return cls(
            views=_name_list(given.get("views")),
            labels=_name_or_none(given.get("labels"), "labels"),
            batch=_name_or_none(given.get("batch"), "batch"),
            groups=_groups(given.get("groups")),
            mask=_name_or_none(given.get("mask"), "mask"),
            fold=_whole_number(given.get("fold"), "fold"),
            layer=_name_list(given.get("layer")),
            id_column=_name_or_none(given.get("id_column"), "id_column"),
            ignore_columns=_name_list(given.get("ignore_columns")),
            keep_columns=_name_list(given.get("keep_columns")),
            header=_yes_or_no(given.get("header"), "header"),
            decimal=_one_of(given.get("decimal"), "decimal", ".", ","),
            day_first=_yes_or_no(given.get("day_first"), "day_first"),
            last_year=_whole_number(given.get("last_year"), "last_year"),
            encoding=_name_or_none(given.get("encoding"), "encoding"),
            samples_in=_one_of(given.get("samples_in"), "samples_in", "rows", "columns"),
            widths=None if given.get("widths") is None else list(given["widths"]),
            inherited=bool(given.get("inherited")),
            schema=schema,
            remembered=set(stored),
        )

    def for_new_files(self) -> dict[str, Any]:
        """What was said of whole files, as JSON holds it. Side files are of these samples alone."""
        given = {name: getattr(self, name) for name in _OF_WHOLE_FILES if name not in self.side_files}
        given["header"] = {True: "yes", False: "no", None: None}[self.header]
        given["inherited"] = self.inherited or None
        return {name: value for name, value in given.items() if value not in (None, [])}

    @cached_property
    def text_columns(self) -> set[str | None]:
        """The headings under which digits must stay as they were written."""
        columns = (column for table in self.schema.tables for column in table.columns)
        return {self.id_column, *(column.name for column in columns if column.type != "number")}

    def is_side_file(self, path: Path) -> bool:
        return any(path == side for side, _ in self.side_files.values())


def _source_widths(schema: Schema) -> list[int] | None:
    """How many columns each view has in its file."""
    columns = view_columns(schema)
    return [len(columns[name]) if name in columns else width for name, width in schema.widths.items()] or None


def _items(value: Any) -> Sequence[Any]:
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


def _whole_number(value: Any, name: str) -> int | None:
    if value is not None and not str(value).removeprefix("-").isdecimal():
        raise DataError(f"{option(name)} takes a whole number, not {value!r}.")
    return None if value is None else int(value)


def _name_list(value: str | Sequence[str] | None) -> list[str]:
    return [part.strip() for item in _items(value) for part in str(item).split(",") if part.strip()]


def _groups(value: Mapping[str, Any] | str | Sequence[str] | None) -> dict[str, list[str]]:
    """From a dict, or from words such as spend=food,rent."""
    if isinstance(value, Mapping):  # in a list, a name may hold a comma
        pairs = [
            (name, _name_list(own) if isinstance(own, str) else list(map(str, own)))
            for name, own in value.items()
        ]
    else:
        words = [word.partition("=") for word in ([value] if isinstance(value, str) else value or [])]
        pairs = [(name.strip(), _name_list(columns)) for name, _, columns in words]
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


def _one_of(value: str | None, name: str, *allowed: str) -> str | None:
    if value is not None and value not in allowed:
        raise DataError(f"{option(name)} must be {' or '.join(map(repr, allowed))}, not {value!r}.")
    return value


def _yes_or_no(value: bool | str | None, name: str) -> bool | None:
    """Numbers are refused: header=0 means yes to pandas, and would mean no here."""
    if value is None or isinstance(value, bool | np.bool_):
        return value
    return _one_of(value, name, "yes", "no") == "yes"
