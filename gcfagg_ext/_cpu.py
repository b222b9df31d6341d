"""Calls the CPU kernels. They take float32 features; the losses read and write S in its own dtype."""

import os
from typing import Any

import torch
from torch import Tensor

from . import _arguments, _compiled, _cpu_memory, _threads
from ._formulas import dropout_threshold

_KEPT_PRODUCT_FLOATS = 7 * 2**20  # beyond this, saving the products is no faster than recomputing them
# As in csrc/cpu/.
_LINE_FLOATS = 16
_LARGEST_TILE = 128
_WIDEST_STRIP = 32
_MIRRORED = ("symmetric", "within", "both_ways")

module, _load_failure = _compiled.load("_cpu_kernels")
if module:
    _threads.lend_to(module)
_threads.settle_vector_maths()
_threads.survive_forks()


def _choose_instruction_set() -> str:
    usable = [name for name, table in module.instruction_sets().items() if table is not None]
    chosen = os.environ.get("GCFAGG_CPU", "").lower() or usable[0]
    if chosen not in usable:
        raise ValueError(f"GCFAGG_CPU is {chosen!r}, but this machine can run only: {', '.join(usable)}")
    return chosen


instruction_set = _choose_instruction_set() if module else None
kernels: Any = module.instruction_sets()[instruction_set] if module else None


def obstacle(device: torch.device) -> str | None:
    return _load_failure


def _result(shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Tensor:
    """Allocate an uninitialised result, which the caller must overwrite in full."""
    if _cpu_memory.results_are_private():
        result = _cpu_memory.recycled(shape, dtype)
    else:
        result = torch.empty(shape, dtype=dtype, device="cpu")
    module.prefer_huge_pages(result.data_ptr(), result.nbytes)
    return result


def _plain(x: Tensor) -> Tensor:
    """`x` as contiguous float32. The test is much faster than a conversion that does nothing."""
    return x if x.dtype is torch.float32 and x.is_contiguous() else x.float().contiguous()


def dropped_width(columns: int, dropout_p: float) -> int:
    """The width of a `DroppedRow` (csrc/cpu/dropped_row.h), in 32-bit words.

    It has room for 1.5 times the expected number of dropped entries, plus 96. By Chernoff's bound, a row
    exceeds that with a probability below 1e-27.
    """
    return 1 + (columns + 31) // 32 + columns * (dropout_threshold(dropout_p) // 2**16 + 1) * 3 // 2**17 + 97


def structure_forward(
    q: Tensor, k: Tensor, seed: Tensor | None, scale: float, dropout_p: float, first_row: int
) -> tuple[Tensor, Tensor]:
    """Return S, and each row's dropout mask and dropped probabilities for the backward pass."""
    S = torch.mm(q.float(), k.float().T, out=_result((q.shape[0], k.shape[0])))
    width = 0 if seed is None else dropped_width(S.shape[1], dropout_p)
    dropped = _result((S.shape[0], width), torch.int32)
    problem = _arguments.structure(S.shape, scale, seed, dropout_p, first_row)
    kernels.structure_forward(problem, S.data_ptr(), dropped.data_ptr(), width, torch.get_num_threads())
    return S.to(q.dtype), dropped


def structure_backward(grad: Tensor, S: Tensor, dropped: Tensor, scale: float) -> Tensor:
    """The gradient of q @ k.T, from that of S. Without dropout, pass S as `dropped`."""
    grad = grad.float() if grad.stride(1) == 1 else grad.float().contiguous()
    S, dropped, result = _plain(S), dropped.contiguous(), _cpu_memory.recycled(S.shape)
    taken = (0, 0) if dropped.is_floating_point() else (dropped.data_ptr(), dropped.shape[1])
    arguments = (_arguments.structure(S.shape, scale), _arguments.matrix(grad), S.data_ptr(), *taken)
    kernels.structure_backward(*arguments, result.data_ptr(), torch.get_num_threads())
    return result  # in float32: these entries scale as 1 / n, and would underflow float16


def kept_height(views: Tensor, kind: str, rows: int) -> int:
    """The floats per anchor for `KeptProducts` (csrc/cpu/loss/pair_tiles.h), or 0 to recompute products."""
    view_count, samples, _ = views.shape
    terms = {"symmetric": 3 * view_count + 1, "within": 1, "both_ways": 2}.get(kind, view_count)
    # Mirrored losses have only the pairs of tiles on and above the diagonal.
    columns = (samples + _LARGEST_TILE + 1) // 2 if kind in _MIRRORED else samples
    # One cache line is for alignment, and one for the header.
    height = 2 * _LINE_FLOATS + terms * (columns + _WIDEST_STRIP)
    keeps = (rows == samples or kind == "one_way") and height * rows <= _KEPT_PRODUCT_FLOATS
    return height if keeps else 0


def statistics_height(views: Tensor, kind: str, rows: int) -> int:
    """The number of rows of the statistics, including the products saved after them for the backward pass."""
    return _arguments.statistics_height(views, kind) + kept_height(views, kind, rows)


def _kept_products(statistics: Tensor, views: Tensor, kind: str) -> int:
    """The address of the saved products within `statistics`, or 0 if there are none."""
    (height, rows), proper = statistics.shape, _arguments.statistics_height(views, kind)
    lines = -(-proper * rows // _LINE_FLOATS)
    return statistics.data_ptr() + 4 * _LINE_FLOATS * lines if height > proper else 0


def loss_forward(
    views: Tensor,
    consensus: Tensor,
    pairs: Tensor | None,
    kind: str,
    temperature: float,
    first_row: int,
    rows: int,
    mean: bool = False,
    floor: float | None = None,
) -> tuple[Tensor, Tensor]:
    views, consensus, pairs = _plain(views), _plain(consensus), _arguments.readable(pairs, floor)
    result = views.new_empty(() if mean else rows)
    statistics = _cpu_memory.recycled((statistics_height(views, kind, rows), rows))
    problem = _arguments.loss(views, consensus, pairs, statistics, kind, temperature, first_row, floor)
    kept, threads = _kept_products(statistics, views, kind), torch.get_num_threads()
    workspace = _cpu_memory.workspace(kernels.forward_workspace(problem, threads))
    kernels.loss_forward(problem, result.data_ptr(), mean, kept, workspace.data_ptr(), threads)
    return result, statistics


def loss_backward(
    grad: Tensor,
    views: Tensor,
    consensus: Tensor,
    pairs: Tensor | None,
    statistics: Tensor,
    kind: str,
    temperature: float,
    first_row: int,
    needs: list[bool],
    floor: float | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    dtype = views.dtype
    grad, views, consensus, statistics = map(_plain, (grad, views, consensus, statistics))
    pairs = _arguments.readable(pairs, floor)
    results = _arguments.empty_loss_gradients(
        views, consensus, pairs, needs, lambda x: _result(x.shape, x.dtype)
    )
    problem = _arguments.loss(views, consensus, pairs, statistics, kind, temperature, first_row, floor)
    kept, threads = _kept_products(statistics, views, kind), torch.get_num_threads()
    workspace = _cpu_memory.workspace(kernels.backward_workspace(problem, kept, threads))
    gradients = _arguments.loss_gradients(grad, results)
    kernels.loss_backward(problem, gradients, grad.ndim == 0, kept, workspace.data_ptr(), threads)
    return results if dtype is torch.float32 else (results[0].to(dtype), results[1].to(dtype), results[2])
