"""What training knows of the samples' neighbours in the views. A bounded pool keeps the cost linear."""

import numpy as np
import torch
from torch import Tensor

from .._blocks import dense_blocks
from .._graph.neighbours import distinct_rows, edges, nearest_others, places_in, reranked
from .._graph.spectral import diffusion_coordinates, unit_rows
from .._seeds import bounded_sample, generator
from .inputs import Inputs
from .settings import Settings

_GUIDE_NEIGHBOURS = 15


def neighbourhoods(
    inputs: Inputs, rows: np.ndarray, settings: Settings, seed: int, *, guided: bool
) -> tuple[Tensor | None, Tensor | None]:
    """Two tables, filled in for `rows`: the neighbours to swap views with, and the coordinates of S."""
    if not (settings.neighbour_share or guided):
        return None, None
    pool_rows = bounded_sample(len(inputs), settings.pool_size, seed, "neighbours")
    pool = inputs[pool_rows].joined()
    if len(distinct := distinct_rows(pool.cpu().numpy())[0]) > 1:
        pool_rows, pool = pool_rows[distinct], pool[distinct]
    rows, count = np.union1d(rows, pool_rows), min(max(settings.neighbours, _GUIDE_NEIGHBOURS), len(pool) - 1)
    nearest = np.zeros((len(inputs), count), np.int64)
    for block in dense_blocks(len(rows), pool.shape[1]):
        samples = inputs[rows[block]].for_search()
        own = torch.as_tensor(places_in(pool_rows, rows[block]), device=inputs.device)
        candidates = nearest_others(samples.values, pool, min(2 * count, len(pool) - 1), own)
        nearest[rows[block]] = reranked(samples, pool, candidates, count)[0].cpu().numpy()
    table = torch.as_tensor(pool_rows[nearest[:, : settings.neighbours]], device=inputs.device).contiguous()
    guide = torch.as_tensor(_guide(nearest, rows, pool_rows, seed), device=inputs.device) if guided else None
    return table if settings.neighbour_share else None, guide


def _guide(nearest: np.ndarray, rows: np.ndarray, pool_rows: np.ndarray, seed: int) -> np.ndarray:
    """The pool's diffusion coordinates. Any other sample takes the mean of its neighbours'."""
    graph = edges(nearest[pool_rows, :_GUIDE_NEIGHBOURS])
    coordinates = diffusion_coordinates(graph + graph.T, generator(seed, "guide"))
    guide = np.zeros((len(nearest), coordinates.shape[1]), np.float32)
    guide[rows] = unit_rows(sum(coordinates[column] for column in nearest[rows, :_GUIDE_NEIGHBOURS].T))
    guide[pool_rows] = coordinates
    return guide
