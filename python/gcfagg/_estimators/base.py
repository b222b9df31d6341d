"""What every estimator shares: input, seeds, devices, checkpoints, prediction and the model file."""

from __future__ import annotations

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClusterMixin, TransformerMixin
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from .._data import Views, as_views
from .._training import distributed
from .._training.blocks import dense_blocks
from .._training.clustering import SCORE_NAME
from .._training.devices import plain_float32, resolve_device
from .._training.identity import agreed_identity, with_checkpoints
from .._training.inputs import Inputs
from .._training.memory import DEFAULT_BUDGET, require_memory
from .._training.options import overridden, whole_number
from .._training.randomness import borrowed_torch_generators, derived_seed
from .._training.run import Run
from .._training.scaling import chosen_scalings
from .._training.shared_settings import SharedSettings
from .filling import column_means, filled
from .model_file import read_model, write_model
from .parameters import cluster_candidates, draw_seed
from .schema import Schema

PathLike = str | os.PathLike[str]
Estimator = TypeVar("Estimator", bound="MultiViewEstimator")
Preset = TypeVar("Preset", bound=SharedSettings)

_BY_STORED_NAME: dict[str, type[MultiViewEstimator]] = {}


# scikit-learn's wrapper for set_output would rename the argument `views` to `X`.
class MultiViewEstimator(ClusterMixin, TransformerMixin, BaseEstimator, ABC, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A subclass gives its settings, its model and how to train it.

    The model is a torch module that holds all fitted state as parameters and buffers, and has:
    `preprocessing`; `embed`, `consensus` and `view_features`, which map preprocessed views and the
    `present` mask to tensors, row by row; and `probabilities`, from an embedding in numpy to n x K.
    """

    _stored_name: ClassVar[str]  # in model files and checkpoints, so it never changes
    _settings_type: ClassVar[type]  # a dataclass of values that JSON can hold
    _trains_in_parallel: ClassVar[bool] = False

    # scikit-learn would offer `views`, not being named X, as an argument of set_fit_request and the like.
    __metadata_request__fit: ClassVar = {"views": UNUSED}
    __metadata_request__predict: ClassVar = {"views": UNUSED}
    __metadata_request__predict_proba: ClassVar = {"views": UNUSED}
    __metadata_request__transform: ClassVar = {"views": UNUSED}

    n_clusters: int | Sequence[int]
    batch_size: int | str | None
    settings: Mapping[str, Any] | None
    scaling: str | Sequence[str]
    view_weights: str | Sequence[float] | None
    fill_nan: bool
    memory_budget: int | None
    random_state: Any
    device: str | torch.device
    verbose: bool

    n_clusters_: int
    cluster_scores_: dict[int, float]
    history_: dict[str, list[Any]]
    streamed_: bool

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "_stored_name" in vars(cls):
            _BY_STORED_NAME[cls._stored_name] = cls

    @abstractmethod
    def _resolve_settings(self, data: Views, candidates: list[int]) -> Any:
        """The preset with the user's options applied, checked."""

    @abstractmethod
    def _build(self, widths: list[int], settings: Any) -> Any:
        """An untrained model. On loading, `n_clusters_` is set and the device is meta."""

    @abstractmethod
    def _check_request(self, data: Views, settings: Any, candidates: list[int], run: Run) -> None:
        """Refuse, before any work, what cannot be trained."""

    @abstractmethod
    def _train(self, data: Views, settings: Any, candidates: list[int], run: Run) -> tuple[Any, Any]:
        """Return the fitted model and the data's embedding, and set the attributes annotated above."""

    def _check_presence(self, data: Views) -> None:
        """Refuse missing views, if the method cannot take them."""

    def fit(
        self: Estimator,
        views: Any,
        y: Any = None,
        *,
        present: Any = None,
        checkpoint: PathLike | None = None,
        resume: bool = False,
        checkpoint_seconds: float = 30.0,
    ) -> Estimator:
        """Cluster the samples.

        Args:
            views: A list, or a dict by name, of arrays, sparse matrices, memory maps, tensors or DataFrames
                with one row per sample; or what `gcfagg.load` returns.
            y: Ignored: training never sees labels.
            present: n x V booleans, False where a sample lacks a view.
            checkpoint: A file to which the run is saved as it goes, on Ctrl-C, and at its end.
            resume: Continue from `checkpoint` if it exists. The data and settings must be the same.
            checkpoint_seconds: The time between checkpoints.
        """
        if resume and checkpoint is None:
            raise ValueError("resume=True needs checkpoint=, the file to continue from.")
        data = self._read(views, present)
        if data.n_samples < 2:
            raise ValueError("Fitting needs at least 2 samples, but the data has 1.")
        for name in np.array(data.view_names)[~data.present.any(axis=0)][:1]:
            raise ValueError(
                f"No sample has the view '{name}', so nothing can be learned of it. Leave it out."
            )
        candidates = cluster_candidates(self.n_clusters, data.n_samples)
        settings = self._resolve_settings(data, candidates)
        # Fitted on the side, so that a failure leaves this estimator as it was.
        fitted = copy.copy(self)
        with distributed.lost_rank_as_connection_error():
            run = self._new_run()
            self._check_request(data, settings, candidates, run)
            if checkpoint is not None or run.group is not None:
                stated = {"estimator": self._stored_name, "n_clusters": candidates, **asdict(settings)}
                identity = agreed_identity(data, stated, run)
                if checkpoint is not None:
                    path, any_seed = Path(checkpoint), self.random_state is None
                    run = with_checkpoints(run, identity, path, checkpoint_seconds, resume, any_seed)
            fitted._fit(data, settings, candidates, run)
        self.__dict__.update(fitted.__dict__)
        return self

    def fit_transform(self, views: Any, y: Any = None, **fit_options: Any) -> np.ndarray:
        """Fit, and return `embedding_`."""
        return self.fit(views, y, **fit_options).embedding_

    def fit_predict(self, views: Any, y: Any = None, **fit_options: Any) -> np.ndarray:
        """Fit, and return `labels_`."""
        return self.fit(views, y, **fit_options).labels_

    def transform(self, views: Any, *, present: Any = None) -> np.ndarray:
        """The embedding that is clustered. A sample's row does not depend on the other samples given."""
        return self._map(self._inputs(views, present), "embed")

    def predict(self, views: Any, *, present: Any = None) -> np.ndarray:
        """Each sample's cluster, from 0."""
        return self._assign(self.transform(views, present=present))[0]

    def predict_proba(self, views: Any, *, present: Any = None) -> np.ndarray:
        """n x K soft assignments, whose rows sum to 1. They rank samples by doubt, but are not calibrated."""
        embedding = self.transform(views, present=present)
        blocks = dense_blocks(*embedding.shape)
        return np.concatenate([self._model.probabilities(embedding[rows]) for rows in blocks])

    def consensus(self, views: Any, *, present: Any = None) -> np.ndarray:
        """The consensus features c, as rows of unit length."""
        return self._map(self._inputs(views, present), "consensus")

    def view_features(self, views: Any, *, present: Any = None) -> list[np.ndarray]:
        """Each view's features h, in the space of `consensus`. A missing view's row is NaN."""
        inputs = self._inputs(views, present)
        features = self._map(inputs, "view_features")
        features[~inputs.data.present] = np.nan
        return list(features.swapaxes(0, 1))

    def view_labels(self, views: Any, *, present: Any = None) -> np.ndarray:
        """n x V: the cluster whose mean in that view, over the samples given, is nearest; -1 if missing."""
        labels = self.predict(views, present=present)
        columns = [_nearest_mean(features, labels) for features in self.view_features(views, present=present)]
        return np.stack(columns, axis=1)

    def save(self, path: PathLike) -> None:
        """Write all that `predict` needs to one safetensors file. Under torchrun, only rank 0 writes."""
        check_is_fitted(self)
        if distributed.is_writer():
            write_model(self, Path(path))

    @classmethod
    def load(cls: type[Estimator], path: PathLike, *, device: str | torch.device = "auto") -> Estimator:
        """Read what `save` wrote, on any device. `labels_` and `embedding_` are not stored."""
        estimator = load_model(path, device)
        if not isinstance(estimator, cls):
            name = type(estimator).__name__
            raise ValueError(f"{path} holds a {name}, not a {cls.__name__}. Use {name}.load.")
        return estimator

    @property
    def view_names_(self) -> list[str]:
        return self._schema.view_names

    @property
    def view_widths_(self) -> list[int]:
        return self._schema.widths

    @property
    def view_weights_(self) -> list[float]:
        return self._model.preprocessing.weights.tolist()

    def _with_options(self, preset: Preset, data: Views) -> Preset:
        """The preset with the options that all estimators have, then `settings`, and each view's scaling."""
        options: dict[str, Any] = {} if self.batch_size == "auto" else {"batch_size": self.batch_size}
        if isinstance(self.scaling, list | tuple):
            options["scaling"] = [preset.scaling if name == "auto" else name for name in self.scaling]
        elif self.scaling != "auto":
            options["scaling"] = self.scaling
        if self.view_weights is not None:
            options["view_weights"] = self.view_weights
        settings = overridden(replace(preset, **options), self.settings)
        weights = settings.view_weights
        if not isinstance(weights, str) and len(weights) != data.n_views:
            raise ValueError(
                f"view_weights needs a number for each of the {data.n_views} views, not {weights}."
            )
        return replace(settings, scaling=chosen_scalings(data, settings.scaling))

    def _read(self, views: Any, present: Any) -> Views:
        data = as_views(views, present, allow_nan=bool(self.fill_nan))
        self._check_presence(data)
        return data

    def _new_run(self) -> Run:
        group = distributed.default_group()
        if not self._trains_in_parallel and (group is not None or distributed.launched_processes() > 1):
            raise ValueError(f"{type(self).__name__} cannot train in several processes. Start only one.")
        if group is None and distributed.launched_processes() > 1:
            raise ValueError(
                "This is one of several processes, but they have not joined, so each would train its own "
                "copy. Call torch.distributed.init_process_group before fit, or unset WORLD_SIZE."
            )
        budget = DEFAULT_BUDGET if self.memory_budget is None else self.memory_budget
        return Run(
            seed=distributed.from_writer(lambda: draw_seed(self.random_state), group),
            device=resolve_device(self.device),
            group=group,
            memory_budget=whole_number("memory_budget", budget, least=0),
            verbose=bool(self.verbose),
        )

    def _fit(self, data: Views, settings: Any, candidates: list[int], run: Run) -> None:
        self._schema = Schema.of(data)
        self._column_means = column_means(data)
        self.n_filled_ = sum(data._nan_cells)
        data = filled(data, self._column_means)
        self.settings_, self.seed_, self.device_ = asdict(settings), run.seed, str(run.device)
        with (
            borrowed_torch_generators(derived_seed(run.seed, "parameters"), run.device),
            plain_float32(run.device),
            torch.inference_mode(False),
            torch.enable_grad(),
        ):
            self._model, self.embedding_ = self._train(data, settings, candidates, run)
        self._model.zero_grad()
        self.cluster_score_name_ = SCORE_NAME
        self.labels_, self.confidence_ = self._assign(self.embedding_)

    def _inputs(self, views: Any, present: Any) -> Inputs:
        check_is_fitted(self)
        data = filled(self._schema.match(self._read(views, present)), self._column_means)
        return Inputs(data, self._model.preprocessing, torch.device(self.device_))

    def _map(self, inputs: Inputs, method: str) -> np.ndarray:
        with plain_float32(inputs.device):
            return inputs.map(getattr(self._model, method))

    def _assign(self, embedding: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Labels and confidences, without holding n x K probabilities."""
        labels, confidence = np.empty(len(embedding), np.int64), np.empty(len(embedding))
        for rows in dense_blocks(*embedding.shape):
            probabilities = self._model.probabilities(embedding[rows])
            labels[rows], confidence[rows] = probabilities.argmax(axis=1), probabilities.max(axis=1)
        return labels, confidence


def load_model(path: PathLike, device: str | torch.device = "auto") -> MultiViewEstimator:
    """Read a saved estimator of whichever kind."""
    return read_model(Path(path), _BY_STORED_NAME, device)


def structure_rows(inputs: Inputs, rows: Sequence[int] | np.ndarray | None) -> np.ndarray:
    """The row numbers that `structure` was asked for, if S among them fits in memory."""
    chosen = np.arange(inputs.data.n_samples)[slice(None) if rows is None else np.asarray(rows)]
    require_memory(inputs.device, {f"S of {len(chosen):,} samples: pass fewer rows": 8 * len(chosen) ** 2})
    return chosen


def _nearest_mean(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    known, nearest = ~np.isnan(features[:, 0]), np.full(len(labels), -1)
    if known.any():
        clusters, members = np.unique(labels[known], return_inverse=True)
        sums = np.zeros((len(clusters), features.shape[1]), features.dtype)
        np.add.at(sums, members, features[known])
        nearest[known] = clusters[
            pairwise_distances_argmin(features[known], sums / np.bincount(members)[:, None])
        ]
    return nearest
