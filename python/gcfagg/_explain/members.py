"""Selects rows from each cluster: stratified random samples, and the most typical members."""

import numpy as np

from .._seeds import generator

_TYPICAL_AMONG = 2000
_FEWEST_KEPT = 100


def members(clusters: np.ndarray, order: np.ndarray) -> list[np.ndarray]:
    """For each cluster that occurs, its rows among `order`, in that order."""
    sizes = np.unique(clusters[order], return_counts=True)[1]
    return np.split(order[np.argsort(clusters[order], kind="stable")], sizes.cumsum()[:-1])


def sample_rows(clusters: np.ndarray, rows: np.ndarray, limit: int, least: int) -> list[np.ndarray]:
    """A random choice of `rows` for each cluster, the same on each call.

    Large clusters are thinned until about `limit` rows are left in all, but never below `least`.
    """
    groups = members(clusters, np.random.default_rng(0).permutation(rows))
    most = max(least, _even_share(np.array([len(group) for group in groups]), limit))
    return [group[:most] for group in groups]


def thinned(clusters: np.ndarray, is_wanted: np.ndarray, limit: int | None) -> np.ndarray:
    """A mask of about `limit` of the rows that `is_wanted` marks. Only large clusters lose members."""
    sizes = np.bincount(clusters[is_wanted])
    if limit is None or sizes.sum() <= limit:
        return is_wanted
    rates = max(_FEWEST_KEPT, _even_share(sizes, limit)) / np.maximum(sizes, 1)
    is_kept = is_wanted.copy()
    is_kept[is_wanted] = generator(0, "thinned").random(sizes.sum()) < rates[clusters[is_wanted]]
    return is_kept


def _even_share(sizes: np.ndarray, limit: int) -> int:
    """The largest cap on a cluster's size that leaves at most `limit` rows in all."""
    sizes = np.sort(sizes)
    return int(((limit - sizes.cumsum() + sizes) // np.arange(len(sizes), 0, -1)).max())


def typical_rows(embedding: np.ndarray, clusters: np.ndarray, present: np.ndarray, count: int) -> list:
    """For each cluster that occurs, the rows nearest its median, those with the most views first."""
    typical = []
    for rows in members(clusters, np.random.default_rng(0).permutation(len(clusters))):
        rows = np.sort(rows[:_TYPICAL_AMONG])
        distances = np.linalg.norm(embedding[rows] - np.median(embedding[rows], axis=0), axis=1)
        typical.append(rows[np.lexsort([distances, -present[rows].sum(axis=1)])[:count]])
    return typical
