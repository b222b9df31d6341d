"""Tests whether the views have cluster structure, and which are noise, without a network or clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from .._seeds import generator
from .labels import lloyd
from .neighbours import distinct_rows, neighbours_among
from .spectral import unit_rows

EVIDENCE_SAMPLES = 2048
_NEIGHBOURS = 10
_FULL_AGREEMENT = 0.1  # the agreement at which a view gets its full weight; noise reaches about 0.01
_DOUBTFUL_WEIGHT = 0.25  # for a view without a valley, if no views agree and another has a valley
_BEYOND_CHANCE = 4.5  # standard deviations
_AXES, _CENTRES = 10, 8
_BINS_PER_DEVIATION, _DEVIATIONS = 16, 8
_WINDOWS = (4, 8, 16)  # in bins
_SPHERE_AXES, _SPHERE_SAMPLES, _SURROGATES = 6, 1000, 10


@dataclass(frozen=True)
class Evidence:
    view_weights: list[float]
    has_structure: bool


def evidence(views: Sequence[Tensor], present: Tensor, seed: int) -> Evidence:
    """Weights the views, and tests for cluster structure.

    A view gets weight if its neighbours are also alike in another view, or if its density has a valley.
    There is structure if some view has a valley, or if the views agree and are not jointly one Gaussian.
    """
    rows = distinct_rows(torch.cat([*views, present], dim=1).cpu().numpy())[0]
    if len(rows) <= min(_NEIGHBOURS, len(present) // 2):  # each repeated row is a group
        return Evidence([1.0] * len(views), len(rows) > 1)
    has, rng = present.cpu().numpy()[rows], generator(seed, "evidence")
    centred = [_centred(view.cpu().numpy()[rows], has[:, v]) for v, view in enumerate(views)]
    agreement, certainty = _agreement(centred, has)
    if len(views) == 1 and centred[0].shape[1] > 1:  # its columns can still agree among themselves
        halves = [np.ascontiguousarray(centred[0][:, start::2]) for start in (0, 1)]
        certainty = _agreement(halves, has.repeat(2, axis=1))[1]
    valleys = np.array([_has_valley(view[has[:, v]], rng) for v, view in enumerate(centred)])
    weights = (agreement / _FULL_AGREEMENT).clip(0, 1) ** 2
    if weights.max() <= 0.5:  # if no two views agree, a lack of agreement says little against any one
        weights[:] = _DOUBTFUL_WEIGHT if valleys.any() else 1
    weights[valleys] = 1
    joined = np.hstack([view * (w / view.shape[1]) ** 0.5 for view, w in zip(centred, weights, strict=True)])
    has_structure = valleys.any() or (
        certainty > _BEYOND_CHANCE and (_has_valley(joined, rng) or _is_lumpy(joined, rng))
    )
    return Evidence(weights.tolist(), bool(has_structure))


def _centred(view: np.ndarray, has: np.ndarray) -> np.ndarray:
    """Centres the view and scales it to a mean square of 1, whatever its units. Missing rows become zeros."""
    centred = np.where(has[:, None], view - view[has].sum(axis=0, dtype=np.float64) / max(has.sum(), 1), 0)
    return (centred / (np.sqrt(np.square(centred).sum() / max(view[has].size, 1)) or 1)).astype(np.float32)


def _nearest(points: np.ndarray, count: int) -> np.ndarray:
    return neighbours_among(torch.from_numpy(points.astype(np.float32)), count).rows.numpy()


def _agreement(views: Sequence[np.ndarray], has: np.ndarray) -> tuple[np.ndarray, float]:
    """For each view, how alike its nearest neighbours are in the other view that agrees with it best.

    The likeness is relative to that of the other view's own neighbours. The second result is the largest
    z-score of any such likeness, against shuffled rows.
    """
    likeness, certainty = np.zeros((len(views), len(views))), 0.0
    spreads = [np.linalg.norm(_gram(view)) / max(has[:, u].sum(), 1) for u, view in enumerate(views)]
    for v, view in enumerate(views):
        if len(rows := np.flatnonzero(has[:, v])) < 2:
            continue
        nearest = rows[_nearest(view[rows], _NEIGHBOURS)]
        for u, other in enumerate(views):
            if spreads[u] and (pairs := (has[rows, u, None] & has[nearest, u]).sum()):
                own = other[rows]
                likeness[v, u] = sum(float(np.vdot(own, other[column])) for column in nearest.T) / pairs
                if u != v:  # a pair may be counted from both sides
                    certainty = max(certainty, likeness[v, u] / spreads[u] * (pairs / 2) ** 0.5)
    selves = likeness.diagonal()
    relative = likeness / np.where(selves > 0, selves, np.inf)
    np.fill_diagonal(relative, 0)
    return relative.max(axis=1), certainty


def _gram(points: np.ndarray) -> np.ndarray:
    """The smaller of the Gram matrices XᵀX and XXᵀ, which have the same non-zero eigenvalues."""
    return points.T @ points if len(points) >= points.shape[1] else points @ points.T


def _components(points: np.ndarray, count: int) -> np.ndarray:
    """The scores on up to `count` leading principal components, without those of negligible variance."""
    centred = points - points.mean(axis=0)
    values, vectors = np.linalg.eigh(_gram(centred))
    kept = np.flatnonzero(values > 1e-5 * values[-1])[::-1][:count]
    is_tall = len(points) >= points.shape[1]
    return centred @ vectors[:, kept] if is_tall else vectors[:, kept] * values[kept] ** 0.5


def _has_valley(points: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether the density of the points has a significant valley along some line.

    The lines are the leading principal axes, their diagonals, and those between k-means centres. The centres
    are fitted on half of the rows, and their lines are tested on the other half.
    """
    if len(points) < 2 * _CENTRES or not (points := _components(points, _AXES)).size:
        return False
    leading = list(points.T[:3])
    lines = [*leading, *(a + sign * b for a, b in combinations(leading, 2) for sign in (1, -1))]
    if _deepest_valley(np.array(lines)) > _BEYOND_CHANCE:
        return True
    taught, tested = np.array_split(rng.permutation(points), 2)
    labels = lloyd(taught, np.ones(len(taught)), np.arange(len(taught)) % _CENTRES)
    centres = [taught[labels == label].mean(axis=0) for label in range(_CENTRES)]
    return _deepest_valley(np.array([a - b for a, b in combinations(centres, 2)]) @ tested.T) > _BEYOND_CHANCE


def _deepest_valley(lines: np.ndarray) -> float:
    """The depth of the deepest valley in the histogram of any row of `lines`, in standard deviations.

    A window's depth is how far its count falls below the lower of the peaks to its left and right.
    """
    scaled = (lines - lines.mean(axis=1, keepdims=True)) / lines.std(axis=1, keepdims=True).clip(min=1e-20)
    width = 2 * _DEVIATIONS * _BINS_PER_DEVIATION
    bins = (scaled * _BINS_PER_DEVIATION + width / 2).clip(0, width - 1).astype(int)
    below = np.array([np.bincount(each, minlength=width) for each in bins]).cumsum(axis=1)
    deepest = 0.0
    for window in _WINDOWS:
        roots = np.sqrt(below[:, window:] - below[:, :-window])  # a Poisson count's root has variance 1/4
        left, right = np.maximum.accumulate(roots, 1), np.maximum.accumulate(roots[:, ::-1], 1)[:, ::-1]
        deepest = max(deepest, float((np.minimum(left, right) - roots).max()) * 2**0.5)
    return deepest


def _is_lumpy(points: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether the whitened points' directions crowd together more than those of simulated Gaussian clouds.

    The directions of a single whitened Gaussian cover the sphere evenly.
    """

    def crowding(cloud: np.ndarray) -> float:
        components = _components(cloud, _SPHERE_AXES)
        directions = unit_rows(components / components.std(axis=0))
        return float((directions[:, None] * directions[_nearest(directions, _NEIGHBOURS)]).sum(axis=2).mean())

    cloud = _components(rng.permutation(points)[:_SPHERE_SAMPLES], _SPHERE_AXES)
    chance = np.array([crowding(rng.standard_normal(cloud.shape)) for _ in range(_SURROGATES)])
    return bool(crowding(cloud) > chance.mean() + _BEYOND_CHANCE * chance.std(ddof=1))
