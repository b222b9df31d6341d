"""The training samples' labels for other numbers of clusters than the model's own."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._engine.devices import working_on
from .._graph.clusters import Clusters, labels_at
from .._graph.levels import Levels

_ON_EACH_SIDE = 2


class OtherLevels:
    """The labels that `recut` would give or, for a model that cannot be recut, its `candidate_labels_`."""

    def __init__(self, estimator: Any, counts: Sequence[int] | None = None) -> None:
        """`counts` are the numbers of clusters. The default is a few on each side of the model's own."""
        self.estimator, self.partitions, model = estimator, {}, getattr(estimator, "_model", None)
        if model is None or not isinstance(model.clusters, Clusters) or model.clusters.repeats is None:
            tried = sorted(getattr(estimator, "candidate_labels_", {}))
            self.counts = counts or _nearest(tried, estimator.n_clusters_)
            return
        with working_on(model.device):
            levels = Levels.of(model.clusters.prototypes)
            self.counts = counts or _nearest(list(range(2, len(levels) + 1)), int(model.clusters.level.count))
            self.partitions = {count: levels.partition(levels.labels(count), count) for count in self.counts}

    def labels(self, rows: slice | np.ndarray) -> dict[int, np.ndarray]:
        """The labels of the given training rows, for each number of clusters."""
        if not self.partitions:
            return {count: self.estimator.candidate_labels_[count][rows] for count in self.counts}
        model, embedding = self.estimator._model, self.estimator.embedding_[rows]
        with working_on(model.device):
            return labels_at(self.partitions, model.clusters.prototypes, embedding, model.device)


def _nearest(counts: list[int], own: int) -> list[int]:
    """A window of `counts` centred on `own`, and shifted inwards near either end."""
    n_taken = 2 * _ON_EACH_SIDE + 1
    start = min(int(np.searchsorted(counts, own)) - _ON_EACH_SIDE, len(counts) - n_taken)
    return counts[max(start, 0) :][:n_taken]
