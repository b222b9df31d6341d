"""What only real hardware can show, beyond the stages of `python -m gpucheck`."""

import pytest
import torch
from cases import loss_inputs

from gcfagg_ext import backend, sgcl_loss, structure

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(autouse=True)
def _native():
    torch.manual_seed(0)
    with backend("native"):
        yield


def step(views, consensus):
    """The loss, S and the gradients of both inputs."""
    leaves = [x.detach().requires_grad_() for x in (views, consensus)]
    S = structure(leaves[0][0], leaves[1])
    loss = sgcl_loss(*leaves, S)
    return [loss.detach(), S.detach(), *torch.autograd.grad(loss, leaves)]


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="there is no second GPU")
def test_work_follows_the_tensors_device():
    views, consensus, _ = loss_inputs(256, 128, 3)
    expected, actual = (step(views.to(device), consensus.to(device)) for device in ("cuda:0", "cuda:1"))
    torch.testing.assert_close(actual, expected, check_device=False)
    assert torch.cuda.current_device() == 0
