"""The features that set each cluster apart, as a table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._data import Views
from .._data.dates import date_text
from .._data.schema import Column
from .contrasts import contrast
from .entries import Codes
from .members import thinned

_MEASURES = ("score", "effect", "mean", "rest_mean", "n_known")


class Explanation:
    """Compares each non-empty cluster with the other samples, in every view.

    Args:
        data: The values as the user gave them, NaN cells included.
        clusters: Each sample's cluster.
        counts: For each view, whether it holds counts whose row totals only reflect depth or document length.
        missing_codes: For each view, which values the fit took for missing, such as -9999.
        most_rows: A view with more samples than this is judged on a seeded sample of each cluster.
    """

    def __init__(
        self,
        data: Views,
        clusters: np.ndarray,
        counts: Sequence[bool],
        missing_codes: Sequence[Codes | None] = (),
        most_rows: int | None = None,
    ) -> None:
        self.data = data
        self.clusters, codes = np.unique(clusters, return_inverse=True)
        self.missing_codes = missing_codes = missing_codes or [None] * data.n_views
        self.contrasts, is_read = [], data.present[:, 0]
        for v, (view, present) in enumerate(zip(data.views, data.present.T, strict=True)):
            if v == 0 or not np.array_equal(present, data.present[:, v - 1]):
                is_read = thinned(codes, present, most_rows)
            self.contrasts.append(
                contrast(view, present, is_read, codes, len(self.clusters), counts[v], missing_codes[v])
            )
        for v, absent in data._absent.items():  # zeros that were never measured
            self.contrasts[v].effect[:, absent] = self.contrasts[v].score[:, absent] = np.nan
        self.sources = [_sources(data, v) for v in range(data.n_views)]
        strengths = np.column_stack([found.strength for found in self.contrasts])
        totals = strengths.sum(axis=1, keepdims=True)
        self.view_shares = strengths / np.where(totals > 0, totals, 1)  # clusters x views

    def strongest(self, code: int, view: int, top: int | None) -> np.ndarray:
        """The view's columns that best set `clusters[code]` apart. In a tie, raised features come first."""
        found = self.contrasts[view]
        columns = np.flatnonzero(~np.isnan(found.effect[code]))
        score = found.score[code, columns]
        if top is not None and top < len(columns):
            columns = columns[score >= np.partition(score, -top)[-top]]
        mean, rest = found.mean[code, columns], found.rest_mean[code, columns]
        gap = np.abs(mean - rest) / np.maximum(np.abs(mean) + np.abs(rest), np.finfo(float).tiny)
        return columns[np.lexsort([-gap, found.effect[code, columns] < 0, -found.score[code, columns]])[:top]]

    def table(self, top: int | None) -> pd.DataFrame:
        """At most `top` rows for each cluster and view, strongest first."""
        parts = []
        for v, found in enumerate(self.contrasts):
            chosen = [self.strongest(code, v, top) for code in range(len(self.clusters))]
            codes, columns = np.repeat(np.arange(len(chosen)), list(map(len, chosen))), np.concatenate(chosen)
            names = self.data.column_names[v] or range(self.data.widths[v])
            part = {
                "cluster": self.clusters[codes],
                "view": self.data.view_names[v],
                "feature": np.array([str(names[column]) for column in columns], object),
                **{name: getattr(found, name)[codes, columns] for name in _MEASURES},
                "view_share": self.view_shares[codes, v],
            }
            if any(map(self.data._dates, range(self.data.n_views))):
                is_date = np.isin(part["feature"], self.data._dates(v))
                for name in ("mean", "rest_mean"):
                    part[f"{name}_date"] = [
                        date_text(x) if own else "" for x, own in zip(part[name], is_date, strict=True)
                    ]
            parts.append(pd.DataFrame(part))
        filled = [part for part in parts if len(part)] or parts[:1]
        return pd.concat(filled).sort_values("cluster", kind="stable", ignore_index=True)


def _sources(data: Views, view: int) -> dict[int, Column]:
    """Maps each feature to the table column that it encodes. Columns of numbers are left out."""
    encoded = data._encoding(view)
    made_from = [column for column in encoded.columns for _ in column.features] if encoded else []
    return {feature: column for feature, column in enumerate(made_from) if column.type != "number"}
