"""Autograd Functions over the kernels, for an S that is stored, computed inside the kernel, or absent."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ._passes import LossPass, StructurePass, without_autocast
from ._tracing import opaque, transforms_may_be_active


class DenseStructure(torch.autograd.Function):
    @staticmethod
    def forward(q: Tensor, k: Tensor, seed: Tensor | None, plan: StructurePass) -> tuple[Tensor, Tensor]:
        return plan.forward(q, k, seed)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
        *tensors, ctx.plan = inputs
        ctx.save_for_backward(*tensors, *output)
        ctx.mark_non_differentiable(output[1])
        ctx.set_materialize_grads(False)  # or autograd would fill n × n zeros for the second output

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
        if grad is None:
            return None, None, None, None
        with without_autocast(grad):
            return *ctx.plan.backward(grad, *ctx.saved_tensors, ctx.needs_input_grad[:2]), None, None


class DenseLosses(torch.autograd.Function):
    @staticmethod
    def forward(
        views: Tensor, consensus: Tensor, pairs: Tensor | None, plan: LossPass
    ) -> tuple[Tensor, Tensor]:
        return plan.forward(views, consensus, pairs)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
        *tensors, ctx.plan = inputs
        ctx.save_for_backward(*tensors, output[1])
        ctx.mark_non_differentiable(output[1])
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
        if grad is None:
            return None, None, None, None
        return *ctx.plan.backward(grad, *ctx.saved_tensors, ctx.needs_input_grad[:3]), None


def _quick_apply(function: Any) -> Callable[..., Any]:
    """A `function.apply` with less overhead.

    torch inspects the arguments on each call of a Function that has `setup_context`, which is noticeable on a
    small batch. Only torch.func needs that form, so other calls use an equivalent Function without it.
    """

    def forward(ctx: Any, *inputs: Any) -> Any:
        output = function.forward(*inputs)
        function.setup_context(ctx, inputs, output)
        return output

    methods = {"forward": staticmethod(forward), "backward": staticmethod(function.backward)}
    twin = type(function)(function.__name__, (torch.autograd.Function,), methods)
    return lambda *inputs: (function if transforms_may_be_active() else twin).apply(*inputs)


_apply_structure = _quick_apply(DenseStructure)
_apply_losses = _quick_apply(DenseLosses)


@opaque
def dense_structure(q: Tensor, k: Tensor, seed: Tensor | None, plan: tuple[Any, ...]) -> Tensor:
    return _apply_structure(q, k, seed, StructurePass(*plan))[0]


@opaque
def dense_losses(views: Tensor, consensus: Tensor, pairs: Tensor | None, plan: tuple[Any, ...]) -> Tensor:
    return _apply_losses(views, consensus, pairs, LossPass(*plan))[0]
