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
    """The outcomes to profile: `describe`, those loaded with the data, or the fit's outcome columns."""
    if describe is not None and not isinstance(describe, str):
        return of_frame(describe, data)
    if describe is None and data.outcomes is not None:
        return data.outcomes
    schema = estimator.schema_
    in_tables = [own.name for table in schema.tables for own in table.columns if own.role == "describe"]
    names = as_list(describe) or [*in_tables, *as_list(schema.options.get("describe"))]
    frames = _obs_tables(views) if is_cells(views) else frames_in(views)
    found = {name: _joined(own) for name in names if (own := [f[name] for f in frames if name in f])}
    if describe and not found:
        raise ValueError(f"describe= names {describe!r}, but no table of the data has that column.")
    if not found:
        raise ValueError(
            "The data has no outcome to profile. Load it with describe=, or give profile a Series or "
            "DataFrame as describe=."
        )
    return of_frame(pd.DataFrame(found), data)


def _obs_tables(cells: Any) -> list[pd.DataFrame]:
    """All `obs` tables. A modality's is listed twice: as it is, and with prefixed names such as rna:age."""
    own = {name: modality.obs for name, modality in getattr(cells, "mod", {}).items()}
    return [cells.obs, *own.values(), *(obs.add_prefix(f"{name}:") for name, obs in own.items())]


def _joined(columns: list[pd.Series]) -> pd.Series:
    """For each sample, the first value that any table has."""
    return columns[0] if len(columns) == 1 else pd.concat(columns).groupby(level=0, sort=False).first()


def profile_of(estimator: Any, outcomes: pd.DataFrame, clusters: np.ndarray) -> pd.DataFrame:
    table, names = profile(outcomes, clusters), estimator.cluster_names_
    if names != list(map(str, range(len(names)))):
        table["name"] = [names[cluster] for cluster in table.cluster]
    return table
