"""Edits of a fitted estimator's clusters. Each returns a new estimator, and needs no data."""

from __future__ import annotations

import copy
import itertools
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._blocks import dense_blocks
from .._data.blank_rows import NO_CLUSTER
from .._engine.devices import working_on
from .._engine.options import whole_number
from .._graph.clusters import Clusters, Edit
from .model import Model


def recut(estimator: Any, n_clusters: int) -> Any:
    count = whole_number("n_clusters", n_clusters, least=1)
    with working_on(estimator._model.device):
        clusters = _with_levels(estimator._model, "recut").recut(count)
    edited = _edited(estimator, replace(estimator._model, clusters=clusters, names={}), count)
    edited.n_clusters = count
    return edited


def merge(estimator: Any, clusters: Iterable[int | str]) -> Any:
    if isinstance(clusters, str) or not isinstance(clusters, Iterable):
        raise ValueError(f"merge takes a list of clusters, such as [1, 2], not {clusters!r}.")
    model, joined = estimator._model, sorted({number_of(estimator, each) for each in clusters})
    if len(joined) < 2:
        raise ValueError(f"merge needs at least two different clusters, but got {joined}.")
    targets = np.arange(estimator.n_clusters_)
    targets[joined] = joined[0]
    edit = Edit(np.unique(targets, return_inverse=True)[1])
    names: dict[int, str] = {}
    for cluster, name in sorted(model.names.items()):
        target = int(edit.targets[cluster])
        names[target] = f"{names[target]} + {name}" if target in names else name
    if isinstance(model.clusters, Clusters):
        model = replace(model, clusters=model.clusters.merged(edit))
    else:
        model = replace(
            model, merges=edit if model.merges is None else Edit(edit.targets[model.merges.targets])
        )
    count = estimator.n_clusters_ - len(joined) + 1
    edited = _edited(estimator, replace(model, names=names), count)
    if hasattr(estimator, "stability_") and len(edited.stability_) != count:  # no stored repeats
        edited.stability_ = np.array([estimator.stability_[edit.targets == c].min() for c in range(count)])
    return edited


def split(estimator: Any, cluster: int | str, into: int) -> Any:
    model, number, count = (
        estimator._model,
        number_of(estimator, cluster),
        whole_number("into", into, least=2),
    )
    with working_on(model.device):
        clusters = _with_levels(model, "split").split(number, count)
    names = dict(model.names)
    if number in names:
        parts = [number, *range(estimator.n_clusters_, clusters.count)]
        numbered = (f"{model.names[number]} {place}" for place in itertools.count(1))
        names |= zip(parts, (name for name in numbered if name not in model.names.values()), strict=False)
    return _edited(estimator, replace(model, clusters=clusters, names=names), clusters.count)


def rename(estimator: Any, names: Mapping[int | str, str]) -> Any:
    if not isinstance(names, Mapping):
        raise ValueError(f"rename takes a dict, such as {{0: 'Loyal'}}, not {names!r}.")
    for name in names.values():
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f"A cluster's name must be text that is not empty, not {name!r}.")
    edited, given = copy.copy(estimator), {number_of(estimator, each): name for each, name in names.items()}
    edited._model = replace(estimator._model, names=estimator._model.names | given)
    _check_names_differ(edited, "To make them one, merge them.")
    return edited


def _check_names_differ(edited: Any, advice: str) -> None:
    """Raise ValueError if two clusters have the same name. An unnamed cluster's name is its number."""
    name, count = Counter(edited.cluster_names_).most_common(1)[0]
    if count > 1:
        raise ValueError(f"Two clusters would be called {name!r}. {advice}")


def number_of(estimator: Any, cluster: Any) -> int:
    """The number of a cluster that is given by its number or its name."""
    if isinstance(cluster, str) and cluster in estimator.cluster_names_:
        return int(estimator.cluster_names_.index(cluster))
    is_number = isinstance(cluster, int | np.integer) and not isinstance(cluster, bool)
    if not (is_number and 0 <= cluster < estimator.n_clusters_):
        named = "".join(f", or named {name!r}" for name in estimator._model.names.values())
        raise ValueError(
            f"There is no cluster {cluster!r}. They are 0 to {estimator.n_clusters_ - 1}{named}."
        )
    return int(cluster)


def _with_levels(model: Model, action: str) -> Clusters:
    if not isinstance(model.clusters, Clusters):
        raise ValueError(
            f"{action} needs levels of clusters, which clustering={model.settings.clustering!r} does not "
            "find. Refit with the default preset, or with another n_clusters."
        )
    if model.clusters.repeats is None:
        raise ValueError(
            f"This model is from a release that stored no levels, so it needs a refit for {action}."
        )
    return model.clusters


def _edited(estimator: Any, model: Model, count: int) -> Any:
    edited = copy.copy(estimator)
    edited._model, edited.n_clusters_ = model, count
    _check_names_differ(edited, "First rename the one that has that name.")
    if isinstance(model.clusters, Clusters) and (stability := model.clusters.stability()) is not None:
        edited.stability_ = stability
    if hasattr(estimator, "embedding_"):
        edited.labels_, edited.confidence_ = assigned_again(model, estimator.embedding_)
    return edited


def assigned_again(model: Model, embedding: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels and confidences of embedded samples. A blank sample's row of NaN gets -1 and NaN."""
    labels, confidence = np.full(len(embedding), NO_CLUSTER), np.full(len(embedding), np.nan)
    for rows in dense_blocks(*embedding.shape):
        if (has := ~np.isnan(embedding[rows, 0])).any():
            labels[rows][has], confidence[rows][has] = model.assign(embedding[rows][has])
    return labels, confidence
