"""One fit, stage by stage: prepare the views, train a network, embed the samples, and cluster them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from .._data import Views
from .._engine.batches import actual_batch_size
from .._engine.checkpoint import Checkpoints, Snapshot
from .._engine.footprint import require_training_memory
from .._engine.imputation import trusted_samples
from .._engine.inputs import Inputs
from .._engine.loop import train
from .._engine.memory import HOST, require_memory
from .._engine.network import Network
from .._engine.own import OwnLosses
from .._engine.run import Run
from .._engine.settings import Settings
from .._engine.training import Training
from .._explain import fit_reference
from .._graph.evidence import EVIDENCE_SAMPLES, evidence
from .._prepare import Preparation, prepared_widths
from .._seeds import bounded_sample
from .._store.files import under, within
from .clustering import cluster
from .encoders import wrapped
from .format1 import format1_agreement, format1_preparation
from .model import Model, unweighted_inputs
from .parameters import Counts


@dataclass(frozen=True, kw_only=True)
class Job:
    """The validated data and options of one call of `fit`."""

    data: Views  # the samples that the model is fitted on: all, or a subsample of large data
    all_data: Views
    rows: np.ndarray | None  # the indices of `data` in `all_data`, or None if they are the same
    settings: Settings
    counts: Counts
    encoders: list[nn.Module | None]
    losses: OwnLosses
    run: Run
    embedding_file: Path | None

    @property
    def assignment_widths(self) -> list[int | None]:
        """The width of the assignment head of each network to train, or [None] for GCFAgg.

        With clustering="assignments", each candidate number of clusters needs its own network.
        """
        if not self.settings.imputes or self.settings.assignment_width:
            return [self.settings.assignment_width]
        return list(self.counts.candidates)

    @property
    def runs_users_code(self) -> bool:
        return bool(self.losses.named()) or any(own is not None for own in self.encoders)

    @property
    def shapes(self) -> list[list[int] | None]:
        named = zip(self.encoders, self.data.view_names, self.data.widths, strict=True)
        return [None if own is None else list(self.data._shapes.get(name, [d])) for own, name, d in named]


@dataclass(frozen=True)
class Saving:
    """Where and how often to write checkpoints, and what to continue from."""

    path: Path
    seconds: float
    start: Snapshot


def check(job: Job) -> None:
    """Raise, before any work, if the job cannot be trained or would not fit in memory."""
    data, settings, run = job.data, job.settings, job.run
    if data.n_views == 1 and not (settings.neighbour_share or settings.input_noise or settings.steps == 0):
        raise ValueError(
            "A single view is contrasted with its neighbours and with noise, and these settings, like the "
            "paper's, have neither. Use preset='default', or set neighbour_share or input_noise."
        )
    batch_size = actual_batch_size(settings.batch_size, int(_trusted(job).sum()))
    if batch_size < run.processes:
        raise ValueError(f"A batch of {batch_size} samples cannot be shared by {run.processes} processes.")
    widths = prepared_widths(data.widths, settings.input_width)
    # The scout, and the trial step's parameters and graph, each cost about one more network.
    copies = 1 + settings.imputes + bool(settings.scout_epochs)
    with torch.device("meta"):
        networks = [
            Network(widths, settings, k, decodes=_decodes(settings)) for k in job.assignment_widths * copies
        ]
    row_bytes = 4 * (settings.feature_width + sum(widths) * (settings.clustering == "graph"))
    if job.rows is not None and job.embedding_file is None and job.run.team is None:
        need = "every sample's embedding: give embedding_file="
        require_memory(HOST, {need: len(job.all_data) * row_bytes})
    if settings.imputes:  # the running average of the features, its update, and each view's donors
        row_bytes += data.n_views * (
            12 * max(settings.feature_width, settings.input_width or 0) + 8 * settings.donors
        )
    result_bytes = len(data) * row_bytes * len(job.assignment_widths)
    require_training_memory(
        nn.ModuleList(networks), data.widths, widths, run, batch_size=batch_size, result_bytes=result_bytes
    )


def fit(job: Job, saving: Saving | None) -> tuple[Model, dict[str, Any]]:
    """Fit a model. Returns it, and the estimator's attributes for `job.data`, which may be a subsample."""
    preparation, weights, inputs, has_structure = _prepare(job, saving.start if saving else None)
    trainings, history = _train(job, preparation, weights, inputs, saving)
    models = [Model(preparation, weights, each.network.eval(), job.run.device) for each in trainings]
    models[0].remember(inputs, job.run.seed)
    embeddings = [inputs.map(model.embed) for model in models]
    best, attributes = cluster(models, embeddings, inputs, job.counts, job.run)
    labels, n_clusters = attributes["labels_"], attributes["n_clusters_"]
    models[best].references = fit_reference(job.data, labels, n_clusters)
    attributes |= {
        "embedding_": embeddings[best],
        "has_structure_": has_structure,
        "history_": history,
        "streamed_": trainings[best].stream and hasattr(models[best].network, "block"),
        "losses_": trainings[best].own.named(),
    }
    if job.settings.imputes:
        attributes["sample_weights_"] = trainings[best].sample_weights()
    return models[best], attributes


def _prepare(job: Job, start: Snapshot | None) -> tuple[Preparation, np.ndarray, Inputs, bool]:
    data, settings, seed = job.data, job.settings, job.run.seed
    stored = start.arrays if start else {}
    if "view_weights" in stored:
        preparation = Preparation.from_arrays(under("preparation", stored), settings.scaling)
    else:
        prepare = format1_preparation if stored else Preparation.fit
        preparation = prepare(data, settings.scaling, settings.input_width, seed)
    inputs = unweighted_inputs(data, preparation, [own is not None for own in job.encoders], job.run.device)
    inputs.hold()
    rows = inputs[bounded_sample(len(inputs), EVIDENCE_SAMPLES, seed, "agreement")]
    found = evidence(rows.prepared, rows.present, seed)
    if "view_weights" in stored:
        weights = stored["view_weights"]
    else:
        weights = _view_weights(format1_agreement(inputs, seed) if stored else found.view_weights, settings)
    inputs.weigh(weights)
    return preparation, weights, inputs, found.has_structure and not preparation.is_unrelated


def _view_weights(found: list[float], settings: Settings) -> np.ndarray:
    """The view weights that the settings ask for, scaled to a maximum of 1, since only ratios count."""
    if settings.view_weights == "equal":
        return np.ones(len(found))
    weights = found if settings.view_weights == "agreement" else settings.view_weights
    return np.array(weights) / max(weights)


def _train(
    job: Job, preparation: Preparation, weights: np.ndarray, inputs: Inputs, saving: Saving | None
) -> tuple[list[Training], dict[str, list[Any]]]:
    """Train the networks one after another, as one run with one checkpoint."""
    settings, run = job.settings, job.run

    def new_network(n_assignments: int | None, *, pretrains: bool = _decodes(settings)) -> Network:
        own = wrapped(job.encoders, job.shapes, job.data.view_names, weights, settings.latent_width)
        network = Network(preparation.widths, settings, n_assignments, own, decodes=pretrains)
        return network.to(run.device).train()

    trainings = [
        Training(partial(new_network, k), inputs, _trusted(job), job.losses.copied_to(run.device), run)
        for k in job.assignment_widths
    ]

    def arrays() -> dict[str, np.ndarray]:
        arrays = within("preparation", preparation.arrays()) | {"view_weights": weights}
        for number, training in enumerate(trainings):
            arrays |= within(f"training/{number}", training.arrays())
        return arrays

    for number, training in enumerate(trainings):
        if saving and saving.start.arrays:
            training.restore(under(f"training/{number}", saving.start.arrays))
        training.share()
    if saving:
        saving.start.arrays.clear()  # frees a copy of all networks and their optimizers
    checkpoints = Checkpoints(saving.path, saving.seconds, saving.start, arrays) if saving else None
    history = train(
        [phase for each in trainings for phase in each.phases], run, trainings[0].diagnose, checkpoints
    )
    for training in trainings:
        training.share()
    return trainings, history.columns()


def _trusted(job: Job) -> np.ndarray:
    return trusted_samples(job.data, job.settings, job.assignment_widths[-1] or 1)


def _decodes(settings: Settings) -> bool:
    return settings.reconstruction or settings.pretrain_epochs > 0
