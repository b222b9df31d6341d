"""Nearest neighbours. They are looked for in a pool of bounded size, so the cost is linear in the samples."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .blocks import dense_blocks
from .devices import upload
from .inputs import Inputs
from .randomness import bounded_sample

_AGREEMENT_SAMPLES = 2048
_AGREEMENT_NEIGHBOURS = 10
_FULL_AGREEMENT = 0.1  # noise reaches about 0.01


def nearest(points: Tensor, pool: Tensor, count: int, own: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Each point's `count` nearest rows of the pool, nearest first: their closeness, and their row numbers.

    Closeness is minus half the squared distance, plus a constant for each point. `own` holds each point's own
    row number in the pool, which is passed over, or -1 if it is not there.
    """
    offsets, found = pool.square().sum(dim=1) / -2, []
    for rows in dense_blocks(len(points), len(pool)):
        closeness = torch.addmm(offsets, points[rows], pool.T)
        if own is not None:
            penalty = torch.where(own[rows, None] < 0, 0, -torch.inf)
            closeness.scatter_add_(1, own[rows, None].clamp(min=0), penalty.to(closeness.dtype))
        found.append(closeness.topk(count))
    return torch.cat([each.values for each in found]), torch.cat([each.indices for each in found])


def neighbours_among(points: Tensor, count: int) -> Tensor:
    """The row numbers of each point's nearest other points, or of all the others if there are too few."""
    own = torch.arange(len(points), device=points.device)
    return nearest(points, points, min(count, len(points) - 1), own)[1]


class Neighbours:
    """The nearest other samples of the given `rows`, in all preprocessed views together."""

    def __init__(self, inputs: Inputs, rows: np.ndarray, count: int, pool_size: int, seed: int) -> None:
        n_samples, joined = inputs.data.n_samples, inputs.preprocessing.joined
        pool_rows = bounded_sample(n_samples, pool_size, seed, "neighbours")
        pool, place_in_pool = joined(inputs[pool_rows]), np.full(n_samples, -1)
        place_in_pool[pool_rows] = np.arange(len(pool_rows))
        self.table = np.zeros((n_samples, min(count, len(pool) - 1)), np.int64)
        for block in dense_blocks(len(rows), pool.shape[1]):
            own = upload(place_in_pool[rows[block]], inputs.device)
            found = nearest(joined(inputs[rows[block]]), pool, self.table.shape[1], own)[1]
            self.table[rows[block]] = pool_rows[found.cpu().numpy()]

    def swapped(self, rows: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
        """The rows, each replaced by one of its neighbours with probability `share`."""
        stand_ins = self.table[rows, rng.integers(self.table.shape[1], size=len(rows))]
        return np.where(rng.random(len(rows)) < share, stand_ins, rows)


def agreement_weights(inputs: Inputs, seed: int) -> list[float]:
    """1 for a view that tells something about another view, and near 0 for one that does not."""
    rows = bounded_sample(inputs.data.n_samples, _AGREEMENT_SAMPLES, seed, "agreement")
    present = upload(inputs.data.present[rows], inputs.device)
    weights = (_agreement(inputs[rows], present) / _FULL_AGREEMENT).clamp(0, 1).square()
    # If no two views agree, there is no telling which of them is the noise.
    return weights.tolist() if weights.max() > 0.5 else [1.0] * len(weights)


def _agreement(views: Sequence[Tensor], present: Tensor) -> Tensor:
    """How alike each view's neighbours are in some other view, relative to that view's own neighbours."""
    likeness = views[0].new_zeros(len(views), len(views))
    for v, view in enumerate(views):
        rows = present[:, v].nonzero()[:, 0]
        if len(rows) > 1:
            neighbours = rows[neighbours_among(view[rows], _AGREEMENT_NEIGHBOURS)]
            for u, other in enumerate(views):
                centred = other - other[present[:, u]].mean(dim=0)
                products = (centred[rows, None] * centred[neighbours]).sum(dim=2)
                likeness[v, u] = products[present[rows, u, None] & present[neighbours, u]].mean()
    own = likeness.diagonal()
    return torch.where(own > 0, likeness / own, 0).nan_to_num_().fill_diagonal_(0).amax(dim=1)
