"""The module that nvcc built for this installation."""

import re
import subprocess

import machine_code
import pytest
import torch

from buildtools.compile import BuildError
from buildtools.cuda import architecture_flag
from gcfagg_ext import _cuda

TILE_KERNELS = ("loss_row_sums", "loss_slopes", "loss_feature_gradient")
# A fragment of an arithmetic's mangled name, and its tensor-core instruction.
ARITHMETIC = {
    "SplitMath": r"HMMA\.1688\.F32\.TF32 ",
    "Tf32Math": r"HMMA\.1688\.F32\.TF32 ",
    "7Float16": r"HMMA\.16816\.F32 ",
    "8BFloat16": r"HMMA\.16816\.F32\.BF16 ",
}


@pytest.fixture(scope="module")
def binary():
    assert _cuda.module, _cuda.obstacle(torch.device("cuda"))
    return _cuda.module.__file__


@pytest.fixture(scope="module")
def kernels(binary):
    return {key: "\n".join(code) for key, code in machine_code.instructions(binary).items()}


def test_it_holds_each_architecture_asked_for(binary, kernels):
    targets = architecture_flag().partition("code=")[2]
    assert {architecture for architecture, _ in kernels} == set(re.findall(r"sm_\d+", targets))
    assert ("compute_" in targets) == (".ptx" in machine_code.cuobjdump("--list-ptx", binary))


@pytest.mark.parametrize("kernel", TILE_KERNELS)
@pytest.mark.parametrize("arithmetic", ARITHMETIC)
def test_tiles_use_tensor_cores_and_16_byte_loads(kernels, kernel, arithmetic):
    builds = [code for (_, name), code in kernels.items() if kernel in name and arithmetic in name]
    assert builds
    products = (ARITHMETIC[arithmetic], r"LDSM\.16\.M88\.4 ")
    if kernel == "loss_feature_gradient":  # multiplies only slopes, which are TF32, by runs of four features
        products = (ARITHMETIC["Tf32Math"], r"LDS\.64 " if "Float16" in arithmetic else r"LDS\.128 ")
    for code in builds:
        for instruction in (*products, r"LDGSTS\S*\.128 "):
            assert re.search(instruction, code)
        assert re.search(r"LDG\.\S*128 ", code)


def test_no_kernel_spills_or_uses_atomics(binary, kernels):
    usage = re.findall(
        r"REG:\d+ STACK:(\d+) SHARED:\d+ LOCAL:(\d+)", machine_code.cuobjdump("-res-usage", binary)
    )
    assert usage == [("0", "0")] * len(kernels)
    for key, code in kernels.items():
        assert not re.search(r"\b(STL|LDL|ATOM[GS]?|REDG?)\b", code), key


def test_it_needs_no_cuda_library_and_shares_no_cuda_symbol(binary):
    dynamic = subprocess.check_output(["readelf", "--dynamic", "--dyn-syms", "--wide", binary], text=True)
    assert "PyInit__cuda_kernels" in dynamic
    assert not re.search(r"\[lib(cu|torch)| _*cuda[A-Z]", dynamic)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a driver")
def test_it_loads_and_names_the_error_without_a_driver(binary):
    assert _cuda.module.load_error().startswith("cudaError")


@pytest.mark.parametrize(
    ("listed", "targets"),
    [
        ("", "sm_80,sm_90,compute_80"),
        ("7.0 7.5 8.6 9.0a", "sm_86,sm_90"),
        ("12.0+PTX; 8.9;", "sm_89,sm_120,compute_80"),
        ("7.5+PTX", "compute_80"),
    ],
)
def test_architecture_lists(monkeypatch, listed, targets):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", listed)
    assert architecture_flag().endswith(f"code=[{targets}]")


@pytest.mark.parametrize(
    ("listed", "message"), [("7.5", r"need 8\.0 or later"), ("Hopper", "entries such as")]
)
def test_unusable_architecture_lists(monkeypatch, listed, message):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", listed)
    with pytest.raises(BuildError, match=message):
        architecture_flag()
