"""Filling NaN cells with what their row's known cells lead one to expect, by probabilistic PCA.

Filled with its column's mean, a block of unmeasured cells would stay visible: rows that lack the same columns
would be each other's neighbours.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_MOST_FACTORS = 8
_SAMPLES_PER_FACTOR = 10
_STEPS = 40
_LEAST_NOISE = 1e-3  # as a share of the variance


@dataclass(eq=False)
class Filling:
    """(x - means) * weights = loadings @ factors + noise, where factors and noise are standard normal.

    Model files hold these arrays by name.
    """

    means: np.ndarray
    weights: np.ndarray  # 0 for a column that is ignored
    loadings: np.ndarray  # [columns, factors]

    @classmethod
    def fit(
        cls, rows: np.ndarray, spread: np.ndarray, guides: Sequence[np.ndarray], rng: np.random.Generator
    ) -> Filling | None:
        """None where the rows are too few or too narrow to learn from.

        `guides` are the same samples' other views, prepared, and NaN where missing. They show how columns
        relate that are never known together.
        """
        known = ~np.isnan(rows) & np.isfinite(spread)
        counts = known.sum(axis=0)
        width = int(np.count_nonzero(counts)) + sum(guide.shape[1] for guide in guides)
        n_factors = min(_MOST_FACTORS, width // 2, len(rows) // _SAMPLES_PER_FACTOR)
        means = np.where(known, rows, 0).sum(axis=0) / np.maximum(counts, 1)
        scaled = np.where(known, (rows - means) / spread, np.nan)
        if not n_factors or not scaled[known].any():
            return None
        unit = np.sqrt(np.mean(scaled[known] ** 2))
        loadings, noise = _factor_model(np.hstack([scaled / unit, *guides]), n_factors, rng)
        return cls(means, (counts > 0) / (spread * unit * noise), loadings[: len(spread)] / noise)

    def fill(self, block: np.ndarray, holes: np.ndarray) -> None:
        """In place, and each row by its own cells alone."""
        rows, used = np.flatnonzero(holes.any(axis=1)), self.weights > 0
        if not len(rows):
            return
        known = ~holes[rows] & used
        patterns, pattern = _patterns(known)
        scaled = np.where(known, block[rows] - self.means, 0) * self.weights
        factors = np.einsum("ijk,ik->ij", _doubts(patterns, self.loadings)[pattern], scaled @ self.loadings)
        expected = self.means + factors @ self.loadings.T / np.where(used, self.weights, 1)
        block[rows] = np.where(holes[rows] & used, expected, block[rows])


def _factor_model(values: np.ndarray, n_factors: int, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """The loadings and the noise's deviation, by expectation maximisation. The values are centred."""
    known, values = ~np.isnan(values), np.nan_to_num(values)
    patterns, pattern = _patterns(known)
    repeats, squares = np.bincount(pattern)[:, None, None], np.vdot(values, values)
    loadings, variance = rng.normal(0, n_factors**-0.5, (values.shape[1], n_factors)), 1.0
    for _ in range(_STEPS):
        doubts = _doubts(patterns, loadings / variance**0.5)
        factors = np.einsum("ijk,ik->ij", doubts[pattern], values @ loadings / variance)
        moments = repeats * doubts
        np.add.at(moments, pattern, factors[:, :, None] * factors[:, None, :])
        products = values.T @ factors
        by_column = np.tensordot(patterns.T, moments, 1) + np.eye(n_factors)
        loadings = np.linalg.solve(by_column, products[:, :, None])[:, :, 0]
        variance = max((squares - np.vdot(loadings, products)) / known.sum(), _LEAST_NOISE)
        # Parameter expansion, without which the loadings' lengths take hundreds of steps to settle.
        loadings = loadings @ np.linalg.cholesky(moments.sum(axis=0) / len(values))
    return loadings, variance**0.5


def _patterns(known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows as 0 and 1, and which of them each row is."""
    packed = np.ascontiguousarray(np.packbits(known, axis=1))
    _, first, pattern = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)
    return known[first].astype(np.float64), pattern


def _doubts(patterns: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """The covariance of a row's factors, given the cells that each pattern knows."""
    squares = loadings[:, :, None] * loadings[:, None, :]
    return np.linalg.inv(np.tensordot(patterns, squares, 1) + np.eye(loadings.shape[1]))
