"""The kernels of S, on every instruction set and device."""

import random
from functools import partial

import pytest
import torch
from cases import assert_all_close, assert_as_accurate_as_torch, results

from gcfagg_ext import _structure_gradients, aggregate, structure
from gcfagg_ext._passes import StructurePass

each_dropout = pytest.mark.parametrize("dropout_p", [0.0, 0.3])


def queries_and_keys(rows, columns, width, device, dtype=torch.float32):
    return [torch.randn(size, width).to(device, dtype) for size in (rows, columns)]


@each_dropout
@pytest.mark.parametrize("edge", [2, 4, 8, 16, 32, 64, 128, 256, 512])
def test_sizes_around_every_tile_edge(device, edge, dropout_p):
    pick = random.Random(edge)
    for size in (edge - 1, edge, edge + 1):
        for dimension in range(3):
            shape = [size if axis == dimension else pick.randint(5, 40) for axis in range(3)]
            assert_as_accurate_as_torch(
                partial(structure, dropout_p=dropout_p), queries_and_keys(*shape, device)
            )


@pytest.mark.parametrize("dropout_p", [0.0, 0.01, 0.3, 0.99])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_backward_pass_in_several_panels(device, dtype, dropout_p, monkeypatch):
    for name in ("_CPU_PANEL_ENTRIES", "_GPU_PANEL_ENTRIES"):
        monkeypatch.setattr(_structure_gradients, name, 0)
    inputs = queries_and_keys(530, 700, 4, device, dtype)
    assert_as_accurate_as_torch(partial(structure, dropout_p=dropout_p), inputs)


@pytest.mark.parametrize("scale", [-2.0, 0.0, 100.0])
def test_any_scale(device, scale):
    assert_as_accurate_as_torch(partial(structure, scale=scale), queries_and_keys(30, 70, 9, device))


@pytest.mark.parametrize("first_row", [0, 12345])
def test_the_mask_has_a_bit_identical_twin(device, first_row):
    q, k = queries_and_keys(70, 131, 4, device)
    seed = torch.randint(2**62, (1,), device=device)
    plan = StructurePass(True, 0.5, 0.4, first_row)
    assert torch.equal(plan.forward(q, k, seed)[0] == 0, plan.formula(q, k, seed) == 0)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("number", [0, 2**63 - 1, -5])
def test_a_given_seed_fixes_the_mask_and_leaves_the_generator_alone(device, number, stream):
    inputs = queries_and_keys(20, 37, 8, device)

    def dropped(q, k):
        seed, state = torch.tensor(number, device=device), torch.get_rng_state()
        S = structure(q, k, dropout_p=0.5, seed=seed, stream=stream)
        seed.fill_(1)
        assert torch.equal(torch.get_rng_state(), state)
        return aggregate(S, k)

    def reference(q, k):
        return StructurePass(False, 8**-0.5, 0.5, 0).formula(q, k, torch.tensor([number], device=device)) @ k

    assert_all_close(results(dropped, inputs), results(reference, inputs))


@each_dropout
@pytest.mark.parametrize("needs", [[True, False], [False, True]])
def test_one_gradient_of_strided_inputs(device, needs, dropout_p):
    q, k = queries_and_keys(40, 50, 18, device)
    inputs = [q[::2, 1::2], k[:, :9].T.contiguous().T]
    assert_as_accurate_as_torch(partial(structure, dropout_p=dropout_p), inputs, needs)


@pytest.mark.parametrize("use", [lambda S: S.T, lambda S: S.sum(dim=0), lambda S: S.sum(dim=1), torch.sum])
def test_strided_incoming_gradients(device, use):
    inputs = queries_and_keys(20, 37, 8, device)
    assert_as_accurate_as_torch(lambda q, k: use(structure(q, k, dropout_p=0.5)), inputs)


def test_threads_do_not_change_the_bits(device, monkeypatch):
    inputs = queries_and_keys(150, 200, 8, device)
    runs = []
    for threads in (1, 16):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        runs.append(results(partial(structure, dropout_p=0.1), inputs))
    assert all(map(torch.equal, *runs))


@each_dropout
def test_nan_fills_the_rows_that_read_it(device, dropout_p):
    q, k = queries_and_keys(20, 37, 8, device)
    q[3, 2] = torch.nan
    rows = torch.arange(20, device=device)[:, None]
    assert torch.equal(structure(q, k, dropout_p=dropout_p).isnan(), (rows == 3).expand(20, 37))
    assert structure(k, q, dropout_p=dropout_p).isnan().all()


@each_dropout
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision(device, dtype, dropout_p):
    inputs = queries_and_keys(40, 70, 24, device, dtype)
    assert_as_accurate_as_torch(partial(structure, dropout_p=dropout_p), inputs)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_logits_are_not_rounded(device, dtype):
    q, k = (2 + x / 4 for x in queries_and_keys(3, 1100, 24, device, dtype))  # logits near 20
    expected = torch.softmax(q.double() @ k.double().T / 24**0.5, dim=1)
    torch.testing.assert_close(structure(q, k).double(), expected, rtol=torch.finfo(dtype).eps, atol=1e-7)


def test_scale_defaults_to_one_over_the_root_of_the_width(device):
    q, k = queries_and_keys(5, 900, 16, device)
    expected = torch.softmax(q.double() @ k.double().T / 4, dim=1)
    torch.testing.assert_close(structure(q, k).double(), expected, rtol=1e-5, atol=0)
