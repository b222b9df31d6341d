"""One seed of a comparison: the same rows, order and mask for every method."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from .. import metrics
from .._data import Views
from .._io import as_views
from .._prepare import chosen_scalings
from ..datasets import apply_mask, make_mask
from .components import joined_components
from .methods import PEERS, Peer, estimator
from .results import Row


class Trial:
    """Labelled data with shuffled rows and masked views, for one seed. No method is shown the labels.

    Args:
        data: The views, with `labels`.
        seed: Fixes the order of the rows, the mask, and each method's own randomness.
        missing_rate: The share of the samples from which views are taken, as by `make_mask`.
        kinds: The scaling that suits each view, for the peers. "auto" takes what our estimators would.
    """

    def __init__(
        self, data: Views, seed: int, missing_rate: float = 0.0, kinds: str | Sequence[str] = "auto"
    ) -> None:
        # Most published files are sorted by class, which no method may profit from.
        data = data[np.random.default_rng(seed).permutation(len(data))]
        self.classes = np.unique(np.asarray(data.labels), return_inverse=True)[1]
        self.n_classes = int(self.classes.max()) + 1
        kept = data.present & make_mask(len(data), data.n_views, missing_rate, random_state=seed)
        kept = np.where(kept.any(axis=1, keepdims=True), kept, data.present)  # every sample keeps a view
        self.data = as_views(data._with(labels=None), kept, allow_nan=True)
        self.seed, self._kinds = seed, kinds
        self.model: Any = None  # the last estimator that was run
        self.clusters = np.zeros(0, int)  # the labels from the last method that was run

    def run(
        self, method: Any, n_clusters: Any = None, peers: Mapping[str, Peer] = PEERS, **options: Any
    ) -> Row:
        """The method's scores and run time, including preprocessing. `options` go to gcfagg's estimators."""
        n_clusters = n_clusters or self.n_classes
        if not isinstance(method, str):
            times = self._fit(_seeded_clone(method, self.seed))
        elif method in peers:
            points, preparing = self._components
            with _timed(preparing) as times:
                self.clusters = peers[method](points, n_clusters, self.seed)
        else:
            options = {"fill_nan": True} | options | {"random_state": self.seed}
            times = self._fit(estimator(method, n_clusters, options, is_complete=self.data.is_complete))
        return self.scores(self.clusters) | {"clusters": len(np.unique(self.clusters))} | times

    def _fit(self, model: Any) -> Row:
        """Another library's estimator gets a list of arrays, with NaN for what is missing."""
        from .._estimators.base import MultiViewEstimator

        is_ours = isinstance(model, MultiViewEstimator)
        views = self.data if is_ours else apply_mask(self.data.views, self.data.present)
        with _timed({}) as times:
            self.model, self.clusters = model, model.fit_predict(views)
        return times

    def scores(self, clusters: np.ndarray) -> Row:
        return {name: round(value, 4) for name, value in metrics.scores(self.classes, clusters).items()}

    @cached_property
    def _components(self) -> tuple[np.ndarray, Row]:
        """The baselines' input, computed once, and its time, which is added to each baseline's."""
        with _timed({}) as times:
            points = joined_components(self.data, chosen_scalings(self.data, self._kinds))
        return points, times


def _seeded_clone(model: Any, seed: int) -> Any:
    return clone(model).set_params(**{"random_state": seed} if "random_state" in model.get_params() else {})


@contextmanager
def _timed(earlier: Row) -> Iterator[Row]:
    clocks = {"seconds": time.perf_counter, "cpu_seconds": time.process_time}
    starts = {name: clock() for name, clock in clocks.items()}
    times: Row = {}
    yield times
    times |= {name: round(earlier.get(name, 0) + clock() - starts[name], 3) for name, clock in clocks.items()}
