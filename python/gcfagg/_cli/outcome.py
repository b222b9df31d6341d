"""What a fit found, gathered once for the screen, the files and the report."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._data import Views
from .._estimators.levels import levels_around
from .._estimators.placeholder import PlaceholderOf
from .._estimators.results import assignments, explanation
from .._explain import Explanation, cluster_names, profile, traits
from .csv_files import clusters_table, labels_table

STABLE = 0.75
AT_AN_END = "The chosen number of clusters is at an end of the range: try a wider one."
_LISTED_FEATURES = 20


class Outcome:
    """`warned` holds the warnings that reading and fitting gave, and `names` those that the user gave."""

    def __init__(
        self,
        model: Any,
        data: Views,
        title: str,
        warned: list[str],
        assigned: pd.DataFrame,
        why: Explanation,
        names: Mapping[int, str],
    ) -> None:
        self.model, self.data, self.title, self.warned = model, data, title, warned
        self.labels, self.explanation = labels_table(data, assigned), why
        self.traits = [traits(why, code) for code in range(len(why.clusters))]
        descriptions = dict(zip(why.clusters.tolist(), cluster_names(self.traits), strict=True))
        self.clusters = clusters_table(model, descriptions, names)
        self.profile = None if data.outcomes is None else profile(data.outcomes, model.labels_)

    @classmethod
    def of_fit(cls, model: Any, data: Views, title: str, warned: list[str]) -> "Outcome":
        own, fitted = model._model, model._model.as_fitted()
        unedited = None if fitted is None else fitted.assign(model.embedding_)[0]
        assigned = assignments(own, data._with(_given=None), model.labels_, model.confidence_, unedited)
        return cls(model, data, title, warned, assigned, explanation(own, data, model.labels_), own.names)

    @classmethod
    def placeholder(cls, estimator: Any, data: Views, title: str) -> "Outcome":
        """The user's samples, names and values, with made-up clusters."""
        model = PlaceholderOf(estimator, data)
        assigned = pd.DataFrame({"cluster": model.labels_, "confidence": model.confidence_, "novelty": 0.0})
        why = Explanation(data, model.labels_, [False] * data.n_views)
        return cls(model, data, title, [], assigned, why, {})

    def levels(self) -> dict[int, np.ndarray]:
        """The samples' labels at a few numbers of clusters around the model's own."""
        if isinstance(self.model, PlaceholderOf):
            return {1: np.zeros_like(self.model.labels_), 2: self.model.labels_}
        return levels_around(self.model)

    def features(self) -> pd.DataFrame:
        return self.explanation.table(_LISTED_FEATURES).round({"score": 4, "effect": 4, "view_share": 4})

    def candidates(self) -> pd.DataFrame:
        """Each sample's cluster under every number of clusters that was tried."""
        tried = {f"k{count}": labels for count, labels in sorted(self.model.candidate_labels_.items())}
        return pd.DataFrame({"id": self.labels.id, **tried})

    def cautions(self) -> Iterator[str]:
        """What the user should know before trusting the clusters, beyond the warnings."""
        model = self.model
        tried = list(model.cluster_scores_) if np.ndim(model.n_clusters) == 1 else []
        if tried and (model.n_clusters_ == max(tried) or model.n_clusters_ == min(tried) > 2):
            yield AT_AN_END

    def notes(self) -> Iterator[str]:
        if self.model.n_filled_ and self.model.fill_nan:  # unasked, it is a warning
            yield f"Empty cells filled with estimates: {self.model.n_filled_:,}."


def novel_rows(labels: pd.DataFrame) -> pd.DataFrame:
    """The samples that are unlike those in training, the strangest first."""
    return labels[labels.novelty > 1].sort_values("novelty", ascending=False, kind="stable")
