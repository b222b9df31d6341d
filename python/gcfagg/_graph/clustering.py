"""The default's last stage: one graph over all samples, its partitions, and the choice among them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._seeds import bounded_sample
from .communities import recurrence
from .neighbours import (
    Joined,
    Nearest,
    diagonal,
    distinct_rows,
    edges,
    nearest_others,
    neighbours_among,
    places_in,
    reranked,
)
from .partitions import Nodes, Partition, partitions, preferring_islands
from .voters import Voters, voter_count

_NEIGHBOURS_PER_CLUSTER = 0.3  # as a share of an average cluster
_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 10, 30
_ISLAND_NEIGHBOURS = 5
_FEW_IMPUTED = 0.2  # as a share of the samples
_MOST_EDGES = 10**6  # beyond which samples get fewer neighbours
_EMBEDDING_SHARE, _VIEWS_SHARE = 2 / 3, 0.1
_VIEW_POOL, _VIEW_QUERIES, _VIEW_NEIGHBOURS = 2000, 100_000, 10


@dataclass
class Clustering:
    """What any way of clustering finds out about the training samples."""

    n_clusters: int
    scores: dict[int, float]  # of each candidate, if there was a choice
    labels: dict[int, np.ndarray]  # for each candidate
    stability: np.ndarray


@dataclass
class SampleGraph:
    """Among the distinct samples, so that a repeated row is not a cluster of its own."""

    edges: sparse.csr_array
    view_shares: np.ndarray  # [distinct samples, V]
    islands: np.ndarray  # the pieces into which the views' few nearest neighbours alone cut them
    firsts: np.ndarray  # the row of each distinct sample
    places: np.ndarray  # each row's distinct sample

    @classmethod
    def of(cls, embedding: np.ndarray, views: Joined, candidates: Sequence[int], seed: int) -> "SampleGraph":
        """Neighbours in the views together, in the embedding, and in each view alone."""
        firsts, places = distinct_rows(embedding)
        if len(firsts) == 1:
            equal = (views.present[:1] / views.present[0].sum()).cpu().numpy()
            return cls(sparse.csr_array((1, 1)), equal, np.zeros(1, np.int64), firsts, places)
        if len(firsts) < len(places):
            embedding, views = embedding[firsts], views.take(firsts)
        reach = _reach(len(firsts), round((candidates[0] * candidates[-1]) ** 0.5))
        nearest, shares = reranked(
            views, views.values, neighbours_among(views.values, 2 * reach, seed).rows, reach
        )
        islands = connected_components(edges(Nearest(*(each[:, :_ISLAND_NEIGHBOURS] for each in nearest))))[1]
        graph = (1 - _EMBEDDING_SHARE) * edges(nearest)
        nearest = neighbours_among(torch.as_tensor(embedding, device=views.values.device), reach, seed)
        graph += _EMBEDDING_SHARE * edges(nearest)
        graph += _VIEWS_SHARE * _single_view_edges(views, min(reach, _VIEW_NEIGHBOURS), seed)
        if len(firsts) < len(places):  # where there are few distinct rows, their counts are the only density
            emphasis = diagonal(1 + np.log(np.bincount(places)))
            graph = (emphasis @ graph @ emphasis).tocsr()
        return cls(graph + graph.T, shares.cpu().numpy(), islands, firsts, places)

    def of_all_rows(self) -> sparse.csr_array:
        """Symmetric, with weights up to 1. A repeated row is joined only to the first like it."""
        n_rows, pairs = len(self.places), self.edges.astype(np.float32)
        pairs.data /= pairs.data.max(initial=0)
        if len(self.firsts) == n_rows:
            return pairs
        pairs, twins = pairs.tocoo(), np.setdiff1d(np.arange(n_rows), self.firsts)
        originals = self.firsts[self.places[twins]]
        ends = (
            np.r_[self.firsts[pairs.row], twins, originals],
            np.r_[self.firsts[pairs.col], originals, twins],
        )
        return sparse.csr_array((np.r_[pairs.data, np.ones(2 * len(twins), np.float32)], ends), (n_rows,) * 2)


def _reach(n_samples: int, n_clusters: int) -> int:
    """How many neighbours a sample has in each search."""
    wide = max(int(_NEIGHBOURS_PER_CLUSTER * n_samples / n_clusters), voter_count(n_samples, n_clusters))
    return min(wide, _MOST_NEIGHBOURS, max(_MOST_EDGES // n_samples, _FEWEST_NEIGHBOURS))


def _single_view_edges(views: Joined, reach: int, seed: int) -> sparse.csr_array:
    """These cross a border that some view does not see, so that one which all views see is preferred."""
    n_samples, present = len(views.values), views.present.cpu().numpy()
    graph, shares = sparse.csr_array((n_samples, n_samples)), (views.weights / views.weights.sum()).tolist()
    for v, view in enumerate(views.values.split(list(views.widths), dim=1)):
        holders = np.flatnonzero(present[:, v])
        if len(holders) > reach and shares[v]:
            pool = holders[bounded_sample(len(holders), _VIEW_POOL, seed, f"pool of view {v}")]
            rows = holders[bounded_sample(len(holders), _VIEW_QUERIES, seed, f"queries of view {v}")]
            own = torch.as_tensor(places_in(pool, rows), device=view.device)
            nearest = nearest_others(view[rows], view[pool], reach, own)
            nearest = nearest._replace(rows=torch.as_tensor(pool, device=view.device)[nearest.rows])
            graph += shares[v] * edges(nearest, rows, n_samples)
    return graph


def cluster_graph(
    graph: SampleGraph, embedding: np.ndarray, candidates: Sequence[int], pool_size: int, seed: int
) -> tuple[Voters, Clustering]:
    points = embedding if len(graph.firsts) == len(embedding) else embedding[graph.firsts]
    nodes = Nodes.of(graph.edges, points, max(candidates), seed)
    alone = np.arange(len(nodes.sizes))
    possible = [count for count in candidates if 1 < count < len(alone)]
    imputed = (graph.view_shares == 0).any(axis=1).mean() > _FEW_IMPUTED
    found = partitions(nodes, possible, seed, imputed=bool(imputed)) if possible else {}
    if (count := graph.islands.max() + 1) in found and len(alone) == len(points):
        found[count] = preferring_islands(nodes, found[count], graph.islands.astype(np.int64))
    for count in set(candidates) - set(possible):
        labels = alone.clip(max=count - 1)
        found[count] = Partition(labels, [labels])
    scores = {count: found[count].score for count in candidates if len(candidates) > 1}
    best = max(scores, key=scores.__getitem__, default=candidates[0])
    stability = recurrence(found[best].labels, best, found[best].runs, nodes.sizes)
    voters = Voters.of(points, found[best].labels[nodes.of_samples], best, pool_size, seed)
    of_rows = nodes.of_samples[graph.places]
    return voters, Clustering(best, scores, {k: found[k].labels[of_rows] for k in candidates}, stability)
