"""Blank rows, which have no view at all. They are left out of the work, but keep their place in results."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from .errors import DataError, listing
from .views import Views

NO_CLUSTER = -1


def without_blank_rows(data: Views) -> Views:
    """Drop the rows that have no view. If there are any, the last of the result's notes lists them."""
    if data.is_complete or (is_kept := data.present.any(axis=1)).all():
        return data
    if not is_kept.any():
        raise DataError(
            f"Every row is blank: no sample has a value in {listing(map(repr, data.view_names))}."
        )
    blank = data.sample_ids[~is_kept].tolist()
    which = listing(map(repr, blank)) if data._has_sample_ids else f"row {listing(blank)}, counting from 0"
    note = f"Left out, as blank in every view ({len(blank):,} of {len(data):,} rows): {which}."
    return data[is_kept]._with(notes=[*data.notes, note], _given=(data.sample_ids, is_kept))


def given_ids(data: Views) -> np.ndarray:
    """The ids of all the rows that were given, blank or not."""
    return data.sample_ids if data._given is None else data._given[0]


def given_rows(data: Views) -> np.ndarray:
    """Each sample's row number in the input, before the blank rows were dropped."""
    return np.arange(len(data)) if data._given is None else np.flatnonzero(data._given[1])


def padded(values: np.ndarray, data: Views, fill: float = np.nan) -> np.ndarray:
    """Expand per-sample values to all input rows, with `fill` for the blank rows."""
    if data._given is None:
        return values
    is_kept = data._given[1]
    rows = np.full((len(is_kept), *values.shape[1:]), fill, values.dtype)
    rows[is_kept] = values
    return rows


def padded_graph(graph: sparse.csr_array, data: Views) -> sparse.csr_array:
    """Expand a graph of the samples to all input rows. Blank rows become isolated nodes."""
    if data._given is None:
        return graph
    edges, places, n = graph.tocoo(), given_rows(data), len(given_ids(data))
    return sparse.csr_array((edges.data, (places[edges.row], places[edges.col])), shape=(n, n))


def unpadded(values: Any, data: Views) -> Any:
    """Drop the blank rows from values given for every input row. Other lengths pass through unchanged."""
    if data._given is None or np.shape(values)[:1] != data._given[1].shape:
        return values
    return values[data._given[1]]
