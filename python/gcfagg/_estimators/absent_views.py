"""Handles new samples that lack a view, in a model that was fitted on complete samples.

The embedding is the network's consensus, followed by the prepared views. The network estimates the consensus
from any views. A missing view is imputed from the prototypes that are nearest in the sample's other views.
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
    """Flatten incomplete samples' probabilities as far as their nearest prototypes vote for other clusters.

    An imputed view is a mean of prototypes, and the mean of two clusters' may lie deep inside a third
    cluster.
    """
    result = probabilities.clone()
    for rows, _, votes in _votes(embedding, present, widths, clusters):
        agrees = votes.values(clusters.labels()) == probabilities[rows].argmax(dim=1, keepdim=True)
        result[rows] = clusters.flattened(probabilities[rows], (votes.shares * agrees).sum(dim=1))
    return result


def _votes(
    embedding: Tensor, present: np.ndarray, widths: Sequence[int], clusters: Clusters
) -> Iterator[tuple[Tensor, np.ndarray, Votes]]:
    """For each pattern of missing views: its rows, a mask of the known columns, and the prototypes' votes."""
    prototypes = clusters.prototypes
    for views in np.unique(present[~present.all(axis=1)], axis=0):
        known = np.r_[np.zeros(embedding.shape[1] - sum(widths), bool), np.repeat(views, widths)]
        rows, columns = (
            torch.as_tensor(np.flatnonzero(each), device=embedding.device)
            for each in ((present == views).all(axis=1), known)
        )
        partial = replace(prototypes, points=np.ascontiguousarray(prototypes.points[:, known]))
        yield rows, known, partial.votes(embedding[rows][:, columns])
