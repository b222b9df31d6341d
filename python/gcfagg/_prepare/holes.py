"""Imputes NaN cells with their expected value given the row's other cells, by probabilistic PCA.

Filling with column means would leave the pattern of missing cells visible: rows that lack the same columns
would be each other's neighbours.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .tensors import as_tensor

_MOST_FACTORS = 8
_SAMPLES_PER_FACTOR = 10
_STEPS = 40
_LEAST_NOISE = 1e-3  # as a share of the variance


@dataclass(eq=False)
class Filling:
    """A fitted probabilistic PCA: (x - means) * weights = loadings @ factors + noise.

    The factors and the noise are standard normal. Model files hold these arrays by name.
    """

    means: np.ndarray
    weights: np.ndarray  # 0 for a column that is ignored
    loadings: np.ndarray  # [columns, factors]

    @classmethod
    def fit(
        cls, rows: np.ndarray, spread: np.ndarray, others: Sequence[np.ndarray], rng: np.random.Generator
    ) -> Filling | None:
        """Fits the model, or returns None if the rows are too few or too narrow to learn from.

        `others` are the same samples' other views, prepared, and NaN where missing. They show how columns
        relate even if no sample has both.
        """
        known = ~np.isnan(rows) & np.isfinite(spread)
        counts = known.sum(axis=0)
        width = int(np.count_nonzero(counts)) + sum(other.shape[1] for other in others)
        n_factors = min(_MOST_FACTORS, width // 2, len(rows) // _SAMPLES_PER_FACTOR)
        means = np.where(known, rows, 0).sum(axis=0) / np.maximum(counts, 1)
        scaled = np.where(known, (rows - means) / spread, np.nan)
        if not n_factors or not scaled[known].any():
            return None
        unit = np.sqrt(np.mean(scaled[known] ** 2))
        loadings, noise = _factor_model(np.hstack([scaled / unit, *others]), n_factors, rng)
        return cls(means, (counts > 0) / (spread * unit * noise), loadings[: len(spread)] / noise)


def fill(block: Tensor, holes: Tensor, means: Tensor, weights: Tensor, loadings: Tensor) -> None:
    """Imputes the cells that `holes` marks, in place, each row from its own cells alone.

    `means`, `weights` and `loadings` are the fields of a `Filling`.
    """
    rows, used = holes.any(dim=1).nonzero()[:, 0], weights > 0
    values, holes = block[rows], holes[rows]
    known = ~holes & used
    scaled = torch.where(known, values - means, 0) * weights
    factors = (_factor_covariances(known.double(), loadings) * (scaled @ loadings)[:, None]).sum(dim=2)
    expected = means + factors @ loadings.T / torch.where(used, weights, 1)
    block[rows] = torch.where(holes & used, expected, values)


def _factor_model(values: np.ndarray, n_factors: int, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """Fits probabilistic PCA to centred values by EM. Gives the loadings and the noise's deviation."""
    known, values = ~np.isnan(values), np.nan_to_num(values)
    patterns, pattern = _patterns(known)
    if len(patterns) == 1:  # the solution is then known: the principal axes, less the noise
        variances, axes = np.linalg.eigh(values.T @ values / len(values))
        noise = max(variances[:-n_factors].sum() / (patterns.sum() - n_factors), _LEAST_NOISE)
        return axes[:, -n_factors:] * np.sqrt((variances[-n_factors:] - noise).clip(min=0)), noise**0.5
    repeats, squares = np.bincount(pattern)[:, None, None], np.vdot(values, values)
    loadings, variance = rng.normal(0, n_factors**-0.5, (values.shape[1], n_factors)), 1.0
    for _ in range(_STEPS):
        covariances = _factor_covariances(
            torch.from_numpy(patterns), as_tensor(loadings / variance**0.5)
        ).numpy()
        factors = np.einsum("ijk,ik->ij", covariances[pattern], values @ loadings / variance)
        moments = repeats * covariances
        np.add.at(moments, pattern, factors[:, :, None] * factors[:, None, :])
        products = values.T @ factors
        by_column = np.tensordot(patterns.T, moments, 1) + np.eye(n_factors)
        loadings = np.linalg.solve(by_column, products[:, :, None])[:, :, 0]
        variance = max((squares - np.vdot(loadings, products)) / known.sum(), _LEAST_NOISE)
        # Parameter expansion, without which the loadings' lengths take hundreds of steps to settle.
        loadings = loadings @ np.linalg.cholesky(moments.sum(axis=0) / len(values))
    return loadings, variance**0.5


def _patterns(known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct patterns of known cells, as 0 and 1, and each row's index among them."""
    packed = np.ascontiguousarray(np.packbits(known, axis=1))
    _, first, pattern = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)
    return known[first].astype(np.float64), pattern


def _factor_covariances(known: Tensor, loadings: Tensor) -> Tensor:
    """The posterior covariance of each row's factors. `known` is 1 where a row has a value, and else 0."""
    squares = loadings[:, :, None] * loadings[:, None, :]
    identity = torch.eye(loadings.shape[1], dtype=loadings.dtype, device=loadings.device)
    return torch.linalg.inv_ex(torch.tensordot(known, squares, 1) + identity).inverse
