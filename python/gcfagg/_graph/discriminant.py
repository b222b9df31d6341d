"""Linear discriminant analysis of the samples, computed from their prototypes."""

import numpy as np


class Discriminant:
    """The clusters are Gaussians with one covariance, which is shrunk towards its mean variance."""

    def __init__(self, points: np.ndarray, shares: np.ndarray, scatter: float) -> None:
        """`scatter` is the samples' summed variance around the prototypes, which hold `shares` of them."""
        self.shares, self.scatter, self.mean = shares, scatter, shares @ points
        centred = (points - self.mean) * np.sqrt(shares)[:, None]
        # On the principal axes the total covariance is diagonal, so that each fit solves only a K x K system.
        if len(points) >= points.shape[1]:
            variances, self.axes = np.linalg.eigh(centred.T @ centred)
        else:
            _, roots, axes = np.linalg.svd(centred, full_matrices=False)
            variances, self.axes = roots**2, axes.T
        self.variances, self.coordinates = variances.clip(min=0), (points - self.mean) @ self.axes

    def log_odds(self, memberships: np.ndarray) -> np.ndarray:
        """Of the prototypes, under the clusters that their soft `memberships`, [P, K], describe."""
        slopes, intercepts = self._on_axes(memberships)
        return self.coordinates @ slopes + intercepts

    def coefficients(self, memberships: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slopes and intercepts in the embedding."""
        slopes, intercepts = self._on_axes(memberships)
        return self.axes @ slopes, intercepts - self.mean @ self.axes @ slopes

    def _on_axes(self, memberships: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weighted = self.shares[:, None] * memberships
        sizes = weighted.sum(axis=0)[:, None].clip(min=1e-20)
        centres = weighted.T @ self.coordinates / sizes
        total = self.variances.sum() + self.scatter
        within = max(total - (sizes * centres**2).sum(), 1e-3 * total, 1e-30)
        scaled = centres / (self.variances + (self.scatter + within) / len(self.mean))
        # Woodbury's identity takes the covariance between the clusters out of the total.
        slopes = np.linalg.solve(np.eye(len(centres)) - scaled @ centres.T * sizes.T, scaled).T
        return slopes, -(centres.T * slopes).sum(axis=0) / 2
