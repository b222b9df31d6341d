"""How the CPU losses share their work and lay out their memory."""

import pytest
import torch
from cases import LOSSES, assert_as_accurate_as_torch, loss_inputs, results

from gcfagg_ext import _arguments, _cpu, _cpu_memory, structure

each_kind = pytest.mark.parametrize("kind", LOSSES)


@each_kind
@pytest.mark.parametrize("n", [256, 1024, 4096])
def test_each_of_sixteen_threads_gets_tiles(kind, n):
    views, statistics, losses = torch.randn(3, n, 2), torch.empty(6, n), torch.empty(n)
    problem = _arguments.loss(views, views[0], None, statistics, kind, 1.0, 0)
    workspace = torch.full([_cpu.kernels.forward_workspace(problem, 16)], torch.nan)
    _cpu.kernels.loss_forward(problem, losses.data_ptr(), False, 0, workspace.data_ptr(), 16)
    # Each worker's equal part begins with its tile of products, and n floats follow the last part.
    assert workspace[:-n].view(16, -1)[:, 0].isfinite().all()


@each_kind
def test_sixteen_real_threads_are_right(kind):
    threads = torch.get_num_threads()
    inputs = loss_inputs(300, 20, 3)
    torch.set_num_threads(16)
    try:
        assert_as_accurate_as_torch(LOSSES[kind], inputs)
    finally:
        torch.set_num_threads(threads)


@each_kind
@pytest.mark.parametrize("threads", [1, 16])
def test_kept_products_stay_within_their_room(kind, threads, monkeypatch):
    margin, rooms = 4096, []

    def with_margins(shape):
        count = torch.Size(shape).numel()
        rooms.append(torch.full([count + 2 * margin], 7.0))
        return rooms[-1][margin:-margin].view(shape)

    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    monkeypatch.setattr(_cpu_memory, "workspace", lambda floats: torch.empty(floats))
    monkeypatch.setattr(_cpu_memory, "recycled", with_margins)
    for n in (2, 3, 17, 33, 65, 127, 129, 257):
        _cpu.loss_forward(*loss_inputs(n, 2, 1), kind, 1.0, 0, n)
        assert (torch.cat([rooms[-1][:margin], rooms[-1][-margin:]]) == 7).all()


def test_a_row_that_drops_more_than_its_room_gets_nan_and_not_a_wrong_gradient(monkeypatch):
    monkeypatch.setattr(_cpu, "dropped_width", lambda columns, dropout_p: 1 + 2 + 32)
    S, of_q, _ = results(lambda q, k: structure(q, k, dropout_p=0.5), list(torch.randn(2, 64, 4)))
    overflows = (S == 0).sum(dim=1) > 32
    assert 0 < overflows.sum() < 64
    assert torch.equal(of_q.isnan().any(dim=1), overflows)
