"""Compares each cluster with all other samples (one against the rest), in every column of one view."""

from dataclasses import dataclass, replace

import numpy as np

from .._data.matrices import View, cells_per_row
from .entries import Cells, Codes, blocks_of_cells, strips_of_cells
from .members import sample_rows

_RANKED_CELLS, _FEWEST_RANKED, _MOST_RANKED = 2_000_000, 3_000, 50_000
_FEWEST_RANKED_IN_A_CLUSTER = 100
_ENOUGH_VALUES = 10  # a column with fewer known values in a cluster gets a lower score there
_ABSENCE_WEIGHT = 0.5
_FEWEST_FOR_A_TOTAL = 100  # columns; in a narrower view, a few large columns would dominate a row's total
_FEATURES_FOR_STRENGTH = 3
_HIGHEST_CHANCE = 0.7


@dataclass(frozen=True)
class Contrasts:
    """Matrices are clusters x columns, and NaN where a cluster or the rest has no value in the column."""

    effect: np.ndarray  # Cliff's delta: P(member > other) − P(member < other)
    score: np.ndarray  # |effect|, reduced where few values are known or a cluster lacks a counted feature
    mean: np.ndarray
    rest_mean: np.ndarray
    n_known: np.ndarray
    is_share: np.ndarray  # for each column, whether it holds only 0 and 1
    chance: np.ndarray  # for each cluster, the best score that this many columns of noise would reach

    @property
    def strength(self) -> np.ndarray:
        """For each cluster: how far the view's best features stand above chance."""
        best = np.sort(np.nan_to_num(self.score), axis=1)[:, -_FEATURES_FOR_STRENGTH:]
        return np.maximum(best**2 - self.chance[:, None] ** 2, 0).mean(axis=1)


def contrast(
    view: View,
    present: np.ndarray,
    is_read: np.ndarray,
    clusters: np.ndarray,
    n_clusters: int,
    counts: bool,
    codes: Codes | None,
) -> Contrasts:
    """Compares each cluster with the rest. `clusters` holds numbers below `n_clusters`.

    With `counts`, the rows of a wide view are divided by their totals before they are ranked. Only the rows
    that `is_read` marks are read, and they are weighted to stand for all `present` rows of their cluster.
    """
    sums, known = np.zeros((2, n_clusters, view.shape[1]))
    not_binary, totals = np.zeros(view.shape[1]), np.zeros(view.shape[0])
    for rows, cells in blocks_of_cells(view, is_read, codes):
        sums += cells.by_group(clusters[rows], n_clusters, cells.value)
        known += cells.known_by_group(clusters[rows], n_clusters)
        not_binary += cells.by_column(cells.value != 1)
        totals[rows] = cells.by_row(np.abs(cells.value))

    limit = int(np.clip(_RANKED_CELLS // cells_per_row(view), _FEWEST_RANKED, _MOST_RANKED))
    groups = sample_rows(clusters, np.flatnonzero(is_read), limit, _FEWEST_RANKED_IN_A_CLUSTER)
    rows = np.sort(np.concatenate(groups))
    strips = strips_of_cells(view, rows, codes)
    if counts and view.shape[1] >= _FEWEST_FOR_A_TOTAL and not_binary.any():
        strips = (replace(cells, value=cells.value / totals[rows][cells.row]) for cells in strips)
    sizes, read, ranked = (np.bincount(clusters[at], minlength=n_clusters) for at in (present, is_read, rows))
    sums, known = (each * (sizes / np.maximum(read, 1))[:, None] for each in (sums, known))

    with np.errstate(divide="ignore", invalid="ignore"):
        weights = sizes / np.maximum(ranked, 1)
        effect = np.hstack([_cliffs_delta(cells, clusters[rows], weights) for cells in strips])
        # A handful of values in a mostly empty column can look as striking as any.
        score = np.abs(effect) * np.minimum(1, known / np.minimum(sizes, _ENOUGH_VALUES)[:, None])
        return Contrasts(
            effect=effect,
            # In counts, a feature that a cluster lacks says less: it lacks the markers of all other clusters.
            score=np.where(counts & (effect < 0), _ABSENCE_WEIGHT * score, score),
            mean=sums / known,
            rest_mean=_of_the_rest(sums) / _of_the_rest(known),
            n_known=known.round().astype(np.int64),
            is_share=not_binary == 0,
            chance=_chance(view.shape[1], ranked),
        )


def _of_the_rest(by_cluster: np.ndarray) -> np.ndarray:
    return by_cluster.sum(axis=0) - by_cluster


def _cliffs_delta(cells: Cells, clusters: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Cliff's delta of each cluster against the rest, from ranks in which a column's zeros are one tie.

    A row stands for `weights[cluster]` samples. A cell's "lead" is the weight of the smaller values in its
    column minus that of the larger ones. Pairs within a cluster cancel, so the sum of its leads counts only
    the pairs of a member and another sample.
    """
    width = cells.shape[1]
    known = cells.known_by_group(clusters, len(weights))
    zeros = known - cells.by_group(clusters, len(weights), None)
    levels, level = np.unique(np.concatenate([cells.value, np.zeros(width)]), return_inverse=True)
    column = np.concatenate([cells.column, np.arange(width)])
    ties, tie = np.unique(column * len(levels) + level, return_inverse=True)
    tied = np.bincount(tie, np.concatenate([weights[clusters[cells.row]], weights @ zeros]))
    totals = weights @ known
    leads = (2 * tied.cumsum() - tied - (2 * totals.cumsum() - totals)[ties // len(levels)])[tie]
    summed = cells.by_group(clusters, len(weights), leads[:-width]) + zeros * leads[-width:]
    delta = summed / (known * _of_the_rest(weights[:, None] * known))
    return np.where((known > 0) & (_of_the_rest(known) > 0), delta.round(6).clip(-1, 1) + 0.0, np.nan)


def _chance(width: int, sizes: np.ndarray) -> np.ndarray:
    """The largest Cliff's delta that `width` columns of noise would give clusters of these sizes.

    The largest of d normal values is about √(2 log d). The cap lets a tiny cluster keep its best features.
    """
    variance = (1 / sizes + 1 / _of_the_rest(sizes)) / 3
    return np.minimum(np.sqrt(2 * np.log(1 + width) * variance), _HIGHEST_CHANCE)
