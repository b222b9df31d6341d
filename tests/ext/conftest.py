import importlib.util
import os

import pytest
import torch

from gcfagg_ext import _cpu, _cpu_memory, _threads, backend

os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # for deterministic mode


def _swap_in(path):
    """Another build of the CPU kernels, from tests/sanitizers or tests/portability."""
    spec = importlib.util.spec_from_file_location("_cpu_kernels", path)
    _cpu.module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(_cpu.module)
    _threads.lend_to(_cpu.module)
    _cpu.kernels = next(filter(None, _cpu.module.instruction_sets().values()))


if "GCFAGG_TEST_CPU_MODULE" in os.environ:
    _swap_in(os.environ["GCFAGG_TEST_CPU_MODULE"])
assert _cpu.module, _cpu.obstacle(torch.device("cpu"))

INSTRUCTION_SETS = {name: kernels for name, kernels in _cpu.module.instruction_sets().items() if kernels}
GPUS = ["cuda"] if torch.cuda.is_available() else []


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(params=[*INSTRUCTION_SETS, *GPUS])
def device(request, monkeypatch):
    """Each set of kernels that this machine can run, under backend("native"), on poisoned memory."""
    if request.param in INSTRUCTION_SETS:
        monkeypatch.setattr(_cpu, "kernels", INSTRUCTION_SETS[request.param])
        for limit in ("_LARGEST_RECYCLED_BYTES", "_LARGEST_KEPT_WORKSPACE_BYTES"):
            monkeypatch.setattr(_cpu_memory, limit, 0)  # exact sizes, for the sanitizers
    torch.use_deterministic_algorithms(True)  # which fills each torch.empty with NaN
    with backend("native"):
        yield torch.device("cuda" if request.param == "cuda" else "cpu")
    torch.use_deterministic_algorithms(False)


@pytest.fixture(params=["cpu", *GPUS])
def default_device(request):
    """Each device with its usual kernels, for tests of the layers above them."""
    with backend("native"):
        yield torch.device(request.param)
