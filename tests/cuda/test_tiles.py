"""Cases aimed at the CUDA kernels' own paths. They run on the emulator, and on a GPU if there is one."""

from functools import partial

import pytest
import torch
from cases import (
    CROSS_ENTROPIES,
    LOSSES,
    ROUNDING_FLOOR,
    assert_all_close,
    assert_as_accurate_as_torch,
    loss_inputs,
    paired_inputs,
    results,
)

from gcfagg_ext import aggregate, backend, same_label, sgcl_loss, spectral_sgcl_loss, structure
from gcfagg_ext._dense import DenseLosses
from gcfagg_ext._passes import LossPass

each_kind = pytest.mark.parametrize("kind", LOSSES)
each_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)


def one_step(stream, views, consensus, q, k):
    S = structure(q, k, dropout_p=0.2, stream=stream)
    return sgcl_loss(views, aggregate(S, consensus), S, reduction="none")


@pytest.fixture
def plain_tf32():
    torch.set_float32_matmul_precision("high")
    yield
    torch.set_float32_matmul_precision("highest")


@each_kind
@each_dtype
def test_aligned_rows_over_several_tiles_and_slabs(device, kind, dtype):
    inputs = loss_inputs(132, 136, 1, device, dtype)
    assert_as_accurate_as_torch(partial(LOSSES[kind], reduction="none"), inputs)


@each_dtype
def test_whole_mirrored_tiles(device, dtype):
    assert_as_accurate_as_torch(partial(sgcl_loss, reduction="none"), loss_inputs(196, 8, 1, device, dtype))


@each_dtype
def test_wide_features_of_one_sign(device, dtype):
    # Where sums rounded toward zero would drift furthest.
    views, consensus, S = loss_inputs(12, 1500, 1, device, dtype)
    assert_as_accurate_as_torch(partial(sgcl_loss, reduction="none"), [views.abs(), consensus.abs(), S])


@each_dtype
def test_the_papers_widest_queries(device, dtype):
    # All of one sign, where sums rounded toward zero would drift furthest.
    inputs = [torch.rand(size, 3072).to(device, dtype) for size in (20, 40)]
    assert_as_accurate_as_torch(structure, inputs)


@each_dtype
def test_rows_that_start_off_alignment(device, dtype):
    inputs = loss_inputs(72, 16, 2, device, dtype)
    shifted = [torch.cat([x.new_zeros(1), x.flatten()])[1:].view_as(x) for x in inputs]
    assert all(map(torch.equal, results(sgcl_loss, shifted), results(sgcl_loss, inputs)))


@each_kind
@pytest.mark.parametrize("needs", [[True, True, True], [True, False, False], [False, True, False]], ids=str)
def test_a_range_of_aligned_rows(device, kind, needs):
    views, consensus, S = loss_inputs(136, 8, 2, device)
    plan = LossPass(True, kind, 1.0, 35, 100)
    inputs = [views, consensus, S[35:135]]
    assert_as_accurate_as_torch(lambda *x: DenseLosses.apply(*x, plan)[0], inputs, needs, plan.formula)


def test_streaming_equals_dense(device):
    inputs = [*loss_inputs(100, 8, 2, device)[:2], *torch.randn(2, 100, 12).to(device)]
    assert_all_close(results(partial(one_step, True), inputs), results(partial(one_step, False), inputs))


@pytest.mark.parametrize("width", [24, 150])
def test_both_passes_agree_on_huge_logits(device, width):
    """One unit in the last place of these logits is a factor of over 100 in their exponentials."""
    views, consensus, S = loss_inputs(70, width, 1, device)
    inputs = [views * 2000, consensus.roll(1, 0) * 2000, S]
    assert_as_accurate_as_torch(partial(sgcl_loss, temperature=0.005, reduction="none"), inputs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_computed_S_is_symmetric_to_the_last_bit(device, dtype):
    """The backward pass takes S_ij for S_ji, inside exponentials of logits that would magnify any gap."""
    views, consensus, _ = loss_inputs(70, 24, 1, device, dtype)
    factors = (torch.randn(70, 50) * torch.logspace(-1.2, -0.7, 70)[:, None]).to(device)
    plan = LossPass(True, "symmetric", 0.005, 0, 70, False, -0.5)
    assert_as_accurate_as_torch(
        lambda *x: DenseLosses.apply(*x, plan)[0],
        [views * 2048, consensus.roll(1, 0) * 2048, factors],
        [True, True, False],
        plan.formula,
    )


@pytest.mark.parametrize("length", [1e-12, 1e12])
def test_factors_far_outside_the_range_of_float16(device, length):
    """The first tile's are long or short, and the second tile's the opposite."""
    factors = torch.rand(64, 6, device=device) / 2
    factors[:32] *= length
    factors[32:] /= length
    short = slice(32) if length < 1 else slice(32, 64)  # whose rows of S stay below 2
    plan = LossPass(True, "spectral", 1.0, short.start or 0, 32, False, 0.25)
    assert_as_accurate_as_torch(
        lambda *x: DenseLosses.apply(*x, plan)[0],
        [*loss_inputs(64, 8, 1, device)[:2], factors],
        [False, True, False],
        plan.formula,
    )


@pytest.mark.parametrize("name", ["nt_xent", "clip", "info_nce_with_groups"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_cross_entropies_over_several_tiles_and_slabs(device, name, dtype):
    inputs = [x / 16 for x in paired_inputs(66, 136, device, dtype)]
    assert_as_accurate_as_torch(partial(CROSS_ENTROPIES[name], normalize=False, reduction="none"), inputs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_labels_at_both_ends_of_32_bits_and_equal_to_the_padding(device, dtype):
    """In runs, so that whole tiles are passed over for their range of labels."""
    tags = torch.tensor([[-(2**31), -1, 2**31 - 1, 0]], dtype=torch.int32, device=device)
    plan, tags = LossPass(True, "within", 0.5, 0, 148), tags.repeat_interleave(37, dim=1)
    views, consensus, _ = loss_inputs(148, 8, 1, device, dtype)
    assert_as_accurate_as_torch(
        lambda *x: DenseLosses.apply(*x, tags, plan)[0],
        [views[:0], consensus],
        [False, True],
        partial(plan.formula, pairs=tags),
    )


@each_kind
def test_labels_in_one_plane(device, kind):
    labels, loss = torch.arange(70, device=device) % 9, partial(LOSSES[kind], reduction="none")
    assert_as_accurate_as_torch(
        partial(loss, S=same_label(labels, dtype=torch.float16)),
        loss_inputs(70, 8, 2, device, torch.float16)[:2],
        reference=lambda views, c: loss(views, c, (labels[:, None] == labels).to(c.dtype)),
    )


def test_slopes_too_small_for_float16_still_count(device):
    views, consensus, S = loss_inputs(70, 16, 1, device, torch.float16)
    inputs = [views * 2000, consensus / 2000, S]
    assert_as_accurate_as_torch(lambda *x: sgcl_loss(*x) * 1e-5, inputs, [False, True, False])


@each_kind
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(("length", "incoming"), [(1e-12, 1e-10), (1e12, 1e15)])
def test_features_and_slopes_far_outside_the_range_of_float16(device, kind, dtype, length, incoming):
    views, consensus, S = loss_inputs(40, 8, 1, device, dtype)
    inputs = [views * length, consensus / length, S]
    assert_as_accurate_as_torch(lambda *x: LOSSES[kind](*x) * incoming, inputs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("order", [1, -1], ids=["rising", "falling"])
def test_each_row_keeps_its_own_accuracy(device, dtype, order):
    """Among rows of lengths from 1 to 1 / 10,000 and zero, and slopes that span 20 powers of ten."""
    views, consensus, S = loss_inputs(130, 8, 1, device)
    lengths, incoming = (torch.logspace(low, 0, 130, device=device) for low in (-4, -20))
    lengths, incoming = (x if order == 1 else x.flip(0) for x in (lengths, incoming))
    views = views * lengths[:, None]
    views[:, :64] *= order == -1
    inputs = [x.to(dtype) for x in (views, consensus, S)]

    def loss(*inputs):
        return spectral_sgcl_loss(*inputs, reduction="none") * incoming

    ours = results(loss, inputs)[2]  # the consensus's gradient, whose rows each go with one incoming gradient
    with backend("torch"):
        exact = results(loss, [x.double() for x in inputs])[2]
    errors = (ours - exact).abs().amax(dim=1) / exact.abs().amax(dim=1)
    assert errors.max() <= (ROUNDING_FLOOR if dtype == torch.float32 else 1) * torch.finfo(dtype).eps


@each_kind
def test_plain_tf32_follows_torchs_setting(device, kind, request):
    inputs = loss_inputs(72, 40, 2, device)
    accurate = results(LOSSES[kind], inputs)
    request.getfixturevalue("plain_tf32")
    rounded = results(LOSSES[kind], inputs)
    assert_all_close(rounded, accurate, 2e-3)
    assert (rounded[1] - accurate[1]).abs().max() > 2e-5 * accurate[1].abs().max()


def test_offsets_beyond_32_bits(device, monkeypatch):
    monkeypatch.setattr(
        torch.utils.deterministic, "fill_uninitialized_memory", False
    )  # leave pages untouched
    memory = torch.empty(2**31 + 64, dtype=torch.bfloat16, device=device)
    far_apart = memory.as_strided((3, 8), (2**30, 1)).copy_(torch.rand(3, 8))
    views, consensus, _ = loss_inputs(3, 8, 1, device, torch.bfloat16)
    for function, inputs in [(structure, [far_apart] * 2), (sgcl_loss, [views, consensus, far_apart[:, :3]])]:
        expected = results(function, [x.contiguous() for x in inputs])
        assert all(map(torch.equal, results(function, inputs), expected))
