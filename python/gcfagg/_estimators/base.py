"""What every estimator shares: scikit-learn's conventions around `fitting` and a `Model`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
import pandas as pd
import sklearn
import torch
from sklearn.base import BaseEstimator, ClusterMixin, TransformerMixin
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from .._data import Views
from .._data.blank_rows import NO_CLUSTER, given_ids, padded
from .._data.schema import Schema
from .._engine import distributed
from .._engine.devices import resolve_device, working_on
from .._engine.imputation import Imputation
from .._engine.inputs import Rows
from .._engine.memory import require_memory
from .._engine.options import one_of, whole_number
from .._engine.randomness import borrowed_torch_generators
from .._io import as_views
from . import absent_features, editing, fitting, new_samples, one_pass, request, results
from .clustering import warn_of_doubts
from .encoders import own_encoders
from .imputing import imputed
from .layout import Layout
from .model import Model
from .profiling import outcomes_of, profile_of
from .storing import read_estimator, write_estimator
from .training_samples import TrainingSamples, for_all_samples

PathLike = str | os.PathLike[str]
Estimator = TypeVar("Estimator", bound="MultiViewEstimator")

_BY_METHOD: dict[str, type[MultiViewEstimator]] = {}


# scikit-learn's wrapper for set_output would rename the argument `views` to `X`.
class MultiViewEstimator(
    TrainingSamples, ClusterMixin, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None
):  # type: ignore[call-arg]
    """The estimators' base class. A subclass sets `_method`, and defines a constructor with its options."""

    _method: ClassVar[str]

    # scikit-learn would offer `views`, not being named X, as an argument of set_fit_request and the like.
    __metadata_request__fit: ClassVar = {"views": UNUSED}
    __metadata_request__predict: ClassVar = {"views": UNUSED}
    __metadata_request__predict_proba: ClassVar = {"views": UNUSED}
    __metadata_request__transform: ClassVar = {"views": UNUSED}

    fill_nan: bool | None
    loss: Any
    encoders: Any
    extra_losses: Any
    device: str | torch.device
    verbose: bool
    labels_: np.ndarray
    n_clusters_: int
    _model: Model

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "_method" in vars(cls):
            _BY_METHOD[cls._method] = cls

    def fit(
        self: Estimator,
        views: Any,
        y: Any = None,
        *,
        present: Any = None,
        batch: Any = None,
        checkpoint: PathLike | None = None,
        resume: bool = False,
        checkpoint_seconds: float = 30.0,
        embedding_file: PathLike | None = None,
    ) -> Estimator:
        """Cluster the samples. If it fails, the estimator stays as it was.

        Args:
            views: `Views`; or a list, or a dict by name, of arrays, sparse matrices, memory maps, tensors or
                DataFrames with one row per sample. One of those alone is one view.
            y: Ignored: training never sees labels.
            present: n x V booleans, False where a sample lacks a view.
            batch: Each sample's batch, such as its patient or site, whose effect is to be removed: an array
                of values, a DataFrame of several such columns, or column names. Every method also reads the
                batches that a `Views` carries.
            checkpoint: A file to which the run is saved periodically, on Ctrl-C, and at the end of training.
            resume: Continue from `checkpoint` if it exists. The data and settings must be the same.
            checkpoint_seconds: The time between checkpoints.
            embedding_file: A .npy file to write the embedding to, in place of holding it in memory. It is
                replaced if it exists, unless it holds the data, and `embedding_` is then a memory map of it.

        Returns:
            The estimator, fitted.
        """
        if resume and checkpoint is None:
            raise ValueError("resume=True needs checkpoint=, the file to continue from.")
        device = resolve_device(self.device)
        with working_on(device), distributed.reading_together():
            data = as_views(views, present, allow_nan=self.fill_nan, batch=batch)
        self._check_can_learn_from(data)
        if data.n_samples < 2:
            raise ValueError("Fitting needs at least 2 samples, but the data has 1.")
        if absent := [
            name for name, has in zip(data.view_names, data.present.T, strict=True) if not has.any()
        ]:
            raise ValueError(
                f"No sample has the view '{absent[0]}', so nothing can be learned of it. Leave it out."
            )
        layout, n_filled = Layout.of(data), sum(data._nan_cells)
        if n_filled and self.fill_nan is None:
            warnings.warn(f"Empty cells filled with estimates: {n_filled:,}.", stacklevel=2)
        unused = [own.name for view in layout.columns for own in view if own.type == "text"]
        if unused and not isinstance(views, Views):  # a `Views` reports this in its notes
            warnings.warn(f"Left out, as nearly every value differs: {', '.join(unused)}.", stacklevel=2)
        for note in () if isinstance(views, Views) else data._unused:
            warnings.warn(note, stacklevel=2)
        path, file = (None if each is None else Path(each) for each in (checkpoint, embedding_file))
        with _working(device), distributed.lost_rank_as_connection_error():
            job, saving = request.plan(self, data, device, path, resume, checkpoint_seconds, file)
            with (
                borrowed_torch_generators(job.run.seed, device) if job.runs_users_code else nullcontext(),
                torch.inference_mode(False),
                torch.enable_grad(),
            ):
                model, found = for_all_samples(job, *fitting.fit(job, saving))
        warn_of_doubts(found["labels_"], found["n_clusters_"], has_structure=found["has_structure_"])
        self._take_results(found | {"_model": model})
        self._layout, self.sample_ids_ = layout, given_ids(data)
        self.settings_, self.seed_, self.device_ = job.settings.as_dict(), job.run.seed, str(device)
        self.n_filled_ = n_filled
        return self

    def fit_transform(self, views: Any, y: Any = None, **fit_options: Any) -> Any:
        """Fit, and return `embedding_`.

        Args:
            views, y, fit_options: As for `fit`.

        Returns:
            What `transform` would return.
        """
        self.fit(views, y, **fit_options)
        return self._as_output(self.embedding_, self.sample_ids_)

    def fit_predict(self, views: Any, y: Any = None, **fit_options: Any) -> np.ndarray:
        """Fit, and return `labels_`.

        Args:
            views, y, fit_options: As for `fit`.

        Returns:
            Each sample's cluster, from 0.
        """
        return self.fit(views, y, **fit_options).labels_

    def transform(self, views: Any, *, present: Any = None, batch: Any = None) -> Any:
        """The embedding that is clustered. A sample's row does not depend on the other samples given.

        Args:
            views, present, batch: As for `fit`.

        Returns:
            A float32 array with a row for each sample, or the table that `set_output` asked for.
        """
        data = self._matched(views, present, batch)
        return self._as_output(padded(self._map(data, self._model.embed), data), given_ids(data))

    def predict(self, views: Any, *, present: Any = None, batch: Any = None) -> np.ndarray:
        """Assign samples to the clusters.

        Args:
            views, present, batch: As for `fit`.

        Returns:
            Each sample's cluster, from 0, and -1 for a blank row.
        """
        data = self._matched(views, present, batch)
        return padded(self._labels(data), data, NO_CLUSTER)

    def predict_proba(self, views: Any, *, present: Any = None, batch: Any = None) -> np.ndarray:
        """Soft assignments. They rank samples by uncertainty, but are not calibrated.

        Args:
            views, present, batch: As for `fit`.

        Returns:
            An n x K array whose rows sum to 1.
        """
        data = self._matched(views, present, batch)
        return padded(self._model.probabilities(self._map(data, self._model.embed), data.present), data)

    def assign(
        self, views: Any, *, present: Any = None, batch: Any = None, embedding_file: PathLike | None = None
    ) -> pd.DataFrame:
        """Assign samples to the clusters, by id, and say how far each result can be trusted.

        Args:
            views, present, batch: As for `fit`.
            embedding_file: A .npy file to which the result of `transform` is written, in the same pass.

        Returns:
            A DataFrame indexed by sample id, with the `cluster`; the `confidence`, which is the largest of
            `predict_proba`; and the `novelty`, which is near 0 for a usual sample, and above 1 for one that
            is unlike the training samples in some view. A novel sample's confidence means nothing.
            After `rename`, it also has each cluster's `name`.
        """
        data = self._matched(views, present, batch)
        models = [model for model in (self._model, self._model.as_fitted()) if model is not None]
        with ExitStack() as stack:
            stack.enter_context(_working(self._model.device))
            keep = None
            if embedding_file is not None:
                one_pass.check_embedding_file(Path(embedding_file), data)
                width = len(self.get_feature_names_out())
                keep = stack.enter_context(one_pass.in_file(Path(embedding_file), data, width))
            found = one_pass.assigned(models, data, keep=keep, verbose=self.verbose)
        return results.assignments(self._model, data, *found[0], found[-1].labels)

    def explain(
        self, views: Any, *, present: Any = None, clusters: Any = None, top: int | None = 20
    ) -> pd.DataFrame:
        """The features that set each cluster apart from the other samples given.

        Args:
            views, present: As for `fit`.
            clusters: Each sample's cluster or other group. None uses the result of `predict`.
            top: The most features to list for a cluster in a view, or None for all.

        Returns:
            A DataFrame, strongest first in each `cluster` and `view`. `feature` is a column's name, or its
            number from 0 as text. `effect` is Cliff's delta: 1 if every member is higher than every other
            sample, -1 if lower. `score` ranks the rows. It is the magnitude of `effect`, reduced where few
            values are known, and for counts that are lower in the cluster. `mean` and `rest_mean` are in
            the data's units, `n_known` counts the members that have a value, and `view_share` is the view's
            share of what sets the cluster apart. With dates, `mean_date` and `rest_mean_date` are added.
        """
        top = None if top is None else whole_number("top", top, least=1)
        data = self._matched(views, present)
        clusters = self._labels(data) if clusters is None else clusters
        named = data._with(view_names=self.view_names_) if self._layout.has_view_names else data
        return results.explanation(self._model, named, clusters).table(top)

    def profile(
        self, views: Any, *, present: Any = None, batch: Any = None, describe: Any = None
    ) -> pd.DataFrame:
        """Each cluster's rate or mean of outcomes that the fit never saw, such as churn or revenue.

        Args:
            views, present, batch: As for `fit`. Data from `load(describe=...)` carries its outcomes.
            describe: Other outcomes: a Series or DataFrame indexed by sample id, or the name of a column of
                `obs`. Blanks are allowed.

        Returns:
            A DataFrame with a row for each `cluster`, `column` and `value`. `mean` is the share of members
            that have the value or, for a column of amounts, whose `value` is empty, their mean. `low` and
            `high` bound its 95% interval (Wilson's for a share, Student's for a mean). `lift` is its ratio
            to the `overall` figure, and `count` is the number of members that are not blank. After `rename`,
            it also has each cluster's `name`.
        """
        data = self._matched(views, present, batch)
        return profile_of(self, outcomes_of(self, views, data, describe), self._labels(data))

    def consensus(self, views: Any, *, present: Any = None) -> np.ndarray:
        """The consensus features c. For missing views, the mean of the features h that a sample has.

        Args:
            views, present: As for `fit`.

        Returns:
            An n x d array with rows of unit length.
        """
        data = self._matched(views, present)
        return padded(self._map(data, self._model.consensus), data)

    def view_features(self, views: Any, *, present: Any = None) -> list[np.ndarray]:
        """Each view's features h, in the space of `consensus`.

        Args:
            views, present: As for `fit`.

        Returns:
            An n x d array for each view. A missing view's row is NaN.
        """
        data = self._matched(views, present)
        return [padded(features, data) for features in self._view_features(data)]

    def view_labels(self, views: Any, *, present: Any = None) -> np.ndarray:
        """Assign each sample by each view alone, to the nearest cluster mean among the samples given.

        Args:
            views, present: As for `fit`.

        Returns:
            An n x V array of clusters, with -1 for a missing view.
        """
        data = self._matched(views, present)
        labels = self._labels(data)
        nearest = [_nearest_mean(features, labels) for features in self._view_features(data)]
        return padded(np.stack(nearest, axis=1), data, NO_CLUSTER)

    def impute(self, views: Any, *, present: Any = None, donors: Any = None, features: Any = None) -> Any:
        """Fill in every missing row, with the mean of that view over the nearest samples that have it.

        Args:
            views, present: As for `fit`.
            donors: The data in which to find those samples, such as the training set. None uses `views`.
            features: The names of the features to return. A view's name selects all its features, and
                VIEW:FEATURE selects a feature whose name occurs in several views.

        Returns:
            With `features`, a DataFrame of them, indexed by sample id. Without, dense copies of the views,
            with views and columns in the model's order. Both are in the data's original units.
        """
        takers = self._matched(views, present)
        with _working(self._model.device):
            givers = takers if donors is None else self._matched(donors, None)
            return imputed(self._model, takers, givers, features, self.view_names_)

    def recut(self: Estimator, n_clusters: int) -> Estimator:
        """Change the number of clusters without training again. Earlier edits and names are dropped.

        Args:
            n_clusters: The new number. The clusters are those that a fit with this number would find.

        Returns:
            A new estimator.
        """
        check_is_fitted(self)
        return editing.recut(self, n_clusters)

    def merge(self: Estimator, clusters: Iterable[int | str]) -> Estimator:
        """Merge several clusters. The result takes their lowest number, and later ones are renumbered.

        Args:
            clusters: Their numbers or names.

        Returns:
            A new estimator.
        """
        check_is_fitted(self)
        return editing.merge(self, clusters)

    def split(self: Estimator, cluster: int | str, into: int = 2) -> Estimator:
        """Divide one cluster. Its first part keeps its number, and the others are numbered last.

        Args:
            cluster: Its number or name.
            into: The number of parts.

        Returns:
            A new estimator.
        """
        check_is_fitted(self)
        return editing.split(self, cluster, into)

    def rename(self: Estimator, names: Mapping[int | str, str]) -> Estimator:
        """Name clusters. They keep their numbers.

        Args:
            names: The new names, by the clusters' numbers or current names.

        Returns:
            A new estimator.
        """
        check_is_fitted(self)
        return editing.rename(self, names)

    def set_output(self: Estimator, *, transform: str | None = None) -> Estimator:
        """Choose what `transform` and `fit_transform` return.

        Args:
            transform: "pandas" for a DataFrame indexed by sample id, "polars", or "default" for an array.
                None changes nothing.

        Returns:
            The estimator.
        """
        if transform is not None:  # scikit-learn's `clone` copies an attribute of this name
            self._sklearn_output_config = {
                "transform": one_of("transform", transform, ("default", "pandas", "polars"))
            }
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the embedding's columns.

        Args:
            input_features: Ignored.

        Returns:
            The class's name in lower case, numbered from 0.
        """
        check_is_fitted(self)
        blank = self._layout.match(as_views([np.zeros((1, width)) for width in self.view_widths_]))
        return self._column_names(self._map(blank, self._model.embed))

    def save(self, path: PathLike) -> None:
        """Write all that `predict` needs to one safetensors file. Under torchrun, only rank 0 writes.

        Args:
            path: The file, which is replaced atomically.
        """
        check_is_fitted(self)
        if distributed.is_writer():
            write_estimator(self, Path(path))

    @classmethod
    def load(
        cls: type[Estimator], path: PathLike, *, device: str | torch.device = "auto", encoders: Any = None
    ) -> Estimator:
        """Read what `save` wrote, in this release or an earlier one.

        Args:
            path: The file.
            device: Where the model is to run, wherever it was fitted.
            encoders: The custom encoders, as given for the fit. The stored weights are loaded into copies.

        Returns:
            The estimator, without what describes the training samples, such as `labels_` and `embedding_`.
        """
        estimator = load_model(path, device, encoders)
        if not isinstance(estimator, cls):
            name = type(estimator).__name__
            raise ValueError(f"{path} holds a {name}, not a {cls.__name__}. Use {name}.load.")
        return estimator

    @property
    def cluster_names_(self) -> list[str]:
        return [self._model.names.get(cluster, str(cluster)) for cluster in range(self.n_clusters_)]

    @property
    def schema_(self) -> Schema:
        return self._layout.schema

    @property
    def view_names_(self) -> list[str]:
        return self._layout.view_names

    @property
    def view_widths_(self) -> list[int]:
        return self._layout.widths

    @property
    def view_weights_(self) -> list[float]:
        return self._model.view_weights.tolist()

    @property
    def encoders_(self) -> list[torch.nn.Module | None]:
        return [own and own.module for own in own_encoders(self._model.network)]

    def _check_can_learn_from(self, data: Views) -> None:
        """A hook in which a subclass raises ValueError for data that its method cannot be fitted on."""

    def _matched(self, views: Any, present: Any, batch: Any = None) -> Views:
        """Read and check new data, put its views and columns in the model's order, and warn of drift."""
        check_is_fitted(self)
        given = new_samples.read(self, views, present, batch)
        data = self._layout.match(given)
        for own, name in zip(own_encoders(self._model.network), data.view_names, strict=True):
            if own and data._shapes.get(name, own.shape) != own.shape:
                raise ValueError(
                    f"The samples of view '{name}' have shape {list(data._shapes[name])}, "
                    f"but its encoder was fitted on {list(own.shape)}."
                )
        for note in new_samples.differences(self, data, given):
            warnings.warn(note, stacklevel=3)
        return absent_features.with_holes(self._model, data)

    def _map(self, data: Views, function: Callable[[Rows], torch.Tensor]) -> np.ndarray:
        with _working(self._model.device):
            return self._model.inputs(data).map(function)

    def _assigned(self, data: Views, embedding: np.ndarray) -> pd.DataFrame:
        fitted = self._model.as_fitted()
        unedited = None if fitted is None else fitted.assign(embedding)[0]
        return results.assignments(self._model, data, *self._model.assign(embedding, data.present), unedited)

    def _labels(self, data: Views) -> np.ndarray:
        with _working(self._model.device):
            return one_pass.assigned([self._model], data, verbose=self.verbose)[0].labels

    def _view_features(self, data: Views) -> list[np.ndarray]:
        features = self._map(data, self._model.view_features)
        features[~data.present] = np.nan
        return list(features.swapaxes(0, 1))

    def _structure(self, data: Views, rows: Sequence[int] | np.ndarray | None) -> np.ndarray:
        model, places = self._model, padded(np.arange(len(data)), data, -1)
        chosen = places[slice(None) if rows is None else np.asarray(rows)]
        if (chosen < 0).any():
            raise ValueError("A blank row has no structure. Pass rows= without the blank ones.")
        require_memory(model.device, {f"S of {len(chosen):,} samples: pass fewer rows": 8 * len(chosen) ** 2})
        with torch.no_grad(), _working(model.device):
            inputs = model.inputs(data)
            if not data.is_complete:
                Imputation(inputs, model.settings).refresh(model.network)
            return model.structure(inputs[chosen]).cpu().numpy()

    def _column_names(self, embedding: np.ndarray) -> np.ndarray:
        return np.array([f"{type(self).__name__.lower()}{j}" for j in range(embedding.shape[1])], object)

    def _as_output(self, embedding: np.ndarray, sample_ids: np.ndarray) -> Any:
        kind = getattr(self, "_sklearn_output_config", {}).get("transform", "default")
        if kind == "default":
            return embedding
        names, table = list(self._column_names(embedding)), import_module(kind).DataFrame
        if kind == "polars":
            return table(embedding, schema=names, orient="row")
        return table(embedding, index=sample_ids.tolist(), columns=names)


def load_model(path: PathLike, device: str | torch.device = "auto", encoders: Any = None) -> Any:
    """Load a saved estimator of any class."""
    return read_estimator(Path(path), _BY_METHOD, device, encoders)


@contextmanager
def _working(device: torch.device) -> Iterator[None]:
    with working_on(device), sklearn.config_context(transform_output="default"):
        yield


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
