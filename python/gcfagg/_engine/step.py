"""One training step in torch: the loss, its gradient, and Adam's update."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .adam import Adam, descend
from .objective import Objective


class Step:
    """A training step. Each call updates the parameters, the optimizers and the step counter in place.

    It reads only tensors on the device, uses no global random generator, and never synchronises with the
    device. That is what lets a CUDA graph replay it.
    """

    def __init__(
        self, objective: Objective, optimizers: Sequence[Adam], steps: int, *, decay_share: float = 0.0
    ) -> None:
        self.objective, self.optimizers, self.steps = objective, optimizers, steps
        self.full_rate, self.decay_steps = objective.network.settings.learning_rate, decay_share * steps
        self.counter = torch.zeros((), dtype=torch.int64, device=optimizers[0].values.device)

    def __call__(self) -> dict[str, Tensor]:
        terms = self.objective(self.counter)
        loss = torch.stack(list(terms.values())).sum()
        descend(loss, self.optimizers, self.learning_rate(), self.objective.group)
        self.counter += 1
        return {name: value.detach() for name, value in {"loss": loss, **terms}.items()}

    def learning_rate(self, counter: Tensor | None = None) -> Tensor:
        """Constant, then decaying linearly to 0 over the last `decay_steps`."""
        left = (self.steps - (self.counter if counter is None else counter)).float()
        return self.full_rate * (left / left.clamp(min=self.decay_steps))
