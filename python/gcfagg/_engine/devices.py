"""Choosing a device, and working on it."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache

import scipy.linalg  # noqa: F401  # so that its BLAS is loaded when it is looked for
import torch
from threadpoolctl import ThreadpoolController

from gcfagg_ext._threads import sharing_cores

# torch gives a new thread the count that any thread set last, so none may begin while one has lowered it.
_THREAD_COUNT = threading.RLock()


class _ProcessSettings:
    """Sets the default dtype and the BLAS's threads, which all threads share, until the last one leaves."""

    def __init__(self) -> None:
        self.lock, self.users, self.undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self.undo.enter_context(_spinning_blas().limit(limits=1))
                self.undo.callback(torch.set_default_dtype, torch.get_default_dtype())
                torch.set_default_dtype(torch.float32)
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.undo.close()


_PROCESS_SETTINGS = _ProcessSettings()


def resolve_device(name: str | torch.device) -> torch.device:
    """The CPU, or a CUDA device with its index."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = str(name).partition(":")
    if kind == "cpu":
        return torch.device("cpu")
    if kind != "cuda" or not (index == "" or index.isdecimal()):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {name!r}.")
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if int(index or 0) >= count:
        raise ValueError(f"device is '{name}', but torch finds {count} CUDA devices. Use device='cpu'.")
    return torch.device("cuda", int(index) if index else torch.cuda.current_device())


@contextmanager
def working_on(device: torch.device) -> Iterator[None]:
    """Results must not depend on the caller's autocast, default dtype or default device.

    The device becomes the current one, for that is where NCCL exchanges Python objects.
    """
    with _THREAD_COUNT:
        torch.get_num_threads()  # which settles this thread's count
    with (
        _PROCESS_SETTINGS,
        torch.cuda.device(device) if device.type == "cuda" else nullcontext(),
        # Only where needed, since this context slows every call of torch.
        nullcontext() if torch.empty(0).is_cpu else torch.device("cpu"),
        torch.autocast(device.type, enabled=False),
        sharing_cores(),
    ):
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    with _THREAD_COUNT:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


@cache
def _spinning_blas() -> ThreadpoolController:
    """The OpenBLAS of NumPy and SciPy, whose own threads make a decomposition crawl on shared cores."""
    found = ThreadpoolController().select(internal_api="openblas")
    # Where torch has no BLAS of its own, it may need the threads of the system's.
    bundled = [each["filepath"] for each in found.info() if ".libs" in each["filepath"]]
    return found if torch.backends.mkl.is_available() else found.select(filepath=bundled)
