"""The S that the loss kernels compute inside each tile, on every instruction set and device."""

from functools import partial

import pytest
import torch
from cases import LOSSES, assert_as_accurate_as_torch, loss_inputs
from torch.nn.functional import normalize

from gcfagg_ext import _streamed, affinity, same_label
from gcfagg_ext._dense import DenseLosses
from gcfagg_ext._passes import LossPass

each_kind = pytest.mark.parametrize("kind", LOSSES)


@pytest.fixture(autouse=True)
def _no_panels(monkeypatch):
    monkeypatch.delattr(_streamed, "use_in_panels")


def factors(n, rank, device):
    """Unit rows in a few loose clusters, so that S has zeros and all values up to 1."""
    return normalize(torch.randn(4, rank)[torch.randint(4, (n,))] + torch.randn(n, rank)).to(device)


def assert_same_as_stored(kind, inputs, handle, stored):
    loss = partial(LOSSES[kind], reduction="none")
    assert_as_accurate_as_torch(
        partial(loss, S=handle), inputs, reference=lambda views, c: loss(views, c, stored(c.dtype))
    )


@each_kind
@pytest.mark.parametrize(
    ("n", "rank", "floor"), [(9, 1, 0.0), (64, 30, 0.3), (131, 7, -0.5), (270, 140, 0.3)]
)
def test_factors_give_the_loss_of_their_stored_S(device, kind, n, rank, floor):
    u = factors(n, rank, device)

    def stored(dtype):
        return (u.to(dtype) @ u.to(dtype).T - floor).clamp(min=0) / (1 - floor)

    assert_same_as_stored(
        kind, loss_inputs(n, 12, 2, device)[:2], affinity(u.T.contiguous().T, floor=floor), stored
    )


@each_kind
@pytest.mark.parametrize("n", [9, 64, 270])
def test_labels_give_the_loss_of_their_stored_S(device, kind, n):
    labels = (torch.randint(-2, 3, (n,)) * 2**32).to(device)  # all alike in their low 32 bits
    stored = (labels[:, None] == labels).to
    assert_same_as_stored(kind, loss_inputs(n, 12, 2, device)[:2], same_label(labels), stored)


@each_kind
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision(device, kind, dtype):
    u, plan = factors(70, 5, device).to(dtype), LossPass(True, kind, 1.0, 0, 70, False, 0.3)
    assert_as_accurate_as_torch(
        lambda *x: DenseLosses.apply(*x, plan)[0],
        [*loss_inputs(70, 20, 2, device, dtype)[:2], u],
        [True, True, False],
        plan.formula,
    )


@each_kind
@pytest.mark.parametrize("floor", [0.3, None])
@pytest.mark.parametrize(("first_row", "rows"), [(149, 1), (37, 70)])
def test_a_range_of_rows(device, kind, floor, first_row, rows):
    pairs = factors(150, 5, device) if floor else torch.randint(9, (1, 150), dtype=torch.int32, device=device)
    plan = LossPass(True, kind, 1.0, first_row, rows, False, floor)
    assert_as_accurate_as_torch(
        lambda *x: DenseLosses.apply(*x, pairs, plan)[0],
        loss_inputs(150, 10, 2, device)[:2],
        reference=lambda views, c: plan.formula(views, c, pairs.to(c.dtype) if floor else pairs),
    )


@each_kind
def test_a_nan_factor_is_not_lost(device, kind):
    u = factors(40, 5, device)
    u[7, 2] = torch.nan
    assert LOSSES[kind](*loss_inputs(40, 6, 2, device)[:2], affinity(u), reduction="none").isnan().all()
