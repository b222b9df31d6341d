"""The search that a GPU takes, run on the CPU, whose products are made as coarse as a GPU's may be."""

import pytest
import torch
from test_kernel_neighbours import HARD, brute_force
from torch.utils._python_dispatch import TorchDispatchMode

from gcfagg_ext import _neighbours, backend, neighbours

TF32_BITS, BFLOAT16_BITS = 10, 7
POINTS = HARD | {
    "usual": lambda x: x,
    "tight groups": lambda x: x + 100 * x[torch.arange(len(x)) % 3],
    "float64 that differs beyond float32": lambda x: (
        x[torch.arange(len(x)) % 3].double() + x.double() * 1e-10
    ),
}


class Products(TorchDispatchMode):
    """Notes each product's dtype and rows, and cuts float32 factors off after so many bits."""

    def __init__(self, bits=23):
        super().__init__()
        self.mask, self.seen = -1 << 23 - bits, []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        if operation is torch.ops.aten.addmm.default:
            bias, *factors = arguments
            self.seen.append((factors[0].dtype, len(factors[0])))
            if factors[0].dtype == torch.float32:
                arguments = (bias, *((x.view(torch.int32) & self.mask).view(x.dtype) for x in factors))
        return operation(*arguments, **options or {})


@pytest.fixture(autouse=True)
def _without_the_cpus_kernel():
    torch.manual_seed(0)
    with backend("torch"):
        yield
    torch.set_float32_matmul_precision("highest")


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    factor_error = _neighbours._factor_error
    monkeypatch.setattr(_neighbours, "_factor_error", lambda device: factor_error(torch.device("cuda")))
    monkeypatch.setattr(_neighbours, "_CPU_BLOCK_BYTES", _neighbours._GPU_BLOCK_BYTES)


def is_exact(points, k=7):
    return torch.equal(neighbours(points, points, k)[1], brute_force(points, points, k)[1])


@pytest.mark.parametrize("kind", POINTS)
@pytest.mark.parametrize(("precision", "bits"), [("highest", 23), ("high", TF32_BITS), ("medium", TF32_BITS)])
def test_exact_under_a_gpus_settings(as_on_a_gpu, kind, precision, bits):
    torch.set_float32_matmul_precision(precision)
    with Products(bits):
        assert is_exact(POINTS[kind](torch.randn(300, 5)))


@pytest.mark.parametrize("kind", POINTS)
def test_exact_where_the_cpu_may_multiply_in_bfloat16(kind):
    torch.set_float32_matmul_precision("medium")
    with Products(BFLOAT16_BITS):
        assert is_exact(POINTS[kind](torch.randn(300, 5)))


def test_coarse_products_would_give_wrong_neighbours_if_they_were_not_allowed_for(as_on_a_gpu):
    with Products(TF32_BITS):
        assert not is_exact(POINTS["tight groups"](torch.randn(300, 5)))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_changes_nothing(dtype):
    with torch.autocast("cpu", dtype), Products() as products:
        assert is_exact(POINTS["tight groups"](torch.randn(300, 5)))
    assert {dtype for dtype, _ in products.seen} <= {torch.float32, torch.float64}


@pytest.mark.parametrize(("precision", "bits"), [("highest", 23), ("high", TF32_BITS)])
@pytest.mark.parametrize("scale", [1, 1e-30, 1e30])
def test_usual_points_take_one_float32_product(as_on_a_gpu, precision, bits, scale):
    torch.set_float32_matmul_precision(precision)
    points = (torch.randn(3000, 32) + 50) * scale
    with Products(bits) as products:
        neighbours(points, points, 15)
    assert products.seen == [(torch.float32, 3000)]


def test_only_queries_in_doubt_are_searched_again(as_on_a_gpu):
    points = torch.randn(300, 5)
    points[:30] = 10
    with Products() as products:
        assert is_exact(points)
    assert products.seen == [(torch.float32, 300), (torch.float64, 30)]


def test_small_blocks_give_the_same_bits(monkeypatch):
    points = torch.randn(300, 37).round()
    whole = neighbours(points, points, 7)
    monkeypatch.setattr(_neighbours, "_CPU_BLOCK_BYTES", 2**15)
    assert all(map(torch.equal, neighbours(points, points, 7), whole))
