"""The fitted attributes that describe all training samples, computed during `fit` or on first access."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .._data import Views
from .._data.blank_rows import NO_CLUSTER, padded, padded_graph, unpadded
from .._engine import distributed
from .._engine.devices import working_on
from .._graph.clusters import Clusters, labels_at
from .._graph.partition import Partition
from . import one_pass
from .clustering import neighbourhoods
from .encoders import own_encoders
from .fitting import Job
from .model import Model
from .model_file import model_arrays, model_from_arrays

_OF_THE_CLUSTERS = ("n_clusters_", "cluster_scores_", "stability_", "has_structure_", "_candidates")
_IF_BLANK = {
    "labels_": NO_CLUSTER,
    "confidence_": np.nan,
    "embedding_": np.nan,
    "sample_view_weights_": 0,
    "sample_weights_": 0,
}


@dataclass(frozen=True)
class _Record:
    model: Model  # as it was fitted
    data: Views  # without its views, unless the embedding has yet to be made from them
    candidates: dict[int, Partition]
    seed: int


class TrainingSamples:
    """A mixin for the attributes that are costly on large data. Each is lazy, unless `fit` has set it."""

    _record: _Record

    @cached_property
    def embedding_(self) -> np.ndarray:
        model, data = self._recorded("embedding_").model, self._record.data
        with working_on(model.device):
            return padded(model.inputs(data).map(model.embed), data)

    @cached_property
    def candidate_labels_(self) -> dict[int, np.ndarray]:
        record = self._recorded("candidate_labels_")
        model, embedding = record.model, unpadded(self.embedding_, record.data)
        assert isinstance(model.clusters, Clusters)
        with working_on(model.device):
            found = labels_at(record.candidates, model.clusters.prototypes, embedding, model.device)
        return {count: padded(labels, record.data, NO_CLUSTER) for count, labels in found.items()}

    @cached_property
    def neighbour_graph_(self) -> Any:
        return self._from_neighbourhoods("neighbour_graph_")

    @cached_property
    def sample_view_weights_(self) -> np.ndarray:
        return self._from_neighbourhoods("sample_view_weights_")

    def _take_results(self, attributes: dict[str, Any]) -> None:
        for name, attribute in vars(TrainingSamples).items():
            if isinstance(attribute, cached_property):
                vars(self).pop(name, None)  # drop the value cached for an earlier fit
        vars(self).update(attributes)

    def _from_neighbourhoods(self, name: str) -> Any:
        record = self._recorded(name)
        embedding = unpadded(self.embedding_, record.data)
        with working_on(record.model.device):
            found = neighbourhoods(record.model, embedding, record.data.present, record.seed)
        vars(self).update(_for_given_rows(found, record.data))
        return vars(self)[name]

    def _recorded(self, name: str) -> _Record:
        if "_record" not in vars(self):
            raise AttributeError(f"{name} describes the training samples, so only `fit` sets it.")
        return self._record


def for_all_samples(job: Job, model: Model, attributes: dict[str, Any]) -> tuple[Model, dict[str, Any]]:
    """Extend the attributes from the fitted samples, `job.data`, to `job.all_data` and its blank rows."""
    data, path = job.all_data, job.embedding_file
    if job.rows is not None:
        model, attributes = _as_on_rank_0(job, model, attributes)
        attributes = _after_one_pass(job, model, attributes)
    elif path is not None:
        embedding = attributes.pop("embedding_")
        distributed.from_writer(lambda: _write(path, data, embedding), job.run.team)
    candidates, attributes = attributes.pop("_candidates", {}), _for_given_rows(attributes, data)
    if path is not None and distributed.is_writer():
        attributes["embedding_"] = np.load(path, mmap_mode="r")
    if len(candidates) == 1:
        attributes["candidate_labels_"] = dict.fromkeys(candidates, attributes["labels_"])
    if "embedding_" in attributes:
        data = Views._of(present=data.present, _given=data._given)
    return model, attributes | {"_record": _Record(model, data, candidates, job.run.seed)}


def _as_on_rank_0(job: Job, model: Model, attributes: dict[str, Any]) -> tuple[Model, dict[str, Any]]:
    """Give every rank the model of rank 0, since unlike processors round differently and may disagree."""
    if job.run.team is None:
        return model, attributes
    arrays, found = distributed.from_writer(
        lambda: (model_arrays(model), {name: attributes[name] for name in _OF_THE_CLUSTERS}), job.run.team
    )
    if not distributed.is_writer():
        encoders = own_encoders(model.network)
        model = model_from_arrays(arrays, model.settings, found["n_clusters_"], encoders, model.device)
    return model, attributes | found


def _after_one_pass(job: Job, model: Model, attributes: dict[str, Any]) -> dict[str, Any]:
    data, width = job.all_data, attributes["embedding_"].shape[1]
    for name in ("embedding_", "neighbour_graph_", "sample_view_weights_"):
        del attributes[name]
    with _keeping(job, width, attributes) as keep:
        (found,) = one_pass.assigned([model], data, keep=keep, group=job.run.team, verbose=job.run.verbose)
    if "sample_weights_" in attributes:
        weights = np.where(data.present.all(axis=1), np.float32(1), np.float32(np.nan))
        weights[job.rows] = attributes["sample_weights_"]
        attributes["sample_weights_"] = weights
    return attributes | {"labels_": found.labels, "confidence_": found.confidence}


@contextmanager
def _keeping(job: Job, width: int, attributes: dict[str, Any]) -> Iterator[one_pass.Keep | None]:
    if job.embedding_file is not None and distributed.is_writer():
        with one_pass.in_file(job.embedding_file, job.all_data, width) as write:
            yield write
    elif job.embedding_file is not None:
        yield lambda rows, embedding: None  # this rank's rows go to rank 0
    elif job.run.team is None:
        attributes["embedding_"] = whole = np.empty((len(job.all_data), width), np.float32)
        yield whole.__setitem__
    else:
        yield None


def _write(path: Path, data: Views, embedding: np.ndarray) -> None:
    with one_pass.in_file(path, data, embedding.shape[1]) as write:
        write(slice(0, len(data)), embedding)


def _for_given_rows(attributes: dict[str, Any], data: Views) -> dict[str, Any]:
    """The attributes, with a filler row inserted in each per-sample result wherever a blank row was given."""
    found: dict[str, Any] = {
        name: padded(attributes[name], data, fill) for name, fill in _IF_BLANK.items() if name in attributes
    }
    if "candidate_labels_" in attributes:
        tried = attributes["candidate_labels_"].items()
        found["candidate_labels_"] = {count: padded(labels, data, NO_CLUSTER) for count, labels in tried}
    if attributes.get("neighbour_graph_") is not None:
        found["neighbour_graph_"] = padded_graph(attributes["neighbour_graph_"], data)
    return attributes | found
