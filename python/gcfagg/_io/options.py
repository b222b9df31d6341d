"""The options of `load`, in one spelling each."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._data.errors import DataError, option

if TYPE_CHECKING:
    from .._data.encoding import Encoding

NONE = "none"
_LAYOUT = (
    *("views", "labels", "mask", "fold", "layer", "groups", "samples_in"),
    *("id_column", "ignore_columns", "keep_columns", "header", "decimal", "day_first", "encoding"),
)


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
    absent_ok: list[str]  # of those two, the columns that a model remembers and new files need not have
    header: bool | None
    decimal: str | None
    day_first: bool | None
    encoding: str | None
    samples_in: str | None
    widths: list[int] | None
    expected: list[list[Encoding]]  # for a fitted model's new samples, its views' named columns
    named_files: list[Path] = field(default_factory=list)  # not those found in a folder
    # Where labels, batch or mask names a file: its path, and the VARIABLE of FILE:VARIABLE or ''.
    side_files: dict[str, tuple[Path, str]] = field(default_factory=dict)

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Options:
        """From arguments of `load`. One that is absent counts as None."""
        fold, widths = given.get("fold"), given.get("widths")
        return cls(
            views=_name_list(given.get("views")),
            labels=_name_or_none(given.get("labels"), "labels"),
            batch=_name_or_none(given.get("batch"), "batch"),
            groups=_groups(given.get("groups")),
            expected=given.get("expected") or [],
            day_first=_yes_or_no(given.get("day_first"), "day_first"),
            mask=_name_or_none(given.get("mask"), "mask"),
            fold=None if fold is None else int(fold),
            layer=_name_list(given.get("layer")),
            id_column=_name_or_none(given.get("id_column"), "id_column"),
            ignore_columns=_name_list(given.get("ignore_columns")),
            keep_columns=_name_list(given.get("keep_columns")),
            absent_ok=_name_list(given.get("absent_ok")),
            header=_yes_or_no(given.get("header"), "header"),
            decimal=_one_of(given.get("decimal"), "decimal", ".", ","),
            encoding=given.get("encoding"),
            samples_in=_one_of(given.get("samples_in"), "samples_in", "rows", "columns"),
            widths=None if widths is None else list(widths),
        )

    def for_new_files(self) -> dict[str, Any]:
        """What was said of the files' layout, as JSON holds it. Side files are of these samples alone."""
        given = {name: getattr(self, name) for name in _LAYOUT if name not in self.side_files}
        for name in ("header", "day_first"):
            given[name] = {True: "yes", False: "no"}.get(given[name])
        return {name: value for name, value in given.items() if value not in (None, [], {})}

    def is_side_file(self, path: Path) -> bool:
        return any(path == side for side, _ in self.side_files.values())


def _name_list(value: str | Sequence[str] | None) -> list[str]:
    items = [] if value is None else value if isinstance(value, list | tuple) else [value]
    return [part.strip() for item in items for part in str(item).split(",") if part.strip()]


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
