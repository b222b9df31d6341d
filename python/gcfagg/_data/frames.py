"""pandas DataFrames as views. Imported only when the caller has passed one."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from . import dates
from . import names as naming
from .alignment import Ids, align, positions
from .encoding import Encoded, Encoding, choose, encode, holds_words
from .errors import DataError
from .spelling import as_number, is_number, proven_mark


def unpack_frames(
    values: list[Any], names: list[str], known: Mapping[str, Encoding]
) -> tuple[list[Any], list[list[str] | None], Ids | None, list[Encoded | None]]:
    """The views with every DataFrame made a matrix, their columns' names, the ids, and the encodings."""
    frames = {
        v: pd.DataFrame(value)
        for v, value in enumerate(values)
        if isinstance(value, pd.DataFrame | pd.Series)
    }
    views = list(values)
    columns: list[list[str] | None] = [None] * len(values)
    encoded: list[Encoded | None] = [None] * len(values)
    for v, frame in frames.items():
        views[v], own = _features(frame, names[v], known)
        columns[v], encoded[v] = own.features if own else list(map(str, frame.columns)), own
    indexes = [frame.index for frame in frames.values()]
    if all(_counts_rows(index) for index in indexes):
        return views, columns, None, encoded
    for v, frame in frames.items():
        if frame.index.to_frame().isna().any(axis=None):
            raise DataError(f"View '{names[v]}' has a row with no id: its index holds NaN.")
    ids = [index.tolist() for index in indexes]
    if all(own == ids[0] for own in ids):
        positions(ids[0], f"View '{names[min(frames)]}'")
        return views, columns, ids[0], encoded
    if len(frames) < len(values):
        raise DataError(
            "The DataFrames have different indexes, so the views that have no index cannot be matched to "
            "them. Pass every view as a DataFrame."
        )
    views, union = align(views, ids, names)
    return views, columns, union, [own and own.spread(ids[v], union) for v, own in enumerate(encoded)]


def _counts_rows(index: pd.Index) -> bool:
    return index.name is None and isinstance(index, pd.RangeIndex) and index.equals(pd.RangeIndex(len(index)))


def take_column(values: list[Any], column: str) -> tuple[list[Any], pd.Series]:
    """The views without that column, and its values."""
    holders = [value for value in values if isinstance(value, pd.DataFrame) and column in value.columns]
    if not holders:
        raise DataError(f"batch= names {column!r}, but no DataFrame has that column.")
    merged = holders[0][column]
    for other in (frame[column] for frame in holders[1:]):
        ours, theirs = merged.astype(object).align(other.astype(object))
        if ((ours != theirs) & ours.notna() & theirs.notna()).any():
            raise DataError(f"The views disagree on {column!r}, which batch= names.")
        merged = ours.where(ours.notna(), theirs)
    rest = [value.drop(columns=column) if any(value is x for x in holders) else value for value in values]
    return rest, merged


def is_nested(cells: pd.Series) -> bool:
    return cells.dtype == object and any(isinstance(x, list | dict | np.ndarray) for x in cells.dropna()[:1])


def plain_column(cells: pd.Series) -> np.ndarray:
    """Numbers, with times as days; or else text, in which a missing value is empty."""
    if cells.dtype.kind in "mM":
        return dates.days(cells)
    if cells.dtype.kind in "iu" and not cells.hasnans:
        return cells.to_numpy(np.uint64 if cells.dtype.kind == "u" else np.int64)
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(np.float64, na_value=np.nan)
    codes, distinct = pd.factorize(cells)
    return np.array([*(str(cell).strip() for cell in distinct), ""], object)[codes]


def _features(frame: pd.DataFrame, name: str, known: Mapping[str, Encoding]) -> tuple[Any, Encoded | None]:
    columns = list(map(str, frame.columns))
    for j, column in enumerate(columns):
        is_id = naming.is_id_column(column) and not naming.is_also_a_gene(column)
        if is_id and frame.dtypes.iloc[j].kind == "f":
            is_id = not (frame.iloc[:, j] % 1 > 0).any()
        if (is_id or naming.is_label_column(column)) and column not in known:
            raise DataError(
                f"Column '{column}' of view '{name}' is named like an id or a label, and would become a "
                "feature. Move it to the index (set_index), drop it, or rename it if it is a feature."
            )
    dtypes = set(frame.dtypes)
    if dtypes and all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
        return frame.sparse.to_coo().tocsr(), None
    if frame.empty or (
        len(dtypes) == 1 and all(isinstance(x, np.dtype) and x.kind in "biuf" for x in dtypes)
    ):
        return frame.to_numpy(float if frame.empty else None), None

    def place(j: int, row: int) -> str:
        return f"Column '{columns[j]}' of view '{name}', in row {frame.index[row]},"

    encodings, arrays = [], []
    for j, (_, cells) in enumerate(frame.items()):
        if cells.dtype.kind == "c" or is_nested(cells):
            raise DataError(f"Column '{columns[j]}' of view '{name}' holds {cells.dtype}, not real numbers.")
        array, encoding = plain_column(cells), known.get(columns[j])
        if array.dtype != object:
            encoding = Encoding(columns[j], "date" if cells.dtype.kind == "M" else "number")
        elif encoding is None or encoding.kind == "number":
            if holds_words(array):
                encoding = choose(columns[j], array, partial(place, j))
            else:
                array, encoding = _numbers(array, partial(place, j)), Encoding(columns[j])
        encodings.append(encoding)
        arrays.append(array)
    matrix, encoded = encode(encodings, arrays, place)
    return matrix, None if all(encoding.kind == "number" for encoding in encodings) else encoded


def _numbers(cells: np.ndarray, place: Any) -> np.ndarray:
    codes, distinct = pd.factorize(cells)
    mark = next(filter(None, map(proven_mark, distinct)), None)
    numbers = [
        as_number(cell, mark or ".") if mark or "," not in cell or "$" in cell else None for cell in distinct
    ]
    if None in numbers:
        i = numbers.index(None)
        doubt = " Its decimal mark is in doubt." * is_number(distinct[i])
        where = place(int((codes == i).argmax()))
        raise DataError(f"{where} has the text {distinct[i]!r} where a number belongs.{doubt}")
    return np.array(numbers)[codes]
