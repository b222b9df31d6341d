"""The summary of the training samples that all levels of clusters are found over."""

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
        """Their values for each sample's nearest prototypes: [n, k, ...]."""
        return torch.as_tensor(of_prototypes, device=self.nearest.device)[self.nearest]

    def mean(self, of_prototypes: np.ndarray) -> Tensor:
        """[n, ...]"""
        return torch.einsum("nv,nv...->n...", self.shares, self.values(of_prototypes).double())

    def among(self, is_member: np.ndarray) -> Votes:
        """Of some prototypes alone, which are numbered again from 0."""
        return Votes(self.values((is_member.cumsum() - 1).clip(min=0)), self.shares * self.values(is_member))


@dataclass(frozen=True)
class Prototypes:
    """Means of neighbouring samples in the embedding. Files hold the fields by name.

    Those of a model of format 1 or 2 are single samples, with no graph, so they can only vote.
    """

    points: np.ndarray  # [P, d]
    voters: np.ndarray  # how many of the nearest vote on a sample
    weights: np.ndarray | None = None  # [P]: about the number of samples
    scatter: np.ndarray | None = None  # [d]: the variance of the samples around their prototypes
    first_view_column: np.ndarray | None = None  # the columns before it are the network's
    pairs: np.ndarray | None = None  # [2, E]: the edges of the samples' graph, summed by prototype
    links: np.ndarray | None = None  # [E]

    @classmethod
    def of(cls, graph: SampleGraph, embedding: np.ndarray, first_view_column: int, needed: int) -> Prototypes:
        """Their number depends on the clusters that are `needed` only if it would be too small for them."""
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
        # A vote is a margin over the first prototype left out, so it is continuous where two swap places.
        squares = distances.double().square() / 2
        margins = squares[:, -1:] - squares[:, :-1] + 1e-12
        return Votes(found[:, :-1], margins / margins.sum(dim=1, keepdim=True))
