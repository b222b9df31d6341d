"""Adam on flat tensors, without `torch.optim.Optimizer`, whose first use spends seconds importing dynamo."""

from collections.abc import Mapping, Sequence

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn import functional as F
from torch.optim.adam import adam

from .._store.files import within
from ..nn._types import Group

BETAS, EPSILON = (0.9, 0.999), 1e-8
_NEGLIGIBLE_MOMENT = 1e-30  # still a normal float32 after 100 steps of decay by 0.9


class Adam:
    """Adam on one flat tensor, `values`. The given parameters become views of that tensor.

    An update is bitwise equal to that of `torch.optim.Adam([values], fused=True)`.
    """

    def __init__(self, parameters: Mapping[str, Tensor]) -> None:
        self.parameters = dict(parameters)
        self.values = torch.cat([parameter.detach().flatten() for parameter in parameters.values()])
        for parameter, view in zip(parameters.values(), self._views(self.values).values(), strict=True):
            parameter.data = view
        self.gradient, self.first_moment, self.second_moment = (
            torch.zeros_like(self.values) for _ in range(3)
        )
        self.updates = self.values.new_zeros(())

    def update(self, learning_rate: Tensor) -> None:
        adam(
            params=[self.values],
            grads=[self.gradient],
            exp_avgs=[self.first_moment],
            exp_avg_sqs=[self.second_moment],
            max_exp_avg_sqs=[],
            state_steps=[self.updates],
            fused=True,
            lr=learning_rate,
            beta1=BETAS[0],
            beta2=BETAS[1],
            eps=EPSILON,
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
        )

    def zero_negligible_moments(self) -> None:
        """Flush tiny moments to 0. A dead ReLU's would decay into denormals, which slow many CPUs."""
        for moment in (self.first_moment, self.second_moment):
            moment.copy_(F.hardshrink(moment, _NEGLIGIBLE_MOMENT))

    def state(self) -> dict[str, Tensor]:
        """Writable views of the state, by parameter name, so that checkpoints do not depend on order."""
        return (
            within("first_moment", self._views(self.first_moment))
            | within("second_moment", self._views(self.second_moment))
            | within("updates", dict.fromkeys(self.parameters, self.updates))
        )

    def _views(self, flat: Tensor) -> dict[str, Tensor]:
        parts = flat.split([parameter.numel() for parameter in self.parameters.values()])
        return {
            name: part.view_as(like)
            for (name, like), part in zip(self.parameters.items(), parts, strict=True)
        }


def descend(loss: Tensor, optimizers: Sequence[Adam], learning_rate: Tensor, group: Group) -> None:
    """Backpropagate `loss` and take one Adam step, with the gradient averaged over the ranks."""
    parameters = [parameter for optimizer in optimizers for parameter in optimizer.parameters.values()]
    gradients = iter(_gradients(loss, parameters))
    for optimizer in optimizers:
        torch.cat([next(gradients) for _ in optimizer.parameters], out=optimizer.gradient)
        if group is not None:
            dist.all_reduce(optimizer.gradient.div_(group.size()), group=group)
        optimizer.update(learning_rate)


def flat_gradient(loss: Tensor, parameters: Sequence[Tensor], *, create_graph: bool = False) -> Tensor:
    return torch.cat(_gradients(loss, parameters, create_graph))


def _gradients(loss: Tensor, parameters: Sequence[Tensor], create_graph: bool = False) -> list[Tensor]:
    """Each parameter's gradient, flattened. It is zero for a parameter that the loss does not use."""
    found: Sequence[Tensor | None] = [None] * len(parameters)
    if loss.requires_grad:  # not materialize_grads, whose zeros need a gradient in torch 2.6
        found = torch.autograd.grad(loss, parameters, create_graph=create_graph, allow_unused=True)
    pairs = zip(found, parameters, strict=True)
    return [
        like.new_zeros(like.numel()) if gradient is None else gradient.flatten() for gradient, like in pairs
    ]
