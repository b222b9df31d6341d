from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import mse_loss

from gcfagg._engine.adam import Adam
from gcfagg._engine.batches import Batches, Disturbance, Shuffles
from gcfagg._engine.network import Network
from gcfagg._engine.objective import Contrast, Reconstruction
from gcfagg._engine.presets import preset
from gcfagg._engine.run import Run
from gcfagg._engine.settings import LOSSES
from gcfagg._engine.step import Step
from gcfagg.nn import GCFAggNetwork, PairwiseContrastiveLoss, SgCLLoss

SIZES = {"hidden_widths": [7], "latent_width": 6, "feature_width": 4, "dropout": 0}


@pytest.fixture
def parts(inputs_of, three_views):
    def make(**changes):
        torch.manual_seed(0)
        settings, run = replace(preset("GCFAgg", "paper", 12), **SIZES | changes), Run(seed=0)
        batches = Batches(
            inputs_of(three_views), Shuffles(np.arange(12), None, run, ""), Disturbance(), run, ""
        )
        return {"network": Network([5, 3, 2], settings, decodes=True), "batches": batches}

    return make


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_of_the_ablation_has_the_terms_that_the_public_modules_give(parts, loss, stream):
    given, public, counter = parts(loss=loss), GCFAggNetwork([5, 3, 2], **SIZES), torch.tensor(0)
    public.load_state_dict(given["network"].state_dict())
    views = given["batches"](counter).inputs
    out = public(views)
    reconstruction = sum(map(mse_loss, public.decode(out.latents), views))
    contrastive = {
        "sgcl": SgCLLoss()(out.features, out.consensus, out.S),
        "sgcl_without_s": SgCLLoss()(out.features, out.consensus),
        "standard": PairwiseContrastiveLoss()(out.features),
        "standard_with_s": PairwiseContrastiveLoss()(out.features, out.S),
    }[loss]
    expected = {"reconstruction": reconstruction}
    torch.testing.assert_close(
        Contrast(**given, stream=stream)(counter), expected | {"contrastive": contrastive}
    )
    torch.testing.assert_close(Reconstruction(**given)(counter), expected)


def test_a_step_with_dropout_is_a_function_of_its_state_alone(parts):
    def values_after_steps(global_seed, counter):
        given = parts(dropout=0.3)
        step = Step(Contrast(**given), [Adam(given["network"].named_tensors())], 10)
        step.counter += counter
        before = torch.manual_seed(global_seed).get_state()
        step()
        assert torch.equal(torch.get_rng_state(), before)
        return step.optimizers[0].gradient

    assert torch.equal(values_after_steps(1, 0), values_after_steps(2, 0))
    assert not torch.allclose(values_after_steps(1, 0), values_after_steps(1, 1), atol=1e-3)


def test_the_learning_rate_falls_evenly_at_the_end(parts):
    given, rates = parts(learning_rate=1.0), []
    step = Step(Contrast(**given), [Adam(given["network"].named_tensors())], 8, decay_share=0.5)
    for index in range(8):
        step.counter.fill_(index)
        rates.append(step.learning_rate().item())
    assert rates == [1, 1, 1, 1, 1, 0.75, 0.5, 0.25]
