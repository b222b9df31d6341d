"""The estimators for samples that lack some views."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import torch

from .._data import Views
from .._training.batches import actual_batch_size
from .._training.clustering import best_candidate
from .._training.devices import plain_float32
from .._training.footprint import require_training_memory
from .._training.incomplete.model import IncompleteModel
from .._training.incomplete.samples import ImputedInputs, trusted_samples
from .._training.incomplete.settings import PRESETS, IncompleteSettings
from .._training.incomplete.trainer import IncompleteTrainer, Training
from .._training.loop import train
from .._training.options import one_of
from .._training.preparation import training_inputs
from .._training.run import Run
from .base import MultiViewEstimator, structure_rows
from .imputing import imputed_views

# The later principal components of few samples are mostly noise, which would choose the donors.
_SAMPLES_PER_INPUT, _FEWEST_INPUTS = 16, 16


class IncompleteEstimator(MultiViewEstimator):
    """What DSIMVC++ and DSIMVC share, which is all but the aggregation block and the losses."""

    _settings_type = IncompleteSettings
    _aggregates: ClassVar[bool]

    def __init__(
        self,
        n_clusters: int | Sequence[int] = 8,
        *,
        preset: str = "default",
        batch_size: int | str | None = "auto",
        settings: Mapping[str, Any] | None = None,
        scaling: str | Sequence[str] = "auto",
        view_weights: str | Sequence[float] | None = None,
        fill_nan: bool = False,
        memory_budget: int | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        device: str | torch.device = "auto",
        verbose: bool = False,
    ) -> None:
        self.n_clusters, self.preset, self.settings = n_clusters, preset, settings
        self.batch_size, self.scaling, self.view_weights = batch_size, scaling, view_weights
        self.fill_nan, self.memory_budget = fill_nan, memory_budget
        self.random_state, self.device, self.verbose = random_state, device, verbose

    def consensus(self, views: Any, *, present: Any = None) -> np.ndarray:
        """The mean of the features h over the views that a sample has, as rows of unit length."""
        return super().consensus(views, present=present)

    def impute(self, views: Any, *, present: Any = None, donors: Any = None) -> list[np.ndarray]:
        """Dense copies of the views, in their original units, with every missing row filled in.

        A missing row is the mean of that view over the nearest samples that have it. They are sought among
        the samples given, or among `donors`, other data such as the training set.
        Views and columns come back in the order in which the model was fitted.
        """
        takers = self._inputs(views, present)
        return imputed_views(self._model, takers, takers if donors is None else self._inputs(donors, None))

    def _resolve_settings(self, data: Views, candidates: list[int]) -> IncompleteSettings:
        preset = PRESETS[one_of("preset", self.preset, PRESETS)]
        if preset.input_width:
            supported = max(data.n_samples // _SAMPLES_PER_INPUT, _FEWEST_INPUTS)
            preset = replace(preset, input_width=min(preset.input_width, supported))
        settings = self._with_options(preset, data)
        if candidates == [1]:
            raise ValueError(f"{type(self).__name__} contrasts clusters, so n_clusters must be at least 2.")
        if settings.clustering != "assignments" and settings.assignment_width is None:
            settings.assignment_width = candidates[(len(candidates) - 1) // 2]
        return settings

    def _build(self, widths: list[int], settings: IncompleteSettings) -> IncompleteModel:
        return IncompleteModel(widths, self.n_clusters_, settings, aggregates=self._aggregates)

    def _check_request(
        self, data: Views, settings: IncompleteSettings, candidates: list[int], run: Run
    ) -> None:
        trusted_samples(data, settings, settings.assignment_width or candidates[-1])  # raises if too few
        # Decoders, the scout, and the trial step's parameters and graph each cost about one more network.
        n_spares = 1 + bool(settings.pretrain_epochs) + 2 * bool(settings.scout_epochs)
        with torch.device("meta"):
            models = self._new_models(data, settings, candidates)
            spares = [model.new_network() for model in models for _ in range(n_spares)]
        # The running features and their successor, and each view's donors.
        per_view = 4 * 3 * max(settings.feature_width, settings.input_width or 0) + 8 * settings.donors
        require_training_memory(
            torch.nn.ModuleList([*models, *spares]),
            data.widths,
            run,
            batch_size=actual_batch_size(settings.batch_size, data.n_samples),
            result_bytes=data.n_samples * data.n_views * per_view * len(models),
        )

    def _new_models(
        self, data: Views, settings: IncompleteSettings, candidates: list[int]
    ) -> list[IncompleteModel]:
        """Assignments have a column for each cluster, so then every candidate needs a network of its own."""
        counts = [settings.assignment_width] if settings.assignment_width else candidates
        models = [IncompleteModel(data.widths, k, settings, aggregates=self._aggregates) for k in counts]
        for model in models:
            model.preprocessing = models[0].preprocessing
        return models

    def _train(
        self, data: Views, settings: IncompleteSettings, candidates: list[int], run: Run
    ) -> tuple[IncompleteModel, np.ndarray]:
        models = [model.to(run.device) for model in self._new_models(data, settings, candidates)]
        inputs = training_inputs(data, models[0].preprocessing, settings, run)
        trainings = [Training(model, inputs, run) for model in models]
        self.history_ = train(IncompleteTrainer(trainings), run).columns()

        if settings.clustering == "graph":
            models[0].store_donors(inputs)
        embeddings = [inputs.map(model.eval().embed) for model in models]
        if head := models[0].head:
            self.cluster_scores_ = head.fit(embeddings[0], candidates, settings.kmeans_starts, run.seed)
            self.n_clusters_, best = head.n_clusters, 0
        else:
            # All the networks' features side by side, so that no candidate is judged in its own space alone.
            points = np.hstack([inputs.map(model.consensus) for model in models])
            partitions = {k: each.argmax(axis=1) for k, each in zip(candidates, embeddings, strict=True)}
            self.n_clusters_, self.cluster_scores_ = best_candidate(points, partitions, run.seed)
            best = candidates.index(self.n_clusters_)
        self.streamed_ = self._aggregates and trainings[best].stream
        self.sample_weights_ = trainings[best].sample_weights(models[best])
        return models[best], embeddings[best]


class DSIMVCPlusPlus(IncompleteEstimator):
    """Clustering of samples that lack some views, by DSIMVC++ (Yan et al., CVPR 2023, supplement).

    A missing view is a row of NaN, or False in `present`. It is imputed from the sample's neighbours for
    training, and each imputed sample gets a learned weight.

    The options and attributes are those of `GCFAgg`, without `loss` and `form`.

    Attributes:
        sample_weights_: Each training sample's weight g, between 0 and 1. Only the ratios among imputed
            samples count. Complete samples are not weighted, and have 1.
    """

    _stored_name = "DSIMVCPlusPlus"
    _aggregates = True

    def structure(
        self, views: Any, rows: Sequence[int] | np.ndarray | None = None, *, present: Any = None
    ) -> np.ndarray:
        """S among the given rows, in their order, with missing views imputed from all the samples given."""
        inputs = ImputedInputs(self._inputs(views, present), self._model.settings)
        chosen = structure_rows(inputs, rows)
        with torch.no_grad(), plain_float32(inputs.device):
            inputs.imputation.refresh(inputs.known.map(self._model.view_features))
            return self._model.structure(inputs[chosen]).cpu().numpy()


class DSIMVC(IncompleteEstimator):
    """Deep safe incomplete multi-view clustering (Tang and Liu, ICML 2022), the baseline of DSIMVC++.

    It has the options, methods and attributes of `DSIMVCPlusPlus`, but no aggregation and no `structure`:
    its losses contrast pairs of views.
    """

    _stored_name = "DSIMVC"
    _aggregates = False
