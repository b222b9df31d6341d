"""The training loop: phases of steps, with history, progress, checkpoints and a watch for NaN."""

import math
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor, nn
from tqdm import tqdm

from .adam import Adam
from .history import History
from .randomness import derived_seed, seed_torch
from .run import Run

_STEPS_PER_ENTRY = 10
_STEPS_BETWEEN_SWEEPS = 100  # any more, and a moment could decay from negligible to denormal


@dataclass(frozen=True)
class Phase:
    name: str
    steps: int
    # Takes the step's number within the phase, updates the parameters, and returns "loss" and its terms.
    # It may use torch's global generator, which is seeded for each step and rank.
    step: Callable[[int], dict[str, Tensor]]


class Trainer(Protocol):
    """A method's side of training. All that changes between steps must be in `state` or `optimizers`."""

    @property
    def state(self) -> nn.Module: ...

    @property
    def optimizers(self) -> Sequence[Adam]: ...

    @property
    def phases(self) -> Sequence[Phase]: ...

    def explain_non_finite(self, terms: dict[str, float], step: int) -> str:
        """The likely cause and its cure, given the first bad step's terms and its number, from 1."""


def train(trainer: Trainer, run: Run) -> History:
    checkpoints, history, done = run.checkpoints, History(), 0
    if checkpoints and checkpoints.start:
        history, done = checkpoints.start.restore(trainer.state, trainer.optimizers), checkpoints.start.step
        checkpoints.start = None  # as large as the model and its optimizer together
    total = sum(phase.steps for phase in trainer.phases)
    hidden = None if run.verbose and run.rank == 0 else True  # None: hidden unless stderr is a terminal
    with (
        tqdm(total=total, initial=done, unit="step", disable=hidden, leave=False) as progress,
        _deferred_interrupt(enabled=checkpoints is not None) as interrupted,
    ):
        for step, phase, index in _steps_after(done, trainer.phases):
            seed_torch(derived_seed(run.seed, "step", step, run.rank), run.device)
            history.record(phase.step(index))
            if step % _STEPS_BETWEEN_SWEEPS == 0:
                for optimizer in trainer.optimizers:
                    optimizer.zero_negligible_moments()
            if (index + 1) % _STEPS_PER_ENTRY == 0 or index + 1 == phase.steps:
                _check_finite(history, step, trainer)
                loss = history.end_stretch(step, phase.name)["loss"]
                progress.set_description(phase.name, refresh=False)
                progress.set_postfix(loss=f"{loss:.4g}", refresh=False)
            progress.update()
            stopping = interrupted.is_set()
            if checkpoints and (stopping or checkpoints.is_due or step == total):
                _check_finite(history, step, trainer)
                checkpoints.write(step, trainer.state, trainer.optimizers, history)
            if stopping:
                break
    if interrupted.is_set():
        raise KeyboardInterrupt
    return history


def _steps_after(done: int, phases: Sequence[Phase]) -> Iterator[tuple[int, Phase, int]]:
    """Each remaining step's number in the run, from 1, its phase, and its number in the phase, from 0."""
    before = 0
    for phase in phases:
        for index in range(max(0, done - before), phase.steps):
            yield before + index + 1, phase, index
        before += phase.steps


def _check_finite(history: History, last_step: int, trainer: Trainer) -> None:
    steps = history.read()
    for step, terms in enumerate(steps, start=last_step - len(steps) + 1):
        if not all(map(math.isfinite, terms.values())):
            values = ", ".join(f"{name} = {value:.4g}" for name, value in terms.items())
            raise FloatingPointError(
                f"The loss is not finite at step {step} ({values}). {trainer.explain_non_finite(terms, step)}"
            )


@contextmanager
def _deferred_interrupt(*, enabled: bool) -> Iterator[threading.Event]:
    """Turn a first Ctrl-C into a flag, so that the step ends and can be saved. A second one stops at once."""
    interrupted = threading.Event()
    usual = signal.default_int_handler
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not (enabled and in_main_thread and signal.getsignal(signal.SIGINT) is usual):
        yield interrupted
        return

    def defer(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, usual)

    signal.signal(signal.SIGINT, defer)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, usual)
