"""From the training samples' embedding to a model's clusters, and all that an estimator says of them."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from .._engine.inputs import Inputs
from .._graph.clustering import Clustering, SampleGraph, cluster_graph
from .._graph.kmeans import Centres, best_candidate, refitted_stability
from .._graph.neighbours import LEAST_VIEW_WEIGHT, Joined
from .model import Model


def cluster(
    models: list[Model], embeddings: list[np.ndarray], inputs: Inputs, candidates: Sequence[int], seed: int
) -> tuple[int, dict[str, Any]]:
    """Which model is kept, with its `clusters` set, and the estimator's attributes by name."""
    best, model, embedding, settings = 0, models[0], embeddings[0], models[0].settings
    if settings.clustering == "graph":
        graph = SampleGraph.of(embedding, _views_in(embedding, inputs), candidates, seed)
        model.clusters, found = cluster_graph(graph, embedding, candidates, settings.pool_size, seed)
        attributes: dict[str, Any] = {
            "cluster_score_name_": "modularity",
            "neighbour_graph_": graph.of_all_rows(),
            "sample_view_weights_": graph.view_shares[graph.places],
        }
    else:
        if settings.clustering == "kmeans":
            centres = Centres.for_each(embedding, candidates, settings.kmeans_starts, seed)
            points, labels = embedding, {k: each.nearest(embedding) for k, each in centres.items()}
        else:  # all networks' features side by side, so that no candidate is judged in its own space alone
            points = np.hstack([inputs.map(each.consensus) for each in models])
            labels = {k: each.argmax(axis=1) for k, each in zip(candidates, embeddings, strict=True)}
        count, scores = best_candidate(points, labels, seed)
        found = Clustering(count, scores, labels, refitted_stability(points, labels[count], count, seed))
        if settings.clustering == "kmeans":
            model.clusters = centres[count]
        else:
            best = candidates.index(count)
        shares = inputs.present * model.view_weights.clip(min=LEAST_VIEW_WEIGHT)
        attributes = {
            "cluster_score_name_": "silhouette",
            "neighbour_graph_": None,
            "sample_view_weights_": (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32),
        }
    assigned, confidence = models[best].assign(embeddings[best])
    return best, attributes | {
        "labels_": assigned,
        "confidence_": confidence,
        "n_clusters_": found.n_clusters,
        "cluster_scores_": found.scores,
        "candidate_labels_": found.labels | {found.n_clusters: assigned},
        "stability_": found.stability,
    }


def _views_in(embedding: np.ndarray, inputs: Inputs) -> Joined:
    """The graph's embedding ends with the prepared views."""
    widths = [source.shape[1] for source in inputs.prepared]
    values = torch.as_tensor(np.ascontiguousarray(embedding[:, -sum(widths) :]), device=inputs.device)
    return Joined(values, widths, torch.tensor(inputs.present, device=inputs.device), inputs.weights)


def warn_of_doubts(labels: np.ndarray, n_clusters: int, *, has_structure: bool) -> None:
    if (used := len(np.unique(labels))) < n_clusters:
        warnings.warn(
            f"Only {used} of the {n_clusters} clusters have any samples. The data may hold too few distinct "
            "rows or groups: ask for fewer clusters.",
            stacklevel=4,
        )
    if not has_structure and n_clusters > 1:
        warnings.warn(
            "No sign of groups was found: the data looks like noise or one cloud, or has too few samples to "
            "tell. The clusters may be arbitrary cuts through it.",
            stacklevel=4,
        )
