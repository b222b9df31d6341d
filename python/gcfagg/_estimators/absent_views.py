"""Samples that lack a view, in a model that was fitted on complete ones.

The embedding is the network's consensus, followed by the prepared views. The network estimates the first
from any views. Those that a sample lacks are taken from the prototypes that are nearest in its others.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from .._graph.clusters import Clusters
from .._graph.prototypes import Votes


def completed(embedding: Tensor, present: np.ndarray, widths: Sequence[int], clusters: Clusters) -> Tensor:
    result = embedding.clone()
    for rows, known, votes in _votes(embedding, present, widths, clusters):
        kept = torch.as_tensor(np.r_[np.ones(len(known) - sum(widths), bool), known[-sum(widths) :]])
        estimates = votes.mean(clusters.prototypes.points).to(embedding.dtype)
        result[rows] = embedding[rows].where(kept.to(rows.device), estimates)
    return result


def doubted(
    probabilities: Tensor, embedding: Tensor, present: np.ndarray, widths: Sequence[int], clusters: Clusters
) -> Tensor:
    """Flattened as far as those prototypes disagree, for their mean may lie deep inside a third cluster."""
    result = probabilities.clone()
    for rows, _, votes in _votes(embedding, present, widths, clusters):
        agrees = votes.values(clusters.labels()) == probabilities[rows].argmax(dim=1, keepdim=True)
        result[rows] = clusters.flattened(probabilities[rows], (votes.shares * agrees).sum(dim=1))
    return result


def _votes(
    embedding: Tensor, present: np.ndarray, widths: Sequence[int], clusters: Clusters
) -> Iterator[tuple[Tensor, np.ndarray, Votes]]:
    """For each set of views that some samples are left with: those rows, their known columns and votes."""
    prototypes = clusters.prototypes
    for views in np.unique(present[~present.all(axis=1)], axis=0):
        known = np.r_[np.zeros(embedding.shape[1] - sum(widths), bool), np.repeat(views, widths)]
        rows, columns = (
            torch.as_tensor(np.flatnonzero(each), device=embedding.device)
            for each in ((present == views).all(axis=1), known)
        )
        partial = replace(prototypes, points=np.ascontiguousarray(prototypes.points[:, known]))
        yield rows, known, partial.votes(embedding[rows][:, columns])
