"""The rows of a large data set that a model is fitted on. The others are only embedded and assigned."""

import numpy as np
import pandas as pd

from .._data import Views
from .._data.blank_rows import given_ids, given_rows
from .._seeds import generator

_SHARE_FOR_A_VIEW, _SHARE_FOR_A_BATCH = 1 / 10, 1 / 250  # quotas, as shares of the sample's size


def sample_of(data: Views, rows: np.ndarray | None) -> Views:
    """The given rows of the data, or all for None. Messages still cite their original row numbers."""
    if rows is None:
        return data
    is_kept = np.zeros(len(given_ids(data)), bool)
    is_kept[rows if data._given is None else given_rows(data)[rows]] = True
    return data[rows]._with(_given=(given_ids(data), is_kept))


def fitted_rows(data: Views, size: int | None, seed: int) -> np.ndarray | None:
    """The sorted indices of a uniform random sample of `size` rows, or None for all rows.

    The sample is then topped up to a quota of complete rows, of rows with each view, and of rows of each
    batch.
    """
    if size is None or len(data) <= size:
        return None
    draws = generator(seed, "fitted rows")
    is_taken = np.zeros(len(data), bool)
    is_taken[draws.choice(len(data), size, replace=False)] = True

    def top_up(members: np.ndarray, share: float) -> None:
        others = members[~is_taken[members]]
        lacking = min(int(np.ceil(share * size)), len(members)) - (len(members) - len(others))
        is_taken[draws.choice(others, max(lacking, 0), replace=False)] = True

    if not data.is_complete:
        for has in (data.present.all(axis=1), *data.present.T):
            top_up(np.flatnonzero(has), _SHARE_FOR_A_VIEW)
    if data.batch is not None:
        batches = pd.DataFrame(data.batch)
        for column in batches:
            for members in batches.groupby(column, sort=False, dropna=False).indices.values():
                top_up(members, _SHARE_FOR_A_BATCH)
    return np.flatnonzero(is_taken)
