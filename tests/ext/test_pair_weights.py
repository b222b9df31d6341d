"""S as any n × n weights."""

from functools import partial

import pytest
import torch
from cases import LOSSES, assert_as_accurate_as_torch, loss_inputs

from gcfagg_ext import structure


def neighbour_graph(x):
    """Of zeros and ones, and not symmetric."""
    return x.new_zeros(len(x), len(x)).scatter(1, (x @ x.T).topk(5).indices, 1.0)


WEIGHTS = {
    "a neighbour graph": neighbour_graph,
    "above one": lambda x: 6 * torch.rand(len(x), len(x)).to(x),
    "negative": lambda x: -3 * torch.rand(len(x), len(x)).to(x),
    "one for each column": lambda x: torch.rand(len(x)).to(x).expand(len(x), -1),
}


@pytest.mark.parametrize("kind", LOSSES)
@pytest.mark.parametrize("weights", WEIGHTS)
def test_any_weights(default_device, kind, weights):
    views, consensus, _ = loss_inputs(41, 6, 2, default_device)
    inputs = [views, consensus, WEIGHTS[weights](consensus)]
    assert_as_accurate_as_torch(partial(LOSSES[kind], reduction="none"), inputs)


@pytest.mark.parametrize("kind", LOSSES)
def test_gradients_pass_through_a_sharpened_s(default_device, kind):
    def sharpened(views, consensus):
        squares = structure(consensus, views[0], scale=3.0).square()
        return LOSSES[kind](views, consensus, squares / squares.amax(dim=1, keepdim=True), reduction="none")

    assert_as_accurate_as_torch(sharpened, loss_inputs(41, 6, 2, default_device)[:2])


def test_a_weight_of_one_stops_a_pair_from_repelling(default_device):
    views, consensus, _ = loss_inputs(9, 4, 1, default_device)
    S = torch.zeros(9, 9, device=default_device)
    S[0, 5] = 1
    (gradient,) = torch.autograd.grad(
        LOSSES["symmetric"](views.requires_grad_(), consensus, S, reduction="none")[0], views
    )
    assert (gradient[0].abs().sum(dim=1) == 0).tolist() == [row == 5 for row in range(9)]
