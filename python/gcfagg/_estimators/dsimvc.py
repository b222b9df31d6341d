"""The estimators for samples that lack some views."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from .._engine import settings as methods
from .._engine.own import Loss
from .base import MultiViewEstimator


class IncompleteEstimator(MultiViewEstimator):
    """The constructor that DSIMVC++ and DSIMVC share."""

    def __init__(
        self,
        n_clusters: int | Sequence[int] | str = 8,
        *,
        preset: str = "default",
        batch_size: int | str | None = "auto",
        settings: Mapping[str, Any] | None = None,
        scaling: str | Sequence[str] | Mapping[str, str] = "auto",
        view_weights: str | Sequence[float] | Mapping[str, float] | None = None,
        fill_nan: bool | None = None,
        memory_budget: int | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        device: str | torch.device = "auto",
        verbose: bool = False,
        loss: Loss | None = None,
        encoders: Sequence[torch.nn.Module | None] | Mapping[str, torch.nn.Module] | None = None,
        extra_losses: Mapping[str, Loss] | None = None,
    ) -> None:
        self.n_clusters, self.preset, self.settings = n_clusters, preset, settings
        self.batch_size, self.scaling, self.view_weights = batch_size, scaling, view_weights
        self.fill_nan, self.memory_budget = fill_nan, memory_budget
        self.random_state, self.device, self.verbose = random_state, device, verbose
        self.loss, self.encoders, self.extra_losses = loss, encoders, extra_losses


class DSIMVCPlusPlus(IncompleteEstimator):
    """Clustering of samples that lack some views, by DSIMVC++ (Yan et al., CVPR 2023, supplement).

    A missing view is a row of NaN, or False in `present`. It is imputed from the sample's neighbours for
    training, and each imputed sample gets a weight.

    The options and attributes are those of `GCFAgg`, without `form`. `loss` is None, or your own.

    Attributes:
        sample_weights_: Each training sample's weight g, between 0 and 1. Only the ratios among imputed
            samples count. Complete samples are not weighted, and have 1. On large data, incomplete samples
            outside the fitted subsample have NaN.

    Examples:
        >>> import gcfagg
        >>> views, classes = gcfagg.datasets.make_views(300, 3, random_state=0)
        >>> present = gcfagg.datasets.make_mask(300, len(views), 0.3, random_state=0)
        >>> model = gcfagg.DSIMVCPlusPlus(3, random_state=0).fit(views, present=present)
        >>> gcfagg.metrics.accuracy(classes, model.labels_) > 0.9
        True
    """

    _method = methods.DSIMVC_PLUS_PLUS

    def structure(
        self, views: Any, rows: Sequence[int] | np.ndarray | None = None, *, present: Any = None
    ) -> np.ndarray:
        """The block's attention matrix S, without dropout. Missing views are imputed from all samples given.

        Args:
            views, present: As for `fit`.
            rows: The row numbers of the samples to take, or None for all. S is n x n, so pass a subset.

        Returns:
            S among those rows, in their order.
        """
        return self._structure(self._matched(views, present), rows)


class DSIMVC(IncompleteEstimator):
    """Deep safe incomplete multi-view clustering (Tang and Liu, ICML 2022), the baseline of DSIMVC++.

    It has the options, methods and attributes of `DSIMVCPlusPlus`, but no aggregation and no `structure`:
    its losses contrast pairs of views. `GCFAgg` describes the options.

    Examples:
        >>> import gcfagg
        >>> views, _ = gcfagg.datasets.make_views(300, 3, random_state=0)
        >>> views[0][:50] = float("nan")  # these samples lack the first view
        >>> gcfagg.DSIMVC(3, random_state=0).fit_predict(views).shape
        (300,)
    """

    _method = methods.DSIMVC
