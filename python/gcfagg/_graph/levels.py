"""Partitions the prototypes into any number of clusters (a "level"), and chooses that number."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from scipy.linalg import eigh
from scipy.special import softmax

from .discriminant import Discriminant
from .labels import lloyd, membership, with_all_clusters
from .partition import Partition, log_prior
from .prototypes import Prototypes
from .spectral import unit_rows
from .trees import GraphTree, balance, cut, graph_tree, ward_tree

_GEOMETRY_SHARE, _REACH_SHARE = 1e-4, 0.2  # the weights of two kinds of extra links, relative to the graph
_SETTLING_ROUNDS = 3
_CUT_EXPONENT, _LEAST_CUT = 0.35, 1e-3  # how strongly `_merit` penalises cut edges, and an offset to them
_DETAIL = 0.08  # the weight of explained variance against conductance, in choosing the number of clusters
_GRID_RATIO, _BEYOND_BEST = 1.05, 1.5  # the search's step, and how far past the best it goes, as factors
_LINK_NOISE, _MERIT_NOISE = 0.8, 0.05  # the sigmas of the log-normal noise in `disturbed`


class Level(NamedTuple):
    labels: np.ndarray  # of the prototypes
    score: float  # to compare numbers of clusters by


class Quality(NamedTuple):
    explained: float  # the share of the embedding's variance that lies between the clusters
    explained_in_views: float  # the same without the network's columns
    cut: float  # the share of the graph's edges that run between clusters
    cut_by_chance: float  # the same share for random clusters with these degrees
    conductance: float  # the mean, over the clusters, of the share of their edges that leave them


class Levels:
    """Clusters the prototypes. A level depends only on them and on its number of clusters."""

    def __init__(
        self, points: np.ndarray, weights: np.ndarray, scatter: np.ndarray, links: np.ndarray, first_view: int
    ) -> None:
        self.weights, self.shares, self.scatter = weights, weights / weights.sum(), scatter
        self.discriminant = Discriminant(points, self.shares, float(scatter.sum()))
        self.points, self.in_views = points - self.discriminant.mean, slice(first_view, None)
        self.variances = self.shares @ self.points**2 + scatter
        self.links, self.sparse_links = links, sparse.csr_array(links)
        self.places, self.graph_bonus = self.points, 1.0  # these change only in a disturbed copy

    @classmethod
    def of(cls, prototypes: Prototypes, rows: np.ndarray | slice = slice(None)) -> Levels:
        """Builds the levels over the prototypes that `rows` selects, by default all of them."""
        weights, scatter, pairs = prototypes.weights, prototypes.scatter, prototypes.pairs
        assert weights is not None and scatter is not None  # noqa: PT018
        assert pairs is not None and prototypes.first_view_column is not None  # noqa: PT018
        links = np.zeros((len(prototypes),) * 2)
        links[pairs[0], pairs[1]] = links[pairs[1], pairs[0]] = prototypes.links
        links[np.diag_indices(len(links))] += 1e-12  # a lone sample may have no edge to the other rows
        points, first_view = prototypes.points[rows].astype(np.float64), int(prototypes.first_view_column)
        return cls(points, weights[rows], scatter, links[rows][:, rows], first_view)

    def __len__(self) -> int:
        return len(self.points)

    def labels(self, count: int) -> np.ndarray:
        """The prototypes' labels by the better of two methods: average linkage and spectral clustering.

        Linkage keeps clusters of any shape and size whole, but can waste some on outlying groups. Spectral
        clustering finds the large divisions, but cuts through large clusters.
        """
        if count == 1 or count >= len(self):
            return np.arange(len(self)).clip(max=count - 1)
        by_graph = self._settled(cut(self._graph_tree.merges, count))
        if count in self._graph_tree.pieces:
            return by_graph
        spectral = self._settled(self._spectral(count))
        return by_graph if self.graph_bonus * self._merit(by_graph) >= self._merit(spectral) else spectral

    def partition(self, labels: np.ndarray, count: int) -> Partition:
        return Partition(labels, np.array(count), *self.discriminant.coefficients(_one_hot(labels)))

    def scored(self, counts: Sequence[int]) -> dict[int, Level]:
        return {count: Level(labels := self.labels(count), self._score(labels)) for count in counts}

    def searched(self, n_samples: int) -> dict[int, Level]:
        """Scores numbers of clusters on a geometric grid from 2 to √n, or to well past the best so far.

        The largest number of nearly disconnected pieces that the graph falls into is scored too.
        """
        found, count, best = self.scored([2]), 3, 2
        while count <= len(self) and count <= max(n_samples**0.5, _BEYOND_BEST * best):
            found |= self.scored([count])
            best = max(best, count, key=lambda each: found[each].score)
            count = max(count + 1, round(_GRID_RATIO * count))
        if len(self) > 2:
            found |= self.scored([count for count in self._graph_tree.pieces[:1] if count not in found])
        return dict(sorted(found.items()))

    def best(self, found: dict[int, Level]) -> int:
        """The best-scoring number of clusters that is no less than the graph's number of separate pieces."""
        fewest = max(found.keys() & self._graph_tree.pieces, default=0) if len(self) > 1 else 0
        return max((count for count in found if count >= fewest), key=lambda each: found[each].score)

    def disturbed(self, rng: np.random.Generator) -> Levels:
        """A copy that imitates another fit: prototypes moved by their standard errors, and noisy links."""
        other = copy.copy(self)
        for name in ("_graph_tree", "_nearer_shares"):
            vars(other).pop(name, None)
        errors = np.sqrt(self.scatter / self.weights[:, None])
        other.places = self.places + errors * rng.standard_normal(errors.shape, np.float32)
        upper = sparse.triu(self.sparse_links, 1).tocsr()
        upper.data = upper.data * rng.lognormal(0, _LINK_NOISE, upper.nnz)
        other.links = (upper + upper.T).toarray() + np.diag(self.links.diagonal())
        other.sparse_links, other.graph_bonus = sparse.csr_array(other.links), rng.lognormal(0, _MERIT_NOISE)
        return other

    def _spectral(self, count: int) -> np.ndarray:
        """Ng, Jordan and Weiss's spectral clustering, with extra links that span a cluster of average size.

        The extra links keep a small, tight group from taking an eigenvector for itself.
        """
        reach = (1 - count * self._nearer_shares).clip(min=0) * self.shares
        reach *= (self.links.sum(axis=1) / reach.sum(axis=1))[:, None]
        links = self.links + self._geometry + _REACH_SHARE * (reach + reach.T) / 2
        roots, last = links.sum(axis=1) ** -0.5, len(self) - 1
        vectors = eigh(links * np.outer(roots, roots), subset_by_index=(last - count + 1, last))[1]
        return lloyd(vectors := unit_rows(vectors), self.weights, cut(ward_tree(vectors), count))

    @cached_property
    def _nearer_shares(self) -> np.ndarray:
        """[i, j]: the share of the samples that are nearer to prototype i than prototype j is."""
        order = np.argsort(np.square(self.places).sum(axis=1) - 2 * self.places @ self.places.T, axis=1)
        shares, nearer = self.shares[order], np.empty(order.shape)
        np.put_along_axis(nearer, order, shares.cumsum(axis=1) - shares, axis=1)
        return nearer

    @cached_property
    def _graph_tree(self) -> GraphTree:
        """The average-linkage tree. Faint links by distance decide how disconnected parts are joined."""
        return graph_tree(self.links + self._geometry)

    @cached_property
    def _geometry(self) -> np.ndarray:
        lengths, roots = np.square(self.points).sum(axis=1), np.sqrt(self.links.mean(axis=1))
        squares = lengths[:, None] + lengths - 2 * self.points @ self.points.T
        return _GEOMETRY_SHARE * np.outer(roots, roots) * np.exp(-4 * squares / (squares.mean() or 1))

    def _settled(self, labels: np.ndarray) -> np.ndarray:
        """Reassigns prototypes near a boundary, by EM steps on the model that will classify the samples."""
        memberships = _one_hot(labels)
        for _ in range(_SETTLING_ROUNDS):
            votes = self.sparse_links @ memberships
            prior = log_prior(torch.from_numpy(votes / votes.sum(axis=1)[:, None])).numpy()
            odds = self.discriminant.log_odds(memberships) + prior
            memberships = softmax((odds - odds.max(axis=1, keepdims=True)).clip(min=-20), axis=1)
        return with_all_clusters(memberships.argmax(axis=1), labels)

    def _merit(self, labels: np.ndarray) -> float:
        """Ranks partitions into the same number of clusters: more explained variance and fewer cut edges win.

        Only the views' variance counts. The network spreads a large class out, which would reward cutting it.
        """
        found = self._quality(labels)
        return found.explained_in_views / (found.cut / found.cut_by_chance + _LEAST_CUT) ** _CUT_EXPONENT

    def _score(self, labels: np.ndarray) -> float:
        found = self._quality(labels)
        return float(_DETAIL * np.log(found.explained) - found.conductance)

    def _quality(self, labels: np.ndarray) -> Quality:
        groups = membership(labels)
        sums = groups @ (self.shares[:, None] * self.points)
        between = (1 / (groups @ self.shares)) @ sums**2
        graph = self.sparse_links
        starts = np.repeat(labels, np.diff(graph.indptr))
        degrees = np.bincount(starts, graph.data)
        leaving = np.bincount(starts, graph.data * (starts != labels[graph.indices]))
        return Quality(
            _share(between, self.variances),
            _share(between[self.in_views], self.variances[self.in_views]),
            leaving.sum() / degrees.sum(),
            balance(degrees),
            float(np.mean(leaving / degrees)),
        )


def _one_hot(labels: np.ndarray) -> np.ndarray:
    return np.eye(labels.max() + 1)[labels]


def _share(part: np.ndarray, whole: np.ndarray) -> float:
    return float((part.sum() + 1e-30) / (whole.sum() + 1e-30))
