"""A step as one CUDA graph: its hundreds of small kernels are then launched by one call.

The step's batch, noise and dropout are functions of its counter, which the graph itself advances. So each
replay gets fresh random numbers, the very ones that an eager step would.
"""

from __future__ import annotations

import ctypes
import gc
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import chain

import torch
from torch import Tensor

from .step import Step

DEVICE_TYPES = {"cuda"}
# Warm-up steps. They create cuBLAS's handles and run the kernels' self-check, which a capture forbids.
_EAGER_STEPS = 2

_STREAMS_IN_TORCHS_POOL = 32  # `Stream()` hands them out round-robin, whether or not they are in use

_capture_lock = threading.Lock()  # torch allows one capture at a time
_is_taken: dict[torch.cuda.Stream, bool] = {}  # whether each side stream made so far is in use


def can_capture(step: Step) -> bool:
    """A replay runs no Python, so it cannot fetch rows, talk to other ranks, or call the user's code."""
    objective = step.objective
    return (
        step.counter.device.type in DEVICE_TYPES
        and objective.batches.inputs.is_held
        and objective.group is None
        and not objective.runs_users_code
    )


class CapturedSteps:
    """A `Stepper` that replays a CUDA graph. Between calls, change the step's tensors only in place."""

    def __init__(self, step: Step) -> None:
        self._step, self._device = step, step.counter.device
        self._eager_steps_left = _EAGER_STEPS
        self._graphs: list[torch.cuda.CUDAGraph] = []  # one at most; a list, for the finalizer to share
        self._names: list[str] = []
        self._terms = torch.empty(0)  # the loss terms, which each replay overwrites

    def __call__(self, most: int) -> list[dict[str, Tensor]]:
        if self._eager_steps_left and self._side_stream is not None:
            with _working_on(self._side_stream):
                terms = self._step()
                self._eager_steps_left -= 1
                if not self._eager_steps_left:
                    self._capture()
            return [terms]
        if not self._graphs:
            return [self._step()]
        taken = []
        for _ in range(most):
            self._graphs[0].replay()
            taken.append(dict(zip(self._names, self._terms.clone(), strict=True)))
        return taken

    @cached_property
    def _side_stream(self) -> torch.cuda.Stream | None:
        """The capture stream. Acquired at the first step, when the previous phase has released its own."""
        stream = _take_side_stream(self._device)
        if stream is None:
            _warn_of_eager_steps("other fits hold all of torch's streams")
        else:
            weakref.finalize(self, _give_back, stream, self._graphs).atexit = False
        return stream

    def _capture(self) -> None:
        def step() -> None:
            terms = self._step()
            self._names, self._terms = list(terms), torch.stack(list(terms.values()))

        try:
            torch.cuda.empty_cache()  # the graph has its own pool, and no memory can be freed in a capture
            with _collecting_no_garbage():
                self._graphs.append(_recorded(step, self._device))
        except RuntimeError as error:
            # A failed capture can leave torch's generator unusable, until another capture succeeds.
            with suppress(RuntimeError):
                _recorded(lambda: self._step.counter.add_(0), self._device).reset()
            _warn_of_eager_steps(str(error.__context__ or error).partition("\n")[0])


def _warn_of_eager_steps(cause: str) -> None:
    warnings.warn(
        f"The training step could not be captured as a CUDA graph ({cause}). "
        "Training goes on without one, more slowly, to the same result.",
        RuntimeWarning,
        stacklevel=1,
    )


def _recorded(work: Callable[[], object], device: torch.device) -> torch.cuda.CUDAGraph:
    """Capture `work` without running it. `torch.cuda.graph` would not restore the stream on failure."""
    graph, pool, has_ended = torch.cuda.CUDAGraph(), torch.cuda.graph_pool_handle(), False
    try:
        graph.capture_begin(pool, capture_error_mode="thread_local")  # other threads may use the device
        try:
            work()
        finally:
            graph.capture_end()
            has_ended = True
    except BaseException:
        if has_ended:
            graph.reset()
        else:
            _abandon(graph, pool, device)
        raise
    return graph


def _abandon(graph: torch.cuda.CUDAGraph, pool: tuple[int, int], device: torch.device) -> None:
    """Releases the memory pool of a capture that CUDA has rejected.

    Some versions of torch leave the allocator recording to that pool, which disables `empty_cache` for good.
    Others end the recording, but keep the pool. The newest release it when the graph is destroyed.
    """
    # Leak the graph, even at exit. Its destructor would release the pool twice, or leave the allocator
    # of pinned memory with a dangling pointer.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(graph))
    private = vars(torch._C)
    end = private.get("_cuda_endAllocateToPool") or private.get("_cuda_endAllocateCurrentStreamToPool")
    release = private.get("_cuda_releasePool")
    if end and release:
        for undo in (end, release):
            with suppress(RuntimeError):  # torch has done so already, or did not get that far
                undo(device.index, pool)


def _take_side_stream(device: torch.device) -> torch.cuda.Stream | None:
    """A stream on which no other live graph was captured. The default stream cannot be captured.

    A graph uses its stream's cuBLAS workspace, which torch frees when any graph of that stream is destroyed.
    An earlier fit's stream is preferred to a new one, since older versions of torch never free a workspace.
    """
    with _capture_lock:
        earlier = [stream for stream in _is_taken if stream.device == device]
        new = (torch.cuda.Stream(device) for _ in range(_STREAMS_IN_TORCHS_POOL))
        for stream in chain(earlier, new):
            if not _is_taken.get(stream):
                _is_taken[stream] = True
                return stream
    return None


def _give_back(stream: torch.cuda.Stream, graphs: list[torch.cuda.CUDAGraph]) -> None:
    """Free the graphs and the stream. Takes no lock: the garbage collector may call this under the lock."""
    for graph in graphs:
        graph.reset()
    _is_taken[stream] = False


@contextmanager
def _collecting_no_garbage() -> Iterator[None]:
    """Pause the garbage collector, since destroying an earlier graph would break the current capture."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def _working_on(side: torch.cuda.Stream) -> Iterator[None]:
    callers = torch.cuda.current_stream(side.device)
    with _capture_lock:
        side.wait_stream(callers)
        with torch.cuda.stream(side):
            yield
        callers.wait_stream(side)
