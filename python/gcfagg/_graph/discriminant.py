"""Linear discriminant analysis of the samples, computed from their prototypes."""

import numpy as np


class Discriminant:
    """Models the clusters as Gaussians with a shared covariance, shrunk towards a scaled identity."""

    def __init__(self, points: np.ndarray, shares: np.ndarray, scatter: float) -> None:
        """`points` are the prototypes, and `shares` is the share of the samples in each.

        `scatter` is the samples' variance around their prototypes, summed over the columns.
        """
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
        """The prototypes' log odds, [P, K], under a discriminant fitted to their soft `memberships`."""
        slopes, intercepts = self._on_axes(memberships)
        return self.coordinates @ slopes + intercepts

    def coefficients(self, memberships: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The discriminant's slopes and intercepts, in the coordinates of the embedding."""
        slopes, intercepts = self._on_axes(memberships)
        return self.axes @ slopes, intercepts - self.mean @ self.axes @ slopes

    def _on_axes(self, memberships: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weighted = self.shares[:, None] * memberships
        sizes = weighted.sum(axis=0)[:, None].clip(min=1e-20)
        centres = weighted.T @ self.coordinates / sizes
        total = self.variances.sum() + self.scatter
        within = max(total - (sizes * centres**2).sum(), 1e-3 * total, 1e-30)
        scaled = centres / (self.variances + (self.scatter + within) / len(self.mean))
        # Woodbury's identity inverts the within-cluster covariance: the total minus that between clusters.
        slopes = np.linalg.solve(np.eye(len(centres)) - scaled @ centres.T * sizes.T, scaled).T
        return slopes, -(centres.T * slopes).sum(axis=0) / 2
