"""The gradients of q and k from that of S, by blocks of rows, so that the logits' gradient stays small."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ._backend import DEVICES

_CPU_PANEL_ENTRIES = 2**18
_GPU_PANEL_ENTRIES = 2**25
_FEWEST_PANEL_ROWS = 256  # with fewer, memory traffic for k and its gradient would limit the products
_QUICK_IN_FLOAT16 = {"cuda"}  # device types with fast float16 matrix products


def empty_gradients(q: Tensor, k: Tensor, needs: Sequence[bool]) -> tuple[Tensor, Tensor]:
    """Allocates the float32 gradients of q and k. One that is not needed is empty."""
    of_q, of_k = (
        x.new_empty(x.shape if needed else 0, dtype=torch.float32)
        for x, needed in zip((q, k), needs, strict=True)
    )
    return of_q, of_k


def structure_gradients(
    grad: Tensor, q: Tensor, k: Tensor, S: Tensor, dropped: Tensor, scale: float, needs: Sequence[bool]
) -> tuple[Tensor, Tensor]:
    """`dropped` holds what the forward pass saved of the values before dropout. Without dropout, it is S."""
    of_q, of_k = empty_gradients(q, k, needs)
    step = max((_CPU_PANEL_ENTRIES if q.is_cpu else _GPU_PANEL_ENTRIES) // len(k), _FEWEST_PANEL_ROWS)
    in_float16 = q.dtype == torch.float16 and q.device.type in _QUICK_IN_FLOAT16
    for start in range(0, len(q), step):
        rows = slice(start, start + step)
        of_logits = DEVICES[q.device.type].structure_backward(grad[rows], S[rows], dropped[rows], scale)
        of_logits, unit = _in_float16(of_logits) if in_float16 else (of_logits, None)
        q, k = q.to(of_logits.dtype), k.to(of_logits.dtype)
        if needs[0]:
            _multiply(of_q[rows], of_logits, k, unit, add=False)
        if needs[1]:
            _multiply(of_k, of_logits.T, q[rows], unit, add=start > 0)
        del of_logits  # free it before the next panel's is allocated
    return of_q, of_k


def _in_float16(x: Tensor) -> tuple[Tensor, Tensor]:
    """Returns x / unit in float16, and `unit`, which keeps entries from underflow and sums from overflow."""
    unit = (64 * torch.linalg.vector_norm(x, torch.inf)).clamp(min=torch.finfo(x.dtype).tiny)
    return (x / unit).half(), unit


def _multiply(result: Tensor, a: Tensor, b: Tensor, unit: Tensor | None, *, add: bool) -> None:
    """Writes a @ b, times `unit` if there is one, to `result`, or adds it to `result`."""
    if a.dtype == result.dtype:
        result.addmm_(a, b, beta=int(add))
        return
    product = a @ b if unit is None else (a @ b).float() * unit
    if add:
        result.add_(product)
    else:
        result.copy_(product)
