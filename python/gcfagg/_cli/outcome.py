"""What a fit found, gathered once for the screen, the files and the report."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._data import Views
from .._estimators.placeholder import PlaceholderOf
from .._estimators.profiling import profile_of
from .._estimators.results import assignments, explanation
from .._explain import Explanation, cluster_names, traits
from .._seeds import bounded_sample
from .csv_files import clusters_table, labels_table

STABLE = 0.75
AT_AN_END = "The chosen number of clusters is at an end of the range: try a wider one."
LARGE = 50_000  # samples; larger data is described from a random sample of about this size
_SOME = 1000
_LISTED_FEATURES, _LEVELS_OF_LARGE_DATA = 20, 5


class Outcome:
    """A fit's results. `warned` lists the warnings shown so far, and `names` the user's cluster names."""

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
        self.profile = None if data.outcomes is None else profile_of(model, data.outcomes, model.labels_)

    @classmethod
    def of_fit(cls, model: Any, data: Views, title: str, warned: list[str]) -> "Outcome":
        own, fitted = model._model, model._model.as_fitted()
        unedited = None if fitted is None else fitted.assign(model.embedding_)[0]
        assigned = assignments(own, data._with(_given=None), model.labels_, model.confidence_, unedited)
        why = explanation(own, data, model.labels_, LARGE)
        return cls(model, data, title, warned, assigned, why, own.names)

    @classmethod
    def placeholder(cls, estimator: Any, data: Views, title: str, n_samples: int) -> "Outcome":
        """An outcome with the real data and dummy clusters, for the dry run of the output."""
        model = PlaceholderOf(estimator, data, n_samples)
        assigned = pd.DataFrame({"cluster": model.labels_, "confidence": model.confidence_, "novelty": 0.0})
        why = Explanation(data, model.labels_, [False] * data.n_views, most_rows=LARGE)
        return cls(model, data, title, [], assigned, why, {})

    def features(self) -> pd.DataFrame:
        return self.explanation.table(_LISTED_FEATURES).round({"score": 4, "effect": 4, "view_share": 4})

    def listed_candidates(self) -> list[int]:
        """The cluster counts for candidates.csv: all tried, or the best few for "auto" on large data."""
        model, scores = self.model, self.model.cluster_scores_
        if not isinstance(model.n_clusters, str) or len(self.data) <= LARGE:
            return sorted(scores)
        best = sorted(scores, key=lambda count: (count != model.n_clusters_, -scores[count]))
        return sorted(best[:_LEVELS_OF_LARGE_DATA])

    def cautions(self) -> Iterator[str]:
        """What the user should know before trusting the clusters, beyond the warnings."""
        model = self.model
        tried = list(model.cluster_scores_) if np.ndim(model.n_clusters) == 1 else []
        if tried and (model.n_clusters_ == max(tried) or model.n_clusters_ == min(tried) > 2):
            yield AT_AN_END

    def notes(self) -> Iterator[str]:
        if self.model.n_filled_ and self.model.fill_nan:  # without fill_nan, this is a warning instead
            yield f"Empty cells filled with estimates: {self.model.n_filled_:,}."
        if len(self.data) > LARGE:
            yield (
                f"The clusters are described from a random sample of about {LARGE:,}, in which small "
                "clusters keep their members. Sizes, outcomes and scores count all samples."
            )
        if len(counts := self.listed_candidates()) < len(self.model.cluster_scores_):
            yield f"candidates.csv has the best {len(counts)} levels. `gcfagg edit -k` gives any other."


def some_of_each_view(data: Views) -> np.ndarray:
    """Sorted row numbers of a fixed random sample with up to `_SOME` samples drawn for each view."""
    drawn = [own[bounded_sample(len(own), _SOME, 0, "some")] for own in map(np.flatnonzero, data.present.T)]
    return np.unique(np.concatenate(drawn))


def novel_rows(labels: pd.DataFrame) -> pd.DataFrame:
    """The rows of `labels` with novelty above 1, highest first."""
    return labels[labels.novelty > 1].sort_values("novelty", ascending=False, kind="stable")
