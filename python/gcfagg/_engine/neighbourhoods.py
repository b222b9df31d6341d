"""The kNN search for the augmentation and the loss's S. It searches a bounded sample, in linear time."""

import numpy as np
import torch
from torch import Tensor

from .._blocks import dense_blocks
from .._graph.neighbours import (
    EXACT_SAMPLES,
    Nearest,
    distinct_rows,
    edges,
    in_shares,
    nearest_others,
    places_in,
    reranked,
)
from .._graph.spectral import diffusion_coordinates, unit_rows
from .._seeds import bounded_sample, generator
from ..nn._types import Group
from .inputs import Inputs
from .settings import Settings

_DIFFUSION_NEIGHBOURS = 15


def without_repeats(inputs: Inputs, rows: np.ndarray, settings: Settings, processes: int) -> np.ndarray:
    """Drop duplicate rows, which could fill the batches. Skipped for large data, where that is unlikely."""
    if settings.clustering != "graph" or settings.imputes or len(rows) > EXACT_SAMPLES:
        return rows
    firsts = distinct_rows(inputs[rows].joined().cpu().numpy())[0]
    return rows[firsts] if len(firsts) >= max(2, processes) else rows


def neighbourhoods(
    inputs: Inputs,
    rows: np.ndarray,
    settings: Settings,
    seed: int,
    *,
    with_diffusion: bool,
    team: Group = None,
) -> tuple[Tensor | None, Tensor | None]:
    """Each sample's nearest neighbours and its diffusion coordinates, filled in only for `rows`."""
    if not (settings.neighbour_share or with_diffusion):
        return None, None
    pool_rows = bounded_sample(len(inputs), settings.pool_size, seed, "neighbours")
    pool = inputs[pool_rows].joined()
    if len(distinct := distinct_rows(pool.cpu().numpy())[0]) > 1:
        pool_rows, pool = pool_rows[distinct], pool[distinct]
    rows, count = (
        np.union1d(rows, pool_rows),
        min(max(settings.neighbours, _DIFFUSION_NEIGHBOURS), len(pool) - 1),
    )

    def search(share: slice) -> list[Tensor]:
        found, own_rows = [], rows[share]
        for block in dense_blocks(len(own_rows), pool.shape[1]):
            samples = inputs[own_rows[block]].for_search()
            own = torch.as_tensor(places_in(pool_rows, own_rows[block]), device=inputs.device)
            candidates = nearest_others(samples.values, pool, min(2 * count, len(pool) - 1), own)
            found.append(reranked(samples, pool, candidates.rows, count)[0])
        return [torch.cat(each) for each in zip(*found, strict=True)]

    nearest = Nearest(*in_shares(search, len(rows), team))

    def table(values: np.ndarray) -> Tensor:
        filled = np.zeros((len(inputs), values.shape[1]), values.dtype)
        filled[rows] = values
        return torch.as_tensor(filled, device=inputs.device)

    swaps = pool_rows[nearest.rows[:, : settings.neighbours].cpu().numpy()]
    diffusion = table(_diffusion_map(nearest, places_in(rows, pool_rows), seed)) if with_diffusion else None
    return table(swaps) if settings.neighbour_share else None, diffusion


def _diffusion_map(nearest: Nearest, pool: np.ndarray, seed: int) -> np.ndarray:
    """A diffusion map of the samples indexed by `pool`. Any other gets the mean of its neighbours there."""
    to_pool = edges(Nearest(*(each[:, :_DIFFUSION_NEIGHBOURS] for each in nearest)))[:, : len(pool)]
    coordinates = diffusion_coordinates(to_pool[pool] + to_pool[pool].T, generator(seed, "guide"))
    of_all = unit_rows(to_pool.astype(np.float32) @ coordinates)
    of_all[pool] = coordinates
    return of_all
