"""The tables of results that have a line for each sample or cluster."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._data import Views
from .._data.blank_rows import NO_CLUSTER, given_ids, padded
from .._estimators.levels import OtherLevels

_PART_ROWS = 2**15


def labels_table(data: Views, assigned: pd.DataFrame) -> pd.DataFrame:
    """The table for labels.csv. Programs may read its columns by position, so add new columns last."""
    columns = {
        "id": _id_column(data.sample_ids, data),
        "cluster": assigned.cluster.to_numpy(),
        "confidence": assigned.confidence.to_numpy(float).round(6),
        "views_present": data.present.sum(axis=1),
        "novelty": assigned.novelty.to_numpy().round(4),
    }
    if "name" in assigned:
        columns["name"] = pd.Series(assigned["name"].to_numpy(object), dtype=object)
    return pd.DataFrame(columns, copy=False)


def clusters_table(model: Any, descriptions: Mapping[int, str], names: Mapping[int, str]) -> pd.DataFrame:
    """The table for clusters.csv. An unnamed cluster gets its description as its name."""
    numbers, sizes = np.unique(model.labels_, return_counts=True)
    described = [descriptions.get(number, "") for number in numbers]
    # Model files of format 1 have no `stability_`.
    stability = getattr(model, "stability_", np.full(model.n_clusters_, math.nan))
    columns = {
        "cluster": numbers,
        "name": [names.get(number, text) for number, text in zip(numbers, described, strict=True)],
        "size": sizes,
        "stability": np.asarray(stability, float)[numbers].round(4),
    }
    if names:
        columns["description"] = described
    return pd.DataFrame(columns)


def with_blank_rows(table: pd.DataFrame, data: Views) -> pd.DataFrame:
    """Reinsert the input's blank rows into a per-sample table, so that it lines up with the input file."""
    if data._given is None:
        return table
    columns = {"id": _id_column(given_ids(data), data)}
    for name in table.columns.drop("id"):
        values = table[name].to_numpy()
        fill = 0 if name == "views_present" else NO_CLUSTER if values.dtype.kind == "i" else math.nan
        columns[name] = padded(values, data, fill)
    return pd.DataFrame(columns)


def candidates_table(data: Views, levels: OtherLevels) -> Iterator[pd.DataFrame]:
    """The table for candidates.csv, in chunks of rows."""
    for rows, part in parts_of(data):
        found = {f"k{count}": padded(own, part, NO_CLUSTER) for count, own in levels.labels(rows).items()}
        yield pd.DataFrame({"id": _id_column(given_ids(part), data), **found})


def parts_of(data: Views) -> Iterator[tuple[slice, Views]]:
    """Yield each chunk's slice of the samples, and a stub `Views` for `padded` and `given_ids`."""
    start = 0
    for first in range(0, len(given_ids(data)), _PART_ROWS):
        ids = given_ids(data)[first : first + _PART_ROWS]
        is_kept = np.ones(len(ids), bool) if data._given is None else data._given[1][first : first + len(ids)]
        yield slice(start, start := start + int(is_kept.sum())), Views._of(_given=(ids, is_kept))


def _id_column(ids: np.ndarray, data: Views) -> pd.Series:
    return pd.Series(list(map(str, ids)), dtype=object) if data._has_sample_ids else pd.Series(ids)
