"""The compared methods: gcfagg's estimators, their ablations, and simple baselines ("peers")."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.neighbors import kneighbors_graph

from .._data.errors import import_extra

Peer = Callable[[np.ndarray, int, int], np.ndarray]  # points, number of clusters and seed, to labels

_NEIGHBOURS = 15
_RESOLUTIONS = 1e-3, 50.0
_HALVINGS = 12


def kmeans(points: np.ndarray, n_clusters: int, seed: int) -> np.ndarray:
    return KMeans(n_clusters, n_init=10, random_state=seed).fit(points).labels_


def spectral(points: np.ndarray, n_clusters: int, seed: int) -> np.ndarray:
    model = SpectralClustering(
        n_clusters, affinity="nearest_neighbors", n_neighbors=_neighbours(points), random_state=seed
    )
    with warnings.catch_warnings():
        # Normal for well-separated clusters.
        warnings.filterwarnings("ignore", "Graph is not fully connected")
        return model.fit(points).labels_


def leiden(points: np.ndarray, n_clusters: int, seed: int) -> np.ndarray:
    library = leiden_library()
    graph = neighbour_graph(points)
    arrays = graph.indptr.astype(np.int64), graph.indices.astype(np.int32), graph.data.astype(np.float64)

    def partition(resolution: float) -> np.ndarray:
        found = library.leiden_csr(*arrays, len(points), resolution=resolution, iterations=2, seed=seed)[1]
        return np.array([found[node] for node in range(len(points))])

    return nearest_partition(partition, n_clusters)


def leiden_library() -> Any:
    return import_extra("graspologic_native", "compare", "The peer leiden")


def neighbour_graph(points: np.ndarray) -> Any:
    """The symmetrised kNN graph, in which mutual neighbours have weight 2."""
    directed = kneighbors_graph(points, _neighbours(points))
    return (directed + directed.T).tocsr().sorted_indices()


def _neighbours(points: np.ndarray) -> int:
    return min(_NEIGHBOURS, len(points) - 1)


def nearest_partition(partition: Callable[[float], np.ndarray], n_clusters: int) -> np.ndarray:
    """Bisect the log resolution to find the partition whose number of clusters is nearest `n_clusters`."""
    bounds = list(_RESOLUTIONS)
    by_count: dict[int, np.ndarray] = {}
    for _ in range(_HALVINGS):
        labels = partition(middle := math.sqrt(math.prod(bounds)))
        count = len(np.unique(labels))
        by_count.setdefault(count, labels)
        if count == n_clusters:
            break
        bounds[count > n_clusters] = middle
    return by_count[min(by_count, key=lambda count: abs(count - n_clusters))]


PEERS: dict[str, Peer] = {"k-means": kmeans, "spectral": spectral, "leiden": leiden}

# Each method's estimator class and options. None means the class that `gcfagg fit` would choose.
_OURS: dict[str, tuple[str | None, dict[str, Any]]] = {
    "gcfagg": ("GCFAgg", {}),
    "dsimvc++": ("DSIMVCPlusPlus", {}),
    "dsimvc": ("DSIMVC", {}),
    "sgcl_without_s": ("GCFAgg", {"loss": "sgcl_without_s"}),
    "standard_with_s": ("GCFAgg", {"loss": "standard_with_s"}),
    "standard": ("GCFAgg", {"loss": "standard"}),
    "attention_s": ("GCFAgg", {"settings": {"affinity_floor": None}}),
    "no_network": (None, {"settings": {"steps": 0}}),
}
METHODS = (*_OURS, *PEERS)


def applies(method: Any, *, is_complete: bool) -> bool:
    """Whether `method`, a name or an estimator, can run on the data. GCFAgg needs complete views."""
    name = _OURS.get(method, [None])[0] if isinstance(method, str) else type(method).__name__
    return is_complete or name != "GCFAgg"


def estimator(method: str, n_clusters: Any, options: Mapping[str, Any], *, is_complete: bool) -> Any:
    from .. import _estimators  # the peers need no torch

    name, own = _OURS[method]
    settings = {**(options.get("settings") or {}), **own.get("settings", {})}
    if method == "no_network":
        if options.get("preset") == "paper":
            options = {**options, "preset": "default"}  # the paper preset needs a trained network
        settings.pop("epochs", None)  # which would take precedence over steps
    usual = "GCFAgg" if is_complete else "DSIMVCPlusPlus"
    return getattr(_estimators, name or usual)(n_clusters, **{**options, **own, "settings": settings or None})
