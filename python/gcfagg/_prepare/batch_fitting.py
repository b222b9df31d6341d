"""Fits batch effects: one shift for each batch, and a further one within each soft cluster, as in Harmony."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from .batch_mixture import (
    FEWEST_IN_A_MEAN,
    Batched,
    Measured,
    Mixture,
    believed_mixture,
    closeness,
    first_shares,
)
from .batches import NO_BATCH, BatchShifts, batch_numbers, known_batches, stored_names

_SOFTNESS = 0.1  # the temperature of soft k-means, as a share of the total variance
_ROUNDS = 10
_TINY = 1e-9


class _GroupMeans(NamedTuple):
    counts: np.ndarray  # [batches, groups]
    means: np.ndarray  # [batches, groups, width]


def fit_shifts(
    views: Sequence[np.ndarray], present: np.ndarray, batch: np.ndarray, rng: np.random.Generator
) -> list[BatchShifts | None]:
    """Fits each view's batch effects, or gives None for a view with nothing to correct.

    Each of `views` holds only the rows that `present` marks for it.
    """
    names = known_batches(batch, FEWEST_IN_A_MEAN)  # a rarer one may be a typing error, or a person's name
    numbers = batch_numbers(names, batch)
    is_known, result = numbers != NO_BATCH, list[BatchShifts | None]([None] * len(views))
    measured, scales = {}, {}
    for v, view in enumerate(views):
        points = view[is_known[present[:, v]]]
        if len(points) >= FEWEST_IN_A_MEAN and np.ptp(points, axis=0).any():
            origin, unit = scales[v] = points.mean(axis=0), np.sqrt(points.var(axis=0).sum())
            measured[v] = Measured(np.flatnonzero(present[is_known, v]), (points - origin) / unit)
    if len(names) < 2 or not measured:
        return result
    data = Batched(list(measured.values()), numbers[is_known], _factors(names))
    mixture = believed_mixture(data, rng)
    if mixture is None:
        return result
    for (v, (origin, unit)), (centres, shifts, softness) in zip(
        scales.items(), _by_group(data, mixture, rng), strict=True
    ):
        result[v] = BatchShifts(
            stored_names(names), origin + unit * centres, unit * shifts, np.array(unit**2 * softness)
        )
    return result


def _factors(names: Sequence[tuple[str, ...]]) -> list[np.ndarray]:
    """Each batch's level in each factor: one factor for each batch column, and then their interaction.

    The main effects come first, because their levels have more samples.
    """
    columns = [np.unique(column, return_inverse=True)[1] for column in zip(*names, strict=True)]
    return columns if len(columns) == 1 else [*columns, np.arange(len(names))]


def _by_group(
    data: Batched, mixture: Mixture, rng: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray, float]]:
    """For each view: the centres of soft groups, each batch's shift in each group, and the temperature.

    As in Harmony (Korsunsky et al., 2019), soft k-means on the corrected rows alternates with aligning the
    batches within each group. There is no diversity penalty, so nothing pushes a batch into groups that it
    lacks. A group is moved only as far as the mixture found groups to differ between batches.
    """
    batches = [data.batch[view.rows] for view in data.views]
    aligned = [v.points - shifts[b] for v, shifts, b in zip(data.views, mixture.shifts, batches, strict=True)]
    softness = [_SOFTNESS * points.var(axis=0).sum() + _TINY for points in aligned]
    spreads = [
        _spread(_group_means(points, batch, data.n_batches, mixture.shares[view.rows]), variance)
        for view, points, batch, variance in zip(data.views, aligned, batches, mixture.variances, strict=True)
    ]
    n_views = np.bincount(np.concatenate([view.rows for view in data.views]), minlength=len(data.batch))
    shares = first_shares(data, mixture.shifts, rng)
    for _ in range(_ROUNDS):
        found, logs = [], np.zeros(shares.shape)
        for v, (rows, _) in enumerate(data.views):
            own = shares[rows]
            centres, further = _aligned(_group_means(aligned[v], batches[v], data.n_batches, own), spreads[v])
            corrected = aligned[v].copy()
            for b in np.unique(batches[v]):
                corrected[batches[v] == b] -= own[batches[v] == b] @ further[b]
            logs[rows] += closeness(corrected, centres) / softness[v]
            found.append((centres, mixture.shifts[v][:, None] + further, softness[v]))
        shares = softmax(logs / np.maximum(n_views, 1)[:, None], axis=1)
    return found


def _group_means(points: np.ndarray, batch: np.ndarray, n_batches: int, shares: np.ndarray) -> _GroupMeans:
    counts = np.zeros((n_batches, shares.shape[1]))
    means = np.zeros((*counts.shape, points.shape[1]))
    for b in np.unique(batch):
        own = shares[batch == b]
        counts[b] = own.sum(axis=0)
        means[b] = own.T @ points[batch == b] / (counts[b, :, None] + _TINY)
    return _GroupMeans(counts, means)


def _spread(groups: _GroupMeans, variance: float) -> float:
    """The variance of a group's mean between batches, beyond chance, relative to the noise's variance."""
    counts, means = groups
    sizes = counts.sum(axis=0) + _TINY
    centres = (counts[:, :, None] * means).sum(axis=0) / sizes[:, None]
    scatter = (counts * ((means - centres) ** 2).mean(axis=2)).sum() / variance
    by_chance = (np.minimum(counts, 1) * (1 - counts / sizes)).sum()
    return max(scatter - by_chance, 0) / ((counts * (1 - counts / sizes)).sum() + _TINY)


def _aligned(groups: _GroupMeans, spread: float) -> tuple[np.ndarray, np.ndarray]:
    """The groups' centres, and each batch's shift from them, shrunk as a random effect would be."""
    counts, means = groups
    weights = counts / (1 + counts * spread)
    centres = (weights[:, :, None] * means).sum(axis=0) / (weights.sum(axis=0)[:, None] + _TINY)
    centres[counts.sum(axis=0) < FEWEST_IN_A_MEAN] = 0
    trust = np.where(counts < FEWEST_IN_A_MEAN, 0, weights * spread)
    return centres, trust[:, :, None] * (means - centres)
