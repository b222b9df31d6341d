"""Outcomes: the columns that `describe` names, typed like features and aligned with the samples."""

from __future__ import annotations

from collections import Counter
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from .._data import Views
from .._data.alignment import are_rows_in_another_order, positions, rows_of
from .._data.blank_rows import given_ids, given_rows
from .._data.encoding import FLAGS, category_key, encode
from .._data.errors import DataError, listing, option
from .._data.matrices import dense, is_matrix
from .._data.names import by_name
from .._data.schema import Schema
from .._data.spelling import NO_LABEL, folded, is_error
from .formats.sheet import Sheet
from .infer import FOR_OUTCOMES, Job, Table
from .infer.types import categories
from .options import Options
from .variable import Variable, having, matching

OTHER = "(other)"
_BLANK = NO_LABEL - {"none"}  # "none" is a real answer, as in "complications: none"


def outcome_values(table: Table, j: int, notes: list[str]) -> np.ndarray:
    """A column's values: floats for numbers and text for categories, with NaN for blanks."""
    sheet, column = table.sheet, table.columns[j]
    if column.type == "category":
        return _categories(sheet.text(j), _blanks(table, j, notes))
    if column.type not in ("number", "flag"):
        what = "dates" if column.type == "date" else "text that differs in nearly every row"
        raise DataError(
            f"{sheet.where}: {sheet.column_text(j)} holds {what}, but {option('describe')} takes numbers or "
            f"categories. To leave the column out, name it in {option('ignore_columns')}."
        )
    numbers = encode([column], [sheet.columns[j]], lambda _, row: sheet.place(j, row))[0][:, 0]
    if np.isinf(numbers).any():
        raise DataError(f"{sheet.place(j, int(np.isinf(numbers).argmax()))} is infinite, and has no mean.")
    return _as_answers(numbers, sheet.text(j)) if sheet.columns[j].dtype == object else numbers


def _as_answers(numbers: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Turn a yes/no or true/false column back into text, in its commonest spellings. Others stay numbers."""
    counts = Counter(cells[~np.isnan(numbers)].tolist())
    if not counts or not all(folded(cell) in FLAGS for cell in counts):
        return numbers
    spelling = {FLAGS[folded(cell)]: cell for cell, _ in reversed(counts.most_common())}
    return pd.Series(numbers).map(spelling).to_numpy(object)


def _blanks(table: Table, j: int, notes: list[str]) -> set[str]:
    """The cells that mean no outcome, in a column of categories.

    NA may be North America or R's blank, and nothing in a text file tells which: the others may be EU and AS,
    or CR and PD. A format with blanks of its own has no need of NA for them.
    """
    sheet, kept = table.sheet, list(table.columns[j].levels or [])
    kept += ["NA"] if sheet.kind in ("DataFrame", "Parquet") else []
    blanks = {cell for cell in set(sheet.text(j)).difference(kept) if cell.casefold() in _BLANK}
    if words := sorted(blanks - {""}):
        notes.append(
            f"{sheet.title}: {sheet.column_text(j)} counts as blank where it has "
            f"{listing(map(repr, words))}. To keep such a value, give the column the type category in "
            f"{option('schema')}, and list the value in its levels."
        )
    return blanks


def _categories(cells: np.ndarray, blanks: set[str]) -> np.ndarray:
    """Each cell's category. Rare ones may be names and are pooled, but not the rarer of two answers."""
    codes, distinct = pd.factorize(cells)
    sizes = zip(distinct, np.bincount(codes).tolist(), strict=True)
    counts = Counter({cell: n for cell, n in sizes if cell not in blanks and not is_error(cell)})
    common = {category_key(level): level for level in categories(counts)}
    rare = {category_key(cell): cell for cell in counts if category_key(cell) not in common}
    pooled = next(iter(rare.values())) if len(rare) == 1 and len(common) < 2 else OTHER
    values = [common.get(category_key(cell), pooled) if cell in counts else np.nan for cell in distinct]
    return np.array(values, object)[codes]


def typed(cells: pd.Series) -> np.ndarray:
    """Like `outcome_values`, for a Series instead of a column of a file's table."""
    sheet = Sheet("describe", kind="DataFrame", lines=cells.index.to_numpy())
    table = Table.of(sheet.take_frame((cells.astype(str) if cells.dtype == bool else cells).to_frame()))
    table.decide([0], "describe", "given")
    Job([table], Options.parse({}, Schema()), []).run(FOR_OUTCOMES)
    return outcome_values(table, 0, [])


def named(variables: list[Variable], wanted: str) -> list[Variable]:
    """The variables that a name in `describe` means. A column wins over a table of the same name."""
    if found := matching(having(variables, "describe"), wanted) or matching(variables, wanted):
        return found
    held = [
        [own.name for own in v.encoded.columns] if v.encoded else v.columns or [v.name] for v in variables
    ]
    raise DataError(
        f"{option('describe')} names '{wanted}', but the data has only {listing(chain(*held), 40)}."
    )


def of_variables(variables: list[Variable], data: Views) -> pd.DataFrame | None:
    """The variables as a DataFrame of outcomes. Columns of the same name in several tables are merged."""
    found: dict[str, pd.Series] = {}
    for variable in variables:
        name = variable.short_name if variable.is_file else variable.key
        values = variable.value if variable.role == "describe" else typed(_as_column(variable))
        own = _by_sample(values, variable.ids, data, variable.name)
        if (known := found.get(name)) is not None:
            if ((known != own) & known.notna() & own.notna()).any():
                raise DataError(
                    f"The tables disagree on {name!r}. Give TABLE:COLUMN to {option('describe')}."
                )
            own = known.where(known.notna(), own)
        found[name] = own
    return _as_frame(found) if found else None


def of_frame(given: Any, data: Views) -> pd.DataFrame:
    """Outcomes from a Series, a DataFrame or a value per sample. An index of ids is joined to the samples."""
    frame = pd.DataFrame({"outcome": given} if np.ndim(given) == 1 and not hasattr(given, "name") else given)
    index = frame.index.tolist()
    only_counts = index == list(range(len(index))) and set(index) != set(given_ids(data).tolist())
    if data._has_sample_ids and isinstance(data.sample_ids[0], str):
        index = list(map(str, index))  # ids read from files are strings
    ids = None if only_counts and len(index) == len(given_ids(data)) else index
    columns = by_name(frame.items(), "outcomes")
    return _as_frame({name: _by_sample(typed(own), ids, data, repr(name)) for name, own in columns.items()})


def _as_column(variable: Variable) -> pd.Series:
    value = variable.value
    if not hasattr(value, "shape") or is_matrix(value):
        raise DataError(f"{option('describe')} takes one value for each sample, which {variable} is not.")
    return pd.Series(dense(value).ravel(), name=variable.short_name)


def _by_sample(values: np.ndarray, ids: list[Any] | None, data: Views, owner: str) -> pd.Series:
    """Align the values with the samples, by id or else by position. A sample not in `ids` gets NaN."""
    if ids is None or not (data._has_sample_ids or are_rows_in_another_order(ids, data)):
        if len(values) != len(given_ids(data)):
            raise DataError(f"{owner} has {len(values):,} values for {len(given_ids(data)):,} samples.")
        return pd.Series(values[given_rows(data)], dtype=values.dtype)
    rows = rows_of(data.sample_ids.tolist(), positions(ids, owner))
    if (rows < 0).all():
        raise DataError(
            f"{owner} has none of the samples' ids: it has {listing(ids, 3)}, and they are "
            f"{listing(data.sample_ids, 3)}."
        )
    if n_absent := int((rows < 0).sum()):
        data.notes.append(f"{owner} has no row for {n_absent:,} of the samples, which count as blank.")
    return pd.Series(values[rows], dtype=values.dtype).where(rows >= 0)


def _as_frame(columns: dict[str, pd.Series]) -> pd.DataFrame:
    return pd.DataFrame(
        {name: own.astype("category") if own.dtype == object else own for name, own in columns.items()}
    )
