"""One set of clusters over the prototypes, and how it classifies any sample."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from .prototypes import Votes

_VOTE_POWER = 3  # the prior is a cluster's share of the vote to this power
_LEAST_VOTE = 0.02  # added to each share, so that the prior rules no cluster out


@dataclass(frozen=True)
class Partition:
    """A linear discriminant, with the vote of the nearest prototypes as its prior.

    The vote alone would miss a faint difference that is spread over many columns. A unanimous vote nearly
    always outweighs the discriminant, so a cluster may have any shape. Model files hold the fields by name.
    """

    labels: np.ndarray  # of the prototypes
    count: np.ndarray  # the number of clusters, which can exceed the number of distinct samples
    slopes: np.ndarray | None = None  # [d, clusters that have prototypes]. None: the vote alone decides
    intercepts: np.ndarray | None = None

    def log_odds(self, embedding: Tensor, votes: Votes) -> Tensor:
        """Each cluster's log probability, up to a constant for each sample: [n, count], in float64."""
        device = embedding.device
        shares = votes.shares.new_zeros(len(embedding), int(self.labels.max()) + 1)
        shares.scatter_add_(1, votes.values(self.labels.astype(np.int64)), votes.shares)
        shares /= shares.sum(dim=1, keepdim=True).clamp(min=1e-300)  # a split leaves some voters out
        if self.slopes is None:
            odds = shares.log()
        else:
            slopes, intercepts = (
                torch.as_tensor(each, dtype=torch.float64, device=device)
                for each in (self.slopes, self.intercepts)
            )
            # The division tempers the odds to the vote's scale, since a discriminant is overconfident.
            odds = (torch.addmm(intercepts, embedding.double(), slopes) + log_prior(shares)) / _VOTE_POWER
        return F.pad(odds, (0, int(self.count) - odds.shape[1]), value=-torch.inf)


def log_prior(vote_shares: Tensor) -> Tensor:
    return _VOTE_POWER * (vote_shares + _LEAST_VOTE).log()
