import json
import os
import subprocess
import sys

import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from gcfagg._engine.devices import working_on
from gcfagg_ext import _threads

PROGRAM = """
import json, os, signal, time
import numpy as np, torch
import gcfagg
from gcfagg._engine.devices import working_on

torch.set_num_threads(2)
views = list(np.random.default_rng(0).normal(size=(2, 300, 8)) + 5 * (np.arange(300) % 2)[:, None])

def fit():
    return gcfagg.GCFAgg(2, device="cpu", random_state=0, settings={"steps": 3}).fit_transform(views)

def spent_idle():
    spent = 0
    for _ in range(5):
        torch.ones(2**17).add_(1)
        spent -= time.process_time()
        time.sleep(0.02)
        spent += time.process_time()
    return spent

def first_root_is_inexact():
    x = torch.linspace(0, 1, 90_000)
    if not (child := os.fork()):
        # Wakes MKL and both threads, so that they reach the root together.
        x[:40_000].view(200, 200) @ x[:40_000].view(200, 200)
        x + 1
        os._exit(not torch.equal(x.sqrt(), x.sqrt()))
    return os.waitpid(child, 0)[1] != 0

found = {"inexact": sum(first_root_is_inexact() for _ in range(100))}
found["usual"] = spent_idle()
with working_on(torch.device("cpu")):
    found["sharing"] = spent_idle()
first = fit()
if not (child := os.fork()):
    signal.alarm(60)
    torch.ones(2**17).add_(1)
    os._exit(0 if np.allclose(fit(), first, atol=1e-4) else 1)
found["child"] = os.waitpid(child, 0)[1]
found["parent"] = [torch.get_num_threads(), np.array_equal(fit(), first)]
print(json.dumps(found))
"""

pytestmark = pytest.mark.skipif(_threads._openmp is None, reason="only GNU OpenMP needs this")


@pytest.fixture(scope="module")
def found():
    """With no OpenMP variable set. OpenBLAS gets one thread, since its own would count as idle time."""
    environment = {
        name: value for name, value in os.environ.items() if "OMP_" not in name and "MKL_" not in name
    }
    environment["OPENBLAS_NUM_THREADS"] = "1"
    return json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment))


def test_a_process_forked_after_a_fit_on_two_threads_can_fit_and_so_can_its_parent(found):
    assert (found["child"], found["parent"]) == (0, [2, True])


def test_the_first_root_on_two_threads_is_as_exact_as_the_second(found):
    """Left alone, about 1 process in 40 gets it wrong on an Intel processor."""
    assert found["inexact"] == 0


def test_idle_threads_do_not_spin_while_an_estimator_works(found):
    if len(os.sched_getaffinity(0)) not in range(2, 17):
        pytest.skip("with so few cores or so many, spinning is left as it is")
    assert found["sharing"] < found["usual"] / 3


def test_numpys_blas_has_one_thread_while_an_estimator_works():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if "numpy.libs" in each["filepath"]}

    if not threads():
        pytest.skip("this NumPy brings no BLAS of its own")
    with threadpool_limits(2, user_api="blas"):
        with working_on(torch.device("cpu")):
            assert threads() == {1}
        assert threads() == {2}
