"""Nearest-neighbour search, with view weights for each sample, and the weighted edges of kNN graphs."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from gcfagg_ext import gather_rows, neighbours

from .._blocks import dense_blocks
from .._seeds import bounded_sample, generator
from .labels import membership

EXACT_SAMPLES = 30_000
_CELL_SAMPLES = 1000  # the points per cell of the approximate search
_CELLS_PER_SAMPLE = 3
_SAMPLES_PER_CENTRE = 30
_GAP = 1.5  # an edge's weight halves at this gap in squared distance, in units of the neighbourhood's scale
_OWN_SCALE_RANK = 5  # the neighbour whose distance sets that scale
_LEAST_CONTRAST = 0.02
LEAST_VIEW_WEIGHT = 1e-6  # so that a view of weight 0 still counts for a sample that has no other


class Joined(NamedTuple):
    """The prepared views concatenated, each already multiplied by the square root of its weight."""

    values: Tensor
    widths: Sequence[int]
    present: Tensor  # [n, V]; where it is False, `values` are imputed
    weights: Tensor  # [V]

    def take(self, rows: np.ndarray | slice) -> "Joined":
        return self._replace(values=self.values[rows], present=self.present[rows])


class Nearest(NamedTuple):
    """Each point's distances to its neighbours, and their indices. Both are [n, count], nearest first."""

    distances: Tensor
    rows: Tensor


def in_shares(compute: Callable[[slice], Sequence[Tensor]], n_rows: int, team: Any) -> Sequence[Tensor]:
    """Runs `compute` on all rows. Many rows are split among the ranks of the process group `team`."""
    if team is None or n_rows <= EXACT_SAMPLES:
        return compute(slice(0, n_rows))
    own = slice(*(n_rows * rank // team.size() for rank in (team.rank(), team.rank() + 1)))
    return [gather_rows(each, team) for each in compute(own)]


def nearest_others(points: Tensor, pool: Tensor, count: int, own: Tensor, team: Any = None) -> Nearest:
    """Each point's `count` nearest rows of `pool`, but for itself. `own` is its index there, or -1."""
    found = Nearest(*in_shares(lambda rows: neighbours(points[rows], pool, count + 1), len(points), team))
    from_own_on = (found.rows == own[:, None]).cumsum(dim=1)[:, :-1] > 0
    return Nearest(*(torch.where(from_own_on, each[:, 1:], each[:, :-1]) for each in found))


def neighbours_among(points: Tensor, count: int, seed: int = 0, team: Any = None) -> Nearest:
    """Each point's nearest other points, or all the others if there are too few.

    The search is exact for up to EXACT_SAMPLES points.
    """
    if len(points) > EXACT_SAMPLES:
        return Nearest(
            *in_shares(lambda own: _neighbours_by_cells(points, count, seed, own), len(points), team)
        )
    own = torch.arange(len(points), device=points.device)
    return nearest_others(points, points, min(count, len(points) - 1), own)


def _neighbours_by_cells(points: Tensor, count: int, seed: int, wanted: slice) -> Nearest:
    """Approximate neighbours of the `wanted` points, by an inverted file (IVF).

    Each point is listed in the cells of its few nearest centres, and searches only the nearest one's cell.
    """
    cells = neighbours(points, _centres(points, seed), _CELLS_PER_SAMPLE)[1].cpu().numpy()
    order = np.argsort(cells.ravel(), kind="stable")
    shape = (wanted.stop - wanted.start, count)
    found = Nearest(points.new_empty(shape), points.new_empty(shape, dtype=torch.int64))
    for cell, entries in enumerate(np.split(order, np.cumsum(np.bincount(cells.ravel()))[:-1])):
        listed, rank = np.divmod(entries, _CELLS_PER_SAMPLE)
        if not len(rows := listed[(rank == 0) & (listed >= wanted.start) & (listed < wanted.stop)]):
            continue
        if len(listed) <= count:
            listed = np.union1d(listed, bounded_sample(len(points), EXACT_SAMPLES, seed, "lone cell"))
        elif len(listed) > EXACT_SAMPLES:
            listed = np.sort(generator(seed, "cell", cell).choice(listed, EXACT_SAMPLES, replace=False))
        own = torch.as_tensor(places_in(listed, rows), device=points.device)
        nearest = nearest_others(points[rows], points[listed], count, own)
        found.distances[rows - wanted.start] = nearest.distances
        found.rows[rows - wanted.start] = torch.as_tensor(listed, device=points.device)[nearest.rows]
    return found


def _centres(points: Tensor, seed: int) -> Tensor:
    """The centres of the inverted file's cells, from a few rounds of k-means on a sample."""
    count = max(len(points) // _CELL_SAMPLES, _CELLS_PER_SAMPLE)
    sample = points[generator(seed, "cells").permutation(len(points))[: _SAMPLES_PER_CENTRE * count]]
    centres = sample[:count]
    for _ in range(3):
        cells = neighbours(sample, centres, 1)[1][:, 0].cpu().numpy()
        sums, sizes = membership(cells, count) @ sample.cpu().numpy(), np.bincount(cells, minlength=count)
        centres = points.new_tensor(sums / sizes.clip(min=1)[:, None])
    return centres


def places_in(pool_rows: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The index of each of `rows` in the sorted `pool_rows`, or -1 if it is not there."""
    places = np.searchsorted(pool_rows, rows).clip(max=len(pool_rows) - 1)
    return np.where(pool_rows[places] == rows, places, -1)


def reranked(samples: Joined, pool: Tensor, candidates: Tensor, count: int) -> tuple[Nearest, Tensor]:
    """Re-ranks each sample's candidate neighbours under its own view weights, as in WNN.

    Returns the nearest `count` and the weights, [n, V]. A view's weight for a sample grows with how much
    nearer the candidates are in that view than the pool is on average.
    """
    widths = list(samples.widths)
    centre = pool.mean(dim=0)
    variances = _by_view(pool[:: 1 + len(pool) // EXACT_SAMPLES].var(dim=0, correction=0), widths)
    distances, nearest, shares = [], [], []
    for rows in dense_blocks(len(candidates), candidates.shape[1] * pool.shape[1]):
        values, found = samples.values[rows], candidates[rows]
        gaps = pool.index_select(0, found.flatten()).unflatten(0, found.shape).sub_(values[:, None])
        squares = _by_view(gaps.square_(), widths)
        usual = _by_view((values - centre).square(), widths) + variances
        contrast = (1 - squares[:, :count].mean(dim=1) / usual).nan_to_num_(0).clamp_(min=_LEAST_CONTRAST)
        contrast *= samples.present[rows]
        weighted, order = (squares * contrast[:, None]).sum(dim=2).sort(dim=1, stable=True)
        distances.append((weighted[:, :count] / contrast.mean(dim=1, keepdim=True)).sqrt_())
        nearest.append(found.gather(1, order[:, :count]))
        weights = contrast * samples.weights.clamp(min=LEAST_VIEW_WEIGHT)
        shares.append(weights / weights.sum(dim=1, keepdim=True))
    return Nearest(torch.cat(distances), torch.cat(nearest)), torch.cat(shares)


def _by_view(values: Tensor, widths: list[int]) -> Tensor:
    return torch.stack([part.sum(dim=-1) for part in values.split(widths, dim=-1)], dim=-1)


def edges(nearest: Nearest, rows: np.ndarray | None = None, n_samples: int = 0) -> sparse.csr_array:
    """The directed kNN graph, in which the weights of each sample's outgoing edges sum to 1.

    `nearest` describes every sample, or only the sorted `rows` of `n_samples`.

    Near neighbours get heavy edges, which decide the cluster boundaries. Light edges to farther ones keep a
    small, tight group from becoming a cluster. They fade beyond a gap that is wider than a usual
    neighbourhood, so that a rare class stays apart.
    """
    squares, ends = nearest.distances.square().cpu().numpy(), nearest.rows.int().cpu().numpy()
    n_samples, reach = n_samples or len(ends), ends.shape[1]
    scales = squares[:, :_OWN_SCALE_RANK].max(axis=1)
    usual = np.maximum(scales, np.median(scales)).clip(min=1e-30)
    gaps = (squares - squares[:, :1]) / (_GAP * usual[:, None])
    weights = 1 / np.arange(2, reach + 2) / (1 + np.square(np.square(gaps.clip(max=100))))
    weights /= weights.sum(axis=1, keepdims=True)
    counts = np.zeros(n_samples + 1, np.int32)
    counts[1:][slice(None) if rows is None else rows] = reach
    return sparse.csr_array((weights.ravel(), ends.ravel(), counts.cumsum(dtype=np.int32)), (n_samples,) * 2)


def diagonal(values: np.ndarray) -> sparse.dia_array:
    """`sparse.diags_array`, which SciPy 1.11 lacks."""
    return sparse.dia_array((values[None], [0]), (len(values),) * 2)


def distinct_rows(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The index of each distinct row's first occurrence, in order, and each row's position in that list."""
    # Hashing rows (random multiples of their bits, summed modulo 2^64) takes much less memory than sorting.
    factors = generator(0, "row hashes").integers(2**64, size=values.shape[1], dtype=np.uint64) | np.uint64(1)
    bits = ((values[rows].astype(np.float32) + 0).view(np.uint32) for rows in dense_blocks(*values.shape))
    hashes = np.concatenate([block.astype(np.uint64) @ factors for block in bits])
    _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return firsts[order], np.argsort(order)[places]
