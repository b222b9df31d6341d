"""The k-nearest-neighbour graph of the training samples."""

from dataclasses import dataclass
from math import isqrt
from typing import Any

import numpy as np
import torch
from scipy import sparse

from .._seeds import bounded_sample
from .neighbours import (
    Joined,
    Nearest,
    diagonal,
    distinct_rows,
    edges,
    in_shares,
    nearest_others,
    neighbours_among,
    places_in,
    reranked,
)

_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 10, 20
_MOST_EDGES = 10**6  # beyond which samples get fewer neighbours
_EMBEDDING_SHARE, _VIEWS_SHARE = 2 / 3, 0.1
_VIEW_POOL, _VIEW_QUERIES = 2000, 100_000


@dataclass
class SampleGraph:
    """The kNN graph of the distinct samples only, so that a repeated row is not a cluster of its own."""

    edges: sparse.csr_array
    view_shares: np.ndarray  # [distinct samples, V]: each sample's own view weights
    firsts: np.ndarray  # the first row of each distinct sample
    places: np.ndarray  # for each row, the index of its distinct sample

    @classmethod
    def of(cls, embedding: np.ndarray, views: Joined, seed: int, team: Any = None) -> "SampleGraph":
        """Sums the kNN graphs of the concatenated views, of the embedding, and of each single view.

        The ranks of `team`, a process group, share the searches.
        """
        firsts, places = distinct_rows(embedding)
        if len(firsts) == 1:
            equal = (views.present[:1] / views.present[0].sum()).cpu().numpy()
            return cls(sparse.csr_array(np.ones((1, 1))), equal, firsts, places)
        if len(firsts) < len(places):
            embedding, views = embedding[firsts], views.take(firsts)
        reach = min(isqrt(len(firsts)), _MOST_NEIGHBOURS, max(_MOST_EDGES // len(firsts), _FEWEST_NEIGHBOURS))
        candidates = neighbours_among(views.values, 2 * reach, seed, team).rows

        def rerank(own: slice) -> tuple[torch.Tensor, ...]:
            nearest, shares = reranked(views.take(own), views.values, candidates[own], reach)
            return *nearest, shares

        distances, rows, shares = in_shares(rerank, len(firsts), team)
        graph = (1 - _EMBEDDING_SHARE) * edges(Nearest(distances, rows))
        points = torch.as_tensor(np.require(embedding, requirements="W"), device=views.values.device)
        nearest = neighbours_among(points, reach, seed, team)
        graph += _EMBEDDING_SHARE * edges(nearest)
        graph += _VIEWS_SHARE * _single_view_edges(views, (reach + 1) // 2, seed, team)
        found = cls(graph + graph.T, shares.cpu().numpy(), firsts, places)
        if len(firsts) < len(places):
            found.edges = (diagonal(found.weights) @ found.edges @ diagonal(found.weights)).tocsr()
        return found

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.places)

    @property
    def weights(self) -> np.ndarray:
        """Duplicates add a little weight: where few rows are distinct, only their counts show the density."""
        return 1 + np.log(self.counts)

    def distinct(self, rows: np.ndarray) -> np.ndarray:
        return rows if len(self.firsts) == len(rows) else rows[self.firsts]

    def of_all_rows(self) -> sparse.csr_array:
        """The symmetric graph of all rows, with weights up to 1. A duplicate links only to the original."""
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


def _single_view_edges(views: Joined, reach: int, seed: int, team: Any) -> sparse.csr_array:
    """The kNN edges of each single view, weighted by the view's weight.

    They cross any boundary that their view does not show, which favours boundaries that all views show.
    """
    n_samples, present = len(views.values), views.present.cpu().numpy()
    graph, shares = sparse.csr_array((n_samples, n_samples)), (views.weights / views.weights.sum()).tolist()
    for v, view in enumerate(views.values.split(list(views.widths), dim=1)):
        holders = np.flatnonzero(present[:, v])
        if len(holders) > reach and shares[v]:
            pool = holders[bounded_sample(len(holders), _VIEW_POOL, seed, f"pool of view {v}")]
            rows = holders[bounded_sample(len(holders), _VIEW_QUERIES, seed, f"queries of view {v}")]
            own = torch.as_tensor(places_in(pool, rows), device=view.device)
            nearest = nearest_others(view[rows], view[pool], reach, own, team)
            nearest = nearest._replace(rows=torch.as_tensor(pool, device=view.device)[nearest.rows])
            graph += shares[v] * edges(nearest, rows, n_samples)
    return graph
