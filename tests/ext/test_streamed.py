"""A streamed S equals the dense one, and nothing n × n exists."""

from functools import partial

import pytest
import torch
from cases import CROSS_ENTROPIES, LOSSES, assert_all_close, loss_inputs, paired_inputs, results
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from gcfagg_ext import affinity, aggregate, backend, sgcl_loss, structure

each_backend = pytest.mark.parametrize("name", ["native", "torch"])


def three_uses(views, consensus, q, k, *, kind="symmetric", stream):
    S = structure(q, k, dropout_p=0.25, stream=stream)
    mixed = consensus + aggregate(S, views[0])
    return LOSSES[kind](views, mixed, S, reduction="none") + sgcl_loss(views[:1], consensus, S)


def inputs_of(n, device, dtype=torch.float32):
    return [*loss_inputs(n, 6, 2, device, dtype)[:2], *torch.randn(2, n, 5).to(device, dtype)]


@each_backend
@pytest.mark.parametrize("kind", LOSSES)
@pytest.mark.parametrize("n", [9, 131])
def test_streamed_equals_dense(default_device, name, kind, n):
    inputs = inputs_of(n, default_device)
    with backend(name):
        streamed, dense = (
            results(partial(three_uses, kind=kind, stream=flag), inputs) for flag in (True, False)
        )
    assert_all_close(streamed, dense)


@pytest.mark.parametrize("needed", range(4))
def test_each_gradient_alone(default_device, needed):
    inputs, needs = inputs_of(30, default_device), [index == needed for index in range(4)]
    assert_all_close(*(results(partial(three_uses, stream=flag), inputs, needs) for flag in (True, False)))


def mean_loss(views, consensus, q, k, *, stream):
    return sgcl_loss(views, consensus, structure(q, k, dropout_p=0.25, stream=stream))


def test_a_mean_loss_computes_S_once(default_device):
    class Panels(TorchDispatchMode):
        rows = 0

        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            self.rows += len(args[0]) if operator is torch.ops.gcfagg.structure_forward.default else 0
            return operator(*args, **(kwargs or {}))

    inputs = inputs_of(30, default_device)
    with Panels() as seen:
        streamed = results(partial(mean_loss, stream=True), inputs)
    assert seen.rows == 30
    assert_all_close(streamed, results(partial(mean_loss, stream=False), inputs))


def test_a_mean_loss_has_second_derivatives_and_compiles(default_device):
    def penalty(*inputs, stream):
        gradients = torch.autograd.grad(mean_loss(*inputs, stream=stream) ** 2, inputs, create_graph=True)
        return sum(x.square().sum() for x in gradients)

    inputs, streamed = inputs_of(12, default_device), partial(mean_loss, stream=True)
    assert_all_close(*(results(partial(penalty, stream=flag), inputs) for flag in (True, False)))
    expected = results(streamed, inputs)
    assert_all_close(results(torch.compile(streamed, fullgraph=True, backend="aot_eager"), inputs), expected)
    of_q = results(torch.func.grad(streamed, 2), inputs)
    assert_all_close(of_q, results(torch.func.grad(partial(mean_loss, stream=False), 2), inputs))


def test_a_loss_scaler_saves_small_float16_gradients(default_device):
    def scaled(*inputs):
        return mean_loss(*inputs, stream=True) * 2**14

    inputs = inputs_of(1024, default_device, torch.float16)
    expected = results(scaled, [x.float() for x in inputs])
    assert_all_close([x.float() for x in results(scaled, inputs)], expected, 3e-3)


def test_half_precision(default_device):
    inputs = inputs_of(50, default_device, torch.bfloat16)
    assert_all_close(*(results(partial(three_uses, stream=flag), inputs) for flag in (True, False)), 0.03)


@pytest.mark.parametrize(("rows", "columns"), [(1, 40), (70, 3)])
def test_rectangular(default_device, rows, columns):
    def attend(q, k, *, stream):
        return aggregate(structure(q, k, stream=stream), k)

    inputs = [torch.randn(size, 4, device=default_device) for size in (rows, columns)]
    assert_all_close(*(results(partial(attend, stream=flag), inputs) for flag in (True, False)))


class SquareTensors(TorchDispatchMode):
    def __init__(self, n):
        super().__init__()
        self.n, self.count = n, 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        output = operator(*args, **(kwargs or {}))
        self.count += sum(torch.is_tensor(x) and x.numel() >= self.n**2 for x in tree_leaves(output))
        return output


@each_backend
def test_nothing_square_exists(default_device, name):
    with backend(name):
        inputs = inputs_of(200, default_device)
        with SquareTensors(200) as streamed:
            results(partial(three_uses, stream=True), inputs)
        with SquareTensors(200) as dense:
            results(partial(three_uses, stream=False), inputs)
    assert streamed.count == 0 < dense.count


def test_a_large_dense_loss_makes_only_the_gradient_of_S(default_device):
    inputs = [x.requires_grad_() for x in loss_inputs(2048, 6, 2, default_device)]
    with SquareTensors(2048) as seen:
        torch.autograd.grad(sgcl_loss(*inputs), inputs)
    assert seen.count == 1


@pytest.mark.parametrize("name", [*CROSS_ENTROPIES, "affinity"])
def test_a_large_loss_without_a_stored_S_makes_nothing_square(default_device, name):
    loss = CROSS_ENTROPIES.get(name, lambda a, b: sgcl_loss([a], b, affinity(a.detach())))
    with SquareTensors(2800) as seen:
        results(loss, paired_inputs(2800, 4, default_device))
    assert seen.count == 0


def test_rows_and_neighbours_can_be_read(default_device):
    q, k = (torch.randn(50, 5, device=default_device, requires_grad=True) for _ in range(2))
    both = []
    for stream in (True, False):
        torch.manual_seed(4)
        both.append(structure(q, k, dropout_p=0.3, stream=stream))
    handle, dense = both
    for index in (7, -1, slice(40, None, 3), [49, 0, 0], torch.arange(50) % 7 == 0):
        assert_all_close([handle.rows(index)], [dense[index]])
    assert_all_close(
        *(torch.autograd.grad(S.square().sum(), (q, k)) for S in (handle.rows([3, 8]), dense[[3, 8]]))
    )
    assert torch.equal(handle.topk(3).indices, dense.topk(3).indices)
    assert_all_close([handle.topk(3).values], [dense.topk(3).values])
    assert not handle.detach().rows(0).requires_grad
    with pytest.raises(ValueError, match="k must be from 1 to 50"):
        handle.topk(51)
    with pytest.raises(IndexError):
        handle.rows([50])


def test_a_handle_does_not_follow_later_changes(default_device):
    q, k = torch.randn(2, 10, 5, device=default_device)
    handle, dense = structure(q, k, stream=True), structure(q, k)
    q.zero_()
    assert_all_close([aggregate(handle, k)], [dense @ k])
