from itertools import combinations

import numpy as np
import pytest
import torch

import gcfagg_ext
from gcfagg.nn import (
    CLIPLoss,
    InfoNCELoss,
    NTXentLoss,
    PairwiseContrastiveLoss,
    SgCLLoss,
    SpectralSgCLLoss,
    SupConLoss,
)


@pytest.fixture
def golden(golden_folder):
    with np.load(golden_folder / "sgcl.npz") as file:
        return {name: torch.from_numpy(file[name]) for name in file}


def test_sgcl_matches_the_released_code(golden):
    loss = SgCLLoss(temperature=golden["temperature"].item())
    torch.testing.assert_close(loss(golden["views"], golden["consensus"], golden["S"]), golden["loss"])


def test_options_reach_the_operations(golden):
    inputs = golden["views"], golden["consensus"], golden["S"]
    options = {"temperature": 2.0, "form": "printed", "reduction": "none"}
    torch.testing.assert_close(SgCLLoss(**options)(*inputs), gcfagg_ext.sgcl_loss(*inputs, **options))
    expected = gcfagg_ext.spectral_sgcl_loss(*inputs, reduction="none")
    torch.testing.assert_close(SpectralSgCLLoss(reduction="none")(*inputs), expected)


@pytest.mark.parametrize("module", [SgCLLoss, PairwiseContrastiveLoss])
def test_a_temperature_may_be_a_parameter_or_a_buffer(golden, module):
    inputs = [golden[name].float() for name in ["views", "consensus", "S"][: 3 if module is SgCLLoss else 1]]
    loss = module(temperature=torch.nn.Parameter(torch.tensor(0.5)))
    (gradient,) = torch.autograd.grad(loss(*inputs), list(loss.parameters()))
    slope = (module(temperature=0.505)(*inputs) - module(temperature=0.495)(*inputs)) / 0.01
    torch.testing.assert_close(gradient, slope, rtol=2e-3, atol=1e-3)
    assert [x.is_meta for x in module(temperature=torch.tensor(0.5)).to("meta").buffers()] == [True]


@pytest.mark.parametrize("with_structure", [False, True])
def test_pairwise_loss_is_cross_entropy_summed_over_pairs(golden, with_structure):
    views, S = golden["views"], golden["S"] if with_structure else None
    n, expected = views.shape[1], 0
    weights = (1 - S if with_structure else torch.ones(n, n)).clone().fill_diagonal_(1).tile(2, 2)
    for a, b in combinations(views, 2):
        rows = torch.cat([a, b])
        logits = (weights * (rows @ rows.T) / 0.5).fill_diagonal_(-torch.inf)
        expected += torch.nn.functional.cross_entropy(logits, torch.arange(2 * n).roll(n))
    torch.testing.assert_close(PairwiseContrastiveLoss()(views, S), expected)


@pytest.mark.parametrize(
    ("module", "function", "labelled"),
    [
        (NTXentLoss, gcfagg_ext.nt_xent_loss, False),
        (CLIPLoss, gcfagg_ext.clip_loss, False),
        (SupConLoss, gcfagg_ext.supcon_loss, True),
        (InfoNCELoss, gcfagg_ext.info_nce_loss, False),
    ],
)
def test_a_cross_entropy_module_is_its_function_and_trains_its_temperature(module, function, labelled):
    inputs = torch.randn(8, 3), torch.arange(8) % 3 if labelled else torch.randn(8, 3)
    assert torch.equal(module()(*inputs), function(*inputs))
    options = {"temperature": torch.nn.Parameter(torch.tensor(0.3)), "normalize": False, "reduction": "none"}
    loss = module(**options)
    assert torch.equal(loss(*inputs), function(*inputs, **options))
    loss(*inputs).sum().backward()
    assert [parameter.grad.item() != 0 for parameter in loss.parameters()] == [True]


def test_the_info_nce_module_passes_on_targets_and_groups():
    inputs = torch.randn(4, 3), torch.randn(6, 3), torch.tensor([5, 0, 2, 2])
    groups = {"query_groups": torch.arange(4) % 2, "key_groups": torch.arange(6) % 3}
    assert torch.equal(InfoNCELoss()(*inputs, **groups), gcfagg_ext.info_nce_loss(*inputs, **groups))
