"""Results by sample id and by feature name: what `assign` and `explain` return."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._blocks import dense_blocks
from .._data import Views
from .._data.blank_rows import NO_CLUSTER, given_ids, padded
from .._data.validation import per_sample
from .._explain import Explanation, novelty
from .._prepare import BY_ROW_TOTAL
from .model import Model

_COUNTS = {*BY_ROW_TOTAL, "lognorm"} - {"proportions"}
_FAR = 5  # in a model of format 1, a prepared row with this root mean square has novelty 1


def assignments(
    model: Model,
    data: Views,
    clusters: np.ndarray,
    confidence: np.ndarray,
    unedited: np.ndarray | None = None,
) -> pd.DataFrame:
    """The table that `assign` returns. After edits, novelty needs the labels as fitted, `unedited`."""
    if model.references:
        by_view = novelty(model.references, data, clusters if unedited is None else unedited)
    else:
        by_view = np.column_stack([_prepared_size(model, data, v) for v in range(data.n_views)]) / _FAR
    columns = {
        "cluster": padded(clusters, data, NO_CLUSTER),
        "confidence": padded(confidence, data),
        "novelty": padded(by_view.max(axis=1), data),
    }
    if model.names:
        names = [model.names.get(cluster, str(cluster)) for cluster in range(clusters.max() + 1)]
        columns["name"] = np.array([*names, None], object)[columns["cluster"]]
    index = pd.Index(given_ids(data).tolist() if data._has_sample_ids else given_ids(data))
    return pd.DataFrame(columns, index=index.rename("id") if index.nlevels == 1 else index)


def explanation(model: Model, data: Views, clusters: Any, most_rows: int | None = None) -> Explanation:
    clusters = per_sample(clusters, data, "clusters")
    if pd.isna(clusters).any():
        raise ValueError("clusters has no value for some samples. Explain only those that have one.")
    views = model.preparation.views
    counts, codes = [view.scaling in _COUNTS for view in views], [view.are_codes for view in views]
    return Explanation(data, clusters, counts, codes, most_rows)


def _prepared_size(model: Model, data: Views, view: int) -> np.ndarray:
    """Each prepared row's root mean square: the novelty in format 1, which stored only the rows' scaling."""
    sizes = np.zeros(len(data))
    for rows in dense_blocks(len(data), data.widths[view]):
        prepared = model.preparation.rows(data, view, rows).astype(np.float64)
        sizes[rows] = np.sqrt(np.square(prepared).mean(axis=1))
    if model.preparation.scalings[view] == "none" and not model.settings.input_width:  # in the data's units
        sizes /= max(1, np.sqrt(np.square(model.preparation.views[view].column_means).mean()))
    return np.where(data.present[:, view], np.nan_to_num(sizes, nan=np.inf), 0)
