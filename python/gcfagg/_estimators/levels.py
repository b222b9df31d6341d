"""The training samples' clusters at the levels next to a model's own."""

from typing import Any

import numpy as np

from .._engine.devices import working_on
from .._graph.clusters import Clusters, labels_at
from .._graph.levels import Levels

_ON_EACH_SIDE = 2


def levels_around(estimator: Any) -> dict[int, np.ndarray]:
    """By number of clusters, the labels that `recut` would give, or else those of the candidates in `fit`."""
    model, embedding = estimator._model, estimator.embedding_
    if not isinstance(model.clusters, Clusters) or model.clusters.repeats is None:
        tried = getattr(estimator, "candidate_labels_", {})
        return {count: tried[count] for count in _nearest(sorted(tried), estimator.n_clusters_)}
    prototypes = model.clusters.prototypes
    levels = Levels.of(prototypes)
    counts = _nearest(list(range(2, len(levels) + 1)), int(model.clusters.level.count))
    with working_on(model.device):
        partitions = {count: levels.partition(levels.labels(count), count) for count in counts}
        return labels_at(partitions, prototypes, embedding, model.device)


def _nearest(counts: list[int], own: int) -> list[int]:
    """Near an end of `counts`, more are taken from the other side."""
    n_taken = 2 * _ON_EACH_SIDE + 1
    start = min(int(np.searchsorted(counts, own)) - _ON_EACH_SIDE, len(counts) - n_taken)
    return counts[max(start, 0) :][:n_taken]
