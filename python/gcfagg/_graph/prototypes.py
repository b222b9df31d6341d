"""Prototypes: the means of small groups of training samples, which are clustered in place of the samples."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

import gcfagg_ext

from .._blocks import dense_blocks
from .grouping import FEWEST_MEMBERS, groups_in
from .labels import between, group_means
from .sample_graph import SampleGraph

_MOST_PROTOTYPES = 600
_VOTERS = 8


class Votes(NamedTuple):
    """Each sample's nearest prototypes, and their shares in the vote on it. Both are [n, k]."""

    nearest: Tensor
    shares: Tensor

    def values(self, of_prototypes: np.ndarray) -> Tensor:
        """Looks up a value per prototype for each sample's nearest prototypes: [n, k, ...]."""
        return torch.as_tensor(of_prototypes, device=self.nearest.device)[self.nearest]

    def mean(self, of_prototypes: np.ndarray) -> Tensor:
        """Averages a value per prototype over each sample's voters, weighted by their shares: [n, ...]."""
        return torch.einsum("nv,nv...->n...", self.shares, self.values(of_prototypes).double())

    def among(self, is_member: np.ndarray) -> Votes:
        """Keeps only the votes of the prototypes that `is_member` marks, and renumbers those from 0."""
        return Votes(self.values((is_member.cumsum() - 1).clip(min=0)), self.shares * self.values(is_member))


@dataclass(frozen=True)
class Prototypes:
    """Means of neighbouring samples in the embedding. Model files hold the fields by name.

    In a model of format 1 or 2 they are single samples with no graph, so they can vote but not be recut.
    """

    points: np.ndarray  # [P, d]
    voters: np.ndarray  # how many of a sample's nearest prototypes vote on its cluster
    weights: np.ndarray | None = None  # [P]: the number of samples in each, with duplicates discounted
    scatter: np.ndarray | None = None  # [d]: the variance of the samples around their prototypes
    first_view_column: np.ndarray | None = None  # the columns before it are the network's
    pairs: np.ndarray | None = None  # [2, E]: the edges of the samples' graph, summed by prototype
    links: np.ndarray | None = None  # [E]: the weights of those edges

    @classmethod
    def of(cls, graph: SampleGraph, embedding: np.ndarray, first_view_column: int, needed: int) -> Prototypes:
        """Groups the samples into prototypes, with more or smaller groups only if `needed` demands it."""
        points = graph.distinct(embedding)
        sizes = [(FEWEST_MEMBERS, _MOST_PROTOTYPES)]
        sizes += [(fewest, max(2 * needed, _MOST_PROTOTYPES)) for fewest in range(FEWEST_MEMBERS, 0, -1)]
        for fewest, most in dict.fromkeys(sizes):
            groups = groups_in(graph.edges, points, graph.counts, fewest=fewest, most_groups=most)
            if groups.max() + 1 >= needed:
                break
        means, shares = group_means(points, groups, graph.weights), graph.weights / graph.weights.sum()
        blocks = dense_blocks(*points.shape)
        scatter = sum(shares[rows] @ np.square(points[rows] - means[groups[rows]]) for rows in blocks)
        links = sparse.triu(between(graph.edges, groups)).tocoo()
        return cls(
            means,
            np.array(min(_VOTERS, len(means) - 1)),
            np.bincount(groups, graph.weights),
            np.asarray(scatter),
            np.array(first_view_column),
            np.array([links.row, links.col], np.int32),
            links.data.astype(np.float32),
        )

    def __len__(self) -> int:
        return len(self.points)

    def votes(self, embedding: Tensor) -> Votes:
        if len(self) == 1:
            shares = embedding.new_ones((len(embedding), 1), dtype=torch.float64)
            return Votes(torch.zeros_like(shares, dtype=torch.int64), shares)
        points = torch.as_tensor(self.points, device=embedding.device)
        distances, found = gcfagg_ext.neighbours(embedding, points, int(self.voters) + 1)
        # A vote is the margin over the nearest non-voter, so it is continuous where prototypes swap ranks.
        squares = distances.double().square() / 2
        margins = squares[:, -1:] - squares[:, :-1] + 1e-12
        return Votes(found[:, :-1], margins / margins.sum(dim=1, keepdim=True))
