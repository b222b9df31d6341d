"""The forward and backward pass of S and of a loss, over a range of rows, by kernel or by formula.

The dense and the streamed autograd Functions are both assembled from these.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad

from . import _formulas, _library

Gradients = Sequence[Tensor | None]


def without_autocast(like: Tensor) -> AbstractContextManager[Any]:
    """Autocast would round the float32 products inside an operation."""
    kind = like.device.type
    active = kind != "meta" and torch.is_autocast_enabled(kind)
    return torch.autocast(kind, enabled=False) if active else nullcontext()


def is_differentiated(grad: Tensor) -> bool:
    """Whether this backward pass will itself be differentiated, which only the formulas allow."""
    return torch.is_grad_enabled() or forward_ad.unpack_dual(grad).tangent is not None


def _formula_gradients(formula: Callable[..., Tensor], grad: Tensor, *inputs: Tensor) -> Gradients:
    return torch.func.vjp(formula, *inputs)[1](grad)


def _only(needs: Sequence[bool], gradients: Gradients) -> Gradients:
    return [gradients[index] if needed else None for index, needed in enumerate(needs)]


class StructurePass(NamedTuple):
    """The rows of S that start at the global row `first_row`."""

    native: bool
    scale: float
    dropout_p: float
    first_row: int

    def formula(self, q: Tensor, k: Tensor, seed: Tensor | None, rows: Tensor | None = None) -> Tensor:
        """S in plain torch. If q's rows are not consecutive, `rows` gives their offsets from `first_row`."""
        rows = torch.arange(q.shape[0], device=q.device) if rows is None else rows
        return _formulas.structure(q, k, seed, self.scale, self.dropout_p, rows + self.first_row)

    def forward(self, q: Tensor, k: Tensor, seed: Tensor | None) -> tuple[Tensor, Tensor]:
        """Returns S, and the values from before dropout that `backward` needs."""
        if self.native:
            return _library.structure_forward(q, k, seed, self.scale, self.dropout_p, self.first_row)
        return self.formula(q, k, seed), q.new_empty(0)

    def backward(
        self,
        grad: Tensor,
        q: Tensor,
        k: Tensor,
        seed: Tensor | None,
        S: Tensor,
        dropped: Tensor,
        needs: Sequence[bool],
    ) -> Gradients:
        if not self.native or is_differentiated(grad):
            return _only(needs, _formula_gradients(lambda q, k: self.formula(q, k, seed), grad, q, k))
        dropped = S if seed is None else dropped
        return _only(needs, _library.structure_backward(grad, q, k, S, dropped, self.scale, list(needs)))


class AffinityPass(NamedTuple):
    """A `StructurePass` for an S that comes from factors or, without a floor, from labels.

    These are the panels that `aggregate`, the fallback and the factors' own gradient need. The loss kernels
    compute such an S for themselves.
    """

    native: bool
    floor: float | None
    dtype: torch.dtype
    first_row: int

    def formula(self, q: Tensor, k: Tensor, seed: Tensor | None, rows: Tensor | None = None) -> Tensor:
        return _formulas.affinity(q, k, self.floor).to(self.dtype)

    def forward(self, q: Tensor, k: Tensor, seed: Tensor | None) -> tuple[Tensor, Tensor]:
        return self.formula(q, k, seed), q.new_empty(0)

    def backward(
        self,
        grad: Tensor,
        q: Tensor,
        k: Tensor,
        seed: Tensor | None,
        S: Tensor,
        _: Tensor,
        needs: Sequence[bool],
    ) -> Gradients:
        return _only(needs, _formula_gradients(lambda q, k: self.formula(q, k, seed), grad, q, k))


class LossPass(NamedTuple):
    """The losses of the samples in [first_row, first_row + rows), or their mean. See `_formulas.losses`."""

    native: bool
    kind: str
    temperature: float
    first_row: int
    rows: int
    mean: bool = False
    floor: float | None = None

    def formula(self, views: Tensor, consensus: Tensor, pairs: Tensor | None = None) -> Tensor:
        with without_autocast(views):
            losses = _formulas.losses(
                views, consensus, pairs, self.kind, self.temperature, self.first_row, self.rows, self.floor
            )
        return losses.mean() if self.mean else losses

    def forward(self, views: Tensor, consensus: Tensor, pairs: Tensor | None) -> tuple[Tensor, Tensor]:
        """The losses, and the statistics that `backward` needs, with a column for each sample."""
        if self.native:
            return _library.loss_forward(views, consensus, pairs, *self[1:])
        return self.formula(views, consensus, pairs), views.new_empty((0, self.rows))

    def backward(
        self,
        grad: Tensor,
        views: Tensor,
        consensus: Tensor,
        pairs: Tensor | None,
        statistics: Tensor,
        needs: Sequence[bool],
    ) -> Gradients:
        if not self.native or is_differentiated(grad):
            with without_autocast(grad):
                if pairs is not None and needs[2]:
                    return _only(needs, _formula_gradients(self.formula, grad, views, consensus, pairs))
                formula = partial(self.formula, pairs=pairs)
                return _only(needs, _formula_gradients(formula, grad, views, consensus))
        settings = (self.kind, self.temperature, self.first_row, list(needs), self.floor)
        return _only(needs, _library.loss_backward(grad, views, consensus, pairs, statistics, *settings))
