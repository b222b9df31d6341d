"""A fitted model's clusters: a partition of the prototypes, the user's edits, and repeats for stability."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from .._blocks import dense_blocks
from .._seeds import generator
from .labels import contingency, recurrence
from .levels import Levels
from .partition import Partition
from .prototypes import Prototypes

_REPEATS = 6
_LEAST_KEPT = 0.01  # the least weight of the probabilities in `flattened`, so that their order survives


@dataclass(frozen=True)
class Edit:
    """Splits one cluster, merges some, or both. No other sample moves. Files hold the fields by name."""

    targets: np.ndarray  # the new number of each cluster, and then of each extra part of the split cluster
    divided: np.ndarray | None = None  # the number of the cluster that is split
    parts: Partition | None = None  # the partition of that cluster's prototypes

    def of_labels(self, labels: np.ndarray, parts: np.ndarray | None = None) -> np.ndarray:
        """The labels after this edit. `parts` gives each label's part, if it is in the split cluster."""
        if self.parts is not None and parts is not None:
            further = len(self.targets) - int(self.parts.count) + parts
            labels = np.where((labels == self.divided) & (parts > 0), further, labels)
        return self.targets[labels]

    def of_odds(self, odds: Tensor, of_parts: Tensor | None = None) -> Tensor:
        """The log odds, [n, clusters], after this edit. `of_parts` holds those of the split cluster's parts.

        A merged cluster gets the maximum, not the sum, so that the likeliest cluster agrees with `of_labels`.
        """
        if of_parts is not None and self.divided is not None:
            divided = int(self.divided)
            of_parts = odds[:, divided, None] + of_parts - of_parts.amax(dim=1, keepdim=True)
            odds = torch.cat([odds, of_parts[:, 1:]], dim=1)
            odds[:, divided] = of_parts[:, 0]
        targets = torch.as_tensor(self.targets, dtype=torch.int64, device=odds.device).expand_as(odds)
        joined = odds.new_full((len(odds), int(self.targets.max()) + 1), -torch.inf)
        return joined.scatter_reduce_(1, targets, odds, "amax")


@dataclass(frozen=True)
class Clusters:
    prototypes: Prototypes
    fitted: Partition  # the partition that the fit chose, to which the novelty reference belongs
    level: Partition  # the partition that the edits apply to: `fitted`, or a later recut
    repeats: np.ndarray | None = None  # [repeats, P]: labels from perturbed prototypes, in the same numbering
    edits: tuple[Edit, ...] = ()

    @classmethod
    def of(cls, prototypes: Prototypes, levels: Levels, level: Partition) -> Clusters:
        return cls(prototypes, level, level, _repeats(levels, level))

    @property
    def count(self) -> int:
        return int(self.edits[-1].targets.max() + 1 if self.edits else self.level.count)

    def labels(self, n_edits: int | None = None) -> np.ndarray:
        """The prototypes' labels after the first `n_edits` edits, or after all of them."""
        labels = self.level.labels
        for edit in self.edits[:n_edits]:
            parts = None if edit.parts is None else _spread(edit.parts.labels, labels == edit.divided)
            labels = edit.of_labels(labels, parts)
        return labels

    def stability(self) -> np.ndarray | None:
        if self.repeats is None:
            return None
        return recurrence(self.labels(), self.count, list(self.repeats), self.prototypes.weights)

    def probabilities(self, embedding: Tensor) -> Tensor:
        """The classifier's probabilities, flattened as far as the repeats relabel the nearest prototypes."""
        votes = self.prototypes.votes(embedding)
        odds = self.level.log_odds(embedding, votes)
        for place, edit in enumerate(self.edits):
            if edit.parts is None:
                odds = edit.of_odds(odds)
            else:
                of_members = votes.among(self.labels(place) == edit.divided)
                odds = edit.of_odds(odds, edit.parts.log_odds(embedding, of_members))
        if self.repeats is None:
            return odds.softmax(dim=1)
        return self.flattened(odds.softmax(dim=1), votes.mean((self.repeats == self.labels()).mean(axis=0)))

    def flattened(self, probabilities: Tensor, trust: Tensor) -> Tensor:
        """Mixes the probabilities with a uniform distribution, so that a probability of 1 becomes `trust`."""
        is_used = np.bincount(self.labels(), minlength=self.count) > 0
        if (count := int(is_used.sum())) == 1:
            return probabilities
        kept = ((count * trust - 1) / (count - 1)).clamp(_LEAST_KEPT, 1)[:, None]
        return kept * probabilities + (1 - kept) * torch.as_tensor(is_used / count, device=kept.device)

    def recut(self, count: int) -> Clusters:
        levels = Levels.of(self.prototypes)
        level = _level(levels, count, "The model")
        return replace(self, level=level, repeats=_repeats(levels, level), edits=())

    def merged(self, edit: Edit) -> Clusters:
        repeats = None if self.repeats is None else edit.of_labels(self.repeats)
        return replace(self, repeats=repeats, edits=(*self.edits, edit))

    def split(self, cluster: int, count: int) -> Clusters:
        """The first part keeps the cluster's number, and the others come after all clusters."""
        is_member = self.labels() == cluster
        if not is_member.any():
            raise ValueError(f"Cluster {cluster} is empty, so it cannot be split.")
        levels = Levels.of(self.prototypes, np.flatnonzero(is_member))
        parts = _level(levels, count, f"Cluster {cluster}")
        edit = Edit(np.arange(self.count + count - 1), np.array(cluster), parts)
        assert self.repeats is not None
        pairs = zip(self.repeats, _repeats(levels, parts), strict=True)
        repeats = np.array([edit.of_labels(whole, _spread(own, is_member)) for whole, own in pairs])
        return replace(self, repeats=repeats, edits=(*self.edits, edit))


def labels_at(
    partitions: dict[int, Partition], prototypes: Prototypes, embedding: np.ndarray, device: torch.device
) -> dict[int, np.ndarray]:
    """The samples' labels at several levels, from one search for their nearest prototypes."""
    labels = {count: np.empty(len(embedding), np.int64) for count in partitions}
    for rows in dense_blocks(*embedding.shape):
        block = torch.tensor(embedding[rows], device=device)
        votes, block = prototypes.votes(block), block.double()
        for count, partition in partitions.items():
            labels[count][rows] = partition.log_odds(block, votes).argmax(dim=1).cpu().numpy()
    return labels


def _level(levels: Levels, count: int, owner: str) -> Partition:
    if count > len(levels):
        raise ValueError(
            f"{owner} holds {len(levels)} prototypes, which are too few for {count} clusters. "
            "Fit again with more clusters."
        )
    return levels.partition(levels.labels(count), count)


def _repeats(levels: Levels, level: Partition) -> np.ndarray:
    repeats = []
    for number in range(_REPEATS):
        labels = levels.disturbed(generator(0, "repeats", number)).labels(int(level.count))
        shared = contingency(labels, level.labels, levels.weights)
        repeats.append(linear_sum_assignment(shared, maximize=True)[1][labels])
    return np.array(repeats)


def _spread(values: np.ndarray, is_member: np.ndarray) -> np.ndarray:
    """Scatters `values` to the positions that `is_member` marks, with 0 elsewhere."""
    spread = np.zeros(len(is_member), values.dtype)
    spread[is_member] = values
    return spread
