"""How any sample, old or new, gets its cluster of the neighbour graph."""

from dataclasses import dataclass

import numpy as np
import torch

import gcfagg_ext

from .._seeds import generator

_MOST_VOTERS = 20
_STORED_PER_CLUSTER = 40


@dataclass
class Voters:
    """Some training samples with their clusters, which vote on any sample. Files hold the fields by name."""

    points: np.ndarray
    labels: np.ndarray
    count: np.ndarray  # of the clusters, for some may have no stored sample

    @classmethod
    def of(cls, points: np.ndarray, labels: np.ndarray, count: int, pool_size: int, seed: int) -> "Voters":
        """About `pool_size` of the points, and enough of each rare cluster for it to win its votes."""
        order = generator(seed, "voters").permutation(len(points))
        by_cluster = order[np.argsort(labels[order], kind="stable")]
        sizes = np.bincount(labels)
        ranks = np.arange(len(points)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        rows = np.union1d(order[:pool_size], by_cluster[ranks < _STORED_PER_CLUSTER])
        return cls(points[rows], labels[rows].astype(np.int64), np.array(count))

    @property
    def n_clusters(self) -> int:
        return int(self.count)

    def probabilities(self, embedding: np.ndarray, device: torch.device) -> np.ndarray:
        """Each cluster's share of the nearest stored samples' votes."""
        if len(self.points) == 1:
            return np.eye(self.n_clusters)[self.labels.repeat(len(embedding))]
        queries, points = (torch.as_tensor(rows, device=device) for rows in (embedding, self.points))
        nearest = gcfagg_ext.neighbours(queries, points, voter_count(len(points), self.n_clusters) + 1)
        distances, found = (each.cpu().numpy() for each in nearest)
        # A vote is a margin over the first sample left out, so it is continuous where two swap places.
        squares = distances.astype(np.float64) ** 2 / 2
        margins = squares[:, -1:] - squares[:, :-1] + 1e-12
        votes = np.zeros((len(embedding), self.n_clusters))
        np.add.at(votes, (np.arange(len(votes))[:, None], self.labels[found[:, :-1]]), margins)
        return votes / votes.sum(axis=1, keepdims=True)


def voter_count(n_samples: int, n_clusters: int) -> int:
    """At most half of an average cluster."""
    return min(max(2, n_samples // (2 * n_clusters)), _MOST_VOTERS, n_samples - 1)
