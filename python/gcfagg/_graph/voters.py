"""Clusters as parts of a neighbour graph, which need be neither round nor of one size."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lobpcg
from sklearn.preprocessing import normalize

import gcfagg_ext

from .._seeds import bounded_sample, generator
from .kmeans import best_candidate, kmeans
from .neighbours import neighbours_among

_MOST_VOTERS = 20
_MOST_NEIGHBOURS = 120
_NEIGHBOURS_PER_CLUSTER = 0.3  # as a share of an average cluster
_STORED_PER_CLUSTER = 40
_SPARE_VECTORS = 3
_GEOMETRY_SHARE = 0.03


@dataclass
class Voters:
    """Some training samples with their clusters, which vote on any sample. Files hold the fields by name."""

    points: np.ndarray
    labels: np.ndarray
    count: np.ndarray  # of the clusters, for some may have no stored sample

    @classmethod
    def fit(
        cls,
        embedding: np.ndarray,
        candidates: Sequence[int],
        pool_size: int,
        starts: int,
        seed: int,
        device: torch.device,
    ) -> tuple["Voters", dict[int, float]]:
        """For the best of the candidate numbers of clusters; and their scores, if there was a choice."""
        limit = max(pool_size, _STORED_PER_CLUSTER * max(candidates))
        points = embedding[bounded_sample(len(embedding), limit, seed, "graph")]
        reach = _reach(len(points), min(candidates))
        nearest = neighbours_among(torch.as_tensor(points, device=device), reach).cpu().numpy()
        partitions = {k: _partition(points, nearest, k, starts, seed) for k in candidates}
        best, scores = best_candidate(points, partitions, seed)
        return cls(points, partitions[best].astype(np.int64), np.array(best)), scores

    @property
    def n_clusters(self) -> int:
        return int(self.count)

    def probabilities(self, embedding: np.ndarray, device: torch.device) -> np.ndarray:
        """Each cluster's share of the nearest stored samples' votes."""
        queries, points = (torch.as_tensor(rows, device=device) for rows in (embedding, self.points))
        nearest = gcfagg_ext.neighbours(queries, points, _voters(len(points), self.n_clusters) + 1)
        distances, found = (each.cpu().numpy() for each in nearest)
        # A vote is a margin over the first sample left out, so it is continuous where two swap places.
        squares = distances.astype(np.float64) ** 2 / 2
        margins = squares[:, -1:] - squares[:, :-1] + 1e-12
        votes = np.zeros((len(embedding), self.n_clusters))
        np.add.at(votes, (np.arange(len(votes))[:, None], self.labels[found[:, :-1]]), margins)
        return votes / votes.sum(axis=1, keepdims=True)


def _voters(n_samples: int, n_clusters: int) -> int:
    """At most half of an average cluster."""
    return min(max(2, n_samples // (2 * n_clusters)), _MOST_VOTERS, n_samples - 1)


def _reach(n_samples: int, n_clusters: int) -> int:
    """How many neighbours a sample has in the graph."""
    wide = int(_NEIGHBOURS_PER_CLUSTER * n_samples / n_clusters)
    return min(max(wide, _voters(n_samples, n_clusters)), _MOST_NEIGHBOURS)


def _partition(points: np.ndarray, neighbours: np.ndarray, count: int, starts: int, seed: int) -> np.ndarray:
    reach = _reach(len(points), count)
    # Where near neighbours alone give the right number of sizeable pieces, those may have any shape.
    n_pieces, pieces = connected_components(_edges(neighbours[:, : _voters(len(points), count)]))
    if n_pieces == count and np.bincount(pieces).min() > reach:
        return pieces
    coordinates = _spectral_coordinates(points, _edges(neighbours[:, :reach]), count, seed)
    return kmeans(coordinates, count, starts, seed).labels_


def _edges(neighbours: np.ndarray) -> sparse.csr_array:
    """Near neighbours place the borders. Far, light ones keep a small tight group from becoming a cluster."""
    n_samples, reach = neighbours.shape
    weights, starts = np.tile(1 / np.arange(2, reach + 2), n_samples), reach * np.arange(n_samples + 1)
    edges = sparse.csr_array((weights, neighbours.ravel(), starts), (n_samples, n_samples))
    return edges + edges.T


def _spectral_coordinates(points: np.ndarray, edges: sparse.csr_array, count: int, seed: int) -> np.ndarray:
    """The leading eigenvectors of the graph's normalised adjacency, as rows of unit length."""
    n_samples = len(points)
    roots = np.sqrt(edges.sum(axis=1))
    adjacency = (edges * (1 / roots) * (1 / roots[:, None])).tocsr()  # scaling gives COO, which is slower
    # A trace of the points' inner products decides how to join a graph that has more pieces than clusters.
    centred = points - points.mean(axis=0, dtype=np.float64)
    geometry = np.column_stack([centred / (np.linalg.norm(centred, 2) or 1), roots / np.linalg.norm(roots)])

    def multiply(vectors: np.ndarray) -> np.ndarray:
        return adjacency @ vectors + _GEOMETRY_SHARE * (geometry @ (geometry.T @ vectors))

    # A block method, because well-separated clusters have equal eigenvalues, of which Lanczos can miss some.
    start = generator(seed, "eigenvectors").normal(size=(n_samples, min(count + _SPARE_VECTORS, n_samples)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # the spare vectors need not converge
        values, vectors = lobpcg(multiply, start, tol=1e-4, maxiter=100)
    return normalize(vectors[:, np.argsort(-values)[:count]])
