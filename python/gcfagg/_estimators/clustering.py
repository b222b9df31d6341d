"""Clusters the training samples' embedding, and computes the fitted attributes that describe the result."""

import warnings
from typing import Any

import numpy as np
import torch

from .._engine.inputs import Inputs
from .._engine.run import Run
from .._graph.clusters import Clusters
from .._graph.kmeans import Centres, best_candidate, refitted_stability
from .._graph.levels import Levels
from .._graph.neighbours import LEAST_VIEW_WEIGHT, Joined
from .._graph.prototypes import Prototypes
from .._graph.sample_graph import SampleGraph
from .model import Model
from .parameters import Counts


def cluster(
    models: list[Model], embeddings: list[np.ndarray], inputs: Inputs, counts: Counts, run: Run
) -> tuple[int, dict[str, Any]]:
    """Choose the best model and set its `clusters`. Returns its index, and the estimator's attributes."""
    if models[0].settings.clustering == "graph":
        return 0, _by_levels(models[0], embeddings[0], inputs, counts, run)
    return _as_published(models, embeddings, inputs, counts.candidates, run.seed)


def _by_levels(
    model: Model, embedding: np.ndarray, inputs: Inputs, counts: Counts, run: Run
) -> dict[str, Any]:
    views = _views_in(embedding, model, inputs.present)
    graph = SampleGraph.of(embedding, views, run.seed, run.team)
    first_view_column = embedding.shape[1] - sum(views.widths)
    prototypes = Prototypes.of(
        graph, embedding, first_view_column, 2 if counts.is_open else counts.candidates[-1]
    )
    levels = Levels.of(prototypes)
    tried = levels.searched(len(embedding)) if counts.is_open else levels.scored(counts.candidates)
    found = {count: levels.partition(level.labels, count) for count, level in tried.items()}
    best, scores = (
        levels.best(tried),
        {count: level.score for count, level in tried.items() if len(tried) > 1},
    )
    model.clusters = clusters = Clusters.of(prototypes, levels, found[best])
    labels, confidence = model.assign(embedding)
    return {
        "labels_": labels,
        "confidence_": confidence,
        "n_clusters_": best,
        "cluster_scores_": scores,
        "cluster_score_name_": "separation",
        "_candidates": found,
        "stability_": clusters.stability(),
        **_of_graph(graph),
    }


def _as_published(
    models: list[Model], embeddings: list[np.ndarray], inputs: Inputs, candidates: list[int], seed: int
) -> tuple[int, dict[str, Any]]:
    """Cluster as the papers do: by k-means, or by the network's own soft assignments."""
    model, embedding, settings = models[0], embeddings[0], models[0].settings
    if settings.clustering == "kmeans":
        centres = Centres.for_each(embedding, candidates, settings.kmeans_starts, seed)
        points, labels = embedding, {k: each.nearest(embedding) for k, each in centres.items()}
    else:  # score in all networks' features together, since each would favour its own candidate
        points = np.hstack([inputs.map(each.consensus) for each in models])
        labels = {k: each.argmax(axis=1) for k, each in zip(candidates, embeddings, strict=True)}
    count, scores = best_candidate(points, labels, seed)
    if settings.clustering == "kmeans":
        best, model.clusters = 0, centres[count]
    else:
        best = candidates.index(count)
    assigned, confidence = models[best].assign(embeddings[best])
    return best, {
        "labels_": assigned,
        "confidence_": confidence,
        "n_clusters_": count,
        "cluster_scores_": scores,
        "cluster_score_name_": "silhouette",
        "candidate_labels_": labels | {count: assigned},
        "stability_": refitted_stability(points, labels[count], count, seed),
        **neighbourhoods(model, embedding, inputs.present, seed),
    }


def neighbourhoods(model: Model, embedding: np.ndarray, present: np.ndarray, seed: int) -> dict[str, Any]:
    """`neighbour_graph_` and `sample_view_weights_`, computed from the training samples' embedding."""
    if model.settings.clustering == "graph":
        return _of_graph(SampleGraph.of(embedding, _views_in(embedding, model, present), seed))
    shares = present * model.view_weights.clip(min=LEAST_VIEW_WEIGHT)
    shares = (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32)
    return {"neighbour_graph_": None, "sample_view_weights_": shares}


def _of_graph(graph: SampleGraph) -> dict[str, Any]:
    return {"neighbour_graph_": graph.of_all_rows(), "sample_view_weights_": graph.view_shares[graph.places]}


def _views_in(embedding: np.ndarray, model: Model, present: np.ndarray) -> Joined:
    """The prepared views, which are the last columns of the embedding when clustering="graph"."""
    widths, device = model.preparation.widths, model.device
    values = torch.as_tensor(np.array(embedding[:, -sum(widths) :]), device=device)
    return Joined(values, widths, torch.tensor(present, device=device), values.new_tensor(model.view_weights))


def warn_of_doubts(labels: np.ndarray, n_clusters: int, *, has_structure: bool) -> None:
    if (used := np.count_nonzero(np.bincount(labels + 1)[1:])) < n_clusters:
        warnings.warn(
            f"Only {used} of the {n_clusters} clusters have any samples. The data may hold too few distinct "
            "rows or groups: ask for fewer clusters.",
            stacklevel=3,
        )
    if not has_structure and n_clusters > 1:
        warnings.warn(
            "No sign of groups was found: the data looks like noise or one cloud, or has too few samples to "
            "tell. The clusters may be arbitrary cuts through it.",
            stacklevel=3,
        )
