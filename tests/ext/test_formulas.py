"""The torch formulas, against literal loops and the released code."""

import math

import numpy as np
import pytest
import torch
from cases import LOSSES, assert_all_close, loss_inputs

from gcfagg_ext import _formulas, backend, formulas, sgcl_loss, structure


@pytest.fixture(autouse=True)
def _fallback():
    with backend("torch"):
        yield


def literal_loss(kind, i, h, c, S, temperature):
    others = [j for j in range(len(c)) if j != i]

    def total(a, b, columns=others):
        return sum(math.exp((1 - S[i, j]) * (a[i] @ b[j]) / temperature) for j in columns)

    p = h[i] @ c[i] / temperature
    if kind == "spectral":
        return -2 * (c[i] @ h[i]) + sum((1 - S[i, j]) * (c[i] @ h[j]) ** 2 for j in others) / len(others)
    if kind == "printed":
        return -math.log(math.exp(p) / (total(c, h, range(len(c))) - math.exp(1 / temperature))) / 2
    from_view = math.log(math.exp(p) + total(h, h) + total(h, c))
    return (from_view + math.log(math.exp(p) + total(c, c) + total(c, h)) - 2 * p) / 2


@pytest.mark.parametrize("kind", LOSSES)
def test_losses_match_a_literal_loop(kind):
    inputs = loss_inputs(11, 5, 3, dtype=torch.float64)
    views, consensus, S = (x.numpy() for x in inputs)
    settings = {} if kind == "spectral" else {"temperature": 0.8}
    expected = [sum(literal_loss(kind, i, h, consensus, S, 0.8) for h in views) for i in range(11)]
    np.testing.assert_allclose(LOSSES[kind](*inputs, reduction="none", **settings), expected, rtol=1e-12)
    np.testing.assert_allclose(LOSSES[kind](*inputs, **settings), np.mean(expected), rtol=1e-12)


def test_the_public_formulas_have_the_operations_defaults():
    inputs = loss_inputs(11, 5, 3)
    q, k = inputs[0][:2]
    with backend("native"):
        expected = [
            structure(q, k),
            *(LOSSES[kind](*inputs, reduction="none") for kind in ("symmetric", "spectral")),
        ]
    actual = [formulas.structure(q, k), formulas.sgcl_losses(*inputs), formulas.spectral_sgcl_losses(*inputs)]
    assert_all_close(actual, expected)
    assert_all_close(
        [formulas.sgcl_losses(*inputs[:2], inputs[2][1::3], rows=slice(1, None, 3))], [expected[1][1::3]]
    )
    with pytest.raises(ValueError, match="form must be"):
        formulas.sgcl_losses(*inputs, form="spectral")


def test_sgcl_matches_the_released_code_in_float64(golden_folder):
    golden = {name: torch.tensor(x) for name, x in np.load(golden_folder / "sgcl.npz").items()}
    inputs = [golden[name].requires_grad_() for name in ("views", "consensus", "S")]
    loss = sgcl_loss(list(inputs[0]), *inputs[1:])
    expected = [golden[name] for name in ("loss", "grad_views", "grad_consensus", "grad_S")]
    assert_all_close([loss, *torch.autograd.grad(loss, inputs)], expected, 1e-12)


@pytest.mark.parametrize("seed", [0, 1, 2**32 + 1, 2**62 - 1])
def test_dropout_looks_independent(seed):
    def centred(seed):
        return _formulas.dropout_mask(torch.tensor([seed]), torch.arange(400), 400, 0.5).double() * 2 - 1

    mask = centred(seed)
    squares = mask[1:, 1:] * mask[1:, :-1] * mask[:-1, 1:] * mask[:-1, :-1]
    transposes = (mask * mask.T).triu(1)
    for values in (
        mask,
        mask[1:] * mask[:-1],
        mask[:, 1:] * mask[:, :-1],
        squares,
        transposes,
        mask * centred(seed ^ 1),
    ):
        assert values.mean().abs() < 4.5 / 400
    for correlations in (mask @ mask.T, mask.T @ mask):
        assert correlations.triu(1).abs().max() < 5.5 * 20


def test_dropout_drops_its_share_rescales_and_follows_torchs_seed():
    x = torch.zeros(300, 2)
    torch.manual_seed(5)
    first, second = (structure(x, x, dropout_p=0.2) for _ in range(2))
    assert (first == 0).double().mean() == pytest.approx(0.2, abs=0.006)
    assert first.max() == pytest.approx(1 / 300 / 0.8)
    assert not torch.equal(first, second)
    torch.manual_seed(5)
    assert torch.equal(structure(x, x, dropout_p=0.2), first)
