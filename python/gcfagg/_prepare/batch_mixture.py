"""Estimates each batch's overall shift, without mistaking the batch's own class proportions for one.

The rows are modelled as a Gaussian mixture over all views, whose weights are free in each batch. It is fitted
with shifts and without, and the shifts are kept only if they raise the marginal likelihood.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

FEWEST_IN_A_MEAN = 3  # samples, so that no stored mean reveals a single sample

_MOST_GROUPS = 30
_SAMPLES_PER_GROUP = 30
_STEPS_PER_MERGE = 2
_FINAL_STEPS = 10
_DENSITY_SAMPLES = 300
_DENSITY_WIDTH = 0.25  # of the density estimate's kernel, as a share of a batch's variance
_TINY = 1e-9


class Measured(NamedTuple):
    """One view, centred and with a total variance of 1."""

    rows: np.ndarray  # the indices of the samples that have the view
    points: np.ndarray


class Batched(NamedTuple):
    views: list[Measured]
    batch: np.ndarray  # each sample's batch, numbered from 0
    factors: list[np.ndarray]  # each batch's level in each batch column, and then in their interaction

    @property
    def n_batches(self) -> int:
        return len(self.factors[0])


class Mixture(NamedTuple):
    shares: np.ndarray  # [samples, groups]: the responsibilities
    centres: list[np.ndarray]  # for each view, [groups, width]
    shifts: list[np.ndarray]  # for each view, [batches, width]
    variances: list[float]  # for each view, of the noise in one column
    evidence: float  # the log marginal likelihood, up to a constant
    shift_cost: float  # the shifts' complexity penalty, already subtracted from `evidence`


def believed_mixture(data: Batched, rng: np.random.Generator) -> Mixture | None:
    """The best mixture with batch shifts, or None if class proportions alone explain the batches as well."""
    unmoved = _no_shifts(data)
    plain = _best_mixture(data, unmoved, rng, shifted=False)
    # Each model also starts from the other's groups, so that neither wins by a luckier start.
    best = max(
        _best_mixture(data, _middles(data), rng, shifted=True),
        _refined(data, plain.shares, unmoved, _FINAL_STEPS, shifted=True),
        key=lambda mixture: mixture.evidence,
    )
    if (shifts := _realigned(data, best)) is not None:
        best = max(best, _best_mixture(data, shifts, rng, shifted=True), key=lambda each: each.evidence)
    to_beat = max(
        _refined(data, start.shares, unmoved, _FINAL_STEPS, shifted=False).evidence for start in (plain, best)
    )
    # A shift can move any one group onto another, and costs as much evidence as the centre that it saves.
    # Such a tie goes to the model without shifts, unless the shifted model has only one group.
    margin = best.shift_cost / max(data.n_batches - 1, 2)
    if best.shares.shape[1] == 1:
        margin = -margin
    return best if best.shift_cost and best.evidence > to_beat + margin else None


def first_shares(data: Batched, shifts: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """One-hot memberships of many small groups, from k-means++ seeds on the rows minus `shifts`."""
    from sklearn.cluster import kmeans_plusplus  # slow to import, and only a fit with batches needs it

    points = _side_by_side(data, shifts)
    count = min(max(len(points) // _SAMPLES_PER_GROUP, 2), _MOST_GROUPS)
    seeds = kmeans_plusplus(points, count, random_state=int(rng.integers(2**31)))[0]
    return np.eye(count)[closeness(points, seeds).argmax(axis=1)]


def closeness(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Minus the squared distances, up to a constant for each point."""
    return 2 * points @ centres.T - (centres**2).sum(axis=1)


def sums_by(numbers: np.ndarray, count: int, values: np.ndarray) -> np.ndarray:
    """Sums the rows of `values` by their entry in `numbers`, into `count` rows."""
    starts = np.arange(len(numbers) + 1)
    return sparse.csc_array((np.ones(len(numbers)), numbers, starts), (count, len(numbers))) @ values


def _best_mixture(
    data: Batched, shifts: list[np.ndarray], rng: np.random.Generator, *, shifted: bool
) -> Mixture:
    """Starts with many groups, merges them pair by pair, and keeps the number with the most evidence."""
    best = latest = _refined(data, first_shares(data, shifts, rng), shifts, _STEPS_PER_MERGE, shifted=shifted)
    while latest.shares.shape[1] > 1:
        latest = _refined(data, _merged(latest), latest.shifts, _STEPS_PER_MERGE, shifted=shifted)
        best = max(best, latest, key=lambda mixture: mixture.evidence)
    return _refined(data, best.shares, best.shifts, _FINAL_STEPS, shifted=shifted)


def _merged(mixture: Mixture) -> np.ndarray:
    """The responsibilities after merging the two groups that are closest by Ward's criterion."""
    pairs = zip(mixture.centres, mixture.variances, strict=True)
    centres = np.hstack([centres / variance**0.5 for centres, variance in pairs])
    inverse_sizes = 1 / (mixture.shares.sum(axis=0) + _TINY)
    losses = cdist(centres, centres, "sqeuclidean") / np.add.outer(inverse_sizes, inverse_sizes)
    np.fill_diagonal(losses, np.inf)
    first, second = sorted(np.unravel_index(losses.argmin(), losses.shape))
    shares = np.delete(mixture.shares, second, axis=1)
    shares[:, first] += mixture.shares[:, second]
    return shares


def _refined(
    data: Batched, shares: np.ndarray, shifts: list[np.ndarray], steps: int, *, shifted: bool
) -> Mixture:
    for _ in range(steps):
        mixture = _step(data, shares, shifts, shifted)
        shares, shifts = mixture.shares, mixture.shifts
    return mixture


def _step(data: Batched, shares: np.ndarray, earlier_shifts: list[np.ndarray], shifted: bool) -> Mixture:
    """One step of expectation maximisation."""
    # A sample is left out of its own batch's mixing weights, so that small batches do not overfit them.
    weights = sums_by(data.batch, data.n_batches, shares)[data.batch] - shares + shares.mean(axis=0) + _TINY
    logs = np.log(weights / weights.sum(axis=1, keepdims=True))
    all_centres, all_shifts, variances, evidence, shift_cost = [], [], [], 0.0, 0.0
    for (rows, points), shifts in zip(data.views, earlier_shifts, strict=True):
        batch, own = data.batch[rows], shares[rows]
        counts = sums_by(batch, data.n_batches, own)
        sizes, moved = counts.sum(axis=0) + _TINY, points - shifts[batch]
        means = own.T @ moved / sizes[:, None]
        scatter = np.vdot(moved, moved) - sizes @ (means**2).sum(axis=1)
        variance = max(scatter / points.size, _TINY)
        centres, centre_cost = _shrunk(means, sizes, variance)
        if shifted:
            left = sums_by(batch, data.n_batches, points) - counts @ means
            shifts, cost = _batch_shifts(
                left, np.bincount(batch, minlength=len(left)), variance, data.factors
            )
            moved, shift_cost = points - shifts[batch], shift_cost + cost
        logs[rows] += closeness(moved, centres) / (2 * variance)
        evidence -= (np.vdot(moved, moved) / variance + points.size * np.log(variance)) / 2 + centre_cost
        all_centres.append(centres)
        all_shifts.append(shifts)
        variances.append(variance)
    peaks = logs.max(axis=1, keepdims=True)
    densities = np.exp(logs - peaks)
    totals = densities.sum(axis=1, keepdims=True)
    evidence += (peaks + np.log(totals)).sum() - shift_cost
    return Mixture(densities / totals, all_centres, all_shifts, variances, evidence, shift_cost)


def _batch_shifts(
    sums: np.ndarray, sizes: np.ndarray, variance: float, factors: Sequence[np.ndarray]
) -> tuple[np.ndarray, float]:
    """Fits each factor in turn to the batches' summed residuals. Returns the shifts and their cost."""
    sums = sums - np.outer(sizes, sums.sum(axis=0) / sizes.sum())
    shifts, total_cost = np.zeros(sums.shape), 0.0
    for levels in factors:
        counts = np.bincount(levels, sizes)
        means = sums_by(levels, len(counts), sums - sizes[:, None] * shifts) / (counts[:, None] + _TINY)
        effects, cost = _shrunk(means, np.where(counts < FEWEST_IN_A_MEAN, 0, counts), variance)
        shifts += effects[levels]
        total_cost += cost
    return shifts, total_cost


def _shrunk(means: np.ndarray, counts: np.ndarray, variance: float) -> tuple[np.ndarray, float]:
    """Shrinks means of `counts` samples towards 0 by empirical Bayes. Also gives the cost in evidence."""
    errors, weights = variance / (counts + _TINY), (counts / (counts + 1)) ** 2
    squares = (means**2).mean(axis=1)
    prior = weights @ (squares - errors) / (weights.sum() + _TINY)
    if prior <= 0:
        return np.zeros(means.shape), 0.0
    trust = np.where(counts > 0, prior / (prior + errors), 0)
    costs = means.shape[1] / 2 * (trust**2 * squares / prior + np.log1p(counts * prior / variance))
    return trust[:, None] * means, costs.sum() * (1 - 1 / len(means))  # they sum to 0, so one costs nothing


def _realigned(data: Batched, mixture: Mixture) -> list[np.ndarray] | None:
    """New shifts, if some batch fits better with its largest group moved onto another group.

    EM cannot leave the local optimum in which two batches' main classes are merged.
    """
    counts = sums_by(data.batch, data.n_batches, mixture.shares)
    shifts, has_moved = [each.copy() for each in mixture.shifts], False
    for batch in np.unique(data.batch):
        members, largest = np.flatnonzero(data.batch == batch), counts[batch].argmax()
        moves = [centres[largest] - centres for centres in mixture.centres]
        logs = np.zeros((len(members), counts.shape[1], counts.shape[1]))  # [samples, moves, groups]
        priors = np.zeros(counts.shape[1])
        for v, (rows, points) in enumerate(data.views):
            own, centres = data.batch[rows] == batch, mixture.centres[v]
            moved = points[own] - shifts[v][batch]
            near = 2 * ((moved @ moves[v].T)[:, :, None] + (moved @ centres.T)[:, None])
            near -= cdist(-moves[v], centres, "sqeuclidean")
            logs[np.searchsorted(members, rows[own])] += near / (2 * mixture.variances[v])
            usual = np.mean(mixture.shifts[v] ** 2) + _TINY
            priors -= ((shifts[v][batch] + moves[v]) ** 2).sum(axis=1) / (2 * usual)
        logs += np.log(np.clip(counts.sum(axis=0) - counts[batch], 1e-300, 1))
        move = (logsumexp(logs, axis=2).sum(axis=0) + priors).argmax()
        if move != largest and len(members) >= FEWEST_IN_A_MEAN:
            counts[batch], has_moved = softmax(logs[:, move], axis=1).sum(axis=0), True
            for shift, options in zip(shifts, moves, strict=True):
                shift[batch] += options[move]
    return shifts if has_moved else None


def _no_shifts(data: Batched) -> list[np.ndarray]:
    return [np.zeros((data.n_batches, view.points.shape[1])) for view in data.views]


def _middles(data: Batched) -> list[np.ndarray]:
    """Each batch's mean with its samples weighted by inverse density, so its classes count equally."""
    points, weights = _side_by_side(data, _no_shifts(data)), np.ones(len(data.batch))
    for batch in range(data.n_batches):
        rows = np.flatnonzero(data.batch == batch)
        if len(rows) < FEWEST_IN_A_MEAN:
            continue
        others = rows[np.linspace(0, len(rows) - 1, min(len(rows), _DENSITY_SAMPLES)).astype(int)]
        near = closeness(points[rows], points[others])
        near[rows[:, None] == others] = -np.inf
        width = _DENSITY_WIDTH * points[rows].var(axis=0).sum() + _TINY
        weights[rows] = softmax(near / width, axis=1).max(axis=1)
    middles = []
    for rows, view in data.views:
        sums = sums_by(data.batch[rows], data.n_batches, weights[rows, None] * view)
        sums[np.bincount(data.batch[rows], minlength=data.n_batches) < FEWEST_IN_A_MEAN] = 0
        middles.append(sums / (np.bincount(data.batch[rows], weights[rows], data.n_batches)[:, None] + _TINY))
    return middles


def _side_by_side(data: Batched, shifts: Sequence[np.ndarray]) -> np.ndarray:
    """The views concatenated, with `shifts` subtracted and with 0 where a view is missing."""
    parts = []
    for (rows, points), shift in zip(data.views, shifts, strict=True):
        parts.append(np.zeros((len(data.batch), points.shape[1])))
        parts[-1][rows] = points - shift[data.batch[rows]]
    return np.hstack(parts)
