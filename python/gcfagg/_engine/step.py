"""One training step, and the ways to take it."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from . import native
from .adam import Adam, descend
from .captured import CapturedSteps, can_capture
from .devices import one_thread
from .history import Terms
from .objective import Objective

# Takes at least one step, and at most as many as it is told, and returns the terms of each.
Stepper = Callable[[int], Sequence[Terms]]

# Up to these, a torch step on the CPU loses more by waking threads for each operation than they give.
_LIGHT_BATCH, _LIGHT_PARAMETERS = 256, 500_000


class Step:
    """A function of the flat parameters, the optimizers' state and a counter, which it updates in place.

    All of those are on the device. It uses no global generator, and does not wait for the device.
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
        """Constant, then falling evenly towards 0 over the last `decay_steps`."""
        left = (self.steps - (self.counter if counter is None else counter)).float()
        return self.full_rate * (left / left.clamp(min=self.decay_steps))


def stepper(step: Step) -> Stepper:
    """The fastest way that serves this step."""
    if can_capture(step):
        return CapturedSteps(step)
    if native.covers(step):
        return native.NativeSteps(step)
    take = one_thread()(step.__call__) if _is_light(step) else step
    return lambda most: [take()]


def _is_light(step: Step) -> bool:
    return (
        step.counter.is_cpu
        and not step.objective.has_own_encoders  # a convolution does much with few parameters
        and step.objective.batches.shuffles.size <= _LIGHT_BATCH
        and sum(len(optimizer.values) for optimizer in step.optimizers) <= _LIGHT_PARAMETERS
    )
