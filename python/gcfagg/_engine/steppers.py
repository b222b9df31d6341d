"""The choice of how to run a training step: as a CUDA graph, as a native CPU program, or in eager torch."""

from collections.abc import Callable, Sequence

from . import native
from .captured import CapturedSteps, can_capture
from .devices import one_thread
from .history import Terms
from .step import Step

# Takes between one step and the given number of steps, and returns each step's loss terms.
Stepper = Callable[[int], Sequence[Terms]]

# Up to these sizes, an eager step on the CPU is faster on one thread than on several.
_LIGHT_BATCH, _LIGHT_PARAMETERS = 256, 500_000


def stepper(step: Step) -> Stepper:
    """The fastest stepper that supports this step."""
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
