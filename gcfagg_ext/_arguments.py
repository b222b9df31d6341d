"""Describes tensors to the kernels, as the tuples that csrc/bindings.h unpacks."""

from collections.abc import Callable

import torch
from torch import Tensor

from ._formulas import CROSS_ENTROPIES, dropout_threshold

# In the order of the enumerations in csrc/problem.h.
DTYPES = (torch.float32, torch.float16, torch.bfloat16)
LOSS_KINDS = ("symmetric", "printed", "spectral", *CROSS_ENTROPIES)

_NO_AFFINITY = (0, 0, 0.0, 0.0)


def matrix(x: Tensor | None) -> tuple[int, int, int, int]:
    """Describe the last two dimensions of `x` as a `Matrix`. None or an empty tensor gives a null one."""
    if x is None or x.numel() == 0:
        return (0, 0, 0, 0)
    return (x.data_ptr(), DTYPES.index(x.dtype), x.stride(-2), x.stride(-1))


def structure(
    shape: tuple[int, ...],
    scale: float,
    seed: Tensor | None = None,
    dropout_p: float = 0.0,
    first_row: int = 0,
) -> tuple[object, ...]:
    address = 0 if seed is None else seed.data_ptr()
    return (*shape, first_row, scale, address, dropout_threshold(dropout_p), 1 / (1 - dropout_p))


def logit_gradient_dtype(S: Tensor) -> torch.dtype:
    """The dtype of the logits' gradient on a GPU. Its entries scale as 1 / n, and would underflow float16."""
    return S.dtype if S.dtype == torch.bfloat16 else torch.float32


def affinity_map(floor: float) -> tuple[float, float]:
    """The scale and the shift that take `floor` to 0, and 1 to 1."""
    return 1 / (1 - floor), -floor / (1 - floor)


def _pair_rule(pairs: Tensor | None, floor: float | None) -> tuple[object, ...]:
    """The loss's pair arguments: a stored S, an affinity, and the addresses of the labels and the groups."""
    if pairs is not None and floor is not None:
        return (matrix(None), (pairs.data_ptr(), pairs.shape[1], *affinity_map(floor)), 0, 0)
    if pairs is not None and pairs.dtype is torch.int32:
        return (matrix(None), _NO_AFFINITY, pairs.data_ptr(), pairs[1].data_ptr() if len(pairs) > 1 else 0)
    return (matrix(pairs), _NO_AFFINITY, 0, 0)


def readable(pairs: Tensor | None, floor: float | None) -> Tensor | None:
    """Convert `pairs` for the kernels: factors and tags become contiguous, and factors float32.

    A stored S may have any strides.
    """
    if pairs is None or (floor is None and pairs.is_floating_point()):
        return pairs
    return (pairs if floor is None else pairs.float()).contiguous()


def loss(
    views: Tensor,
    consensus: Tensor,
    pairs: Tensor | None,
    statistics: Tensor,
    kind: str,
    temperature: float,
    first_row: int,
    floor: float | None = None,
) -> tuple[object, ...]:
    """Describe a `Loss` of csrc/problem.h.

    `pairs` must come from `readable`, and the other tensors must be contiguous. The caller keeps them all
    alive.
    """
    sizes = (*views.shape, first_row, statistics.shape[1])
    tensors = (matrix(views), matrix(consensus), *_pair_rule(pairs, floor), statistics.data_ptr())
    return (LOSS_KINDS.index(kind), *sizes, temperature, *tensors)


def loss_gradients(grad: Tensor, results: tuple[Tensor, Tensor, Tensor]) -> tuple[object, ...]:
    return (grad.data_ptr(), *map(matrix, results))


def statistics_height(views: Tensor, kind: str) -> int:
    return 6 if kind in CROSS_ENTROPIES else 2 * views.shape[0]


def empty_loss_results(views: Tensor, kind: str, rows: int) -> tuple[Tensor, Tensor]:
    """Allocate the losses, and the statistics that the backward pass needs."""
    return (
        views.new_empty(rows, dtype=torch.float32),
        views.new_empty((statistics_height(views, kind), rows), dtype=torch.float32),
    )


def empty_loss_gradients(
    views: Tensor,
    consensus: Tensor,
    S: Tensor | None,
    needs: list[bool],
    room_for: Callable[[Tensor], Tensor] = lambda x: x.new_empty(x.shape),
) -> tuple[Tensor, Tensor, Tensor]:
    """Allocate a contiguous tensor for each gradient that is needed, and an empty tensor for the others."""
    return (
        room_for(views) if needs[0] else views.new_empty(0),
        room_for(consensus) if needs[1] else views.new_empty(0),
        room_for(S) if S is not None and needs[2] else views.new_empty(0),
    )
