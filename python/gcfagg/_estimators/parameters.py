"""Validates the constructor options that all estimators share, and converts them to plain Python values."""

import math
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._data.errors import listing
from .._engine.options import whole_number

_SEEDS = 2**32
_MOST_AUTOMATIC_CLUSTERS = 30  # for the papers' recipes, where each candidate costs a fit


class Counts(NamedTuple):
    """The numbers of clusters to choose from."""

    candidates: list[int]
    is_open: bool  # n_clusters="auto", for which graph clustering may go beyond `candidates`


def cluster_candidates(n_clusters: Any, n_samples: int) -> list[int]:
    if isinstance(n_clusters, str) and n_clusters == "auto":
        return list(range(2, min(max(math.isqrt(n_samples), 2), _MOST_AUTOMATIC_CLUSTERS) + 1))
    is_choice = isinstance(n_clusters, range | list | tuple) or np.ndim(n_clusters) == 1
    values = n_clusters if is_choice else [n_clusters]
    if len(values) == 0:
        raise ValueError(f"n_clusters is {n_clusters!r}, which holds no number to choose.")
    for value in values:
        if whole_number("n_clusters", value, least=2 if len(values) > 1 else 1) > n_samples:
            raise ValueError(
                f"Cannot make {value} clusters of {n_samples} samples: more clusters than samples."
            )
    return sorted(set(map(int, values)))


def by_view(name: str, value: Any, view_names: Sequence[str], usual: Any = None) -> Any:
    """A dict or Series by view name becomes a list in the views' order. Views that it omits get `usual`."""
    value = plain(value) if isinstance(value, pd.Series) else value
    if not isinstance(value, Mapping):
        return value
    given, views = {str(key): item for key, item in value.items()}, listing(map(repr, view_names))
    if unknown := [key for key in given if key not in view_names]:
        raise ValueError(f"{name} names {listing(map(repr, unknown))}, but the views are {views}.")
    if usual is None and len(given) < len(view_names):
        raise ValueError(f"{name} needs a value for each of the views {views}.")
    return [given.get(view, usual) for view in view_names]


def draw_seed(random_state: Any) -> int:
    """An integer seed from `random_state`. None draws from the system, not from numpy's global generator."""
    if random_state is None:
        return secrets.randbelow(_SEEDS)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(_SEEDS, dtype=np.int64))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(_SEEDS))
    return whole_number("random_state", random_state, least=0)


def plain(value: Any) -> Any:
    """The value with NumPy and pandas objects converted to lists, dicts and scalars, as JSON needs."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, pd.Series):
        if not value.index.is_unique:
            raise ValueError(f"A Series given as an option repeats a name: {listing(value.index)}.")
        return value.tolist() if value.index.tolist() == list(range(len(value))) else plain(value.to_dict())
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, range | list | tuple) else value
