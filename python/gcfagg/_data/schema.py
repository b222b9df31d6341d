"""How data is read: each table's key, and each column's role, type, format and encoding."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from itertools import groupby
from pathlib import Path
from typing import Any

from .errors import DataError, aligned, listing

ROLES = ("key", "feature", "labels", "batch", "describe", "ignored")
FORMATS = {  # the formats that each column type allows
    "number": ("1234", "1234.5", "1234,5", "1,234.5", "1.234,5"),
    "date": ("day first", "month first"),
    "flag": (),
    "category": (),
    "words": (),
    "text": (),
}
ALL_RARE = "no value is in three rows"  # the `reason` of a column whose values are all too rare to encode
_VERSION = 1
_MOST_ALIKE = 12  # a longer run of columns with the same description is printed as one line
_WIDE = 100


@dataclass
class Column:
    """One column of a table. The inference rules fill in the fields that are None."""

    name: str
    role: str | None = None
    type: str | None = None
    format: str | None = None  # settles cells that have two readings, such as 1.234 and 01/02/2024
    unit: str | None = None
    stores_shares: bool | None = None  # it held a workbook's percentages, which store 15% as 0.15
    last_year: int | None = None  # the last year that a two-digit year can mean
    levels: list[str] | None = None  # the categories or words, one feature each
    inherited: bool | None = None  # from a model of format 1 or 2, and read as that release did
    reason: str = field(default="", compare=False)

    @property
    def features(self) -> list[str]:
        if self.type in ("number", "flag", "date"):
            return [self.name]
        return [f"{self.name}{'=' if self.type == 'category' else ':'}{level}" for level in self.levels or []]

    @property
    def is_in_view(self) -> bool:
        """Text that makes no feature stays with its view, to be written out beside the clusters."""
        return self.role == "feature" or (self.role == "ignored" and self.type == "text")


@dataclass
class TableSchema:
    name: str
    columns: list[Column] = field(default_factory=list)
    has_header: bool = True
    groups: dict[str, list[str]] = field(default_factory=dict)  # columns by view; if empty, one view
    other_columns: str = "infer"  # or "refuse" or "ignore": what to do with columns that are not listed
    below_header: list[str] = field(default_factory=list)  # the first words of its rows of units or questions

    def views(self) -> dict[str, list[Column]]:
        if not self.groups:
            columns = [column for column in self.columns if column.is_in_view]
            return {self.name: columns} if columns else {}
        named = {column.name: column for column in self.columns if column.is_in_view}
        views = {view: [named[name] for name in own if name in named] for view, own in self.groups.items()}
        return {view: columns for view, columns in views.items() if columns}


@dataclass(repr=False)
class Schema:
    """A record of each column's role, type and format, by which new files can be read in the same way.

    It prints as a table. `load` takes one, or the file that `save` wrote, as `schema`.

    Attributes:
        tables: Each table's `name` and `columns`, which have a `name`, `role`, `type` and `reason`.
        widths: Each view's number of features, by name.
        options: The options of `load` that concern whole files, such as `encoding` and `mask`.

    Examples:
        >>> from pathlib import Path
        >>> import gcfagg
        >>> _ = Path("sales.csv").write_text("id,spend,region\\na,9.5,10\\nb,2.5,20\\nc,4.5,10")
        >>> schema = gcfagg.load("sales.csv").schema
        >>> [(column.name, column.role) for column in schema.tables[0].columns]
        [('id', 'key'), ('spend', 'feature'), ('region', 'feature')]
        >>> schema.tables[0].columns[2].role = "ignored"
        >>> schema.save("schema.json")
        >>> gcfagg.load("sales.csv", schema="schema.json").column_names
        [['spend']]
    """

    tables: list[TableSchema] = field(default_factory=list)
    widths: dict[str, int] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as JSON, with a line for each column.

        Args:
            path: The file.
        """
        Path(path).write_text(_json_text(as_document(self)) + "\n", encoding="utf-8")

    def __repr__(self) -> str:
        rows = [row for table in self.tables for row in _rows(table)]
        in_tables = view_columns(self)
        for name, width in self.widths.items():
            if name not in in_tables:
                rows.append((name, f"all {width:,}", "feature", "number", "", "", "a matrix"))
        return "\n".join(
            aligned([("Table", "Column", "Role", "Type", "Format", "Encoding", "Reason"), *rows])
        )


def view_columns(schema: Schema) -> dict[str, list[Column]]:
    """For each view that comes from a table, the columns that it is made of."""
    return {name: columns for table in schema.tables for name, columns in table.views().items()}


def is_wide(columns: list[Column]) -> bool:
    """Whether the view has so many numeric columns, such as genes, that new data may have a different set."""
    return len(columns) >= _WIDE and all(column.type == "number" for column in columns)


def _rows(table: TableSchema) -> Iterator[tuple[str, ...]]:
    groups = {view: set(names) for view, names in table.groups.items()}

    def described(column: Column) -> tuple[str, ...]:
        views = [view for view, names in groups.items() if column.name in names]
        role = f"feature of {listing(views)}" if views and column.role == "feature" else column.role
        form = " ".join(str(part) for part in (column.format, column.unit, column.last_year) if part)
        return role or "", column.type or "", form, listing(column.levels or [], 3), column.reason

    for description, run in groupby(table.columns, described):
        names = [column.name for column in run]
        if len(names) > _MOST_ALIKE:
            names = [f"{names[0]} to {names[-1]} ({len(names):,})"]
        yield from ((table.name, name, *description) for name in names)


def as_document(schema: Schema) -> dict[str, Any]:
    def table_document(table: TableSchema) -> dict[str, Any]:
        columns = [{key: x for key, x in vars(own).items() if x is not None} for own in table.columns]
        return {key: x for key, x in vars(table).items() if key != "columns"} | {"columns": columns}

    tables = list(map(table_document, schema.tables))
    return {"gcfagg_schema": _VERSION, "options": schema.options, "widths": schema.widths, "tables": tables}


def _json_text(value: Any, indent: str = "") -> str:
    inner = indent + "  "
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + _json_text(item, inner) for item in value) + f"\n{indent}]"
    if isinstance(value, dict) and any(isinstance(value.get(key), list) for key in ("tables", "columns")):
        lines = (f'{inner}"{key}": {_json_text(item, inner)}' for key, item in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    return json.dumps(value, ensure_ascii=False)


def read_schema(given: Schema | str | os.PathLike[str]) -> Schema:
    """A validated copy of a schema, or the schema in a JSON file."""
    if isinstance(given, Schema):
        return from_document(as_document(given), "The schema")
    if not isinstance(given, str | os.PathLike):
        raise DataError(f"schema= takes a Schema or the path of one, not {type(given).__name__}.")
    try:
        document = json.loads(Path(given).expanduser().read_bytes())
    except (ValueError, RecursionError) as error:
        raise DataError(f"{given} is not valid JSON: {error}.") from error
    return from_document(document, str(given))


def from_document(document: Any, where: str) -> Schema:
    if not isinstance(document, dict) or not {"gcfagg_schema", "tables"} & set(document):
        raise DataError(f"{where} is not a schema. `gcfagg inspect DATA --save-schema FILE` writes one.")
    if document.get("gcfagg_schema", _VERSION) != _VERSION:
        raise DataError(
            f"{where} is not a schema of version {_VERSION}. If a newer gcfagg wrote it, upgrade."
        )
    schema = _built(Schema, {key: value for key, value in document.items() if key != "gcfagg_schema"}, where)
    schema.tables = [_table(table, where) for table in schema.tables]
    return schema


def _table(document: Any, where: str) -> TableSchema:
    table = _built(TableSchema, document, f"{where}, table")
    where = f"{where}, table {table.name!r}"
    _check_choice(table.other_columns, ("infer", "refuse", "ignore"), f"{where}: other_columns")
    table.columns = [_column(column, where) for column in table.columns]
    if len(keys := [column.name for column in table.columns if column.role == "key"]) > 1:
        raise DataError(f"{where} has the keys {listing(keys)}. Give all but one the role ignored.")
    grouped = {name for names in table.groups.values() for name in names}
    features = {column.name for column in table.columns if column.role == "feature"}
    if unlisted := grouped - {column.name for column in table.columns}:
        raise DataError(
            f"{where}: its groups name {listing(sorted(unlisted))}, which its columns do not list."
        )
    if grouped and features - grouped:
        raise DataError(
            f"{where}: add the features {listing(sorted(features - grouped))} to one of its groups."
        )
    return table


def _column(document: Any, where: str) -> Column:
    column = _built(Column, document, f"{where}, column")
    where = f"{where}, column {column.name!r}"
    _check_choice(column.role, ROLES, f"{where}: the role")
    _check_choice(column.type, tuple(FORMATS), f"{where}: the type")
    if column.role == "feature" and column.type == "text":
        raise DataError(f"{where}: the type text makes no feature. Choose category or words.")
    if formats := FORMATS[column.type or "text"]:
        _check_choice(column.format, formats, f"{where}: the format of a {column.type}")
    else:  # a format or unit is left over from before the type was edited
        column.format = column.unit = None
    if column.type not in ("category", "words"):
        column.levels = None
    return column


def _check_choice(value: str | None, allowed: tuple[str, ...], what: str) -> None:
    if value is not None and value not in allowed:
        raise DataError(f"{what} must be one of {listing(map(repr, allowed))}, not {value!r}.")


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


_KINDS = {  # for each field that is not text: its description in errors, and its test
    "tables": ("a list", lambda x: isinstance(x, list)),
    "columns": ("a list", lambda x: isinstance(x, list)),
    "options": ("an object", lambda x: isinstance(x, dict)),
    "widths": (
        "a number for each view",
        lambda x: isinstance(x, dict) and {int} >= set(map(type, x.values())),
    ),
    "groups": (
        "a list of names for each view",
        lambda x: isinstance(x, dict) and all(map(_is_texts, x.values())),
    ),
    "levels": ("a list of texts, each once", lambda x: _is_texts(x) and len(set(x)) == len(x)),
    "below_header": ("a list of texts", _is_texts),
    "last_year": ("a year", lambda x: type(x) is int and 1800 <= x <= 2200),
    **dict.fromkeys(
        ("has_header", "stores_shares", "inherited"), ("true or false", lambda x: isinstance(x, bool))
    ),
}


def _built(kind: type, document: Any, where: str) -> Any:
    """Build the dataclass `kind` from a JSON object, checking the names and types of its fields."""
    known = [own.name for own in fields(kind)]
    if not isinstance(document, Mapping) or ("name" in known and document.get("name") is None):
        raise DataError(f'{where} {str(document)[:40]} must be an object with a "name".')
    where = f"{where} {document['name']!r}" if "name" in document else where
    given = {key: value for key, value in document.items() if value is not None}
    for key, value in given.items():
        if key not in known:
            raise DataError(f"{where} has the unknown field {key!r}. The fields are {listing(known)}.")
        what, is_right = _KINDS.get(key, ("text", lambda x: isinstance(x, str)))
        if not is_right(value):
            raise DataError(f"{where}: {key} must be {what}, not {str(value)[:40]}.")
    return kind(**given)
