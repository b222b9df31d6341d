"""The kernels of NT-Xent, CLIP, SupCon and InfoNCE, on every instruction set and device."""

import random
from functools import partial

import pytest
import torch
from cases import CROSS_ENTROPIES, assert_all_close, assert_as_accurate_as_torch, paired_inputs, results
from torch.nn.functional import normalize

from gcfagg_ext import _cpu, backend, clip_loss, info_nce_loss, nt_xent_loss, supcon_loss
from gcfagg_ext._dense import DenseLosses
from gcfagg_ext._passes import LossPass

each_loss = pytest.mark.parametrize("name", CROSS_ENTROPIES)


def per_row(name, **options):
    return partial(CROSS_ENTROPIES[name], reduction="none", **options)


@each_loss
@pytest.mark.parametrize("edge", [4, 16, 32, 64, 128])
def test_sizes_around_every_tile_edge(device, name, edge):
    pick = random.Random(edge)
    for offset in (-1, 0, 1):
        assert_as_accurate_as_torch(per_row(name), paired_inputs(edge + offset, pick.randint(8, 24), device))
    assert_as_accurate_as_torch(per_row(name), paired_inputs(pick.randint(8, 40), edge + 1, device))


@each_loss
def test_the_mean_and_a_single_gradient(device, name):
    for needs in ([True, False], [False, True]):
        assert_as_accurate_as_torch(CROSS_ENTROPIES[name], paired_inputs(70, 12, device), needs)


@each_loss
@pytest.mark.parametrize("threads", [1, 3, 16])
def test_any_thread_count_is_right_and_repeats_its_bits(device, name, threads, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    inputs = paired_inputs(200, 9, device)
    kept = results(per_row(name), inputs)
    assert all(map(torch.equal, kept, results(per_row(name), inputs)))
    monkeypatch.setattr(_cpu, "_KEPT_PRODUCT_FLOATS", 0)
    assert_as_accurate_as_torch(per_row(name), inputs)
    assert_all_close(kept, results(per_row(name), inputs), 2e-6)


@pytest.mark.parametrize(("m", "n"), [(1, 1), (1, 300), (300, 1), (300, 7), (33, 391), (130, 128)])
def test_queries_and_keys_of_any_number(device, m, n):
    tags = {"query_groups": torch.randint(5, (m,)), "key_groups": torch.randint(5, (n,))}
    inputs = [torch.randn(m, 10, device=device), torch.randn(n, 10, device=device)]
    loss = partial(info_nce_loss, targets=torch.randint(n, (m,), device=device), temperature=0.3)
    assert_as_accurate_as_torch(loss, inputs)
    assert_as_accurate_as_torch(partial(loss, **{name: x.to(device) for name, x in tags.items()}), inputs)


@pytest.mark.parametrize(("kind", "view_count"), [("within", 0), ("both_ways", 1)])
@pytest.mark.parametrize(("first_row", "rows"), [(0, 1), (149, 1), (0, 64), (37, 70), (85, 65)])
def test_a_range_of_rows(device, kind, view_count, first_row, rows):
    a, b = (x / 3 for x in paired_inputs(150, 10, device))
    tags = torch.randint(40, (1, 150), dtype=torch.int32, device=device)
    plan = LossPass(True, kind, 0.5, first_row, rows)
    assert_as_accurate_as_torch(
        lambda views, a: DenseLosses.apply(views, a, tags, plan)[0],
        [b[None][:view_count], a],
        [view_count > 0, True],
        partial(plan.formula, pairs=tags),
    )


@pytest.mark.parametrize("classes", [1, 2, 100, 10**12])
def test_any_number_of_positives(device, classes):
    labels = (torch.randint(classes, (150,)) - classes // 2).to(device)
    for reduction in ("mean", "none"):
        loss = partial(supcon_loss, labels=labels, reduction=reduction)
        assert_as_accurate_as_torch(loss, paired_inputs(150, 10, device)[:1])


def test_one_sample_has_nothing_to_learn(device):
    a, b = paired_inputs(1, 4, device)
    alone = results(partial(supcon_loss, labels=torch.zeros(1, dtype=torch.long, device=device)), [a])
    for x in (*results(nt_xent_loss, [a, b]), *results(clip_loss, [a, b]), *alone):
        assert not x.any()


@pytest.mark.parametrize("poison", [1e4, -1e4, torch.nan])
def test_a_key_that_is_left_out_adds_exactly_nothing(device, poison):
    """The logits are far below zero, where a mask of exp(0), or a large finite penalty, would show."""
    queries, keys = torch.rand(40, 8, device=device) + 1, -torch.rand(170, 8, device=device) - 1
    is_spare = torch.arange(170, device=device) >= 40
    loss = partial(info_nce_loss, temperature=0.1, normalize=False, reduction="none")
    groups = {"query_groups": torch.ones(40, dtype=torch.long, device=device), "key_groups": is_spare}
    expected = loss(queries, keys[:40])
    assert_all_close([loss(queries, keys.masked_fill(is_spare[:, None], poison), **groups)], [expected], 1e-4)
    assert not results(partial(loss, **groups), [queries, keys])[2][40:].any()


@each_loss
@pytest.mark.parametrize(("temperature", "length"), [(0.005, 1), (0.005, 10), (50, 1e-3)])
def test_large_logits_do_not_overflow(device, name, temperature, length):
    inputs = [x * length for x in paired_inputs(140, 6, device)]
    loss = per_row(name, temperature=temperature, normalize=False)
    assert all(x.isfinite().all() for x in results(loss, inputs))
    assert_as_accurate_as_torch(loss, inputs)


@pytest.mark.parametrize("name", ["nt_xent", "clip", "info_nce"])
def test_a_small_loss_errs_by_the_rounding_of_a_probability_and_not_of_a_logit(device, name):
    a = normalize(torch.randn(70, 64, device=device))
    inputs, temperature = [a, normalize(a + 0.01 * torch.randn_like(a))], 0.04
    loss = per_row(name, temperature=temperature, normalize=False)
    losses, *gradients = results(loss, inputs)
    with backend("torch"):
        exact, *exact_gradients = results(loss, [x.double() for x in inputs])
    rounding = 4 * torch.finfo(torch.float32).eps  # a logit's last place is 32 times eps here
    assert (losses - exact).abs().max() < rounding
    for ours, truth in zip(gradients, exact_gradients, strict=True):
        assert (ours - truth).abs().max() < rounding / temperature


@each_loss
@pytest.mark.parametrize("poisoned", range(2))
def test_nan_reaches_exactly_the_losses_that_read_it(device, name, poisoned):
    inputs = paired_inputs(70, 12, device)
    inputs[poisoned][66, 3] = torch.nan
    losses, *gradients = results(per_row(name), inputs)
    with backend("torch"):
        expected, *expected_gradients = results(per_row(name), inputs)
    assert expected.isnan().any()
    assert torch.equal(losses.isnan(), expected.isnan())
    assert [x.isnan().any() for x in gradients] == [x.isnan().any() for x in expected_gradients]


@each_loss
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("to_unit_length", [False, True])
def test_half_precision(device, name, dtype, to_unit_length):
    inputs = [x / 4 for x in paired_inputs(70, 20, device, dtype)]
    loss = per_row(name, normalize=to_unit_length)
    assert loss(*inputs).dtype == torch.float32
    assert_as_accurate_as_torch(loss, inputs)


@each_loss
def test_strided_inputs(device, name):
    a, b = (x / 3 for x in paired_inputs(70, 12, device))
    assert_as_accurate_as_torch(per_row(name, normalize=False), [a.T.contiguous().T, b.repeat(1, 2)[:, 1::2]])


@each_loss
def test_a_learned_temperature(device, name):
    def loss(a, b, temperature):
        return CROSS_ENTROPIES[name](a, b, temperature=temperature)

    inputs = [*paired_inputs(70, 12, device), torch.tensor(0.2, device=device)]
    with backend("torch"):
        expected = results(loss, [x.double() for x in inputs])
    assert_all_close([x.double() for x in results(loss, inputs)], expected)
    assert_all_close([loss(*inputs)], [loss(*inputs[:2], 0.2)])
    assert loss(*inputs[:2], -inputs[2]).isnan()
