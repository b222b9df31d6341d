"""The GCFAgg estimator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from .._data import Views
from .._data.blank_rows import given_rows
from .._engine.own import Loss
from .._engine.settings import GCFAGG
from .base import MultiViewEstimator


class GCFAgg(MultiViewEstimator):
    """Multi-view clustering by global and cross-view feature aggregation (Yan et al., CVPR 2023).

    A small network learns what the views share, with a contrastive loss. Its output is clustered together
    with the views. Every training sample needs every view; otherwise use `DSIMVCPlusPlus`.

    Args:
        n_clusters: A number; a range or list of numbers, from which a label-free score chooses; or "auto".
        preset: "default", which is small and quick, or "paper", the published recipe.
        loss: "sgcl", or one of the paper's ablations: "sgcl_without_s", "standard", "standard_with_s".
            Or your own, a callable from a `gcfagg.nn.StepOutput` to a scalar tensor.
        form: "symmetric", the loss behind the published figures, or "printed", the paper's formula.
        batch_size: A number, None for the whole data set, or "auto" for the preset's.
        settings: Replacements for the preset's fields, such as {"steps": 1000}. See `settings_`.
        scaling: How views are scaled: one name for all, or one for each, in a list or by view name. "auto"
            uses the preset's scaling.
        view_weights: How much each view counts: a number for each, in a list or by view name; "equal"; or
            "agreement", which turns down a view that has no groups of its own and agrees with no other.
            None uses the preset's choice.
        fill_nan: Fill NaN cells with estimates from the rest of their row. None does so, with a warning, for
            tables and DataFrames only.
        memory_budget: The bytes that a dense S may take, beyond which it is streamed. None is 1 GiB.
        random_state: A seed, a numpy generator, or None for a new seed each time.
        device: "auto", "cpu", "cuda" or "cuda:N".
        verbose: Show a progress bar, if stderr is a terminal.
        encoders: A torch module or None for each view, or a dict of modules by view name. A module gets its
            view's samples in their own shape and units, as float32. A copy of it is trained.
        extra_losses: Callables as for `loss`, by name, which are added to the objective.

    Attributes:
        labels_: Each training sample's cluster, [n], equal to `predict` on them. A blank row has -1.
        confidence_: The largest entry of each training sample's `predict_proba`.
        embedding_: What was clustered, [n, d], equal to `transform` on the training data.
        sample_ids_: The training samples' ids, or their row numbers.
        n_clusters_: The number of clusters, as given or as chosen.
        cluster_names_: The names given by `rename`, or else the numbers as text.
        cluster_scores_: The score of each number of clusters tried, if there was a choice. Higher is better.
            `cluster_score_name_` names the score.
        candidate_labels_: The training samples' clusters for each number that was tried.
        stability_: For each cluster, from 0 to 1, how well it recurs when the clustering is repeated.
        has_structure_: Whether the views show any sign of groups. If not, `fit` warns.
        neighbour_graph_: The training samples' sparse, symmetric kNN graph, [n, n]. None for k-means.
        sample_view_weights_: n x V, each view's share in finding a training sample's neighbours.
        history_: Lists of "step", "phase", "loss" and the loss's terms, averaged over every 10 steps.
        settings_: The preset with all options applied.
        view_weights_: The views' weights, as given or as found, with the largest made 1.
        view_names_, view_widths_: The views that the model expects.
        schema_: How its tables were read. Pass it to `gcfagg.load` for new files.
        seed_, device_: The seed and the device that were used.
        n_filled_: The number of NaN cells filled in the training data.
        streamed_: Whether S was streamed.
        encoders_, losses_: The trained copies of your own encoders, and of your own losses by name.

    Examples:
        >>> import gcfagg
        >>> views, classes = gcfagg.datasets.make_views(300, 3, random_state=0)
        >>> model = gcfagg.GCFAgg(3, random_state=0).fit(views)
        >>> gcfagg.metrics.accuracy(classes, model.labels_) > 0.9
        True
        >>> list(model.assign([view[:5] for view in views]).columns)
        ['cluster', 'confidence', 'novelty']
        >>> model.merge([0, 1]).rename({0: "large"}).cluster_names_
        ['large', '1']
    """

    _method = GCFAGG

    def __init__(
        self,
        n_clusters: int | Sequence[int] | str = 8,
        *,
        preset: str = "default",
        loss: str | Loss = "sgcl",
        form: str = "symmetric",
        batch_size: int | str | None = "auto",
        settings: Mapping[str, Any] | None = None,
        scaling: str | Sequence[str] | Mapping[str, str] = "auto",
        view_weights: str | Sequence[float] | Mapping[str, float] | None = None,
        fill_nan: bool | None = None,
        memory_budget: int | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        device: str | torch.device = "auto",
        verbose: bool = False,
        encoders: Sequence[torch.nn.Module | None] | Mapping[str, torch.nn.Module] | None = None,
        extra_losses: Mapping[str, Loss] | None = None,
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
        self.encoders = encoders
        self.extra_losses = extra_losses

    def structure(self, views: Any, rows: Sequence[int] | np.ndarray | None = None) -> np.ndarray:
        """The aggregation block's attention matrix S, without dropout.

        Args:
            views: As for `fit`.
            rows: The row numbers of the samples to take, or None for all. S is n x n, so pass a subset.

        Returns:
            S among those rows, in their order.
        """
        data = self._matched(views, None)
        self._check_can_learn_from(data)
        return self._structure(data, rows)

    def _check_can_learn_from(self, data: Views) -> None:
        if not data.is_complete:
            row, view = np.argwhere(~data.present)[0]
            raise ValueError(
                f"GCFAgg needs every view of every sample, but {(~data.present).any(axis=1).sum()} samples "
                f"lack some; the first is row {given_rows(data)[row]}, in view '{data.view_names[view]}'. "
                "Use DSIMVCPlusPlus, which is made for missing views."
            )
