"""The training loop: phases of steps, with history, progress, checkpoints and a check for NaN losses."""

import math
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from tqdm import tqdm

from .checkpoint import Checkpoints
from .history import History
from .run import Run
from .step import Step
from .steppers import stepper

_STEPS_PER_ENTRY = 10
_STEPS_BETWEEN_SWEEPS = 100  # between flushes of Adam's tiny moments. With more, they could go denormal


class Chore(NamedTuple):
    """A callback that runs before steps 0, `every`, 2 × `every`... of a phase, and gets that number."""

    every: int
    do: Callable[[int], object]


@dataclass(frozen=True)
class Phase:
    name: str
    step: Step
    chores: Sequence[Chore] = ()
    begin: Callable[[], object] = lambda: None  # called when the phase starts or is resumed


# Explains a loss that is not finite, given that step's terms and its number, counted from 1.
Diagnosis = Callable[[dict[str, float], int], str]


def train(
    phases: Sequence[Phase], run: Run, diagnose: Diagnosis, checkpoints: Checkpoints | None = None
) -> History:
    done, history = checkpoints.start if checkpoints else (0, History())
    total = sum(phase.step.steps for phase in phases)
    hidden = None if run.verbose and run.rank == 0 else True  # None: hidden unless stderr is a terminal
    longest_call = 1 if checkpoints and not checkpoints.seconds else _STEPS_PER_ENTRY
    with (
        tqdm(total=total, initial=done, unit="step", disable=hidden, leave=False) as progress,
        _deferred_interrupt(enabled=checkpoints is not None) as interrupted,
    ):
        for phase, index, taken in _take_steps(phases, done, history, longest_call):
            done += taken
            if index % _STEPS_PER_ENTRY == 0 or index == phase.step.steps:
                _check_finite(history, done, diagnose)
                loss = history.end_stretch(done, phase.name)["loss"]
                progress.set_description(phase.name, refresh=False)
                progress.set_postfix(loss=f"{loss:.4g}", refresh=False)
            progress.update(taken)
            stopping = interrupted.is_set()
            if checkpoints and (stopping or checkpoints.is_due or done == total):
                _check_finite(history, done, diagnose)
                checkpoints.write(done, history)
            if stopping:
                break
    if interrupted.is_set():
        raise KeyboardInterrupt
    return history


def _take_steps(
    phases: Sequence[Phase], done: int, history: History, longest_call: int
) -> Iterator[tuple[Phase, int, int]]:
    """Run all steps after the first `done`.

    After each call of a stepper, yields the phase, its number of finished steps, and how many of them are
    new.
    """
    for phase in phases:
        step, index = phase.step, min(done, phase.step.steps)
        done -= index
        if index == step.steps:
            continue
        phase.begin()
        step.counter.fill_(index)
        take = stepper(step)
        while index < step.steps:
            if index % _STEPS_BETWEEN_SWEEPS == 0:
                for optimizer in step.optimizers:
                    optimizer.zero_negligible_moments()
            for chore in phase.chores:
                if index % chore.every == 0:
                    chore.do(index)
            periods = [_STEPS_PER_ENTRY, *(chore.every for chore in phase.chores)]
            taken = take(min(longest_call, step.steps - index, *(every - index % every for every in periods)))
            history.record(taken)
            index += len(taken)
            yield phase, index, len(taken)


def _check_finite(history: History, last_step: int, diagnose: Diagnosis) -> None:
    steps = history.read()
    for step, terms in enumerate(steps, start=last_step - len(steps) + 1):
        if not all(map(math.isfinite, terms.values())):
            values = ", ".join(f"{name} = {value:.4g}" for name, value in terms.items())
            raise FloatingPointError(
                f"The loss is not finite at step {step} ({values}). {diagnose(terms, step)}"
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
