"""The GCFAgg estimator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from .._data import Views
from .._training.batches import actual_batch_size
from .._training.devices import plain_float32
from .._training.footprint import require_training_memory
from .._training.loop import train
from .._training.model import GCFAggModel
from .._training.options import one_of
from .._training.preparation import training_inputs
from .._training.run import Run
from .._training.settings import PRESETS, Settings
from .._training.trainer import GCFAggTrainer
from .base import MultiViewEstimator, structure_rows


class GCFAgg(MultiViewEstimator):
    """Multi-view clustering by global and cross-view feature aggregation (Yan et al., CVPR 2023).

    Args:
        n_clusters: A number, or a range or list of numbers from which a label-free score chooses.
        preset: "default", which is small and quick, or "paper", the published recipe.
        loss: "sgcl", or one of the paper's ablations: "sgcl_without_s", "standard", "standard_with_s".
        form: "symmetric", the loss behind the published figures, or "printed", the paper's formula.
        batch_size: A number, None for the whole data set, or "auto" for the preset's.
        settings: Replacements for the preset's fields, such as {"steps": 1000}. See `settings_`.
        scaling: How views are scaled: one name for all, or one for each. "auto" is the preset's way.
        view_weights: How much each view counts: a number for each, "equal", or "agreement", which mutes a
            view that tells nothing about any other. None is the preset's way.
        fill_nan: Fill scattered NaN cells with their column's mean in the training data.
        memory_budget: The bytes that a dense S may take, beyond which it is streamed. None is 1 GiB.
        random_state: A seed, a numpy generator, or None for a new seed each time.
        device: "auto", "cpu", "cuda" or "cuda:N".
        verbose: Show a progress bar, if stderr is a terminal.

    Attributes:
        labels_: Each training sample's cluster, equal to `predict` on the training data.
        confidence_: The largest entry of each training sample's `predict_proba`.
        embedding_: What was clustered, equal to `transform` on the training data.
        n_clusters_: The number of clusters, as given or as chosen.
        cluster_scores_: Each candidate's `cluster_score_name_`, if there was a choice. Higher is better.
        history_: Lists of "step", "phase", "loss" and the loss's terms, averaged over every 10 steps.
        settings_: The preset with all options applied.
        view_weights_: The views' weights, as given or as found, with the largest made 1.
        view_names_, view_widths_: The views that the model expects.
        seed_, device_: The seed and the device that were used.
        n_filled_: The number of NaN cells filled in the training data.
        streamed_: Whether S was streamed.
    """

    _stored_name = "GCFAgg"
    _settings_type = Settings
    _trains_in_parallel = True

    def __init__(
        self,
        n_clusters: int | Sequence[int] = 8,
        *,
        preset: str = "default",
        loss: str = "sgcl",
        form: str = "symmetric",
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
        self.n_clusters = n_clusters
        self.preset = preset
        self.loss = loss
        self.form = form
        self.batch_size = batch_size
        self.settings = settings
        self.scaling = scaling
        self.view_weights = view_weights
        self.fill_nan = fill_nan
        self.memory_budget = memory_budget
        self.random_state = random_state
        self.device = device
        self.verbose = verbose

    def structure(self, views: Any, rows: Sequence[int] | np.ndarray | None = None) -> np.ndarray:
        """S among the given rows, in their order, without dropout. It is square, so pass a sample."""
        inputs = self._inputs(views, None)
        chosen = structure_rows(inputs, rows)
        with torch.no_grad(), plain_float32(inputs.device):
            return self._model.structure(inputs[chosen]).cpu().numpy()

    def _resolve_settings(self, data: Views, candidates: list[int]) -> Settings:
        preset = PRESETS[one_of("preset", self.preset, PRESETS)]
        options: dict[str, Any] = {"loss": self.loss, "form": self.form}
        if isinstance(self.settings, Mapping) and self.settings.get("steps") is not None:
            options["epochs"] = None
        return self._with_options(replace(preset, **options), data)

    def _build(self, widths: list[int], settings: Settings) -> GCFAggModel:
        return GCFAggModel(widths, settings)

    def _check_presence(self, data: Views) -> None:
        if not data.is_complete:
            row, view = np.argwhere(~data.present)[0]
            raise ValueError(
                f"GCFAgg needs every view of every sample, but {(~data.present).any(axis=1).sum()} samples "
                f"lack some; the first is row {row}, in view '{data.view_names[view]}'. "
                "Use DSIMVCPlusPlus, which is made for missing views."
            )

    def _check_request(self, data: Views, settings: Settings, candidates: list[int], run: Run) -> None:
        batch_size = actual_batch_size(settings.batch_size, data.n_samples)
        if batch_size < run.processes:
            raise ValueError(
                f"A batch of {batch_size} samples cannot be shared by {run.processes} processes."
            )
        with torch.device("meta"):
            model = self._build(data.widths, settings)
        result_bytes = 4 * data.n_samples * model.embedding_width
        require_training_memory(model, data.widths, run, batch_size=batch_size, result_bytes=result_bytes)

    def _train(
        self, data: Views, settings: Settings, candidates: list[int], run: Run
    ) -> tuple[GCFAggModel, np.ndarray]:
        model = self._build(data.widths, settings).to(run.device)
        inputs = training_inputs(data, model.preprocessing, settings, run)
        trainer = GCFAggTrainer(model, inputs, run)
        self.history_ = train(trainer, run).columns()
        self.streamed_ = run.streams(trainer.batches.size)

        model.eval().store_anchors(inputs, run.seed)
        embedding = inputs.map(model.embed)
        self.cluster_scores_ = model.head.fit(embedding, candidates, settings.kmeans_starts, run.seed)
        self.n_clusters_ = model.head.n_clusters
        return model, embedding
