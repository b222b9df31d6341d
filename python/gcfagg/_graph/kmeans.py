"""k-means, and the choice among numbers of clusters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from threadpoolctl import threadpool_limits

from .._seeds import bounded_sample, derived_seed

SCORE_NAME = "silhouette"

_KMEANS_SAMPLES = 20_000
_SCORE_SAMPLES = 3_000
_SMALLEST_SPREAD = 1e-12


@dataclass
class Centres:
    """Assigns a sample to its nearest centre. Files hold the fields by name."""

    centres: np.ndarray
    spread: np.ndarray  # the mean squared distance from a training sample to its centre

    @classmethod
    def fit(
        cls, embedding: np.ndarray, candidates: Sequence[int], starts: int, seed: int
    ) -> tuple["Centres", dict[int, float]]:
        """For the best of the candidate numbers of clusters; and their scores, if there was a choice."""
        limit = max(_KMEANS_SAMPLES, 10 * max(candidates))
        points = embedding[bounded_sample(len(embedding), limit, seed, "k-means")]
        fits = {k: kmeans(points, k, starts, seed) for k in candidates}
        chosen, scores = best_candidate(points, {k: fit.labels_ for k, fit in fits.items()}, seed)
        spread = np.array(max(fits[chosen].inertia_ / len(points), _SMALLEST_SPREAD))
        return cls(fits[chosen].cluster_centers_.astype(np.float64), spread), scores

    @property
    def n_clusters(self) -> int:
        return len(self.centres)

    def probabilities(self, embedding: np.ndarray, device: torch.device) -> np.ndarray:
        distances = cdist(embedding, self.centres, "sqeuclidean")
        return softmax(-distances / self.spread, axis=1)


def kmeans(points: np.ndarray, n_clusters: int, starts: int, seed: int) -> KMeans:
    # Threads would add their partial sums in the order in which they finish.
    with threadpool_limits(1, user_api="openmp"):
        return KMeans(n_clusters, n_init=starts, random_state=derived_seed(seed, "starts")).fit(points)


def best_candidate(
    points: np.ndarray, partitions: dict[int, np.ndarray], seed: int
) -> tuple[int, dict[int, float]]:
    """The best number of clusters and, if there was a choice, every candidate's score."""
    if len(partitions) == 1:
        return next(iter(partitions)), {}
    scores = {k: _silhouette(points, labels, seed) for k, labels in partitions.items()}
    return max(scores, key=scores.__getitem__), scores


def _silhouette(points: np.ndarray, labels: np.ndarray, seed: int) -> float:
    rows = bounded_sample(len(points), _SCORE_SAMPLES, seed, "silhouette")
    if not 1 < len(np.unique(labels[rows])) < len(rows):
        return 0.0  # undefined for one cluster, or for one cluster per sample
    return float(silhouette_score(points[rows], labels[rows]))
