"""Samples that lack a view, in a model that was fitted on complete ones.

The embedding ends with the prepared views. What a sample lacks of it, the consensus included, is taken from
the prototypes that are nearest in the views that it has.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy import sparse

from .._graph.clusters import Clusters

_LEAST_KEPT = 0.01  # so that the likeliest cluster stays the likeliest


def completed(
    embedding: np.ndarray,
    present: np.ndarray,
    widths: Sequence[int],
    clusters: Clusters,
    device: torch.device,
) -> np.ndarray:
    result = embedding.copy()
    for rows, known, votes in _votes(embedding, present, widths, clusters, device):
        result[np.ix_(rows, ~known)] = votes @ clusters.prototypes.points[:, ~known]
    return result


def doubted(
    probabilities: np.ndarray,
    embedding: np.ndarray,
    present: np.ndarray,
    widths: Sequence[int],
    clusters: Clusters,
    device: torch.device,
) -> np.ndarray:
    """Flattened as far as those prototypes disagree, for their mean may lie deep inside a third cluster."""
    result, labels = probabilities.copy(), clusters.labels()
    used = np.unique(labels)
    if len(used) == 1:
        return result
    for rows, _, votes in _votes(embedding, present, widths, clusters, device):
        agreeing = votes.multiply(labels == probabilities[rows].argmax(axis=1)[:, None]).sum(axis=1)
        kept = ((len(used) * agreeing - 1) / (len(used) - 1)).clip(_LEAST_KEPT, 1)[:, None]
        result[np.ix_(rows, used)] = kept * probabilities[np.ix_(rows, used)] + (1 - kept) / len(used)
    return result


def _votes(
    embedding: np.ndarray,
    present: np.ndarray,
    widths: Sequence[int],
    clusters: Clusters,
    device: torch.device,
) -> Iterator[tuple[np.ndarray, np.ndarray, sparse.csr_array]]:
    """For each set of views that some samples are left with: those rows, their known columns and votes."""
    prototypes = clusters.prototypes
    for views in np.unique(present[~present.all(axis=1)], axis=0):
        rows = np.flatnonzero((present == views).all(axis=1))
        known = np.r_[np.zeros(embedding.shape[1] - sum(widths), bool), np.repeat(views, widths)]
        partial = replace(prototypes, points=np.ascontiguousarray(prototypes.points[:, known]))
        yield rows, known, partial.votes(embedding[np.ix_(rows, known)], device)
