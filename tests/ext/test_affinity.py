"""An S from factors or labels behaves as its stored twin, wherever an S can go."""

from functools import partial

import pytest
import torch
from cases import LOSSES, assert_all_close, loss_inputs, results
from torch.nn.functional import normalize

from gcfagg_ext import _panels, affinity, aggregate, backend, same_label, sgcl_loss

each_backend = pytest.mark.parametrize("chosen", ["native", "torch"])


@pytest.fixture(autouse=True, params=["whole", "in panels"])
def _size_of_a_panel(request, monkeypatch):
    """The fallback computes a small S whole."""
    if request.param == "in panels":
        monkeypatch.setattr(_panels, "_panel_entries", lambda q: 0)


def stored(factors, floor):
    return ((factors @ factors.T - floor) / (1 - floor)).clamp(min=0)


def inputs_of(n, device):
    return [*loss_inputs(n, 6, 2, device)[:2], normalize(torch.randn(n, 3, device=device))]


def chain(make_S, views, consensus, factors, kind="symmetric"):
    S = make_S(factors, floor=0.3)
    return LOSSES[kind](views, consensus + aggregate(S, consensus) / 50, S)


@each_backend
@pytest.mark.parametrize("kind", LOSSES)
@pytest.mark.parametrize("factors_learn", [False, True])
def test_values_and_gradients(default_device, chosen, kind, factors_learn):
    inputs, needs = inputs_of(40, default_device), [True, True, factors_learn]
    with backend(chosen):
        assert_all_close(
            *(results(partial(chain, way, kind=kind), inputs, needs) for way in (affinity, stored))
        )


@each_backend
def test_labels(default_device, chosen):
    labels, inputs = torch.arange(40, device=default_device) % 3, inputs_of(40, default_device)[:2]
    both = same_label(labels), (labels[:, None] == labels).float()
    with backend(chosen):
        assert_all_close(
            *(results(partial(chain, lambda _, floor, S=S: S, factors=None), inputs) for S in both)
        )
    assert torch.equal(both[0].rows(slice(3, 9)), both[1][3:9])
    assert torch.equal(both[0].topk(20).values, both[1].topk(20).values)


def test_second_derivatives_and_a_learned_temperature(default_device):
    *inputs, factors = inputs_of(12, default_device)

    def penalty(make_S, views, consensus, temperature):
        loss = sgcl_loss(views, consensus, make_S(factors, floor=0.3), temperature=temperature)
        return torch.autograd.grad(loss, consensus, create_graph=True)[0].square().sum()

    inputs.append(torch.tensor(0.4, device=default_device))
    assert_all_close(*(results(partial(penalty, way), inputs) for way in (affinity, stored)))


def test_compile(default_device):
    def loss(views, consensus, factors):
        return chain(affinity, views, consensus, factors) + sgcl_loss(
            views, consensus, same_label(factors[:, 0] > 0)
        )

    inputs, needs = inputs_of(12, default_device), [True, True, False]
    torch.compiler.reset()
    compiled = torch.compile(loss, fullgraph=True, backend="aot_eager")
    assert_all_close(results(compiled, inputs, needs), results(loss, inputs, needs))


def test_a_handle_does_not_follow_later_changes():
    factors = torch.rand(6, 2)
    handle, expected = affinity(factors), stored(factors, 0)
    factors.zero_()
    assert_all_close([handle.rows(slice(None))], [expected])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: affinity(torch.rand(4)), ValueError, r"factors must have a non-empty shape \[n, r\]"),
        (lambda: affinity(torch.rand(4, 2), floor=1), ValueError, "floor must be below 1"),
        (lambda: same_label(torch.rand(4)), TypeError, "labels must hold integers"),
        (lambda: same_label(torch.arange(4), dtype=torch.long), TypeError, "dtype must be"),
        (
            lambda: sgcl_loss(*loss_inputs(5, 2)[:2], same_label(torch.arange(4))),
            ValueError,
            r"S must have shape \[5, 5\]",
        ),
    ],
)
def test_a_bad_argument_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
