import importlib.util
import os

import pytest
import torch

from gcfagg_ext import _cpu, _cpu_memory, backend

os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # for deterministic mode


def _instruction_sets():
    module = _cpu.module
    if path := os.environ.get("GCFAGG_TEST_CPU_MODULE"):  # the build of tests/sanitizers
        spec = importlib.util.spec_from_file_location("_cpu_kernels", path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    assert module, _cpu.obstacle(torch.device("cpu"))
    return {name: kernels for name, kernels in module.instruction_sets().items() if kernels is not None}


INSTRUCTION_SETS = _instruction_sets()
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
