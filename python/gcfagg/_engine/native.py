"""Training steps that run wholly in the CPU kernels, from sampling the batch to Adam's update."""

import torch
from torch import Tensor

from gcfagg_ext import _backend
from gcfagg_ext._tape import Tape

from . import native_objective
from .adam import BETAS, EPSILON, Adam
from .objective import Assignment, Contrast, Reconstruction
from .step import Step

_MOST_STEPS = 16  # in one native call, which Ctrl-C cannot interrupt
_MOST_WORKERS = 8  # a step has too little work for more threads
# A larger step is mostly matrix products, at which torch's BLAS is as fast and can use more threads.
_MOST_PARAMETERS = 2_000_000
_LARGEST_BATCH = 1024
_ADAM_COST = 24  # the cost of updating one parameter, in multiplications


def covers(step: Step) -> bool:
    objective, values = step.objective, [optimizer.values for optimizer in step.optimizers]
    batches = [objective.batches, getattr(objective, "imputed", None)]
    return (
        type(objective) in (Reconstruction, Contrast, Assignment)
        and all(each.is_cpu and each.dtype is torch.float32 for each in values)
        and objective.group is None
        and objective.batches.inputs.is_held
        and not (objective.runs_users_code or objective.stream or objective.network.settings.dropout)
        and not torch.is_autocast_enabled("cpu")
        and sum(map(len, values)) <= _MOST_PARAMETERS
        and max(each.shuffles.size for each in batches if each) <= _LARGEST_BATCH
        and _backend.use_kernels(values[0])
    )


class NativeSteps:
    """A `Stepper` in the CPU kernels. Its bits do not depend on the thread count or the steps per call."""

    def __init__(self, step: Step) -> None:
        self.step = step
        tape = Tape([(optimizer.values, optimizer.gradient) for optimizer in step.optimizers])
        self.program = program = tape.program
        terms = native_objective.terms(tape, step.objective)
        self.names = list(terms)
        self.rates = step.optimizers[0].values.new_zeros(1, _MOST_STEPS)
        self.records = self.rates.new_zeros(_MOST_STEPS, len(terms))
        for column, term in zip(self.records.split(1, dim=1), terms.values(), strict=True):
            program.add("record", [column, term.data], cost=1, units=1)
        tape.backward(list(terms.values()))
        for optimizer in step.optimizers:
            size = len(optimizer.values)
            operands = [each.view(1, -1) for each in (*_state(optimizer), self.rates)]
            program.add(
                "adam", operands, [*BETAS, EPSILON], cost=_ADAM_COST * size, written=(0, 1, 2), units=size
            )
        self.take = program.compiled(min(torch.get_num_threads(), _MOST_WORKERS))

    def __call__(self, most: int) -> list[dict[str, float]]:
        step, first, count = self.step, int(self.step.counter), min(most, _MOST_STEPS)
        self.rates[0] = step.learning_rate(torch.arange(first, first + _MOST_STEPS, device="cpu"))
        self.take(first, count)
        step.counter += count
        for optimizer in step.optimizers:
            optimizer.updates += count
        rows = self.records[:count].tolist()
        return [{"loss": sum(row), **dict(zip(self.names, row, strict=True))} for row in rows]


def _state(optimizer: Adam) -> tuple[Tensor, ...]:
    moments = optimizer.first_moment, optimizer.second_moment
    return optimizer.values, *moments, optimizer.gradient, optimizer.updates
