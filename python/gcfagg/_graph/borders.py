"""The last word on samples near a border, where their neighbours disagree."""

import numpy as np
from scipy import sparse
from scipy.special import softmax

from .communities import with_all_clusters
from .neighbours import membership

_WIDEST_ROWS = 1024  # beyond which a covariance costs more than all the rest
_ROUNDS = 5
_NEIGHBOURS_POWER = 3
_LEAST_VOTE = 0.02


class Borders:
    """A Gaussian mixture with one covariance, whose prior is the neighbours' vote.

    Neighbours alone see little of a faint difference that is spread over many columns. Where they are
    unanimous they win, so that a cluster may still have any shape.
    """

    def __init__(self, graph: sparse.csr_array, points: np.ndarray, sizes: np.ndarray) -> None:
        self.graph, self.points = graph.astype(np.float32), np.ascontiguousarray(points[:, :_WIDEST_ROWS])
        self.weights = (sizes / sizes.sum()).astype(np.float32)[:, None]
        self.scatter = self.points.T @ (self.weights * self.points)

    def settled(self, labels: np.ndarray) -> np.ndarray:
        points, scatter, shares = self.points, self.scatter, membership(labels).T.toarray()
        for _ in range(_ROUNDS):
            weighted = self.weights * shares
            totals = weighted.sum(axis=0)[:, None].clip(min=1e-20)
            centres = weighted.T @ points / totals
            within = scatter - centres.T @ (totals * centres)
            ridge = max(within.trace(), 1e-3 * scatter.trace(), 1e-20) / len(scatter)
            slopes = np.linalg.solve(within + ridge * np.eye(len(scatter), dtype=np.float32), centres.T)
            votes = self.graph @ shares
            prior = _NEIGHBOURS_POWER * np.log(votes / votes.sum(axis=1, keepdims=True) + _LEAST_VOTE)
            odds = points @ slopes - (centres.T * slopes).sum(axis=0) / 2 + prior
            # Denormal shares would slow every product.
            shares = softmax((odds - odds.max(axis=1, keepdims=True)).clip(min=-20), axis=1)
        return with_all_clusters(shares.argmax(axis=1), labels)
