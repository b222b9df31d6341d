"""Nearest neighbours, and how far the views agree on them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gcfagg_ext import neighbours

AGREEMENT_SAMPLES = 2048
_AGREEMENT_NEIGHBOURS = 10
_FULL_AGREEMENT = 0.1  # noise reaches about 0.01


def nearest_others(points: Tensor, pool: Tensor, count: int, own: Tensor) -> Tensor:
    """Each point's `count` nearest rows of the pool, passing over its `own` row there, which may be -1."""
    found = neighbours(points, pool, count + 1)[1]
    from_own_on = (found == own[:, None]).cumsum(dim=1)[:, :-1] > 0
    return torch.where(from_own_on, found[:, 1:], found[:, :-1])


def neighbours_among(points: Tensor, count: int) -> Tensor:
    """The row numbers of each point's nearest other points, or of all the others if there are too few."""
    own = torch.arange(len(points), device=points.device)
    return nearest_others(points, points, min(count, len(points) - 1), own)


def agreement_weights(views: Sequence[Tensor], present: Tensor) -> list[float]:
    """1 for a view that tells something about another view, and near 0 for one that does not."""
    weights = (_agreement(views, present) / _FULL_AGREEMENT).clamp(0, 1).square()
    # If no two views agree, there is no telling which of them is the noise.
    return weights.tolist() if weights.max() > 0.5 else [1.0] * len(weights)


def _agreement(views: Sequence[Tensor], present: Tensor) -> Tensor:
    """How alike each view's neighbours are in some other view, relative to that view's own neighbours."""
    likeness = views[0].new_zeros(len(views), len(views))
    for v, view in enumerate(views):
        rows = present[:, v].nonzero()[:, 0]
        if len(rows) > 1:
            nearest = rows[neighbours_among(view[rows], _AGREEMENT_NEIGHBOURS)]
            for u, other in enumerate(views):
                centred = other - other[present[:, u]].mean(dim=0)
                products = (centred[rows, None] * centred[nearest]).sum(dim=2)
                likeness[v, u] = products[present[rows, u, None] & present[nearest, u]].mean()
    own = likeness.diagonal()
    return torch.where(own > 0, likeness / own, 0).nan_to_num_().fill_diagonal_(0).amax(dim=1)
