"""How unlike the training samples a row is.

Each view is judged alone and on the values as given, since preparation is meant to hide what is odd: it
clips, normalises and drops directions. A row has three measures in each view:

- how far its worst cell lies beyond its column's range;
- its Mahalanobis distance from its cluster's mean. Wide views are first folded, by adding columns with
  random signs, which unlike principal components keeps something of every direction;
- how much emptier it is than the usual row, counting only values of a sign that their column has had.

Columns with a long upper tail are taken by their roots, or their usual extremes would hide all else.
Half of a sample of the training rows sets these up, and the other half shows what is usual for each.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from .._data import Views
from .._data.matrices import View
from .._seeds import bounded_sample
from .drift import usual_cells
from .entries import Cells, blocks_of_cells, sum_into
from .members import sample_rows

Reference = Mapping[str, np.ndarray]  # what is kept of one view; it holds no sample's row

_MOST_SEEN = 50_000  # of which a cluster of 0.1% still has 50
_FITTED_SCALE, _MOST_FITTED = 40_000, 6_000
_FEWEST_FITTED_IN_A_CLUSTER = 20
_FOLDED_WIDTH = 128
_RARE = 0.01
_ROUNDING = 1e-4  # as a share of a column's mean
_LONG_TAIL = 0.25  # a column's mean, as a share of its largest value
_LARGEST = 1e100  # squares must stay finite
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
        for rows, cells in blocks_of_cells(view, data.present[:, v]):
            excess = _measures(reference, cells, clusters[rows]) - reference["usual"]
            result[rows, v] = (excess / reference["margin"]).max(axis=1, initial=0)
    return result


def _without(reference: Reference, absent: np.ndarray) -> Reference:
    """For rows in which those columns are zero, as they were never measured."""
    fold, mean = reference["fold"], np.where(absent, reference["mean"], 0)
    sizes = np.abs(reference["mean"])
    return {
        **reference,
        "means": reference["means"] - np.bincount(fold, reference["sign"] * mean),
        "size": reference["size"] * (1 - np.abs(mean).sum() / (sizes.sum() or 1)),
        "lost_folds": np.bincount(fold, ~absent) == 0,
    }


def _usual_and_margin(measures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The median, and twice the way from it to the 99th percentile, which a few absurd rows do not move."""
    usual, high = np.quantile(measures, [0.5, 1 - _RARE], axis=0, method="lower")
    return usual, 2 * (high - usual)


def _fit_view(view: View, present: np.ndarray, clusters: np.ndarray, n_clusters: int) -> Reference:
    # Wide rows cost more, and each also tells more: the sample shrinks with the root of the width.
    limit = min(int(_FITTED_SCALE / _values_per_row(view, present) ** 0.5), _MOST_FITTED)
    groups = sample_rows(clusters, present, limit, _FEWEST_FITTED_IN_A_CLUSTER)
    rows = _without_outliers(view, [group[::2] for group in groups])
    cells = Cells.of(view[rows])
    low, high = _ranges(cells)
    rooted = (low >= 0) & (_column_means(cells) <= _LONG_TAIL * high)
    cells = _with_roots(cells, rooted)
    low, high = _ranges(cells)
    span = np.maximum(high - low, _ROUNDING * np.abs(high))
    span[span == 0] = np.median(span[span > 0]) if span.any() else 1
    shuffled = np.random.default_rng(0).permutation(view.shape[1])
    reference = {
        "rooted": rooted,
        "span": span,  # the unit of the next three
        "low": low / span,
        "high": high / span,
        "mean": (_column_means(cells) / span).astype(np.float32),
        "fold": (shuffled % _FOLDED_WIDTH).astype(np.int16),
        "sign": np.where(shuffled // _FOLDED_WIDTH % 2, -1, 1).astype(np.int8),
    }
    cells = _scaled(cells, span)
    reference |= _cluster_shapes(*_folded(reference, cells), clusters[rows], n_clusters)
    reference["size"] = np.array([np.median(_sizes(reference, cells))])

    unseen = np.sort(np.concatenate([group[1::2] for group in groups]))
    unseen = unseen if len(unseen) else rows
    usual, margin = _usual_and_margin(_measures(reference, Cells.of(view[unseen]), clusters[unseen]))
    # Few rows show little of the tail.
    return reference | {"usual": usual, "margin": np.maximum(margin, _LEAST_MARGIN) * (1 + 10 / len(unseen))}


def _values_per_row(view: View, rows: np.ndarray) -> float:
    """Counted, so that the sample is the same whether the view is stored dense or sparse."""
    rows = rows[:: 1 + len(rows) // 16]
    return max(1, len(Cells.of(view[rows]).value) / len(rows))


def _without_outliers(view: View, groups: list[np.ndarray]) -> np.ndarray:
    """The rows, less the furthest hundredth of each cluster: a sentinel must not pass for a normal value."""
    rows = np.concatenate(groups)
    cells = Cells.of(view[rows])
    centre = _column_means(cells)
    squares = np.square((cells.value - centre[cells.column]).clip(-_LARGEST, _LARGEST))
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


def _with_roots(cells: Cells, rooted: np.ndarray) -> Cells:
    roots = np.copysign(np.sqrt(np.abs(cells.value)), cells.value)
    return replace(cells, value=np.where(rooted[cells.column], roots, cells.value))


def _scaled(cells: Cells, span: np.ndarray) -> Cells:
    with np.errstate(over="ignore"):
        return replace(cells, value=(cells.value / span[cells.column]).clip(-_LARGEST, _LARGEST))


def _folded(reference: Reference, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """The narrow dense rows, and where they are unknown because a NaN cell went into them."""
    fold, sign = reference["fold"], reference["sign"]
    shape = cells.shape[0], min(cells.shape[1], _FOLDED_WIDTH)
    folded = sum_into(shape, cells.row, fold[cells.column], sign[cells.column] * cells.value)
    return folded, sum_into(shape, cells.hole_row, fold[cells.hole_column], None) > 0


def _sizes(reference: Reference, cells: Cells) -> np.ndarray:
    """A NaN cell counts as its column's mean."""
    familiar = np.where(
        cells.value > 0, reference["high"][cells.column] >= 0, reference["low"][cells.column] < 0
    )
    holes = np.bincount(cells.hole_row, np.abs(reference["mean"][cells.hole_column]), cells.shape[0])
    return cells.by_row(np.abs(cells.value) * familiar) + holes


def _cluster_shapes(folded: np.ndarray, unknown: np.ndarray, clusters: np.ndarray, n_clusters: int) -> dict:
    """The clusters' means, and the inverse of the covariance that they share."""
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


def _measures(reference: Reference, cells: Cells, clusters: np.ndarray) -> np.ndarray:
    cells, size = _scaled(_with_roots(cells, reference["rooted"]), reference["span"]), reference["size"][0]
    beyond = np.maximum(
        reference["low"][cells.column] - cells.value, cells.value - reference["high"][cells.column]
    )
    furthest = np.zeros(cells.shape[0])
    np.maximum.at(furthest, cells.row, beyond)
    folded, unknown = _folded(reference, cells)
    unknown |= reference.get("lost_folds", False)
    distance = _mahalanobis(
        np.where(unknown, 0, folded - reference["means"][clusters]), unknown, reference["precision"]
    )
    emptiness = -np.log(_sizes(reference, cells) / size + 1e-3) if size else np.zeros(cells.shape[0])
    return np.column_stack([furthest, distance, emptiness])


def _mahalanobis(residuals: np.ndarray, unknown: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Over each row's known columns: what is left when the others take their likeliest values."""
    pull = residuals @ precision
    squares, n_unknown = (pull * residuals).sum(axis=1), unknown.sum(axis=1)
    for count in np.unique(n_unknown[n_unknown > 0]):
        alike = np.flatnonzero(n_unknown == count)
        for rows in np.array_split(alike, 1 + len(alike) * count**2 // _SOLVED_CELLS):
            free = np.nonzero(unknown[rows])[1].reshape(len(rows), count)
            slope = np.take_along_axis(pull[rows], free, axis=1)[..., None]
            step = np.linalg.solve(precision[free[:, :, None], free[:, None, :]], slope)
            squares[rows] -= (slope * step).sum(axis=(1, 2))
    return np.sqrt(np.maximum(squares, 0))
