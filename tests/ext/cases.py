"""Inputs, and the comparison with float64, that the operations' tests share."""

from functools import partial

import torch
from torch.nn.functional import normalize

from gcfagg_ext import (
    backend,
    clip_loss,
    info_nce_loss,
    nt_xent_loss,
    sgcl_loss,
    spectral_sgcl_loss,
    supcon_loss,
)

# At temperature 1 the printed form's denominator stays positive for all but the smallest batches.
LOSSES = {
    "symmetric": sgcl_loss,
    "printed": partial(sgcl_loss, form="printed", temperature=1.0),
    "spectral": spectral_sgcl_loss,
}
ROUNDING_FLOOR = 8  # units in the last place of the largest entry


def loss_inputs(n, width, view_count=2, device="cpu", dtype=torch.float32):
    views = normalize(torch.randn(view_count, n, width), dim=2)
    consensus = normalize(views.mean(dim=0) + torch.randn(n, width) / width**0.5, dim=1)
    return [x.to(device, dtype) for x in (views, consensus, torch.rand(n, n))]


def _scattered(count, kinds, device):
    """The same mixed labels on every call."""
    return torch.arange(count, device=device) ** 3 % 1009 % kinds


def _supcon(a, b, **options):
    """Classes of many sizes, and some rows without a positive."""
    return supcon_loss(torch.cat([a, b]), _scattered(2 * len(a), len(a) // 2 + 1, a.device), **options)


def _info_nce_with_groups(a, b, **options):
    """Twice as many keys as queries, with targets in reverse order."""
    n, device = len(a), a.device
    groups = {"query_groups": _scattered(n, 5, device), "key_groups": _scattered(2 * n, 7, device)}
    keys, targets = torch.cat([b.roll(1, 1), b.flip(0)]), 2 * n - 1 - torch.arange(n, device=device)
    return info_nce_loss(a, keys, targets, **groups, **options)


# Each as a function of two matrices of one shape.
CROSS_ENTROPIES = {
    "nt_xent": nt_xent_loss,
    "clip": clip_loss,
    "supcon": _supcon,
    "info_nce": info_nce_loss,
    "info_nce_with_groups": _info_nce_with_groups,
}


def paired_inputs(n, width, device="cpu", dtype=torch.float32):
    a = torch.randn(n, width)
    return [x.to(device, dtype) for x in (a, a + 2 * torch.randn(n, width))]


def results(function, inputs, needs=None):
    """The output, then the needed gradients, for a fixed and uneven incoming gradient."""
    needs = needs or [x is not None for x in inputs]
    leaves = [
        x if x is None else x.detach().requires_grad_(need) for x, need in zip(inputs, needs, strict=True)
    ]
    torch.manual_seed(1)  # the same dropout on every call
    output = function(*leaves)
    incoming = torch.randn(output.shape, generator=torch.Generator().manual_seed(2)).bfloat16().to(output)
    wanted = [x for x, need in zip(leaves, needs, strict=True) if need]
    return [output.detach(), *torch.autograd.grad(output, wanted, incoming)]


def assert_as_accurate_as_torch(function, inputs, needs=None, reference=None):
    """Against float64, each result errs by at most twice what torch's does, plus a rounding floor."""
    ours = results(function, inputs, needs)
    with backend("torch"):
        theirs = results(reference or function, inputs, needs)
        exact = results(reference or function, [x if x is None else x.double() for x in inputs], needs)
    for index, (our, their, truth) in enumerate(zip(ours, theirs, exact, strict=True)):
        assert (our.shape, our.dtype) == (their.shape, their.dtype)
        assert torch.equal(our.isnan(), truth.isnan()), f"result {index} is NaN in the wrong places"
        our, their, truth = (x.nan_to_num(0, torch.inf, -torch.inf) for x in (our, their, truth))
        places = ROUNDING_FLOOR if our.dtype == torch.float32 else 1
        floor = places * torch.finfo(our.dtype).eps * truth.abs().max() + 1e-30
        error, allowed = (our - truth).abs().max(), 2 * (their - truth).abs().max() + floor
        assert error <= allowed, f"result {index} errs by {error:.3g}, above {allowed:.3g}"


def assert_all_close(actual, expected, tolerance=1e-5):
    for ours, theirs in zip(actual, expected, strict=True):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=tolerance * theirs.abs().max().item())
