"""Runs the kernels on torch's OpenMP threads, and works around problems in OpenMP runtimes and MKL.

GNU OpenMP's idle threads spin for milliseconds, on cores that another process may need. After a fork, it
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
_MOST_CORES_PER_THREAD = 8  # with more cores per thread, spinning is harmless
_ENTRY_POINTS = ("GOMP_parallel", "omp_get_thread_num", "omp_get_num_threads")  # as in csrc/cpu/team.h


def _torchs_openmp() -> ctypes.CDLL | None:
    """The OpenMP runtime that torch's own calls resolve to, whatever its file is named."""
    places = [ctypes.CDLL(torch._C.__file__)]  # symbol lookup also searches its dependencies
    if sys.platform == "linux":  # global symbols, such as a preloaded library's, take precedence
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
    """Makes MKL initialise its vector maths on a single thread.

    MKL picks its exp, log and sqrt at the first call of any of them, and threads that race there can get only
    four correct digits. See https://github.com/pytorch/pytorch/issues/188792.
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
    """Limits a forked child to one thread, unless its OpenMP runtime restarts its threads.

    LLVM's and Intel's runtimes do, unless KMP_INIT_AT_FORK, which scikit-learn sets, forbids it. GNU's from
    before GCC 9 cannot.
    """
    restarts = os.environ.get("KMP_INIT_AT_FORK", "true").lower() in {"1", "true", "yes", "on"}
    if _openmp is not None or not restarts:
        torch.set_num_threads(1)


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Within this context, idle OpenMP threads spin for only microseconds before they sleep.

    The spin count cannot be set once torch is imported. But GNU OpenMP lowers it while it has more threads
    than there are cores (see GOMP_SPINCOUNT in its manual), so a second team of that size is kept asleep.
    """
    threads = torch.get_num_threads()
    if _openmp is None or threads == 1 or len(os.sched_getaffinity(0)) > _MOST_CORES_PER_THREAD * threads:
        yield
        return
    openmp, started, done = _openmp, threading.Event(), threading.Event()

    def keep_a_team() -> None:  # the team ends when this thread does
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
