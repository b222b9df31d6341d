import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters

import gcfagg_ext
from gcfagg._engine.batches import Batch
from gcfagg._engine.network import Network, SampleWeight
from gcfagg._engine.objective import Assignment, assigning_loss
from gcfagg._engine.presets import preset
from gcfagg._engine.two_level import loss_after_trial_step

STEP = 1e-3
SMALL = {"hidden_widths": [8], "latent_width": 6, "feature_width": 4, "feedforward_width": 5}


both_kinds = pytest.mark.parametrize("aggregates", [True, False], ids=["DSIMVC++", "DSIMVC"])


def make_problem(aggregates, seed=0):
    """The network, g, and a complete and an imputed batch, in float64."""
    settings = replace(preset("DSIMVCPlusPlus" if aggregates else "DSIMVC", "default", 100), **SMALL)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network, weight = Network([5, 3], settings, 3), SampleWeight(3)
        batches = [[8 * torch.randn(n, width, dtype=torch.float64) for width in (5, 3)] for n in (9, 12)]
    return network.double(), weight.double(), *batches


def as_batch(views, dtype=torch.float64):
    return Batch([view.to(dtype) for view in views], None, None, None)


def gradient_of_g(problem, dtype, stream=False):
    network, weight = (copy.deepcopy(module).to(dtype) for module in problem[:2])
    objective = Assignment(network=network, batches=None, weight=weight, stream=stream)
    loss = loss_after_trial_step(objective, *(as_batch(views, dtype) for views in problem[2:]))
    return parameters_to_vector(torch.autograd.grad(loss, list(weight.parameters())))


def loss_after_a_real_step(problem, shift):
    """The definition, with no second derivative: move g, let SGD take its step, and evaluate."""
    network, weight, complete, imputed = copy.deepcopy(problem)
    vector_to_parameters(parameters_to_vector(weight.parameters()) + shift, weight.parameters())
    complete, output = as_batch(complete), network.step_output(as_batch(imputed))
    weighted = output._replace(weights=weight(output.assignments))
    (assigning_loss(network.step_output(complete)) + assigning_loss(weighted)).backward()
    with torch.no_grad():
        for parameter in network.parameters():
            parameter -= STEP * parameter.grad
        return assigning_loss(network.step_output(complete)).item()


@both_kinds
def test_the_gradient_of_g_equals_finite_differences(aggregates):
    problem = make_problem(aggregates)
    with gcfagg_ext.backend("torch"):
        gradient = gradient_of_g(problem, torch.float64)
        length = gradient.norm().item()
        assert length > 1e-8
        random = torch.randn(3, len(gradient), generator=torch.Generator().manual_seed(1)).double()
        for direction in torch.nn.functional.normalize(torch.cat([gradient[None], random])):
            ahead, behind = (loss_after_a_real_step(problem, size * direction) for size in (1e-4, -1e-4))
            assert (ahead - behind) / 2e-4 == pytest.approx((gradient @ direction).item(), abs=1e-4 * length)


@both_kinds
def test_the_kernels_give_that_gradient_within_the_error_of_float32(aggregates):
    if gcfagg_ext.info()["CPU backend"] != "native":
        pytest.skip("the kernels are not built")

    def errors(problem):
        with gcfagg_ext.backend("torch"):
            exact, plain = gradient_of_g(problem, torch.float64), gradient_of_g(problem, torch.float32)
        with gcfagg_ext.backend("native"):
            dense, streamed = (gradient_of_g(problem, torch.float32, stream) for stream in (False, True))
        return (torch.stack([plain, dense, streamed]) - exact).norm(dim=1) / exact.norm()

    # On any one problem, either backend's rounding may be ten times the other's by luck.
    table = torch.stack([errors(make_problem(aggregates, seed)) for seed in range(25)])
    plain, *native = table.median(dim=0).values
    assert max(native) <= 2 * plain
    assert table.max() <= 1e-3


def test_fitting_trains_g_and_g_changes_the_model(small, holed, present):
    weighted, still, equal = (
        small(settings=settings | {"weight_source": "learned"}).fit(holed)
        for settings in ({}, {"weight_learning_rate": 1e-30}, {"weight_every": None})
    )
    imputed = ~present.all(axis=1)
    assert abs(weighted.sample_weights_ - still.sample_weights_).max() > 1e-3
    assert abs(weighted.embedding_ - still.embedding_).max() > 0
    assert ((weighted.sample_weights_ < 1) == imputed).all()
    assert (equal.sample_weights_ == 1).all()


def test_only_weight_source_chooses_the_learned_g(small, holed):
    tuned = {"weight_every": 3, "weight_learning_rate": 0.5, "trial_step": 0.5}
    usual = small().fit(holed).sample_weights_
    np.testing.assert_array_equal(small(settings=tuned).fit(holed).sample_weights_, usual)
    assert (small(settings={"weight_source": "learned"}).fit(holed).sample_weights_ != usual).any()
