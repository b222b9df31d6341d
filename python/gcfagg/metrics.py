"""Scores of a clustering against known classes.

Labels and clusters may be numbers or strings, in arrays or in tensors on any device.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from ._data.matrices import from_tensor

__all__ = ["accuracy", "ari", "nmi", "purity", "scores"]


def accuracy(labels: ArrayLike, clusters: ArrayLike) -> float:
    """Clustering accuracy (ACC), under the best one-to-one matching of clusters to classes.

    The matching solves the linear assignment problem, as the Hungarian algorithm does (Kuhn, 1955).

    Args:
        labels, clusters: Each sample's known class and its assigned cluster, both [n].

    Returns:
        A number from 0 to 1.

    Examples:
        >>> from gcfagg import metrics
        >>> metrics.accuracy(["cat", "cat", "dog", "dog"], [1, 1, 1, 0])
        0.75
    """
    counts = contingency_matrix(*_as_codes(labels, clusters))
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum())


def nmi(labels: ArrayLike, clusters: ArrayLike) -> float:
    """Normalised mutual information (NMI), which divides by the arithmetic mean of the two entropies.

    Args:
        labels, clusters: Each sample's known class and its assigned cluster, both [n].

    Returns:
        A number from 0 to 1.

    Examples:
        >>> from gcfagg import metrics
        >>> metrics.nmi([0, 0, 1, 1], [1, 1, 0, 0]), metrics.nmi([0, 0, 1, 1], [0, 1, 0, 1])
        (1.0, 0.0)
    """
    return float(normalized_mutual_info_score(*_as_codes(labels, clusters), average_method="arithmetic"))


def purity(labels: ArrayLike, clusters: ArrayLike) -> float:
    """Purity (PUR): the share of samples that belong to the commonest class of their cluster.

    Args:
        labels, clusters: Each sample's known class and its assigned cluster, both [n].

    Returns:
        A number from 0 to 1.

    Examples:
        >>> from gcfagg import metrics
        >>> metrics.purity([0, 0, 1, 1], [0, 1, 2, 2])  # splitting a class costs nothing
        1.0
    """
    counts = contingency_matrix(*_as_codes(labels, clusters))
    return float(counts.max(axis=0).sum() / counts.sum())


def ari(labels: ArrayLike, clusters: ArrayLike) -> float:
    """The adjusted Rand index (ARI; Hubert and Arabie, 1985): 0 for chance, and 1 for the same partition.

    Args:
        labels, clusters: Each sample's known class and its assigned cluster, both [n].

    Returns:
        A number from -0.5 to 1.

    Examples:
        >>> from gcfagg import metrics
        >>> round(metrics.ari([0, 0, 1, 1], [0, 1, 2, 2]), 2)
        0.57
    """
    return float(adjusted_rand_score(*_as_codes(labels, clusters)))


def scores(labels: ArrayLike, clusters: ArrayLike) -> dict[str, float]:
    """Accuracy, NMI, purity and ARI together.

    Args:
        labels, clusters: Each sample's known class and its assigned cluster, both [n].

    Returns:
        The scores under the keys ACC, NMI, PUR and ARI.

    Examples:
        >>> from gcfagg import metrics
        >>> metrics.scores([0, 0, 1, 1], [1, 1, 0, 0])
        {'ACC': 1.0, 'NMI': 1.0, 'PUR': 1.0, 'ARI': 1.0}
    """
    codes = _as_codes(labels, clusters)
    return {"ACC": accuracy(*codes), "NMI": nmi(*codes), "PUR": purity(*codes), "ARI": ari(*codes)}


def _as_codes(labels: ArrayLike, clusters: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    first, second = _encode(labels, "labels"), _encode(clusters, "clusters")
    if len(first) != len(second):
        raise ValueError(f"there are {len(first)} labels but {len(second)} cluster assignments")
    return first, second


def _encode(values: ArrayLike, name: str) -> np.ndarray:
    array = np.asarray(from_tensor(values))
    if array.ndim == 2 and 1 in array.shape:  # MATLAB has no flat vectors
        array = array.ravel()
    if array.ndim != 1 or array.size == 0:
        raise ValueError(f"{name} must hold one value per sample, but has shape {array.shape}")
    codes = pd.factorize(array)[0]
    if (codes < 0).any():
        raise ValueError(f"{name} has no value in row {codes.argmin()}; score only the samples that have one")
    return codes
