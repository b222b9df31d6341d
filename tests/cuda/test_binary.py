"""The module that nvcc built for this installation."""

import re
import subprocess

import machine_code
import pytest
import torch

from buildtools.compile import BuildError
from buildtools.cuda import architecture_flag
from gcfagg_ext import _cuda

RULES = ("StoredWeights", "ComputedWeights", "LabelledPairs")
TILE_KERNELS = [
    *(f"{kernel}.*{rule}" for kernel in ("loss_row_sums", "loss_feature_gradient") for rule in RULES),
    "loss_weight_gradient",
]


@pytest.fixture(scope="module")
def binary():
    assert _cuda.module, _cuda.obstacle(torch.device("cuda"))
    return _cuda.module.__file__


@pytest.fixture(scope="module")
def kernels(binary):
    return machine_code.instructions(binary)


def test_it_holds_each_architecture_asked_for(binary, kernels):
    targets = architecture_flag().partition("code=")[2]
    assert {architecture for architecture, _ in kernels} == set(re.findall(r"sm_\d+", targets))
    assert ("compute_" in targets) == (".ptx" in machine_code.cuobjdump("--list-ptx", binary))


def builds_of(kernel, kernels):
    """In one plane and in two, for each architecture."""
    builds = [code for (_, name), code in kernels.items() if re.search(kernel, name)]
    assert len(builds) == 2 * len({architecture for architecture, _ in kernels})
    return builds


def count(pattern, code, indices):
    return sum(bool(re.search(pattern, code[index])) for index in indices)


def with_products(code, spans):
    return [span for span in spans if count("HMMA", code, span)]


@pytest.mark.parametrize("kernel", TILE_KERNELS)
def test_every_product_is_of_float16_and_tiles_move_in_16_bytes(kernels, kernel):
    for code in builds_of(kernel, kernels):
        assert {instruction.split()[0] for instruction in code if "HMMA" in instruction} == {"HMMA.16816.F32"}
        for pattern in (r"LDSM\.16\.M88\.4 ", r"LDGSTS\S*\.128 ", r"LDG\.\S*128 "):
            assert re.search(pattern, "\n".join(code))


@pytest.mark.parametrize("kernel", TILE_KERNELS)
def test_tensor_cores_take_30_percent_of_each_product(kernels, kernel):
    """The products of the scores and of the factors are innermost loops. That of the slopes, with their
    conversion, is unrolled."""
    for code in builds_of(kernel, kernels):
        loops = with_products(code, machine_code.loops(code))
        inner = [loop for loop in loops if not any(set(other) < set(loop) for other in loops)]
        assert (len(inner) > 1) == ("ComputedWeights" in kernel)
        runs = with_products(code, machine_code.straight_runs(code))
        unrolled = [index for run in runs for index in run if not any(index in loop for loop in inner)]
        assert bool(unrolled) == ("loss_feature_gradient" in kernel)
        for product in (*inner, unrolled):
            assert count("HMMA", code, product) >= 0.3 * len(product)


@pytest.mark.parametrize("kernel", TILE_KERNELS)
def test_no_slope_is_stored(kernels, kernel):
    """The backward kernels store nothing, anywhere, until their last product is done. SgCL's forward kernel
    stores the positives on its way, which shows that this would see a store."""
    for code in builds_of(kernel, kernels):
        outermost = max(with_products(code, machine_code.loops(code)), key=len)
        assert count("HMMA", code, outermost) == count("HMMA", code, range(len(code)))
        assert bool(count(r"\bST[GSL]?\b", code, outermost)) == bool(
            re.match("loss_row_sums.*Weights", kernel)
        )


def test_no_kernel_spills_or_uses_atomics(binary, kernels):
    usage = re.findall(
        r"REG:\d+ STACK:(\d+) SHARED:\d+ LOCAL:(\d+)", machine_code.cuobjdump("-res-usage", binary)
    )
    assert usage == [("0", "0")] * len(kernels)
    for key, code in kernels.items():
        assert not re.search(r"\b(STL|LDL|ATOM[GS]?|REDG?)\b", "\n".join(code)), key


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
