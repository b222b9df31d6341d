"""A table's feature columns as one view, or as the views into which the user groups them."""

from __future__ import annotations

from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial

import numpy as np

from ..._data.encoding import Encoding, choose, encode, holds_words
from ..._data.errors import DataError, listing, option
from ..._data.spelling import folded
from ..options import Options
from ..variable import Variable
from .columns import Columns
from .numbers import decimal_mark, to_numbers
from .table import UNCALCULATED

_BLOCK_ROWS = 2048  # turned within the cache


def feature_variable(whole: Variable, columns: Columns, chosen: list[int], options: Options) -> Variable:
    table = columns.table
    names = [table.header[j] if table.header else "" for j in chosen]
    worded = {j for j in chosen if _is_worded(columns, j)}
    decimal = options.decimal if not table.is_typed else None
    decimal = decimal or decimal_mark(table, [j for j in chosen if j not in worded])
    cells = [
        np.asarray(table.written(j), object) if j in worded else to_numbers(table, j, decimal) for j in chosen
    ]
    whole = replace(whole, transposed=table.transposed)
    if not worded and table.dates.isdisjoint(chosen):
        matrix = np.empty((len(table), len(chosen)))
        for rows in (slice(start, start + _BLOCK_ROWS) for start in range(0, len(table), _BLOCK_ROWS)):
            matrix[rows] = np.array([column[rows] for column in cells]).T
        just_counted = any(names == [str(j + start) for j in range(len(names))] for start in (0, 1))
        header = names if table.header else None
        return replace(whole, value=matrix, columns=None if just_counted else header, header=header)
    encodings = []
    for j, name, column in zip(chosen, names, cells, strict=True):
        name = name or f"column{j + 1}"
        if j in worded:
            place = partial(table.place, j=j)
            encodings.append(columns.known.get(j) or choose(name, column, place, options.day_first))
        else:
            encodings.append(Encoding(name, "date" if j in table.dates else "number"))
    matrix, encoded = encode(encodings, cells, lambda k, row: table.place(row, chosen[k]))
    return replace(whole, value=matrix, columns=encoded.features, encoded=encoded)


def _is_worded(columns: Columns, j: int) -> bool:
    """Words under no heading are more likely the classes, so they are a feature only by the user's word."""
    table, cells = columns.table, columns.table.columns[j]
    if j in columns.known and j not in table.dates:
        return columns.known[j].kind != "date" or cells.dtype == object
    return (
        bool(table.column_name(j) or j in columns.kept) and holds_words(cells) and UNCALCULATED not in cells
    )


def find_groups(tables: list[Columns], options: Options, notes: list[str]) -> None:
    """Each group is a view, made of some columns of one table."""
    for name, patterns in options.groups.items():
        found = {c: [_matching(c, pattern) for pattern in patterns] for c in tables}
        holders = [columns for columns, matches in found.items() if all(matches)]
        if not holders and options.expected:
            continue  # the model will say whether it can do without
        if len(holders) != 1:
            absent = [p for i, p in enumerate(patterns) if not any(matches[i] for matches in found.values())]
            known = dict.fromkeys(c.table.column_key(j) for c in tables for j in c.features)
            fault = (
                f"no table has a feature {absent[0]!r}. The choices are {listing(known, 30)}"
                if absent
                else "its columns must be in one table, and only one. Write them as TABLE:COLUMN"
            )
            raise DataError(f"In {option('groups')}, for the view {name!r}: {fault}.")
        holders[0].groups[name] = list(dict.fromkeys(j for matches in found[holders[0]] for j in matches))
    for columns in (columns for columns in tables if columns.groups):
        grouped = {j for group in columns.groups.values() for j in group}
        if others := [columns.table.column_key(j) for j in columns.features if j not in grouped]:
            notes.append(f"{columns.table.title}: left out {listing(others, 40)}, as in no group.")


def _matching(columns: Columns, pattern: str) -> list[int]:
    table, features = columns.table, set(columns.features)
    if named := [j for j in columns.named(pattern) if j in features]:
        return named
    pattern = folded(pattern.removeprefix(f"{table.name}:"))
    return [
        j for j in columns.features if fnmatchcase(folded((table.header or [""] * table.width)[j]), pattern)
    ]
