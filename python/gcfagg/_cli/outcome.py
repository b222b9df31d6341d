"""What a fit found, gathered once for the screen, the files and the report."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .._data import Views
from .._estimators.placeholder import PlaceholderOf
from .._estimators.results import assignments, explanation
from .._explain import Explanation, cluster_names, traits
from .csv_files import labels_table

STABLE = 0.75
_LISTED_FEATURES = 20


class Outcome:
    """`warned` holds the warnings that reading and fitting gave."""

    def __init__(
        self, model: Any, data: Views, title: str, warned: list[str], assigned: pd.DataFrame, why: Explanation
    ) -> None:
        self.model, self.data, self.title, self.warned = model, data, title, warned
        self.labels, self.explanation = labels_table(data, assigned), why
        numbers = self.explanation.clusters
        self.traits = [traits(self.explanation, code) for code in range(len(numbers))]
        self.clusters = pd.DataFrame(
            {
                "cluster": numbers,
                "name": cluster_names(self.traits),
                "size": np.bincount(model.labels_)[numbers],
                "stability": np.asarray(model.stability_, float)[numbers].round(4),
            }
        )

    @classmethod
    def of_fit(cls, model: Any, data: Views, title: str, warned: list[str]) -> "Outcome":
        assigned = assignments(model._model, data._with(_given=None), model.labels_, model.confidence_)
        return cls(model, data, title, warned, assigned, explanation(model._model, data, model.labels_))

    @classmethod
    def placeholder(cls, estimator: Any, data: Views, title: str) -> "Outcome":
        """The user's samples, names and values, with made-up clusters."""
        model = PlaceholderOf(estimator, data)
        assigned = pd.DataFrame({"cluster": model.labels_, "confidence": model.confidence_, "novelty": 0.0})
        return cls(model, data, title, [], assigned, Explanation(data, model.labels_, [False] * data.n_views))

    def features(self) -> pd.DataFrame:
        return self.explanation.table(_LISTED_FEATURES).round({"score": 4, "effect": 4, "view_share": 4})

    def candidates(self) -> pd.DataFrame:
        """Each sample's cluster under every number of clusters that was tried."""
        tried = {f"k{count}": labels for count, labels in sorted(self.model.candidate_labels_.items())}
        return pd.DataFrame({"id": self.labels.id, **tried})

    def cautions(self) -> Iterator[str]:
        """What the user should know before trusting the clusters, beyond the warnings."""
        model = self.model
        tried = list(model.cluster_scores_) if not isinstance(model.n_clusters, str) else []
        if tried and (model.n_clusters_ == max(tried) or model.n_clusters_ == min(tried) > 2):
            yield "The chosen number of clusters is at an end of the range: try a wider one."

    def notes(self) -> Iterator[str]:
        if self.model.n_filled_ and self.model.fill_nan:  # unasked, it is a warning
            yield f"Empty cells filled with estimates: {self.model.n_filled_:,}."


def novel_rows(labels: pd.DataFrame) -> pd.DataFrame:
    """The samples that are unlike those in training, the strangest first."""
    return labels[labels.novelty > 1].sort_values("novelty", ascending=False, kind="stable")
