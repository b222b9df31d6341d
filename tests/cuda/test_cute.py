"""The two things that the emulator must take on trust, compared with CuTe: fragment maps and inline PTX."""

import subprocess
from pathlib import Path

import machine_code
import pytest

from buildtools.cuda import find_nvcc


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    include = machine_code.packaged_file("nvidia-cutlass", "include/cute/tensor.hpp").parent.parent
    source, target = (
        Path(__file__).with_name("cute_comparison.cu"),
        tmp_path_factory.mktemp("cute") / "compare",
    )
    flags = ["-std=c++17", "-gencode=arch=compute_80,code=sm_80", "--expt-relaxed-constexpr"]
    subprocess.run([find_nvcc(), *flags, "-isystem", include, source, "-o", target], check=True)
    return target


@pytest.fixture(scope="module")
def probes(program):
    return {name: code for (_, name), code in machine_code.instructions(program).items()}


def test_fragment_maps_agree(program):
    entries = 32 * ((8 + 4 + 4) + 2 * 8)  # mma, and two kinds of ldmatrix
    assert subprocess.check_output([program], text=True) == f"{entries} compared, 0 different\n"


@pytest.mark.parametrize(
    ("name", "opcode"),
    [("mma", "HMMA"), ("load", "LDSM"), ("transposed_load", "LDSM"), ("copy", "LDGSTS"), ("pair", "F2FP")],
)
def test_wrappers_compile_to_the_same_machine_code(probes, name, opcode):
    assert any(opcode in instruction for instruction in probes[f"our_{name}"])
    assert probes[f"our_{name}"] == probes[f"cute_{name}"]


def test_swapped_operands_would_show(probes):
    assert probes["our_swapped_operands"] != probes["cute_mma"]
