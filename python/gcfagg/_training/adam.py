"""torch's fused Adam without `torch.optim.Optimizer`, whose first use spends seconds importing dynamo."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.optim.adam import adam

_NEGLIGIBLE_MOMENT = 1e-30  # still a normal float32 after 100 steps of decay by 0.9


class Adam:
    """Gives the bits of `torch.optim.Adam(parameters, learning_rate, fused=True)`."""

    def __init__(self, parameters: Iterable[Tensor], learning_rate: float) -> None:
        self.parameters = list(parameters)
        self.learning_rate = learning_rate
        self._state: dict[int, dict[str, Tensor]] = {}  # by parameter number, from its first gradient on

    def descend(self, loss: Tensor) -> None:
        self.zero_grad()
        loss.backward()
        self.step()

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self) -> None:
        gradients = {i: each.grad for i, each in enumerate(self.parameters) if each.grad is not None}
        for i in gradients.keys() - self._state.keys():
            self._state[i] = _first_state(self.parameters[i])
        states = [self._state[i] for i in gradients]
        adam(
            params=[self.parameters[i] for i in gradients],
            grads=list(gradients.values()),
            exp_avgs=[state["exp_avg"] for state in states],
            exp_avg_sqs=[state["exp_avg_sq"] for state in states],
            max_exp_avg_sqs=[],
            state_steps=[state["step"] for state in states],
            fused=True,
            lr=self.learning_rate,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
        )

    def zero_negligible_moments(self) -> None:
        """A dead ReLU's moments decay into denormal numbers and stay there, which slows many CPUs."""
        for tensor in self.state_dict().values():
            tensor.copy_(F.hardshrink(tensor, _NEGLIGIBLE_MOMENT))

    def state_dict(self, prefix: str = "") -> dict[str, Tensor]:
        return {f"{prefix}{i}.{key}": state[key] for i, state in self._state.items() for key in state}

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        self._state = {}
        for name, tensor in tensors.items():
            number, key = name.split(".")
            i = int(number)
            self._state.setdefault(i, {})[key] = tensor.to(self.parameters[i].device, copy=True)


def _first_state(parameter: Tensor) -> dict[str, Tensor]:
    return {
        "step": parameter.new_zeros((), dtype=torch.float32),
        "exp_avg": torch.zeros_like(parameter),
        "exp_avg_sq": torch.zeros_like(parameter),
    }
