"""The operations under autograd, torch.func, torch.compile and autocast."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from cases import LOSSES, assert_all_close, assert_as_accurate_as_torch, loss_inputs, results
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.utils.checkpoint import checkpoint

from gcfagg_ext import _library, _structure_gradients, aggregate, backend, sgcl_loss, structure

each_kind = pytest.mark.parametrize("kind", LOSSES)
each_storage = pytest.mark.parametrize("stream", [False, True])


def chain(views, z, k, *, kind="symmetric", stream=False, dropout_p=0.0):
    """All the operations together, with z in three roles."""
    S = structure(z, k, dropout_p=dropout_p, stream=stream)
    return LOSSES[kind](views, z + aggregate(S, z), S, reduction="none")


def chain_inputs(n=20, width=6, device="cpu", dtype=torch.float32):
    views, z, _ = loss_inputs(n, width, 2, device, dtype)
    return [views, z, torch.randn(n, width).to(z)]


@each_kind
@each_storage
def test_first_and_second_derivatives_match_finite_differences(kind, stream):
    def repeatable(*inputs):
        torch.default_generator.manual_seed(3)
        return chain(*inputs, kind=kind, stream=stream, dropout_p=0.2)

    inputs = [x.requires_grad_() for x in chain_inputs(7, 3, dtype=torch.float64)]
    with backend("torch"):
        assert gradcheck(repeatable, inputs, fast_mode=True)
        assert gradgradcheck(repeatable, inputs, fast_mode=True)


@pytest.mark.filterwarnings("ignore:Input #")
@each_kind
def test_kernels_match_finite_differences(default_device, kind):
    inputs = [x.requires_grad_() for x in chain_inputs(7, 3, default_device)]
    tolerances = {"eps": 3e-3, "atol": 2e-3, "rtol": 1e-2}  # differences in float32
    assert gradcheck(partial(chain, kind=kind), inputs, **tolerances)
    assert gradgradcheck(partial(chain, kind=kind), inputs, fast_mode=True, **tolerances)


def gradient_penalty(function, *inputs):
    gradients = torch.autograd.grad(function(*inputs).square().sum(), inputs, create_graph=True)
    return sum(gradient.square().sum() for gradient in gradients)


@each_kind
@each_storage
def test_second_derivatives_through_the_kernels(default_device, kind, stream):
    inputs = chain_inputs(device=default_device)
    ours = results(partial(gradient_penalty, partial(chain, kind=kind, stream=stream, dropout_p=0.2)), inputs)
    with backend("torch"):
        assert_all_close(
            ours, results(partial(gradient_penalty, partial(chain, kind=kind, dropout_p=0.2)), inputs)
        )


def test_second_derivatives_stay_finite_at_a_low_temperature(default_device):
    penalty = partial(gradient_penalty, partial(sgcl_loss, temperature=0.005))
    assert all(x.isfinite().all() for x in results(penalty, loss_inputs(20, 6, 2, default_device)))


@each_storage
def test_nested_func_grad(default_device, stream):
    views, z, k = chain_inputs(device=default_device)

    def derivatives(stream):
        first = torch.func.grad(lambda z: chain(views, z, k, stream=stream).sum())
        return first(z), torch.func.grad(lambda z: first(z).square().sum())(z)

    ours = derivatives(stream)
    with backend("torch"):
        assert_all_close(ours, derivatives(False))


@each_storage
def test_forward_mode_and_vmap_raise(default_device, stream):
    views, z, k = chain_inputs(device=default_device)
    function = partial(chain, views, k=k, stream=stream)
    with pytest.raises(NotImplementedError, match="jvp"):
        torch.func.jvp(function, (z,), (z,))
    with pytest.raises(RuntimeError, match="vmap"):
        torch.vmap(function)(torch.stack([z, z]))


def test_a_tangent_on_the_incoming_gradient_is_not_lost(default_device):
    views, consensus, S = loss_inputs(9, 4, 2, default_device)
    loss = sgcl_loss(views, consensus.requires_grad_(), S)
    with forward_ad.dual_level():
        (gradient,) = torch.autograd.grad(loss, consensus, forward_ad.make_dual(loss * 0 + 1, loss * 0 + 3))
        primal, tangent = forward_ad.unpack_dual(gradient)
        assert_all_close([tangent], [3 * primal])


@each_storage
def test_compile_gives_one_graph_and_the_same_results(default_device, stream):
    function = partial(chain, stream=stream, dropout_p=0.2)
    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    for n in (20, 23):  # the second is traced with a symbolic size
        inputs = chain_inputs(n, device=default_device)
        assert_all_close(results(compiled, inputs), results(function, inputs))


def test_compile_with_inductor(default_device):
    def shared_input(views, z):
        return sgcl_loss(list(views), z, structure(z, z))

    inputs = chain_inputs(device=default_device)[:2]
    assert_all_close(
        results(torch.compile(shared_input, fullgraph=True), inputs), results(shared_input, inputs)
    )


def test_compiled_code_follows_the_backend():
    compiled = torch.compile(sgcl_loss, fullgraph=True, backend="eager")
    inputs = loss_inputs(9, 4, dtype=torch.float64)
    with backend("torch"):
        assert_all_close([compiled(*inputs)], [sgcl_loss(*inputs)])
    with backend("native"), pytest.raises(RuntimeError, match="no kernels for"):
        compiled(*inputs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_opcheck(default_device, dtype):
    views, consensus, S = loss_inputs(9, 4, 2, default_device, dtype)
    seed = torch.tensor([7], device=default_device)
    losses, statistics = _library.loss_forward(views, consensus, S, "symmetric", 0.5, 0, 9)
    for operator, arguments in [
        (_library.structure_forward, (consensus[:5], views[0], seed, 0.5, 0.1, 2)),
        (_library.structure_forward, (consensus, views[0], None, 0.5, 0.0, 0)),
        (_library.structure_backward, (S.T, consensus, views[0], S.T, S.T, 0.5, [True, False])),
        (_library.loss_forward, (views, consensus, None, "spectral", 1.0, 2, 4)),
        (_library.loss_forward, (views, consensus, None, "spectral", 1.0, 2, 4, True)),
        (
            _library.loss_backward,
            (losses, views, consensus, S.T, statistics, "symmetric", 0.5, 0, [True, False, True]),
        ),
    ]:
        torch.library.opcheck(operator, arguments)


@each_storage
@pytest.mark.parametrize("name", ["native", "torch"])
def test_autocast_rounds_nothing_inside_an_operation(default_device, name, stream):
    views, z, k = chain_inputs(device=default_device)

    def loss(views, z, k):
        with torch.autocast(default_device.type, torch.bfloat16, enabled=views.dtype != z.dtype):
            return sgcl_loss(views, z, structure(z, k, stream=stream))

    with backend(name):
        value, of_views, *others = results(loss, [views.bfloat16(), z, k])
        expected, _, *expected_others = results(loss, [views.bfloat16().float(), z, k])
    assert of_views.dtype == torch.bfloat16
    assert_all_close([value, *others], [expected, *expected_others], 1e-6)


@each_storage
def test_activation_checkpointing_repeats_the_mask(default_device, stream):
    function, inputs = partial(chain, stream=stream, dropout_p=0.3), chain_inputs(device=default_device)
    assert_all_close(
        results(partial(checkpoint, function, use_reentrant=False), inputs), results(function, inputs)
    )


@each_kind
@pytest.mark.parametrize("offset", [1, 4, 15])
def test_saved_tensors_may_move_between_the_structure_gradients(default_device, kind, offset):
    def moved(x):
        return x.new_empty(x.numel() + offset)[offset:].view(x.shape).copy_(x)

    def hooked(*inputs):
        with torch.autograd.graph.saved_tensors_hooks(lambda x: x.detach(), moved):
            return LOSSES[kind](*inputs)

    inputs = loss_inputs(70, 6, 2, default_device)
    assert_all_close(results(hooked, inputs), results(LOSSES[kind], inputs), 1e-6)


def test_autocast_takes_the_half_type_that_it_does_not_use(default_device):
    views, consensus, S = loss_inputs(9, 4, 2, default_device, torch.float16)
    with torch.autocast(default_device.type, torch.bfloat16):
        loss = sgcl_loss(list(views), consensus, S)
    assert torch.equal(loss, sgcl_loss(views, consensus, S))


def test_changing_a_saved_input_raises(default_device):
    views, consensus, S = loss_inputs(9, 4, 2, default_device)
    loss = sgcl_loss(views.requires_grad_(), consensus, S)
    S.zero_()
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_inference_mode_then_training(default_device):
    inputs = chain_inputs(device=default_device)
    with torch.inference_mode():
        expected = chain(*inputs)
    assert torch.equal(results(chain, inputs)[0], expected)


def test_live_graphs_never_share_recycled_memory(default_device):
    batches = [[x.requires_grad_() for x in loss_inputs(200, 4, 2, default_device)] for _ in range(3)]
    one_at_a_time = [torch.autograd.grad(sgcl_loss(*batch), batch) for batch in batches]
    losses = [sgcl_loss(*batch) for batch in batches]
    for loss, batch, expected in 2 * list(zip(losses, batches, one_at_a_time, strict=True)):
        assert all(map(torch.equal, torch.autograd.grad(loss, batch, retain_graph=True), expected))


def test_python_threads_never_share_a_workspace():
    def gradients(batch):
        return torch.autograd.grad(sgcl_loss(*batch), batch)

    batches = [[x.requires_grad_() for x in loss_inputs(200, 16)] for _ in range(4)] * 10
    with ThreadPoolExecutor(4) as pool:
        for together, alone in zip(list(pool.map(gradients, batches)), map(gradients, batches), strict=True):
            assert_all_close(together, alone)


@each_storage
def test_results_are_never_in_recycled_memory(default_device, stream):
    inputs = chain_inputs(200, 200, default_device)
    outputs = [*results(partial(chain, stream=stream), inputs), structure(*inputs[1:])]
    assert all(x.untyped_storage().resizable() for x in outputs)


@each_storage
def test_higher_derivatives_are_right_inside_and_outside_compiled_code(default_device, stream):
    views, z, k = chain_inputs(8, 3, default_device)

    def loss(z):
        return chain(views, z, k, stream=stream).sum()

    def compiled(function, backend="aot_eager"):
        torch.compiler.reset()
        return torch.compile(function, fullgraph=True, backend=backend)

    nested = torch.func.grad(lambda z: torch.func.grad(loss)(z).square().sum())
    assert_all_close([compiled(nested)(z)], [nested(z)])
    assert_all_close(*(results(partial(gradient_penalty, f), [z]) for f in (compiled(loss, "eager"), loss)))
    with pytest.raises(RuntimeError, match="jvp"):
        compiled(lambda z: torch.func.jvp(loss, (z,), (z,)))(z)


@pytest.mark.skipif(not hasattr(torch.compiler, "is_exporting"), reason="needs torch 2.7")
@pytest.mark.filterwarnings("ignore:gcfagg is using")
@each_storage
def test_an_exported_program_keeps_its_gradients(stream):
    class Chain(torch.nn.Module):
        def forward(self, views, z, k):
            return chain(views, z, k, stream=stream)

    inputs = chain_inputs(8, 3)
    exported = torch.export.export(Chain(), tuple(inputs)).module()
    assert_all_close(results(exported, inputs), results(Chain(), inputs))


@pytest.mark.parametrize("name", ["native", "torch"])
@pytest.mark.parametrize("kind", ["symmetric", "spectral"])
def test_the_diagonal_of_S_is_never_read(default_device, name, kind):
    views, consensus, S = loss_inputs(9, 4, 2, default_device)
    with backend(name):
        expected = results(LOSSES[kind], [views, consensus, S])
        assert_all_close(results(LOSSES[kind], [views, consensus, S.fill_diagonal_(torch.nan)]), expected, 0)


@pytest.mark.parametrize("as_on_a_gpu", [False, True])
def test_small_float16_gradients_survive(default_device, monkeypatch, as_on_a_gpu):
    monkeypatch.setattr(
        _structure_gradients, "_QUICK_IN_FLOAT16", {default_device.type} if as_on_a_gpu else set()
    )
    inputs = list(torch.randn(2, 512, 8).to(default_device, torch.float16))
    assert_as_accurate_as_torch(lambda q, k: structure(q, k) * 2**-10, inputs)


@pytest.mark.parametrize("size", [0.0, 1e-12, 1e6])
def test_a_gpus_float16_products_lose_no_range(size):
    x, ones = size * torch.rand(4, 2**17), torch.ones(2**17, 1)
    scaled, unit = _structure_gradients._in_float16(x)
    assert_all_close([(scaled @ ones.half()).float() * unit], [x @ ones], 1e-3)
