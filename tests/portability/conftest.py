import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def kernel_cases():
    """The files that test compiled CPU code."""
    return sorted(ROOT.glob("tests/ext/test_kernel_*.py"))


@pytest.fixture(scope="session")
def run_pytest():
    """Runs tests on another build of the CPU kernels, which tests/ext/conftest.py swaps in."""

    def run(module, *words, **variables):
        variables |= {"GCFAGG_TEST_CPU_MODULE": str(module), "CUDA_VISIBLE_DEVICES": ""}
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *words]
        return subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True)

    return run
