"""Exact nearest neighbours.

Products of centred rows only rule points out, by a bound that allows for their rounding. The rest are ranked
by their summed squared differences in float64, so no result depends on how the work was cut up.
"""

import numbers

import torch
from torch import Tensor

from . import _backend, _checks, _cpu, _cpu_memory

_BLOCK_ENTRIES = 2**21
_PRODUCTS_PER_CALL = 2**35  # under a second, since a kernel cannot be interrupted
_SPARE_CANDIDATES = 4
_CENTRE_SAMPLES = 64


def neighbours(queries: Tensor, points: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Each query's `k` nearest points by Euclidean distance, without storing all the distances.

    Args:
        queries: [m, d]. A query that is also a point finds itself, or an earlier duplicate, first.
        points: [n, d], of the same dtype and device.
        k: From 1 to n.

    Returns:
        The distances, [m, k] in the inputs' dtype and with no gradient, and the points' row numbers, [m, k]
        in int64. The nearest comes first, and of equally near points the one with the lower number.
    """
    _checks.tensor("queries", queries, "m", "d")
    _checks.tensor("points", points, "n", "d")
    _checks.shape("points", points, (len(points), queries.shape[1]), "queries")
    dtype = _checks.common_dtype({"queries": queries, "points": points})
    if isinstance(k, bool) or not isinstance(k, numbers.Integral):
        raise TypeError(f"k must be a whole number, not {type(k).__name__}")
    if not 1 <= int(k) <= len(points):
        raise ValueError(f"k must be from 1 to the number of points, {len(points)}, not {k}")
    queries, points = queries.detach().to(dtype), points.detach().to(dtype)
    for name, rows in (("queries", queries), ("points", points)):
        if not torch.stack(rows.aminmax()).isfinite().all():
            raise ValueError(f"{name} must be finite, but holds NaN or infinity")

    # A median, so that a few far points do not move it away from all the others.
    centre = points[:: max(1, len(points) // _CENTRE_SAMPLES)].sort(dim=0).values
    centre = centre[len(centre) // 2]
    # Other devices have no kernel of their own, so torch is no fallback there.
    search = _fused if queries.is_cpu and _backend.use_kernels(queries) else _in_blocks
    distances, indices = search(queries, points, centre, int(k))
    return distances.to(queries.device, dtype), indices.to(queries.device)


def _fused(queries: Tensor, points: Tensor, centre: Tensor, k: int) -> tuple[Tensor, Tensor]:
    queries, points, centre = (rows.float().contiguous() for rows in (queries, points, centre))
    distances = queries.new_empty((len(queries), k))
    indices = torch.empty_like(distances, dtype=torch.int64)
    threads = torch.get_num_threads()
    step = max(_PRODUCTS_PER_CALL // points.numel(), 1024) * threads
    for first in range(0, len(queries), step):
        tensors = (queries[first : first + step], points, centre, distances[first:], indices[first:])
        search = (len(tensors[0]), *points.shape, k, *(tensor.data_ptr() for tensor in tensors))
        workspace = _cpu_memory.workspace(_cpu.kernels.neighbours_workspace(search, threads))
        _cpu.kernels.neighbours(search, workspace.data_ptr(), threads)
    return distances, indices


def _in_blocks(queries: Tensor, points: Tensor, centre: Tensor, k: int) -> tuple[Tensor, Tensor]:
    if queries.device.type == "mps":  # which has no float64
        queries, points, centre = queries.cpu(), points.cpu(), centre.cpu()
    count, width = points.shape
    centred = points.double() - centre
    shrink = 1 - (width + 8) * torch.finfo(torch.float64).eps
    point_norms = centred.square().sum(dim=1) * shrink
    squares = queries.new_empty((len(queries), k), dtype=torch.float64)
    indices = torch.empty_like(squares, dtype=torch.int64)
    unsettled, candidates = torch.arange(len(queries), device=queries.device), k + _SPARE_CANDIDATES
    while len(unsettled):  # ties need more candidates
        candidates, doubts = min(candidates, count), []
        for rows in unsettled.split(max(1, _BLOCK_ENTRIES // max(count, candidates * width))):
            block = queries[rows].double()
            shifted = block - centre
            bounds, found = torch.addmm(point_norms, shifted, centred.T, alpha=-2).topk(
                candidates, largest=False
            )
            found = found.sort(dim=1).values
            exact, order = (points[found] - block[:, None]).square_().sum(dim=2).sort(dim=1, stable=True)
            squares[rows], indices[rows] = exact[:, :k], found.gather(1, order[:, :k])
            doubts.append(~(bounds[:, -1] + shifted.square().sum(dim=1) * shrink > exact[:, k - 1]))
        unsettled = unsettled[torch.cat(doubts)] if candidates < count else unsettled[:0]
        candidates *= 4
    return squares.sqrt_(), indices
