"""Exact nearest neighbours.

Dot products of centred rows only prune candidates, by a bound that allows for rounding. The remaining points
are ranked by their squared distances in float64, so the result does not depend on the block sizes.
"""

import numbers

import torch
from torch import Tensor
from torch.nn.functional import pad

from . import _backend, _checks, _cpu, _cpu_memory, _cuda

_CPU_BLOCK_BYTES, _GPU_BLOCK_BYTES = 2**24, 2**28
_PRODUCTS_PER_CALL = 2**35  # under a second, since a kernel cannot be interrupted
_SPARE_CANDIDATES = 12
_CENTRE_SAMPLES = 64


def neighbours(queries: Tensor, points: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Exact k-nearest-neighbour (kNN) search by Euclidean distance, in memory linear in the rows.

    Args:
        queries: [m, d]. A query that is also a point finds itself, or an earlier duplicate, first.
        points: [n, d], of the same dtype and device.
        k: The number of neighbours, from 1 to n.

    Returns:
        The distances, [m, k] in the inputs' dtype and with no gradient, and the points' row numbers, [m, k]
        in int64. The nearest comes first, and of equally near points the one with the lower number.

    Examples:
        >>> import torch
        >>> from gcfagg_ext import neighbours
        >>> points = torch.tensor([[0.0, 0.0], [3.0, 4.0], [1.0, 0.0]])
        >>> neighbours(points[:1], points, 3)
        (tensor([[0., 1., 5.]]), tensor([[0, 2, 1]]))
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

    # Centre on a median, which outliers cannot pull away from the bulk of the points.
    centre = points[:: max(1, len(points) // _CENTRE_SAMPLES)].sort(dim=0).values
    centre = centre[len(centre) // 2]
    # Only the CPU has a kernel. Elsewhere torch is the normal path, so there is no fallback warning.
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
    """Shortlists candidates in float32, and ranks them in float64.

    A query whose shortlist may have missed a neighbour is retried in float64, with a longer shortlist each
    time.
    """
    if queries.device.type == "mps":  # which has no float64
        queries, points, centre = queries.cpu(), points.cpu(), centre.cpu()
    # A GPU's summation order depends on a row's alignment. Pad the rows, so that duplicates tie exactly.
    queries, points, centre = (pad(rows, (0, -len(centre) % 4)) for rows in (queries, points, centre))
    corners = torch.stack([*queries.aminmax(dim=0), *points.aminmax(dim=0)]).double()
    reach = (corners - centre).abs().amax().clamp(min=torch.finfo(torch.float64).tiny)
    squares = queries.new_empty((len(queries), k), dtype=torch.float64)
    indices = torch.empty_like(squares, dtype=torch.int64)
    unsettled = torch.arange(len(queries), device=queries.device)
    dtype, length = torch.float32, k + _SPARE_CANDIDATES
    while len(unsettled):
        shortlists, length, doubts = _Shortlists(points, centre, reach, dtype), min(length, len(points)), []
        row_bytes = len(points) * dtype.itemsize + 32 * (points.shape[1] + length)
        for rows in unsettled.split(_rows_per_block(points, row_bytes)):
            block = queries[rows].double()
            found, least_left_out = shortlists.of(block, length)
            exact, order = _squared_distances(block, points, found).sort(dim=1, stable=True)
            squares[rows], indices[rows] = exact[:, :k], found.gather(1, order[:, :k])
            doubts.append(~(least_left_out > exact[:, k - 1]))
        unsettled = unsettled[torch.cat(doubts)] if length < len(points) else unsettled[:0]
        dtype, length = torch.float64, 4 * length
    return squares.sqrt_(), indices


class _Shortlists:
    """Ranks points by a lower bound of their squared distance, from one matrix product in `dtype`.

    Coordinates are measured from `centre`, in units of the largest one, `reach`, so that nothing overflows.
    """

    def __init__(self, points: Tensor, centre: Tensor, reach: Tensor, dtype: torch.dtype) -> None:
        self._centre, self._reach, self._dtype = centre, reach, dtype
        # Bounds the error relative to |query|² + |point|², even if sums round toward zero (tensor cores).
        roundings, limits = 3 * points.shape[1] + 16, torch.finfo(dtype)
        factor_error = _factor_error(points.device) if dtype == torch.float32 else 0
        self._shrink = 1 - roundings * limits.eps - 3 * factor_error
        self._underflow = 4 * roundings * limits.tiny
        self._points, norms = self._scaled(points)
        self._norms = norms.to(dtype)

    def of(self, queries: Tensor, length: int) -> tuple[Tensor, Tensor]:
        """Each shortlist's sorted row numbers, and a lower bound on any other point's squared distance."""
        queries, norms = self._scaled(queries)
        with torch.autocast(queries.device.type, enabled=False):
            bounds = torch.addmm(self._norms, queries, self._points.T, alpha=-2)
        bounds, found = bounds.topk(length, largest=False, sorted=False)
        least = bounds.amax(dim=1) + norms - self._underflow
        return found.sort(dim=1).values, least * self._reach * self._reach

    def _scaled(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        scaled = (rows.double() - self._centre).div_(self._reach)
        return scaled.to(self._dtype), scaled.square().sum(dim=1) * self._shrink


def _factor_error(device: torch.device) -> float:
    """The relative error of a float32 matmul's inputs, if torch may round them to TF32 or bfloat16, else 0.

    torch's precision settings are only read, since changing them would affect every thread.
    """
    if device.type == "cuda":
        return 2**-10 if _cuda.allows_tf32() else 0
    matmul = getattr(torch.backends.mkldnn, "matmul", None)
    setting = matmul.fp32_precision if matmul else torch.get_float32_matmul_precision()
    return 0 if setting in ("none", "ieee", "highest") else 2**-7


def _squared_distances(queries: Tensor, points: Tensor, found: Tensor) -> Tensor:
    step = _rows_per_block(points, found.shape[1] * points.shape[1] * (points.itemsize + queries.itemsize))
    parts = zip(queries.split(step), found.split(step), strict=True)
    return torch.cat([(points[listed] - part[:, None]).square_().sum(dim=2) for part, listed in parts])


def _rows_per_block(points: Tensor, row_bytes: int) -> int:
    return max(1, (_CPU_BLOCK_BYTES if points.is_cpu else _GPU_BLOCK_BYTES) // row_bytes)
