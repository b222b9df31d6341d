"""One set of clusters over the prototypes, and how it classifies any sample."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .labels import membership

_VOTE_POWER = 3
_LEAST_VOTE = 0.02


@dataclass(frozen=True)
class Partition:
    """A linear discriminant, with the vote of the nearest prototypes as its prior.

    The vote alone sees little of a faint difference that is spread over many columns. Where it is unanimous
    it nearly always wins, so a cluster may have any shape. Files hold the fields by name.
    """

    labels: np.ndarray  # of the prototypes
    count: np.ndarray  # of the clusters, which can exceed that of the distinct samples
    slopes: np.ndarray | None = None  # [d, clusters that have prototypes]. None: the vote alone decides
    intercepts: np.ndarray | None = None

    def log_odds(self, embedding: np.ndarray, votes: sparse.csr_array) -> np.ndarray:
        """[n, count], up to a constant for each sample."""
        shares = (votes @ membership(self.labels).T).toarray()
        shares /= shares.sum(axis=1, keepdims=True).clip(min=1e-300)  # the prototypes may be only some
        odds = np.full((len(embedding), int(self.count)), -np.inf)
        if self.slopes is None:
            np.log(shares, out=odds[:, : shares.shape[1]], where=shares > 0)
        else:
            # On the vote's scale, since a discriminant's own probabilities are too sure.
            sharp = embedding @ self.slopes + self.intercepts + log_prior(shares)
            odds[:, : shares.shape[1]] = sharp / _VOTE_POWER
        return odds


def log_prior(vote_shares: np.ndarray) -> np.ndarray:
    return _VOTE_POWER * np.log(vote_shares + _LEAST_VOTE)
