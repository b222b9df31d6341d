import pytest
import torch

from gcfagg_ext import backend, neighbours


def brute_force(queries, points, k):
    squares = (queries.double()[:, None] - points.double()).square().sum(dim=2)
    squares, indices = squares.sort(dim=1, stable=True)
    return squares[:, :k].sqrt().to(queries.dtype), indices[:, :k]


def assert_exact(queries, points, k):
    expected_distances, expected_indices = brute_force(queries, points, k)
    for name in ("native", "torch"):
        with backend(name):
            distances, indices = neighbours(queries, points, k)
        assert torch.equal(indices, expected_indices)
        torch.testing.assert_close(distances, expected_distances, rtol=2e-7, atol=0)


@pytest.fixture
def cpu(device):
    if device.type != "cpu":
        pytest.skip("only the CPU has a kernel")


@pytest.mark.parametrize(
    ("m", "n", "d", "k"),
    [(1, 1, 1, 1), (7, 33, 3, 33), (53, 301, 17, 5), (9, 700, 64, 300), (50, 40, 300, 2)],
)
def test_odd_shapes(cpu, m, n, d, k):
    assert_exact(torch.randn(m, d), torch.randn(n, d), k)


HARD = {
    "far from the origin": lambda x: x + 1e5,
    "far groups": lambda x: x + 1e4 * (torch.arange(len(x)) % 3)[:, None],
    "near ties": lambda x: x.round() * 100 + x * 1e-5,
    "a fifth too large for products": lambda x: (
        x * torch.where(torch.arange(len(x)) % 5 == 0, 1e19, 1e17)[:, None]
    ),
    "ties": lambda x: x.round(),
    "duplicates": lambda x: x[torch.arange(len(x)) % 4],
    "all alike": lambda x: x * 0 + 3,
    "squares that overflow": lambda x: x * 1e30,
    "squares that underflow": lambda x: x * 1e-30,
    "one far point": lambda x: torch.cat([x, x[:1] * 1e25]),
    "strided": lambda x: x.T.contiguous().T[::2],
    "half precision": lambda x: x.bfloat16(),
}


@pytest.mark.parametrize("kind", HARD)
def test_hard_points(cpu, kind):
    points = HARD[kind](torch.randn(150, 5))
    assert_exact(points, points, 7)


def test_a_result_depends_on_no_other_query_and_no_thread_count(cpu):
    queries, points, threads = torch.randn(200, 9), torch.randn(400, 9), torch.get_num_threads()
    try:
        torch.set_num_threads(3)
        together = neighbours(queries, points, 6)
        torch.set_num_threads(1)
        alone = neighbours(queries[77:78], points, 6)
    finally:
        torch.set_num_threads(threads)
    assert all(torch.equal(a[77:78], b) for a, b in zip(together, alone, strict=True))


def test_float64_keeps_its_precision():
    points = 1 + torch.randn(60, 4, dtype=torch.float64) * 1e-12
    with backend("torch"):
        assert torch.equal(neighbours(points, points, 5)[1], brute_force(points, points, 5)[1])


@pytest.mark.parametrize(
    ("queries", "k", "error", "words"),
    [
        (torch.zeros(2, 3), 0, ValueError, "k must be from 1"),
        (torch.zeros(2, 3), 5, ValueError, "number of points, 4"),
        (torch.zeros(2, 3), 1.0, TypeError, "whole number"),
        (torch.zeros(2, 2), 1, ValueError, "to match queries"),
        (torch.zeros(2, 3).double(), 1, TypeError, "dtype"),
        (torch.full((2, 3), torch.nan), 1, ValueError, "queries must be finite"),
    ],
)
def test_bad_arguments(queries, k, error, words):
    with pytest.raises(error, match=words):
        neighbours(queries, torch.zeros(4, 3), k)
