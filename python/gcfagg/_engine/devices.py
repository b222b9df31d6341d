"""Choosing a device, and controlling torch's and BLAS's global settings during a fit."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache

import scipy.linalg  # noqa: F401  # loads SciPy's BLAS, so that threadpoolctl finds it
import torch
from threadpoolctl import ThreadpoolController

from gcfagg_ext._threads import sharing_cores

# A new thread inherits the last `torch.set_num_threads`, so no fit may start while another has lowered it.
_THREAD_COUNT = threading.RLock()


class _ProcessSettings:
    """Sets the default dtype to float32 and OpenBLAS to one thread, until the last concurrent fit ends."""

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
    """Isolate the block from the caller's autocast, default dtype and default device.

    A CUDA `device` becomes the current one, because NCCL exchanges Python objects on the current device.
    """
    with _THREAD_COUNT:
        torch.get_num_threads()  # the first call fixes this thread's count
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


@contextmanager
def single_threaded_workers(count: int) -> Iterator[ThreadPoolExecutor]:
    """A pool whose threads each run torch on one core. On small operations it beats torch's own threads."""
    everyone = threading.Barrier(count)

    def settle(_: int) -> None:
        torch.get_num_threads()
        torch.set_num_threads(1)
        everyone.wait()

    with ThreadPoolExecutor(count) as workers:
        with one_thread():  # on exit, restores the thread count that new threads inherit
            list(workers.map(settle, range(count)))
        yield workers


@cache
def _spinning_blas() -> ThreadpoolController:
    """NumPy's and SciPy's OpenBLAS libraries, whose busy-waiting threads are very slow on shared cores."""
    found = ThreadpoolController().select(internal_api="openblas")
    # Without MKL, torch may rely on the system's OpenBLAS, so limit only the copies bundled in wheels.
    bundled = [each["filepath"] for each in found.info() if ".libs" in each["filepath"]]
    return found if torch.backends.mkl.is_available() else found.select(filepath=bundled)
