"""The clustering of the paper's preset: k-means, with the number of clusters chosen by the silhouette.

scikit-learn's clustering is imported inside the functions, since that is slow and the default never needs it.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from .._blocks import dense_blocks
from .._seeds import bounded_sample, derived_seed, generator
from .labels import recurrence

_KMEANS_SAMPLES = 20_000
_SCORE_SAMPLES = 3_000
_REFITS = 8
_SMALLEST_SPREAD = 1e-12


@dataclass
class Centres:
    """Assigns a sample to its nearest centre. Model files hold the fields by name."""

    centres: np.ndarray
    spread: np.ndarray  # the mean squared distance from a training sample to its centre

    @classmethod
    def for_each(
        cls, embedding: np.ndarray, candidates: Sequence[int], starts: int, seed: int
    ) -> dict[int, "Centres"]:
        limit = max(_KMEANS_SAMPLES, 10 * max(candidates))
        points, found = embedding[bounded_sample(len(embedding), limit, seed, "k-means")], {}
        for count in candidates:
            fit = _kmeans(points, count, starts, seed)
            spread = np.array(max(fit.inertia_ / len(points), _SMALLEST_SPREAD))
            found[count] = cls(fit.cluster_centers_.astype(np.float64), spread)
        return found

    def nearest(self, embedding: np.ndarray) -> np.ndarray:
        blocks = dense_blocks(len(embedding), max(self.centres.shape))
        return np.concatenate([cdist(embedding[rows], self.centres).argmin(axis=1) for rows in blocks])

    def probabilities(self, embedding: torch.Tensor) -> torch.Tensor:
        centres = torch.as_tensor(self.centres, dtype=torch.float64, device=embedding.device)
        distances = torch.cdist(embedding.double(), centres, compute_mode="donot_use_mm_for_euclid_dist")
        return (-distances.square() / float(self.spread)).softmax(dim=1)


def _kmeans(points: np.ndarray, count: int, starts: int, seed: int, weights: np.ndarray | None = None) -> Any:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    # One thread, for reproducibility: several would add their partial sums in the order that they finish.
    with threadpool_limits(1, user_api="openmp"), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the estimator warns of empty clusters itself
        search = KMeans(count, n_init=starts, random_state=derived_seed(seed, "starts"))
        return search.fit(points, sample_weight=weights)


def refitted_stability(points: np.ndarray, labels: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each cluster's mean Jaccard index with its best match in k-means refits under a Bayesian bootstrap."""
    rows = bounded_sample(len(points), max(_SCORE_SAMPLES, 10 * count), seed, "stability")
    weights = generator(seed, "refits").exponential(size=(_REFITS, len(rows)))
    refits = [_kmeans(points[rows], count, 1, seed + i, each).labels_ for i, each in enumerate(weights)]
    return recurrence(labels[rows], count, refits)


def best_candidate(
    points: np.ndarray, partitions: dict[int, np.ndarray], seed: int
) -> tuple[int, dict[int, float]]:
    """The best number of clusters and, if there was a choice, every candidate's score."""
    if len(partitions) == 1:
        return next(iter(partitions)), {}
    scores = {k: _silhouette(points, labels, seed) for k, labels in partitions.items()}
    return max(scores, key=scores.__getitem__), scores


def _silhouette(points: np.ndarray, labels: np.ndarray, seed: int) -> float:
    from sklearn.metrics import silhouette_score

    rows = bounded_sample(len(points), _SCORE_SAMPLES, seed, "silhouette")
    if not 1 < len(np.unique(labels[rows])) < len(rows):
        return 0.0  # undefined for one cluster, or for one cluster per sample
    return float(silhouette_score(points[rows], labels[rows]))
