"""Each equation against a loop that follows its definition, and DSIMVC's against the authors' outputs."""

import math
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import gcfagg_ext
from gcfagg._engine.objective import assigning_loss
from gcfagg._engine.presets import preset
from gcfagg.nn import AssignmentContrastLoss, ClusterBalanceLoss, PairwiseAssignmentLoss, StepOutput
from gcfagg.nn._network import limit_length

V, N, K = 3, 7, 4


@pytest.fixture(autouse=True)
def float64_formulas():
    with gcfagg_ext.backend("torch"):
        yield


@pytest.fixture
def output():
    def draw(*shape):
        return torch.randn(shape, dtype=torch.float64, generator=generator)

    generator = torch.Generator().manual_seed(0)
    h, Q, c, consensus = draw(V, N, 5), draw(V, N, K).softmax(2), draw(N, 5), draw(N, K).softmax(1)
    return StepOutput(h, c, draw(N, N).softmax(1), Q, consensus)


@pytest.fixture(params=[None, torch.linspace(0.1, 0.9, N, dtype=torch.float64)], ids=["complete", "weighted"])
def g(request):
    return request.param


def shares(g):
    return [1 / N] * N if g is None else (g / g.sum()).tolist()


def cosine(a, b, w):
    def product(x, y):
        return sum(w[i] * float(x[i] * y[i]) for i in range(N))

    return product(a, b) / math.sqrt(product(a, a) * product(b, b))


def equation_1(views, c, S, w):
    total = 0
    for h in views:
        for i in range(N):
            others = sum((1 - S[i, j]) * (c[i] @ h[j]) ** 2 for j in range(N) if j != i)
            total += w[i] * float(-2 * c[i] @ h[i] + others / (N - 1))
    return total


def equation_2(views, consensus, w):
    total = 0
    for Q in views:
        for k in range(K):
            terms = [math.exp(cosine(consensus[:, k], Q[:, s], w)) for s in range(K)]
            total -= math.log(terms[k] / (sum(terms) - terms[k])) / K
    return total


def equation_3(views, w):
    means = [sum(w[i] * float(Q[i, k]) for i in range(N)) for Q in views for k in range(K)]
    return sum(m * math.log(m) for m in means)


def pair_of_assignments(P, Q, w):
    total = 0
    for own, other in ((P, Q), (Q, P)):
        for k in range(K):
            positive = math.exp(cosine(own[:, k], other[:, k], w))
            negatives = sum(math.exp(cosine(own[:, k], own[:, s], w)) for s in range(K) if s != k)
            total -= math.log(positive / (positive + negatives)) / (2 * K)
    return total + 2 * math.log(K) + equation_3([P, Q], w)


def test_dsimvc_plus_plus_is_the_sum_of_equations_1_to_3(output, g):
    (h, c, _, Q, consensus, *_), w = output, shares(g)
    second, third = equation_2(Q, consensus, w), equation_3(Q, w)
    assert AssignmentContrastLoss()(list(Q), consensus, weights=g).item() == pytest.approx(second)
    assert ClusterBalanceLoss()(Q, weights=g).item() == pytest.approx(third)
    assert assigning_loss(output._replace(weights=g)).item() == pytest.approx(
        equation_1(h, c, output.S, w) + second + third
    )


def test_dsimvc_sums_over_pairs_of_views(output, g):
    h, Q, w = output.features, output.assignments, shares(g)
    expected = sum(
        equation_1([h[v]], h[u], torch.zeros(N, N), w) + pair_of_assignments(Q[u], Q[v], w)
        for u, v in combinations(range(V), 2)
    )
    assert assigning_loss(StepOutput(h, assignments=Q, weights=g)).item() == pytest.approx(expected)


def test_dsimvc_equals_the_released_code():
    with np.load(Path(__file__).parents[2] / "golden" / "dsimvc.npz") as file:
        golden = {name: torch.tensor(file[name], requires_grad=True) for name in file}
    a, b, p, q = (golden[name] for name in "abpq")
    assignment_loss = PairwiseAssignmentLoss()([p, q])
    features = limit_length(torch.stack([a, b]), preset("DSIMVC", "paper", 100).longest_feature)
    loss = assigning_loss(StepOutput(features, assignments=torch.stack([p, q])))
    assert_close(assignment_loss, golden["assignment_loss"])
    assert_close(loss - assignment_loss, golden["feature_loss"])
    assert_close(torch.autograd.grad(loss, [a, b, p, q]), tuple(golden[f"grad_{name}"] for name in "abpq"))


def test_an_empty_cluster_and_a_zero_weight_leave_two_derivatives_finite(output):
    Q = torch.eye(K)[torch.arange(N) % 2].repeat(V, 1, 1).requires_grad_()
    g = torch.arange(float(N), requires_grad=True)
    loss = AssignmentContrastLoss()(Q, Q[0], weights=g) + PairwiseAssignmentLoss()(Q, weights=g)
    (first,) = torch.autograd.grad(loss, Q, create_graph=True)
    assert all(each.isfinite().all() for each in (loss, first, *torch.autograd.grad(first.sum(), g)))


def test_wrong_shapes_are_refused(output):
    Q = output.assignments
    with pytest.raises(ValueError, match="one shape"):
        AssignmentContrastLoss()(Q, Q[0, :, :2])
    with pytest.raises(ValueError, match="K >= 2"):
        ClusterBalanceLoss()(Q[:, :, :1])
    with pytest.raises(ValueError, match=r"weights must have shape \[7\]"):
        ClusterBalanceLoss()(Q, weights=torch.ones(N, 1))
    with pytest.raises(ValueError, match="at least 2 views"):
        PairwiseAssignmentLoss()(Q[:1])
