"""What the launchers ask of the emulated card."""

from functools import partial

import emulation
import pytest
import torch
from cases import LOSSES, assert_as_accurate_as_torch, loss_inputs, results
from torch.utils._python_dispatch import TorchDispatchMode

from gcfagg_ext import _arguments, _cuda, sgcl_loss, structure
from gcfagg_ext._dense import DenseLosses
from gcfagg_ext._passes import LossPass

TILE_KERNELS = (1, 4, 5)  # among a loss's launches: row sums, feature gradients, S's gradient


def both_passes(views, consensus, S, first_row=0, kind="symmetric"):
    settings = (kind, 0.5, first_row)
    losses, statistics = _cuda.loss_forward(views, consensus, S, *settings, len(S))
    return _cuda.loss_backward(losses, views, consensus, S, statistics, *settings, [True] * 3)


def plan_both_passes(card, n, rows=None, view_count=3, dtype=torch.float32):
    """Launches without running, at width 128. Gives the MiB that each pass borrows."""
    card.skip_blocks = True
    features, S = (16, _arguments.DTYPES.index(dtype), 128, 1), (16, 0, n, 1)
    problem = (0, view_count, n, 128, 0, rows or n, 0.5, features, features, S, 16)

    def borrowed(launcher, *arguments):
        floats = []
        launcher((0, False, lambda count: floats.append(count) or 16), problem, *arguments)
        return 4 * sum(floats) / 2**20

    forward = borrowed(_cuda.module.loss_forward, 16)
    return forward, borrowed(_cuda.module.loss_backward, (16, features, features, S), False)


class TorchCalls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        self.names.append(function.__name__)
        return function(*arguments, **options)


@pytest.mark.parametrize("n", [2, 128, 4096, 16384, 2**20])
@pytest.mark.parametrize(("part", "view_count"), [(1, 3), (1, 20), (2, 3)])
def test_seven_launches_at_any_size(card, n, part, view_count):
    plan_both_passes(card, n, n // part, view_count)
    assert card.launches == 7


def test_the_mean_is_the_one_launch_that_torch_adds(card):
    inputs, settings, grad = loss_inputs(20, 8), ("symmetric", 0.5, 0), torch.ones(())
    with TorchCalls() as calls:
        _, statistics = _cuda.loss_forward(*inputs, *settings, 20, mean=True)
        _cuda.loss_backward(grad, *inputs, statistics, *settings, [True] * 3)
    assert [name for name in calls.names if name != "new_empty.default"] == ["mean.default"]
    assert (card.launches, card.stream) == (7, emulation.STREAM)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(("n", "share"), [(256, 0.3), (1024, 0.9), (4096, 1)])
def test_a_small_batch_is_spread_over_the_card(card, n, share, dtype):
    plan_both_passes(card, n, dtype=dtype)
    assert min(card.blocks[index] for index in TILE_KERNELS) >= share * card.multiprocessors


@pytest.mark.parametrize(("n", "mebibytes"), [(256, [1, 9]), (4096, [17, 56]), (16384, [65, 105])])
def test_the_documented_workspace(card, n, mebibytes):
    assert [round(size) for size in plan_both_passes(card, n)] == mebibytes


def test_the_workspace_grows_no_faster_than_the_samples(card):
    assert sum(plan_both_passes(card, 2**20)) <= 64 * sum(plan_both_passes(card, 2**14))


@pytest.mark.parametrize(
    ("kind", "rows", "n", "width", "dtype", "forward", "features", "structure"),
    [
        ("symmetric", 256, 256, 32, torch.bfloat16, 10, 20, 10 * 3 / 4),  # of four blocks, one is mirrored
        ("symmetric", 64, 64, 32, torch.float32, 3 * 10, 3 * 20, 3 * 10),
        ("symmetric", 64, 64, 256, torch.float16, 10, 10 * (2 + 1), 10),  # the scores once for each slab
        ("symmetric", 128, 256, 32, torch.float16, 10, 20 + 20 / 2, 10),
        ("printed", 64, 64, 128, torch.float16, 3, 12, 3),
        ("spectral", 192, 192, 32, torch.bfloat16, 3, 12, 3),
    ],
)
def test_the_documented_products(card, kind, rows, n, width, dtype, forward, features, structure):
    views, consensus, S = loss_inputs(n, width, 3, dtype=dtype)
    both_passes(views, consensus, S[:rows], kind=kind)
    instructions_in_a_product = rows * n * width // (16 * 8 * 16)
    assert card.tensor_instructions == instructions_in_a_product * (forward + features + structure)


@pytest.mark.parametrize(
    ("kind", "view_count", "n", "own", "multiprocessors"),
    [
        pytest.param("symmetric", 1, 330, range(330), 28, id="all rows"),
        pytest.param("symmetric", 2, 400, range(130, 250), 13, id="rows on both sides of a range"),
        pytest.param("spectral", 1, 400, range(350, 390), 13, id="empty shares"),
    ],
)
def test_shares_of_several_tiles(card, kind, view_count, n, own, multiprocessors):
    """The cases that all devices share have one tile in each share on a large card, and one share on a small
    one."""
    card.multiprocessors = multiprocessors
    views, consensus, S = loss_inputs(n, 5, view_count)
    plan = LossPass(True, kind, 1.0, own.start, len(own))
    inputs = [views, consensus, S[own.start : own.stop]]
    assert_as_accurate_as_torch(lambda *x: DenseLosses.apply(*x, plan)[0], inputs, reference=plan.formula)
    assert card.blocks[TILE_KERNELS[1]] == 24  # from 6, 16 and 8 without shares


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


@pytest.mark.parametrize(
    ("target", "kibibytes"), {"8.0": 163, "8.6, 8.9, 12.0": 99, "9.0, 10.0": 227}.items()
)
def test_the_largest_blocks_fit_each_target(card, target, kibibytes):
    card.shared_bytes_limit = kibibytes * 1024
    assert all(x.isfinite().all() for x in both_passes(*loss_inputs(4, 200, 1)))


def test_a_refused_launch_raises(card):
    card.shared_bytes_limit = 96 * 1024
    with pytest.raises(RuntimeError, match="could not start: cudaErrorInvalidValue"):
        sgcl_loss(*loss_inputs(4, 200, 1))


def test_a_size_too_large_to_number_raises(card):
    q = torch.zeros(1, 4)
    with pytest.raises(ValueError, match="too large"):
        _cuda.module.structure_forward(
            (0, False, print), (1, 2**31, 0, 1.0, 0, 0, 1.0), *[(q.data_ptr(), 0, 0, 1)] * 3
        )
