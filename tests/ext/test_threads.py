"""The CPU kernels borrow torch's threads."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from gcfagg_ext import _threads

PROGRAM = """
import json, os, signal, threading, time
from concurrent.futures import ThreadPoolExecutor
import psutil, torch
import conftest  # which chooses the build
from cases import loss_inputs
from gcfagg_ext import _cpu, sgcl_loss

signal.alarm(120)
torch.set_num_threads(3)
views, consensus, _ = loss_inputs(1500, 64)

def losses():
    return sgcl_loss(views, consensus, None, reduction="none")

def share_of_other_threads():
    own, total = time.thread_time(), time.process_time()
    for _ in range(10):
        losses()
    return 1 - (time.thread_time() - own) / (time.process_time() - total)

def repeats():
    return all(torch.equal(losses(), first) for _ in range(3))

torch.ones(2**20).add_(1)
before, first = psutil.Process().num_threads(), losses()
found = {"new threads": psutil.Process().num_threads() - before, "share": share_of_other_threads()}

with ThreadPoolExecutor(4) as callers:
    found["concurrent"] = all(callers.map(lambda _: repeats(), range(4)))

torch.set_num_threads(1)
expected = {1: losses(), 3: first}
torch.set_num_threads(3)
losses()
if not (child := os.fork()):
    signal.alarm(60)
    threads = torch.get_num_threads()
    torch.ones(2**20).add_(1)
    works = torch.equal(losses(), expected[threads]) and (threads == 1 or share_of_other_threads() > 0.4)
    os._exit(threads if works else 0)
found["child's threads"], found["parent"] = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), repeats()

called = threading.Event()  # by a thread whose team is still there at exit
threading.Thread(target=lambda: (losses(), called.set(), time.sleep(600)), daemon=True).start()
called.wait()

_cpu.module.use_openmp(0, 0, 0)
found["same alone"], found["share alone"] = repeats(), share_of_other_threads()
print(json.dumps(found))
"""


# LLVM's library cannot restart its threads after a fork once scikit-learn has set KMP_INIT_AT_FORK=FALSE.
# GNU's can since GCC 9.
RESTARTS = [hasattr(_threads._openmp, "omp_pause_resource_all")] if _threads._openmp else [True, False]


@pytest.fixture(scope="module", params=RESTARTS)
def restarts(request):
    return request.param


@pytest.fixture(scope="module")
def found(restarts):
    """Idle threads must sleep, or their spinning would count as work. The process must also end cleanly."""
    environment = os.environ | {"OMP_WAIT_POLICY": "passive", "OPENBLAS_NUM_THREADS": "1"}
    environment |= {"OMP_NUM_THREADS": "3", "KMP_INIT_AT_FORK": str(restarts).upper()}
    command = [sys.executable, "-c", PROGRAM]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parent, env=environment))


def test_torchs_threads_share_the_work_and_no_others_are_started(found):
    assert found["share"] > 0.4
    assert found["new threads"] == 0


def test_without_openmp_one_thread_gives_the_same_bits(found):
    assert found["share alone"] < 0.2
    assert found["same alone"]


def test_concurrent_callers_get_the_same_bits(found):
    assert found["concurrent"]


def test_after_a_fork_both_sides_get_the_same_bits(found, restarts):
    assert (found["child's threads"], found["parent"]) == (3 if restarts else 1, True)
