"""Lends torch's threads to the kernels, and mends the habits of the libraries that run them.

GNU OpenMP's idle threads spin for milliseconds, on cores that another process may need. And after a fork it
waits for threads that the child does not have. So does LLVM's, once scikit-learn has been imported.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

_PAUSE_SOFTLY = 1  # omp_pause_soft
_MOST_CORES_PER_THREAD = 8  # with more, there are cores enough to spin on
_ENTRY_POINTS = ("GOMP_parallel", "omp_get_thread_num", "omp_get_num_threads")  # as in csrc/cpu/team.h


def _torchs_openmp() -> ctypes.CDLL | None:
    """Where torch's own calls to OpenMP lead, whatever that library's file is named."""
    places = [ctypes.CDLL(torch._C.__file__)]  # which also searches all that it depends on
    if sys.platform == "linux":  # where a global symbol comes first, such as a preloaded library's
        places.insert(0, ctypes.CDLL(None))
    return next((each for each in places if all(hasattr(each, name) for name in _ENTRY_POINTS)), None)


_library = _torchs_openmp()
available = _library is not None
_openmp = _library if sys.platform == "linux" and not hasattr(_library, "__kmpc_fork_call") else None  # GNU's


def lend_to(module: Any) -> None:
    """Lets a build of the CPU kernels run on torch's threads."""
    if _library is not None:
        module.use_openmp(*(ctypes.cast(_library[name], ctypes.c_void_p).value for name in _ENTRY_POINTS))


def settle_vector_maths() -> None:
    """MKL picks its exp, log and sqrt at the first call of any. Threads that race there lose four digits.

    See https://github.com/pytorch/pytorch/issues/188792.
    """
    torch.ones(1, dtype=torch.float32, device="cpu").exp()


def survive_forks() -> None:
    """Ends GNU OpenMP's threads before a fork, so that each side starts its own when it next needs them."""
    if _library is None:
        return
    if pause := getattr(_openmp, "omp_pause_resource_all", None):
        os.register_at_fork(before=lambda: pause(_PAUSE_SOFTLY))
    else:
        os.register_at_fork(after_in_child=_do_without_lost_threads)


def _do_without_lost_threads() -> None:
    """LLVM's and Intel's libraries restart theirs, unless this variable, which scikit-learn sets, forbids it.

    GNU's from before GCC 9 has no way to.
    """
    restarts = os.environ.get("KMP_INIT_AT_FORK", "true").lower() in {"1", "true", "yes", "on"}
    if _openmp is not None or not restarts:
        torch.set_num_threads(1)


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Within this, idle OpenMP threads sleep after microseconds.

    Their patience cannot be set once torch is imported. But it is short while OpenMP has more threads than
    there are cores (see GOMP_SPINCOUNT in its manual), so a second team of that size is kept asleep.
    """
    threads = torch.get_num_threads()
    if _openmp is None or threads == 1 or len(os.sched_getaffinity(0)) > _MOST_CORES_PER_THREAD * threads:
        yield
        return
    openmp, started, done = _openmp, threading.Event(), threading.Event()

    def keep_a_team() -> None:  # which ends when this thread does
        openmp.GOMP_parallel(openmp.omp_get_thread_num, None, openmp.omp_get_num_procs() + 1, 0)
        started.set()
        done.wait()

    keeper = threading.Thread(target=keep_a_team, name="gcfagg-idle-team", daemon=True)
    keeper.start()
    try:
        started.wait()
        yield
    finally:
        done.set()
        keeper.join()
