"""The kernels under ThreadSanitizer, AddressSanitizer and UBSan, and proof that those can fail."""

import subprocess
import sys
from pathlib import Path

import host_build
import pytest

from buildtools.compile import host_compiler

RUNTIMES = {"thread": "libtsan.so", "address": "libasan.so"}


def library(name):
    return subprocess.check_output([*host_compiler(), f"-print-file-name={name}"], text=True).strip()


def run_workout(sanitizer, mutation=None):
    module = host_build.build(sanitizer, mutation)
    command = [
        "env",
        f"LD_PRELOAD={library(RUNTIMES[sanitizer])} {library('libstdc++.so')}",
        "ASAN_OPTIONS=detect_leaks=0",  # Python frees little at exit
        "TSAN_OPTIONS=halt_on_error=1",
        "OMP_NUM_THREADS=1",  # torch's own threads are not under test
        "OPENBLAS_NUM_THREADS=1",
        *(sys.executable, Path(__file__).with_name("workout.py"), module),
    ]
    # GCC's sanitizers cannot map their shadow memory under the wide address randomisation of some kernels.
    fixed_addresses = ["setarch", "--addr-no-randomize"]
    if subprocess.run([*fixed_addresses, "true"], capture_output=True).returncode == 0:
        command = [*fixed_addresses, *command]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("sanitizer", RUNTIMES)
def test_the_kernels_are_clean(sanitizer):
    result = run_workout(sanitizer)
    assert (result.returncode, result.stdout) == (0, "workout finished\n"), result.stderr


def test_a_deleted_barrier_is_caught():
    result = run_workout("thread", ("tile_stream.h", "__syncthreads();", ""))
    assert result.returncode != 0
    assert "ThreadSanitizer: data race" in result.stderr
    assert "TileStream" in result.stderr


def test_a_deleted_bounds_check_is_caught():
    # The rows of S are then read past their end. That reaches no result, so only a sanitizer can tell.
    result = run_workout("address", ("window.h", "i < inside ? data[offset]", "has_row ? data[offset]"))
    assert result.returncode != 0
    assert "AddressSanitizer: heap-buffer-overflow" in result.stderr
    assert "window.h" in result.stderr
