"""The CPU kernels' test cases under ASan and UBSan, on each instruction set and on AVX-512's vector width."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from buildtools import cpu
from buildtools.compile import host_compiler

ROOT = Path(__file__).parents[2]
FLAGS = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"  # then its width needs no stand-in


@pytest.fixture(scope="module")
def run_sanitized(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sanitized")
    cpu.build(folder / "_cpu_kernels.so", folder, for_tests=not HAS_AVX512, flags=FLAGS)
    # libstdc++ too, or ASan cannot intercept torch's exceptions.
    runtimes = [
        subprocess.check_output([*host_compiler(), f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    environment = os.environ | {
        "LD_PRELOAD": " ".join(runtimes),
        "ASAN_OPTIONS": "detect_leaks=0",
        "GCFAGG_TEST_CPU_MODULE": str(folder / "_cpu_kernels.so"),
        "CUDA_VISIBLE_DEVICES": "",
        "PYTHONPATH": str(folder),
    }
    return lambda *words: subprocess.run(
        [sys.executable, *words], cwd=ROOT, env=environment, capture_output=True, text=True
    )


def test_the_kernel_cases_are_clean(run_sanitized):
    files = sorted(ROOT.glob("tests/ext/test_kernel_*.py"))
    result = run_sanitized("-m", "pytest", "-v", "--capture=sys", "-p", "no:cacheprovider", *files)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    assert ("[avx512" if HAS_AVX512 else "[avx2_wide") in result.stdout or "[avx2" not in result.stdout


def test_an_overrun_would_be_caught(run_sanitized):
    program = """
import ctypes, _cpu_kernels
one_float_short = ctypes.create_string_buffer(4096)
kernels = _cpu_kernels.instruction_sets()["baseline"]
kernels.structure_forward((1, 1025, 0, 1.0, 0, 0, 1.0), ctypes.addressof(one_float_short), 0, 0, 1)
"""
    assert "heap-buffer-overflow" in run_sanitized("-c", program).stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 has several instruction sets")
def test_an_instruction_set_shares_no_code_with_another(tmp_path):
    unit = cpu.kernels_unit("avx512", ["-O0"])  # which inlines nothing away
    subprocess.check_call([*unit.command, "-c", unit.source, "-o", tmp_path / "avx512.o"])
    symbols = subprocess.check_output(
        ["nm", "-C", "--extern-only", "--defined-only", tmp_path / "avx512.o"], text=True
    )
    assert [line.split(maxsplit=2)[2] for line in symbols.splitlines() if line.split()[1] in "TW"] == []
    assert "gcfagg::cpu::avx512" in symbols
