"""A step as one CUDA graph: its hundreds of small kernels are then launched by one call.

The step's batch, noise and dropout are functions of its counter, which the graph itself advances. So each
replay gets fresh random numbers, the very ones that an eager step would.
"""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING

import torch
from torch import Tensor

if TYPE_CHECKING:
    from .step import Step

DEVICE_TYPES = {"cuda"}
# Real steps that come first, as a capture allows no set-up: cuBLAS's handles, the kernels' self-check.
_EAGER_STEPS = 2

_side_stream_lock = threading.Lock()
_failed_graphs: list[torch.cuda.CUDAGraph] = []  # torch's allocator may still point to these


def can_capture(step: "Step") -> bool:
    """A replay runs no Python, so it cannot fetch rows, talk to other ranks, or call the user's code."""
    objective = step.objective
    return (
        step.counter.device.type in DEVICE_TYPES
        and objective.batches.inputs.is_held
        and objective.group is None
        and not objective.runs_users_code
    )


class CapturedSteps:
    """A `Stepper`. Whatever changes the step's tensors between its calls must do so in place."""

    def __init__(self, step: "Step") -> None:
        self._step, self._device = step, step.counter.device
        self._eager_steps_left = _EAGER_STEPS
        self._graph: torch.cuda.CUDAGraph | None = None
        self._names: list[str] = []
        self._terms = torch.empty(0)  # which each replay overwrites

    def __call__(self, most: int) -> list[dict[str, Tensor]]:
        if self._eager_steps_left:
            with _on_the_side_stream(self._device):
                terms = self._step()
                self._eager_steps_left -= 1
                if not self._eager_steps_left:
                    self._capture()
            return [terms]
        if self._graph is None:
            return [self._step()]
        taken = []
        for _ in range(most):
            self._graph.replay()
            taken.append(dict(zip(self._names, self._terms.clone(), strict=True)))
        return taken

    def _capture(self) -> None:
        def step() -> None:
            terms = self._step()
            self._names, self._terms = list(terms), torch.stack(list(terms.values()))

        try:
            torch.cuda.empty_cache()  # the graph has memory of its own, and cannot free any once it has begun
            self._graph = _recorded(step)
        except RuntimeError as error:
            # A failed capture can leave torch's generator unusable, until another one ends well.
            with suppress(RuntimeError):
                _recorded(lambda: self._step.counter.add_(0))
            cause = str(error.__context__ or error).partition("\n")[0]
            warnings.warn(
                f"The training step could not be captured as a CUDA graph ({cause}). "
                "Training goes on without one, more slowly, to the same result.",
                RuntimeWarning,
                stacklevel=1,
            )


def _recorded(work: Callable[[], object]) -> torch.cuda.CUDAGraph:
    """Records `work` without running it. `torch.cuda.graph` would stay on its stream after a failure."""
    graph = torch.cuda.CUDAGraph()
    _failed_graphs.append(graph)
    graph.capture_begin(capture_error_mode="thread_local")  # other threads may go on using the device
    try:
        work()
    finally:
        graph.capture_end()
    _failed_graphs.pop()
    return graph


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """The default stream cannot be captured. One other serves all fits, as cuBLAS keeps memory for each."""
    return torch.cuda.Stream(device)


@contextmanager
def _on_the_side_stream(device: torch.device) -> Iterator[None]:
    callers, side = torch.cuda.current_stream(device), _side_stream(device)
    with _side_stream_lock:
        side.wait_stream(callers)
        with torch.cuda.stream(side):
            yield
        callers.wait_stream(side)
