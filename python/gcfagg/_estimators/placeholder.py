"""Stand-ins for a fitted estimator, for a dry run of writing the results before the fit starts."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from .._data import Views
from .._engine.presets import preset
from .._engine.settings import Settings
from .._prepare import prepared_widths
from . import request
from .parameters import cluster_candidates


class Placeholder:
    """Has the fitted attributes that result writers read, with labels that alternate between two clusters."""

    def __init__(self, data: Views, embedding_width: int = 1) -> None:
        n = len(data)
        self.sample_ids_, self.view_names_ = data.sample_ids, data.view_names
        self.n_clusters_, self.labels_, self.confidence_ = 2, np.arange(n) % 2, np.ones(n)
        self.stability_, self.has_structure_, self.seed_ = np.ones(2), True, 0
        self.cluster_names_ = ["0", "1"]
        self.embedding_ = np.zeros((n, embedding_width), np.float32)
        self.sample_view_weights_ = data.present.astype(np.float32)
        self.neighbour_graph_ = sparse.identity(n, np.float32, "csr")


class PlaceholderOf(Placeholder):
    """A `Placeholder` with an estimator's options, and the widest embedding that its fit could give."""

    def __init__(self, estimator: Any, data: Views, n_samples: int) -> None:
        """`data` may be a subset of the `n_samples` samples that will be fitted."""
        candidates = cluster_candidates(estimator.n_clusters, n_samples)
        recipe = preset(estimator._method, estimator.preset, n_samples)
        settings = request._with_options(recipe, estimator, data, candidates)
        super().__init__(data, _embedding_width(settings, data, candidates))
        self.n_clusters, self.preset = estimator.n_clusters, estimator.preset
        self.fill_nan, self.get_params = estimator.fill_nan, estimator.get_params
        self.settings_, self.device_, self.n_filled_ = settings.as_dict(), "cpu", 0
        self.settings_["scaling"] = ["none"] * data.n_views
        self.history_: dict[str, list[float]] = {}
        self.cluster_score_name_, self.candidate_labels_ = "score", {1: 0 * self.labels_, 2: self.labels_}
        self.cluster_scores_ = {2: 0.0} if len(candidates) > 1 else {}

    def view_labels(self, data: Views) -> np.ndarray:
        return np.where(data.present, 0, -1)

    def save(self, path: Path) -> None:
        """Create an empty file, since there is no model to save yet."""
        path.touch()


def _embedding_width(settings: Settings, data: Views, candidates: list[int]) -> int:
    if settings.clustering == "assignments":
        return max(candidates)
    if settings.clustering == "kmeans":
        return settings.feature_width
    return settings.feature_width + sum(prepared_widths(data.widths, settings.input_width))
