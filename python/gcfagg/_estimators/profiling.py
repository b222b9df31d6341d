"""What `profile` returns, and where it finds the outcomes."""

from typing import Any

import numpy as np
import pandas as pd

from .._data import Views
from .._data.cells import is_cells
from .._data.names import as_list
from .._explain import profile
from .._io.frames import frames_in
from .._io.outcomes import of_frame


def outcomes_of(estimator: Any, views: Any, data: Views, describe: Any) -> pd.DataFrame:
    """Those given, those that the data was loaded with, or the columns that were outcomes in the fit."""
    if describe is not None and not isinstance(describe, str):
        return of_frame(describe, data)
    if describe is None and data.outcomes is not None:
        return data.outcomes
    schema = estimator.schema_
    in_tables = [own.name for table in schema.tables for own in table.columns if own.role == "describe"]
    names = as_list(describe) or [*in_tables, *as_list(schema.options.get("describe"))]
    frames = [views.obs] if is_cells(views) else frames_in(views)
    found = {name: frame[name] for name in names for frame in frames if name in frame}
    if not found:
        raise ValueError(
            "The data has no outcome to profile. Load it with describe=, or give profile a Series or "
            "DataFrame as describe=."
        )
    return of_frame(pd.DataFrame(found), data)


def profile_of(estimator: Any, outcomes: pd.DataFrame, clusters: np.ndarray) -> pd.DataFrame:
    table, names = profile(outcomes, clusters), estimator.cluster_names_
    if names != list(map(str, range(len(names)))):
        table["name"] = [names[cluster] for cluster in table.cluster]
    return table
