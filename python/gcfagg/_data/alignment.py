"""Joining views by their sample ids, whether they come from files, DataFrames or single-cell data."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from .blank_rows import given_ids
from .errors import DataError, listing, option
from .matrices import View, as_matrix, check_row_counts
from .overlap import check_overlap
from .schema import Schema
from .spool import derived, mapped_files, selected_rows
from .views import Views

if TYPE_CHECKING:
    from .encoding import Encoded

Ids = list[Any]


@dataclass(eq=False)
class Source:
    """A view before it is joined to the others."""

    name: str
    value: Any = None
    ids: Ids | None = None
    columns: list[str] | None = None
    origin: str = "array"  # or "MATLAB", "table", or "modality" for single-cell data
    encoded: Encoded | None = None
    has_checked_ids: bool = False  # the ids are already known to be unique
    has_guessed_ids: bool = False  # the ids were inferred, so a small overlap with other views is suspect


def gather(sources: Sequence[Source], *, has_view_names: bool, order: Sequence[Hashable] = ()) -> Views:
    """Outer-join the sources on their ids. The values are not checked yet.

    The samples follow `order`, and those that it does not list follow in order of first appearance.
    """
    names, encoded = [own.name for own in sources], [own.encoded for own in sources]
    views = [as_matrix(own.value, own.name) for own in sources]
    files, (ids, moved) = mapped_files(views), _match(sources, order)
    for v, rows in moved.items():
        views[v] = _spread(views[v], rows)
        if texts := encoded[v]:
            encoded[v] = texts.spread(rows)
    check_row_counts(views, names)
    n = views[0].shape[0]
    data = Views._of(
        views=views,
        present=np.ones((n, len(views)), bool),
        view_names=names,
        sample_ids=np.arange(n) if ids is None else np.fromiter(ids, object, n),
        column_names=[own.columns for own in sources],
        schema=Schema(widths={name: int(view.shape[1]) for name, view in zip(names, views, strict=True)}),
        notes=[],
        _has_view_names=has_view_names,
        _has_sample_ids=ids is not None,
        _has_tables=any(own.origin == "table" for own in sources),
        _modalities=[own.name for own in sources if own.origin == "modality"],
        _shapes={
            own.name: tuple(own.value.shape[1:]) for own in sources if getattr(own.value, "ndim", 0) > 2
        },
        _encoded=encoded,
        _files=files,
        _nan_cells=[0] * len(views),
    )
    for v, rows in moved.items():
        data.present[:, v] = rows >= 0
    if ids is not None and (without := listing(own.name for own in sources if own.ids is None)):
        data.notes.append(
            f"The rows of {without} have no ids, so they are matched to the others by position."
        )
    return data


def _match(sources: Sequence[Source], order: Sequence[Hashable]) -> tuple[Ids | None, dict[int, np.ndarray]]:
    """The union of the ids, and for each view that needs reordering, its row for each id (or -1)."""
    keyed = [(own, own.ids) for own in sources if own.ids is not None]
    if not keyed:
        return None, {}
    first, ids = keyed[0]
    if all(own == ids for _, own in keyed) and (not order or order == ids):
        if not first.has_checked_ids:
            positions(ids, f"View '{first.name}'")
        return ids, {}
    if without := listing(own.name for own in sources if own.ids is None):
        raise DataError(
            f"The rows of {without} have no ids, and the other views list theirs in different orders. Give "
            f"every table an id column, and name it with {option('id_column')} if it is not found. In "
            "memory, pass every view as a DataFrame."
        )
    known = [positions(own, f"View '{source.name}'") for source, own in keyed]
    held = dict.fromkeys(chain(*known))
    union = list(dict.fromkeys(sample for sample in order if sample in held) | held)
    if any(len(own) < len(union) for own in known):
        is_guessed = any(own.has_guessed_ids for own in sources)
        check_overlap(union, known, [own.name for own in sources], is_guessed=is_guessed)
    return union, {v: rows_of(union, known[v]) for v, (_, own) in enumerate(keyed) if own != union}


def _spread(view: View, rows: np.ndarray) -> View:
    """Select `rows` of the view. An index of -1 gives a row of NaN, or an empty row if it is sparse."""
    is_held = rows >= 0
    if not sparse.issparse(view):
        dtype = np.result_type(view.dtype, np.float32)
        spread = derived(view, len(rows), lambda part: view[rows[part]].astype(dtype, copy=False))
        spread[~is_held] = np.nan
        return spread
    if (np.diff(rows[is_held]) < 0).any():  # rows that are already in order need no copy of the values
        view = selected_rows(view, rows[is_held])
    ends = view.indptr[np.concatenate([[0], np.cumsum(is_held)])]
    return sparse.csr_matrix((view.data, view.indices, ends), shape=(len(rows), view.shape[1]))


def positions(ids: Ids, owner: str) -> dict[Hashable, int]:
    """Map each id to its row number. A duplicate id is an error."""
    rows = dict(zip(ids, range(len(ids)), strict=True))
    if len(rows) < len(ids):
        twice = next(sample for row, sample in enumerate(ids) if rows[sample] != row)
        raise DataError(
            f"{owner} has the duplicate id {twice!r}. Sum or average the rows of each sample first."
        )
    return rows


def rows_of(wanted: Ids, known: dict[Hashable, int]) -> np.ndarray:
    """The row number of each wanted id, or -1 if it is not in `known`."""
    return np.fromiter(map(known.get, wanted, repeat(-1)), np.intp, len(wanted))


def are_rows_in_another_order(ids: Ids, data: Views) -> bool:
    """Whether `ids` is a reordering of the data's row numbers.

    A table without ids is indexed by its row numbers, and a Series taken from it keeps them when sorted.
    """
    if not data._has_tables or ids == list(range(len(ids))):
        return False
    return len(ids) == len(given_ids(data)) and set(ids) == set(given_ids(data).tolist())


def look_up(values: np.ndarray, ids: Ids, data: Views, owner: str) -> np.ndarray:
    """Select the row of `values` for each of the data's samples. `ids` labels the rows of `values`."""
    rows = rows_of(data.sample_ids.tolist(), positions(ids, owner))
    if absent := data.sample_ids[rows < 0].tolist():
        raise DataError(f"{owner} has no row for the id {listing(map(repr, absent), 3)}.")
    return values[rows]
