"""As near to macOS as Linux comes: a build by clang without OpenMP, run on LLVM's OpenMP library."""

import ctypes
import subprocess
import sys

import pytest

from buildtools import cpu
from gcfagg_ext import _threads

LLVM_OPENMP = "libomp.so.5"  # preloaded, it takes torch's calls too


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clang")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CXX", "clang++")
        patch.setenv("GCFAGG_WERROR", "1")
        cpu.build(folder / "_cpu_kernels.so", folder)
    return folder / "_cpu_kernels.so"


def test_the_kernel_cases_pass_on_llvms_threads(module, run_pytest, kernel_cases):
    result = run_pytest(module, *kernel_cases, "tests/ext/test_threads.py", LD_PRELOAD=LLVM_OPENMP)
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-3000:]
    assert "cannot be preloaded" not in result.stderr


def test_the_module_links_no_openmp(module):
    needed = subprocess.check_output(["readelf", "--dynamic", module], text=True)
    assert "libc.so" in needed
    assert "omp" not in needed


def test_the_search_used_on_macos_finds_torchs_openmp(monkeypatch):
    def address(library):
        return ctypes.cast(library.GOMP_parallel, ctypes.c_void_p).value

    expected = address(ctypes.CDLL(None))
    monkeypatch.setattr(sys, "platform", "darwin")
    assert address(_threads._torchs_openmp()) == expected
