"""The clusters that a fitted model holds, and how far each can be trusted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

from .._seeds import generator
from .labels import contingency, recurrence
from .levels import Levels
from .partition import Partition
from .prototypes import Prototypes

_REPEATS = 6


@dataclass(frozen=True)
class Clusters:
    prototypes: Prototypes
    partition: Partition
    reliability: np.ndarray | None = None  # [P]: the share of repeats that keep a prototype in its cluster

    def probabilities(self, embedding: np.ndarray, device: torch.device) -> np.ndarray:
        return self.given_votes(embedding, self.prototypes.votes(embedding, device))

    def given_votes(self, embedding: np.ndarray, votes: sparse.csr_array) -> np.ndarray:
        """The classifier's probabilities, flattened as far as repeats move the nearest prototypes."""
        probabilities = softmax(self.partition.log_odds(embedding, votes), axis=1)
        used = self.partition.labels.max() + 1
        if self.reliability is None or used == 1:
            return probabilities
        # A little is always kept, so that the likeliest cluster stays the likeliest.
        kept = ((used * (votes @ self.reliability) - 1) / (used - 1)).clip(0.01, 1)[:, None]
        probabilities[:, :used] = kept * probabilities[:, :used] + (1 - kept) / used
        return probabilities


def repeated(levels: Levels, labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's stability and each prototype's reliability, from levels of disturbed prototypes."""
    others = [levels.disturbed(generator(0, "repeats", i)).labels(count) for i in range(_REPEATS)]
    stays = []
    for other in others:
        matches = linear_sum_assignment(contingency(other, labels, levels.weights), maximize=True)[1]
        stays.append(matches[other] == labels)
    return recurrence(labels, count, others, levels.weights), np.mean(stays, axis=0)
