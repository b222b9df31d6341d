"""What the launchers ask of the emulated card."""

from functools import partial

import emulation
import pytest
import torch
from cases import CROSS_ENTROPIES, LOSSES, assert_as_accurate_as_torch, loss_inputs, paired_inputs, results
from torch.utils._python_dispatch import TorchDispatchMode

from gcfagg_ext import _arguments, _cuda, affinity, info_nce_loss, same_label, sgcl_loss, structure
from gcfagg_ext._dense import DenseLosses
from gcfagg_ext._passes import LossPass

TILE_KERNELS = (1, 4, 5)  # among a loss's launches: row sums, feature gradients, S's gradient
WITHOUT_STORED_S = {
    "factors": {"source": "factors"},
    "labels": {"source": "labels"},
    "within": {"source": "labels", "kind": "within", "view_count": 0},
    "both_ways": {"source": "labels", "kind": "both_ways", "view_count": 1},
    "one_way": {"source": "labels", "kind": "one_way", "view_count": 1},
}


def both_passes(views, consensus, S, first_row=0, kind="symmetric"):
    settings = (kind, 0.5, first_row)
    losses, statistics = _cuda.loss_forward(views, consensus, S, *settings, len(S))
    return _cuda.loss_backward(losses, views, consensus, S, statistics, *settings, [True] * 3)


def plan_both_passes(
    card, n, rows=None, view_count=3, dtype=torch.float32, kind="symmetric", source="S", of_views=True
):
    """Launches without running, at width 128 and rank 30. Gives the MiB that each pass borrows."""
    card.skip_blocks = True
    features, absent = (16, _arguments.DTYPES.index(dtype), 128, 1), _arguments.matrix(None)
    views, S = features if view_count else absent, (16, 0, n, 1) if source == "S" else absent
    pairs = (S, (16 if source == "factors" else 0, 30, 1.0, 0.0), 16 if source == "labels" else 0, 0)
    problem = (
        _arguments.LOSS_KINDS.index(kind),
        view_count,
        n,
        128,
        0,
        rows or n,
        0.5,
        views,
        features,
        *pairs,
        16,
    )

    def borrowed(launcher, *arguments):
        floats = []
        launcher((0, False, lambda count: floats.append(count) or 16), problem, *arguments)
        return 4 * sum(floats) / 2**20

    forward = borrowed(_cuda.module.loss_forward, 16)
    return forward, borrowed(
        _cuda.module.loss_backward, (16, views if of_views else absent, features, S), False
    )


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


@pytest.mark.parametrize("n", [2, 128, 4096, 2**20])
@pytest.mark.parametrize("name", WITHOUT_STORED_S)
def test_six_launches_without_a_stored_S(card, n, name):
    plan_both_passes(card, n, **WITHOUT_STORED_S[name])
    assert card.launches == 6


@pytest.mark.parametrize(
    ("kind", "pairs", "floor"),
    [
        ("symmetric", torch.ones(20, 3), 0.3),
        ("symmetric", torch.ones(1, 20, dtype=torch.int32), None),
        ("one_way", torch.ones(2, 40, dtype=torch.int32), None),
    ],
    ids=["factors", "labels", "groups"],
)
def test_torch_neither_reads_nor_copies_factors_and_tags(card, kind, pairs, floor):
    """Reading a value would synchronise, which a captured graph cannot."""
    inputs, settings, grad = [*loss_inputs(20, 8, 1)[:2], pairs], (kind, 0.5, 0), torch.ones(20)
    with TorchCalls() as calls:
        _, statistics = _cuda.loss_forward(*inputs, *settings, 20, floor=floor)
        _cuda.loss_backward(grad, *inputs, statistics, *settings, [True, True, False], floor)
    assert set(calls.names) <= {"new_empty.default", "select.int"}
    assert (card.launches, card.stream) == (6, emulation.STREAM)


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


@pytest.mark.parametrize(
    ("name", "mebibytes"),
    {"factors": [69, 109], "within": [16, 24], "both_ways": [33, 49], "one_way": [16, 49]}.items(),
)
def test_the_documented_workspace_without_a_stored_S(card, name, mebibytes):
    assert [round(size) for size in plan_both_passes(card, 16384, **WITHOUT_STORED_S[name])] == mebibytes


@pytest.mark.parametrize("options", [{}, *WITHOUT_STORED_S.values()], ids=["S", *WITHOUT_STORED_S])
def test_the_workspace_grows_no_faster_than_the_samples(card, options):
    assert sum(plan_both_passes(card, 2**20, **options)) <= 64 * sum(plan_both_passes(card, 2**14, **options))


def test_a_queue_fills_the_card_and_is_packed_once_in_each_pass(card):
    borrowed = plan_both_passes(card, 65536, 256, of_views=False, **WITHOUT_STORED_S["one_way"])
    assert [round(size) for size in borrowed] == [33, 42]  # the keys themselves take 32
    assert all(0.95 <= card.blocks[index] / card.multiprocessors <= 1 for index in TILE_KERNELS[:2])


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
    ("name", "needs", "products"),
    [
        ("nt_xent", [True, True], 4 * (1 + 2)),  # it has 2n rows and columns
        ("clip", [True, True], 2 + 4),
        ("clip", [True, False], 2 + 2),
        ("info_nce", [True, True], 1 + 4),
        ("info_nce_with_groups", [True, False], 2 * (1 + 2)),  # twice the keys, which need no gradient
        ("info_nce_with_groups", [False, True], 2 * (1 + 2)),
    ],
)
def test_the_documented_products_of_the_cross_entropies(card, name, needs, products):
    results(
        partial(CROSS_ENTROPIES[name], normalize=False), paired_inputs(64, 32, dtype=torch.float16), needs
    )
    assert card.tensor_instructions == 64 * 64 * 32 // (16 * 8 * 16) * products


@pytest.mark.parametrize(
    ("kind", "products", "jobs"), [("symmetric", 10 + 20, 5 + 5), ("printed", 3 + 12, 2 + 5)]
)
@pytest.mark.parametrize("rank", [0, 32, 64], ids=["labels", "rank 32", "rank 64"])
def test_a_job_computes_S_once_for_both_its_terms_and_both_sides(card, kind, products, jobs, rank):
    dtype = torch.bfloat16
    S = (
        affinity(torch.rand(64, rank, dtype=dtype) / 8)
        if rank
        else same_label(torch.arange(64) % 5, dtype=dtype)
    )
    results(partial(LOSSES[kind], S=S), loss_inputs(64, 32, 3, dtype=dtype)[:2])
    assert card.tensor_instructions == 64 * 64 * (32 * products + 3 * rank * jobs) // (16 * 8 * 16)


@pytest.mark.parametrize(("m", "n", "kernel"), [(5, 4300, 0), (4300, 5, 1)], ids=["keys", "queries"])
def test_more_shares_than_a_warp_has_lanes(card, m, n, kernel):
    loss = partial(info_nce_loss, targets=torch.randint(n, (m,)), temperature=0.3, reduction="none")
    assert_as_accurate_as_torch(loss, [torch.randn(m, 6), torch.randn(n, 6)], [m < n, n < m])
    assert card.blocks[TILE_KERNELS[kernel]] == 68  # of two tiles each, but for the last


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
    cases += [(partial(loss, reduction="none"), [views[0], consensus]) for loss in CROSS_ENTROPIES.values()]
    for computed in (affinity(views[1], floor=0.1), same_label(torch.arange(150) % 7)):
        cases += [(partial(sgcl_loss, S=computed, reduction="none"), [views[:1], consensus])]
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
