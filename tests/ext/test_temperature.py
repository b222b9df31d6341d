"""A temperature that is a tensor, and gets a gradient."""

from functools import partial

import pytest
import torch
from cases import assert_all_close, loss_inputs, results

from gcfagg_ext import backend, formulas, sgcl_loss, structure

each_form = pytest.mark.parametrize("form", ["symmetric", "printed"])
each_storage = pytest.mark.parametrize("stream", [False, True])


def ours(form, stream, views, consensus, temperature):
    S = structure(views[0], consensus, stream=stream)
    return sgcl_loss(views, consensus, S, temperature=temperature, form=form, reduction="none")


def direct(form, views, consensus, temperature):
    S = formulas.structure(views[0], consensus)
    return formulas.sgcl_losses(views, consensus, S, temperature=temperature, form=form)


def inputs_at(temperature, device, dtype=torch.float32):
    return [*loss_inputs(37, 6, 2, device, dtype)[:2], torch.tensor(temperature, device=device)]


def assert_matches(function, reference, inputs, tolerance):
    expected = results(reference, [x.double() for x in inputs])
    assert_all_close([x.double() for x in results(function, inputs)], expected, tolerance)


@each_storage
@pytest.mark.parametrize(
    ("form", "temperature"), [("symmetric", 0.02), ("symmetric", 5.0), ("printed", 0.5), ("printed", 30.0)]
)
def test_the_value_and_every_gradient(default_device, form, temperature, stream):
    inputs = inputs_at(temperature, default_device)
    assert_matches(partial(ours, form, stream), partial(direct, form), inputs, 2e-5)


@each_form
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_half_precision_features_are_not_rounded_again(default_device, form, dtype):
    inputs = inputs_at(0.7, default_device, dtype)
    S, needs = torch.rand(37, 37).to(inputs[0]), [False, False, True]

    def loss(function, views, consensus, temperature):
        return function(views, consensus, S, temperature=temperature, form=form).mean()

    expected = results(partial(loss, formulas.sgcl_losses), [x.double() for x in inputs], needs)
    assert_all_close([x.double() for x in results(partial(loss, sgcl_loss), inputs, needs)], expected, 2e-5)


@each_form
@each_storage
def test_second_derivatives(default_device, form, stream):
    def penalty(function, *inputs):
        gradients = torch.autograd.grad(function(*inputs).mean(), inputs, create_graph=True)
        return sum(gradient.square().sum() for gradient in gradients)

    functions = (partial(ours, form, stream), partial(direct, form))
    assert_matches(*(partial(penalty, f) for f in functions), inputs_at(0.6, default_device), 1e-4)


def test_the_printed_form_is_nan_in_the_same_rows_as_with_a_number(default_device):
    views, consensus, S = loss_inputs(37, 6, 1, default_device)
    loss = partial(sgcl_loss, views, consensus, S, form="printed", reduction="none")
    expected = loss(temperature=0.25)
    assert 0 < expected.isnan().sum() < len(expected)
    actual = loss(temperature=torch.tensor([0.25], dtype=torch.float64, device=default_device))
    torch.testing.assert_close(actual, expected, equal_nan=True, rtol=1e-3, atol=1e-3)


@each_form
@pytest.mark.parametrize("temperature", [0.0, -1.0])
def test_a_temperature_that_is_not_positive_gives_nan(default_device, form, temperature):
    assert ours(form, False, *inputs_at(temperature, default_device)).isnan().all()


@each_form
def test_its_value_is_never_read(form):
    with backend("torch"):
        inputs = [x.to("meta").requires_grad_() for x in inputs_at(0.5, "cpu")]
        assert torch.autograd.grad(ours(form, False, *inputs).sum(), inputs)[2].shape == ()


@each_form
def test_a_new_value_does_not_compile_again(default_device, form):
    torch.compiler.reset()
    function, graphs = partial(ours, form, False), []
    compiled = torch.compile(function, fullgraph=True, backend=lambda graph, _: graphs.append(graph) or graph)
    for temperature in (0.5, 0.9):
        inputs = inputs_at(temperature, default_device)
        assert_all_close(results(compiled, inputs), results(function, inputs))
    assert len(graphs) == 1
