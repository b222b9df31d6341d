"""Differentiable gathers, for a batch whose rows are shared among the ranks of a process group."""

import zlib
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from ._passes import without_autocast

Group = Any  # a torch.distributed.ProcessGroup, a name that some builds of torch lack


class Shares:
    """How many rows of `x` each rank owns. The constructor is a collective call."""

    def __init__(self, x: Tensor, group: Group) -> None:
        if not (dist.is_available() and isinstance(group, dist.ProcessGroup)):
            raise TypeError(
                f"group must be a process group, such as torch.distributed.group.WORLD, not {group!r}"
            )
        row = f"{x.dtype} {list(x.shape[1:])}"
        own = torch.tensor([x.shape[0], zlib.crc32(row.encode())], device=x.device)
        sizes = [torch.empty_like(own) for _ in range(dist.get_world_size(group))]
        dist.all_gather(sizes, own, group=group)
        self.counts, row_kinds = torch.stack(sizes).T.tolist()
        # Every rank sees the same sizes, so all raise together and none is left waiting.
        if len(set(row_kinds)) > 1:
            raise ValueError(f"the ranks' rows differ in width or dtype: this rank's are {row}")
        self.group = group
        self.first_row = sum(self.counts[: dist.get_rank(group)])
        self.rows = x.shape[0]

    def gather(self, x: Tensor) -> Tensor:
        return _Gather.apply(x, self)


class Alone:
    """The `Shares` of a process that has no group."""

    first_row = 0

    def gather(self, x: Tensor) -> Tensor:
        return x


def shares_of(x: Tensor, group: Group) -> Shares | Alone:
    return Alone() if group is None else Shares(x, group)


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, shares: Shares) -> Tensor:
        ctx.shares = shares
        padded = x.new_zeros((max(shares.counts), *x.shape[1:]))  # gloo gathers only equal sizes
        padded[: shares.rows] = x
        parts = [torch.empty_like(padded) for _ in shares.counts]
        dist.all_gather(parts, padded, group=shares.group)
        with without_autocast(x):  # under autocast, `cat` rejects the other half-precision dtype
            return torch.cat([part[:count] for part, count in zip(parts, shares.counts, strict=True)])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _SumToOwners.apply(grad, ctx.shares), None


class _SumToOwners(torch.autograd.Function):
    """The transpose of `_Gather`; each is the other's backward pass."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, shares: Shares) -> Tensor:
        ctx.shares = shares
        total = x.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total, group=shares.group)
        return total.narrow(0, shares.first_row, shares.rows).clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return ctx.shares.gather(grad), None


def gather_rows(x: Tensor, group: Group) -> Tensor:
    """A differentiable all-gather of rows. A row's owner gets its gradient, summed over the ranks.

    Args:
        x: This rank's rows, [m, ...]. Ranks may have different numbers of them.
        group: The process group.

    Returns:
        Every rank's rows in rank order, [n, ...], where n is the sum of their m.

    Examples:
        >>> import torch
        >>> from gcfagg_ext import gather_rows
        >>> import torch.distributed as dist
        >>> dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)  # or use torchrun
        >>> gather_rows(torch.ones(3, 2), dist.group.WORLD).shape
        torch.Size([3, 2])
        >>> dist.destroy_process_group()
    """
    if not isinstance(x, Tensor) or x.ndim == 0:
        raise TypeError("x must be a tensor with at least one dimension")
    return Shares(x, group).gather(x)
