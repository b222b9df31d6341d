"""What the launchers ask of the emulated card."""

from functools import partial

import emulation
import pytest
import torch
from cases import LOSSES, assert_as_accurate_as_torch, loss_inputs, results
from torch.utils._python_dispatch import TorchDispatchMode

from gcfagg_ext import _cuda, sgcl_loss, structure
from gcfagg_ext._dense import DenseLosses
from gcfagg_ext._passes import LossPass

TILE_KERNELS = (0, 2, 3)  # among a loss's launches: row sums, slopes, feature gradients


def both_passes(views, consensus, S, first_row=0, kind="symmetric"):
    settings = (kind, 0.5, first_row)
    losses, statistics = _cuda.loss_forward(views, consensus, S, *settings, len(S))
    return _cuda.loss_backward(losses, views, consensus, S, statistics, *settings, [True] * 3)


def test_the_papers_batch_fills_the_card_in_five_launches(card):
    both_passes(*loss_inputs(256, 8, 3))
    assert card.launches == 5
    assert min(card.blocks[index] for index in TILE_KERNELS) >= card.multiprocessors
    assert card.stream == emulation.STREAM


def test_a_range_of_rows_takes_five_launches_with_any_number_of_views(card):
    views, consensus, S = loss_inputs(20, 8, 7)
    both_passes(views, consensus, S[3:9], 3)
    assert card.launches == 5


def triangle(bands):
    """The part of a square that is on or above its diagonal of bands. It tends to a half."""
    return (bands + 1) / (2 * bands)


@pytest.mark.parametrize(
    ("kind", "rows", "n", "width", "multiprocessors", "forward", "slopes", "features"),
    [
        ("symmetric", 256, 256, 32, 132, 10, 10 * triangle(4), 10),
        ("symmetric", 256, 256, 32, 4, 10 * triangle(4), 10 * triangle(4), 10),
        ("symmetric", 64, 64, 256, 1, 10, 10, 10),
        ("symmetric", 64, 128, 32, 1, 10, 10, 20),
        ("printed", 64, 64, 256, 1, 3, 3, 6),
        ("spectral", 192, 192, 32, 1, 3, 3, 6),
    ],
)
def test_the_documented_products(card, kind, rows, n, width, multiprocessors, forward, slopes, features):
    card.multiprocessors = multiprocessors
    views, consensus, S = loss_inputs(n, width, 3)
    both_passes(views, consensus, S[:rows], kind=kind)
    instructions_in_a_product = 3 * rows * n * width // (16 * 8 * 8)
    assert card.tensor_instructions == instructions_in_a_product * (forward + slopes + features)


@pytest.mark.parametrize(
    ("kind", "view_count", "n", "own", "multiprocessors", "panels"),
    [
        pytest.param("symmetric", 1, 330, range(330), 13, 3, id="shared samples"),
        pytest.param("symmetric", 3, 140, range(140), 5, 3, id="shared terms"),
        pytest.param("symmetric", 2, 400, range(350, 390), 2, 4, id="an empty share"),
        pytest.param("spectral", 1, 400, range(5, 395), 4, 2, id="one-sided"),
    ],
)
def test_several_panels_cut_into_shares(card, kind, view_count, n, own, multiprocessors, panels):
    """The cases that all devices share have one panel on a large card, and one share on a small one."""
    card.multiprocessors = multiprocessors
    views, consensus, S = loss_inputs(n, 5, view_count)
    plan = LossPass(True, kind, 1.0, own.start, len(own))
    inputs = [views, consensus, S[own.start : own.stop]]
    assert_as_accurate_as_torch(lambda *x: DenseLosses.apply(*x, plan)[0], inputs, reference=plan.formula)
    assert card.launches == 3 + 2 * panels


@pytest.mark.parametrize("multiprocessors", [1, 132])
def test_the_order_of_blocks_does_not_change_the_bits(card, multiprocessors):
    """Blocks run one at a time here, so a race between them shows as a dependence on their order."""
    card.multiprocessors = multiprocessors
    views, consensus, S = loss_inputs(150, 9)
    cases = [(partial(loss, reduction="none"), [views, consensus, S]) for loss in LOSSES.values()]
    cases += [(partial(structure, dropout_p=0.2), [views[0], consensus])]
    for function, inputs in cases:
        card.reverse_blocks = False
        forwards = results(function, inputs)
        card.reverse_blocks = True
        assert all(map(torch.equal, results(function, inputs), forwards))


def test_a_loss_allocates_nothing_square_but_the_gradient_of_S(card):
    class Allocations(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            result = function(*arguments, **options)
            sizes.append(result.numel())
            return result

    card.multiprocessors, n, sizes = 1, 320, []
    inputs = loss_inputs(n, 4, 1)
    with Allocations():
        both_passes(*inputs)
    assert max(sizes) == n * n
    assert sum(sizes) - n * n < 150 * n


@pytest.mark.parametrize(("n", "mebibytes"), [(256, [0, 10]), (4096, [10, 39]), (16384, [40, 99])])
def test_the_documented_workspace(card, n, mebibytes):
    card.shared_bytes_limit = 0  # each pass borrows all it needs, and then stops at its first launch
    features, S = (16, 0, 128, 1), (16, 0, n, 1)
    problem = (0, 3, n, 128, 0, n, 0.5, features, features, S, 16)

    def borrowed(launcher, outputs):
        floats = []
        with pytest.raises(RuntimeError, match="could not start"):
            launcher((0, False, lambda count: floats.append(count) or 16), problem, outputs)
        return round(4 * sum(floats) / 2**20)

    forward = borrowed(_cuda.module.loss_forward, 16)
    assert [forward, borrowed(_cuda.module.loss_backward, (16, features, features, S))] == mebibytes


@pytest.mark.parametrize(
    ("target", "kibibytes"), {"8.0": 163, "8.6, 8.9, 12.0": 99, "9.0, 10.0": 227}.items()
)
def test_the_largest_blocks_fit_each_target(card, target, kibibytes):
    card.shared_bytes_limit = kibibytes * 1024
    assert all(x.isfinite().all() for x in both_passes(*loss_inputs(4, 200, 1)))


def test_a_refused_launch_raises(card):
    card.shared_bytes_limit = 98 * 1024
    with pytest.raises(RuntimeError, match="could not start: cudaErrorInvalidValue"):
        sgcl_loss(*loss_inputs(4, 200, 1))


def test_a_size_too_large_to_number_raises(card):
    q = torch.zeros(1, 4)
    with pytest.raises(ValueError, match="too large"):
        _cuda.module.structure_forward(
            (0, False, print), (1, 2**31, 0, 1.0, 0, 0, 1.0), *[(q.data_ptr(), 0, 0, 1)] * 3
        )
