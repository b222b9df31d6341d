"""Novelty scores, which say how unlike the training samples a row is.

Each view is judged alone and on the values as given, since preparation is meant to hide what is odd: it
clips, normalises and drops directions. A row has three measures in each view:

- how far its worst cell lies beyond its column's range;
- its Mahalanobis distance from its cluster's mean. Wide views are first "folded" by feature hashing: columns
  are summed into buckets with random signs, which unlike PCA keeps something of every direction;
- how much emptier it is than the usual row, counting only values of a sign that their column has had.

Columns with a long upper tail are replaced by their square roots, or their usual extremes would dominate.
The measures are fitted on half of a sample of the training rows, and calibrated on the other half.
"""

from collections.abc import Sequence

import numpy as np

from .._data import Views
from .._data.matrices import View
from .._seeds import bounded_sample
from .drift import usual_cells
from .entries import Cells
from .members import sample_rows
from .row_summaries import (
    FOLDED_WIDTH,
    LARGEST,
    Reference,
    Summary,
    summaries,
    summary_of_cells,
    with_roots,
)

_MOST_SEEN = 50_000  # rows, so that a cluster of 0.1% still has 50
_FITTED_SCALE, _MOST_FITTED = 40_000, 6_000
_FEWEST_FITTED_IN_A_CLUSTER = 20
_RARE = 0.01
_ROUNDING = 1e-4  # as a share of a column's mean
_LONG_TAIL = 0.25  # a column has a long tail if its mean is at most this share of its largest value
_LEAST_MARGIN = 0.5
_SOLVED_CELLS = 1 << 22


def fit_reference(data: Views, clusters: np.ndarray, n_clusters: int) -> list[Reference]:
    references: list[Reference] = []
    for v, view in enumerate(data.views):
        rows = np.flatnonzero(data.present[:, v])
        rows = rows[bounded_sample(len(rows), _MOST_SEEN, 0, "reference")]
        fitted = _fit_view(view, rows, clusters, n_clusters)
        references.append({**fitted, **usual_cells(data, v, rows, clusters)})
    return references


def novelty(references: Sequence[Reference], data: Views, clusters: np.ndarray) -> np.ndarray:
    """n x V: 0 for a usual row or a missing view, and above 1 for a row unlike those seen in training."""
    result = np.zeros(data.present.shape)
    for v, (view, reference) in enumerate(zip(data.views, references, strict=True)):
        if v in data._absent:
            reference = _without(reference, data._absent[v])
        for rows, summary in summaries(reference, view, data.present[:, v]):
            excess = _measures(reference, summary, clusters[rows]) - reference["usual"]
            result[rows, v] = (excess / reference["margin"]).max(axis=1, initial=0)
    return result


def _without(reference: Reference, absent: np.ndarray) -> Reference:
    """Adapts the reference to rows whose `absent` columns were never measured, and so hold zeros."""
    fold, mean = reference["fold"], np.where(absent, reference["mean"], 0)
    sizes = np.abs(reference["mean"])
    return {
        **reference,
        "means": reference["means"] - np.bincount(fold, reference["sign"] * mean),
        "size": reference["size"] * (1 - np.abs(mean).sum() / (sizes.sum() or 1)),
        "lost_folds": np.bincount(fold, ~absent) == 0,
    }


def _usual_and_margin(measures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each measure's median, and twice its distance to the 99th percentile. Both resist a few outliers."""
    usual, high = np.quantile(measures, [0.5, 1 - _RARE], axis=0, method="lower")
    return usual, 2 * (high - usual)


def _fit_view(view: View, present: np.ndarray, clusters: np.ndarray, n_clusters: int) -> Reference:
    # Wide rows cost more, and each also tells more: the sample shrinks with the root of the width.
    limit = min(int(_FITTED_SCALE / _values_per_row(view, present) ** 0.5), _MOST_FITTED)
    groups = sample_rows(clusters, present, limit, _FEWEST_FITTED_IN_A_CLUSTER)
    rows = _without_outliers(view, [group[::2] for group in groups])
    given = Cells.of(view[rows])
    low, high = _ranges(given)
    rooted = (low >= 0) & (_column_means(given) <= _LONG_TAIL * high)
    cells = with_roots(given, rooted)
    low, high = _ranges(cells)
    span = np.maximum(high - low, _ROUNDING * np.abs(high))
    span[span == 0] = np.median(span[span > 0]) if span.any() else 1
    shuffled = np.random.default_rng(0).permutation(view.shape[1])
    reference = {
        "rooted": rooted,
        "span": span,  # the unit of "low", "high" and "mean"
        "low": low / span,
        "high": high / span,
        "mean": (_column_means(cells) / span).astype(np.float32),
        "fold": (shuffled % FOLDED_WIDTH).astype(np.int16),
        "sign": np.where(shuffled // FOLDED_WIDTH % 2, -1, 1).astype(np.int8),
    }
    seen = summary_of_cells(reference, given)
    reference |= _cluster_shapes(seen.folded, seen.unknown, clusters[rows], n_clusters)
    reference["size"] = np.array([np.median(seen.sizes)])

    unseen = np.sort(np.concatenate([group[1::2] for group in groups]))
    unseen = unseen if len(unseen) else rows
    summary = summary_of_cells(reference, Cells.of(view[unseen]))
    usual, margin = _usual_and_margin(_measures(reference, summary, clusters[unseen]))
    # A small sample underestimates the tail, so its margin is widened.
    return reference | {"usual": usual, "margin": np.maximum(margin, _LEAST_MARGIN) * (1 + 10 / len(unseen))}


def _values_per_row(view: View, rows: np.ndarray) -> float:
    """The mean number of non-zero values in a row, which is the same for dense and sparse storage."""
    rows = rows[:: 1 + len(rows) // 16]
    return max(1, len(Cells.of(view[rows]).value) / len(rows))


def _without_outliers(view: View, groups: list[np.ndarray]) -> np.ndarray:
    """Drops the most outlying 1% or so of each cluster, so that a sentinel value does not count as normal."""
    rows = np.concatenate(groups)
    cells = Cells.of(view[rows])
    centre = _column_means(cells)
    squares = np.square((cells.value - centre[cells.column]).clip(-LARGEST, LARGEST))
    shares = squares / np.maximum(cells.by_column(squares), np.finfo(float).tiny)[cells.column]
    distances = np.split(cells.by_row(shares**2), np.cumsum([len(group) for group in groups[:-1]], dtype=int))
    kept = [
        group[np.argsort(far, kind="stable")[: len(group) - int(_RARE * len(group)) - (len(group) >= 5)]]
        for group, far in zip(groups, distances, strict=True)
    ]
    return np.sort(np.concatenate(kept))


def _column_means(cells: Cells) -> np.ndarray:
    known = cells.shape[0] - np.bincount(cells.hole_column, minlength=cells.shape[1])
    return cells.by_column(cells.value) / np.maximum(known, 1)


def _ranges(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    values, holes = (
        np.bincount(listed, minlength=cells.shape[1]) for listed in (cells.column, cells.hole_column)
    )
    low = np.where((values == 0) | (values + holes < cells.shape[0]), 0, np.inf)
    high = -low
    np.minimum.at(low, cells.column, cells.value)
    np.maximum.at(high, cells.column, cells.value)
    return low, high


def _cluster_shapes(folded: np.ndarray, unknown: np.ndarray, clusters: np.ndarray, n_clusters: int) -> dict:
    """The clusters' means, and the inverse of their pooled covariance with a ridge added."""
    values, known = np.where(unknown, 0, folded), 1.0 - unknown
    sums, counts = np.zeros((2, n_clusters, folded.shape[1]))
    np.add.at(sums, clusters, values)
    np.add.at(counts, clusters, known)
    overall = values.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    means = np.where(counts > 0, sums / np.maximum(counts, 1), overall)
    residuals = (folded - means[clusters]) * known
    covariance = residuals.T @ residuals / len(folded)
    ridge = (_RARE + 0.1 * folded.shape[1] / len(folded)) * (covariance.diagonal().mean() or 1)
    return {
        "means": means,
        "precision": np.linalg.inv(covariance + max(ridge, 1e-8) * np.eye(len(covariance))),
    }


def _measures(reference: Reference, rows: Summary, clusters: np.ndarray) -> np.ndarray:
    residuals, size = rows.folded - reference["means"][clusters], reference["size"][0]
    unknown = rows.unknown | reference["lost_folds"] if "lost_folds" in reference else rows.unknown
    distance = _mahalanobis(residuals, unknown, reference["precision"])
    emptiness = -np.log(rows.sizes / size + 1e-3) if size else np.zeros(len(clusters))
    return np.column_stack([rows.furthest, distance, emptiness])


def _mahalanobis(residuals: np.ndarray, unknown: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Each row's Mahalanobis distance over its known columns, with the unknown ones marginalised out."""
    n_unknown = unknown.sum(axis=1) if unknown.any() else np.zeros(0, int)
    residuals = np.where(unknown, 0, residuals) if len(n_unknown) else residuals
    pull = residuals @ precision
    squares = np.einsum("ij,ij->i", pull, residuals)
    for count in np.unique(n_unknown[n_unknown > 0]):
        alike = np.flatnonzero(n_unknown == count)
        for rows in np.array_split(alike, 1 + len(alike) * count**2 // _SOLVED_CELLS):
            free = np.nonzero(unknown[rows])[1].reshape(len(rows), count)
            slope = np.take_along_axis(pull[rows], free, axis=1)[..., None]
            step = np.linalg.solve(precision[free[:, :, None], free[:, None, :]], slope)
            squares[rows] -= (slope * step).sum(axis=(1, 2))
    return np.sqrt(np.maximum(squares, 0))
