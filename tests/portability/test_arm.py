"""The CPU kernels' test cases on a NEON build, under qemu-user. torch and the references run natively.

An emulator on x86 says nothing of speed, nor of Arm's weaker ordering of memory.
"""

import os
import shlex
from pathlib import Path

import pytest

from buildtools import cpu

HERE = Path(__file__).parent
COMPILER = os.environ.get("ARM_CXX", "aarch64-linux-gnu-g++")
PYTHON = HERE.parents[1] / ".venv/arm-python/bin/python3"  # from `make test-arm`
EMULATOR = ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", "/usr/aarch64-linux-gnu"]  # Graviton 2


@pytest.fixture(scope="module")
def run_on_arm(tmp_path_factory, run_pytest):
    folder = tmp_path_factory.mktemp("arm")
    python = shlex.join([*EMULATOR, "-E", f"PYTHONPATH={folder}", str(PYTHON)])

    def run(*words, flags=()):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CXX", COMPILER)
            patch.setenv("GCFAGG_WERROR", "1")
            cpu.build(folder / "_cpu_kernels.so", folder, flags=flags)
        return run_pytest(HERE / "arm_bridge.py", *words, GCFAGG_TEST_ARM_PYTHON=python)

    return run


def test_the_kernel_cases_pass(run_on_arm, kernel_cases):
    result = run_on_arm(*kernel_cases)
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-3000:]


def test_a_wrong_neon_instruction_would_be_caught(run_on_arm, tmp_path):
    header = tmp_path / "subtracts.h"
    header.write_text("#include <arm_neon.h>\n#define vfmaq_f32 vfmsq_f32\n")
    result = run_on_arm("-x", "tests/ext/test_kernel_structure.py", flags=["-O0", "-include", str(header)])
    assert result.returncode == pytest.ExitCode.TESTS_FAILED
    assert "errs by" in result.stdout
