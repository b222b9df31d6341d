"""Mends the habits of the libraries that run torch's threads and ours.

GNU OpenMP's idle threads spin for milliseconds, on cores that another process may need. And after a fork it
waits for threads that the child does not have. Other OpenMP libraries do neither.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_PAUSE_SOFTLY = 1  # omp_pause_soft
_MOST_CORES_PER_THREAD = 8  # with more, there are cores enough to spin on


def _gnu_openmp() -> ctypes.CDLL | None:
    if sys.platform != "linux":
        return None
    symbols = ctypes.CDLL(None)  # torch makes its library's symbols global
    return symbols if hasattr(symbols, "GOMP_parallel") and not hasattr(symbols, "__kmpc_fork_call") else None


_openmp = _gnu_openmp()


def settle_vector_maths() -> None:
    """MKL picks its exp, log and sqrt at the first call of any. Threads that race there lose four digits.

    See https://github.com/pytorch/pytorch/issues/188792.
    """
    torch.ones(1, dtype=torch.float32, device="cpu").exp()


def survive_forks() -> None:
    """Ends OpenMP's threads before a fork, so that each side starts its own when it next needs them."""
    if _openmp is None:
        return
    if pause := getattr(_openmp, "omp_pause_resource_all", None):
        os.register_at_fork(before=lambda: pause(_PAUSE_SOFTLY))
    else:  # before GCC 9, the child can only do without threads
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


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
