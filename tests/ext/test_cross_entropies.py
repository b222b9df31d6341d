"""NT-Xent, CLIP, SupCon and InfoNCE against their definitions, and with the rest of torch."""

from functools import partial

import pytest
import torch
from cases import CROSS_ENTROPIES, assert_all_close, paired_inputs, results
from torch.autograd import gradcheck, gradgradcheck
from torch.nn.functional import normalize

from gcfagg_ext import backend, clip_loss, info_nce_loss, nt_xent_loss, sgcl_loss, supcon_loss

each_loss = pytest.mark.parametrize("name", CROSS_ENTROPIES)
each_backend = pytest.mark.parametrize("chosen", ["native", "torch"])


def picks(query, keys, positives, others, temperature):
    """The mean of −log softmax at the positives, one pair at a time."""
    powers = {
        j: (torch.cosine_similarity(query, keys[j], dim=0) / temperature).exp() for j in positives + others
    }
    return -sum((powers[j] / sum(powers.values())).log() for j in positives) / len(positives)


def assert_follows(definition, loss, chosen, inputs):
    expected = results(lambda *x: torch.stack(definition(*x)), [x.double() for x in inputs])
    with backend(chosen):
        assert_all_close([x.double() for x in results(partial(loss, reduction="none"), inputs)], expected)
        assert_all_close([loss(*inputs).double()], [expected[0][expected[0] != 0].mean()])


@each_backend
def test_nt_xent(default_device, chosen):
    def definition(a, b):
        z = [*a, *b]
        return [
            picks(z[i], z, [(i + 5) % 10], [j for j in range(10) if j % 5 != i % 5], 0.5) for i in range(10)
        ]

    assert_follows(definition, nt_xent_loss, chosen, paired_inputs(5, 3, default_device))


@each_backend
def test_clip(default_device, chosen):
    def definition(a, b):
        others = [[j for j in range(5) if j != i] for i in range(5)]
        return [
            (picks(a[i], b, [i], others[i], 0.07) + picks(b[i], a, [i], others[i], 0.07)) / 2
            for i in range(5)
        ]

    assert_follows(definition, clip_loss, chosen, paired_inputs(5, 3, default_device))


@each_backend
def test_supcon(default_device, chosen):
    labels = [
        7,
        -1,
        7,
        2**40,
        7,
        -1,
        0,
    ]  # the 0 and the 2**40 are alike in their low bits, and have no positive

    def definition(z):
        losses = []
        for i, label in enumerate(labels):
            positives = [j for j in range(7) if labels[j] == label and j != i]
            others = [j for j in range(7) if labels[j] != label]
            losses.append(picks(z[i], z, positives, others, 0.1) if positives else z.new_zeros(()))
        return losses

    loss = partial(supcon_loss, labels=torch.tensor(labels, device=default_device))
    assert_follows(definition, loss, chosen, paired_inputs(7, 3, default_device)[:1])


@each_backend
def test_info_nce(default_device, chosen):
    # Query 0's positive is in its group, and query 1's is not. No key is in query 2's group.
    tags = {"targets": [4, 0, 4], "query_groups": [1, 2, 9], "key_groups": [1, 1, 2, 3, 1, 2]}
    others = [[2, 3, 5], [1, 3, 4], [0, 1, 2, 3, 5]]

    def definition(queries, keys):
        return [picks(queries[i], keys, [tags["targets"][i]], others[i], 0.07) for i in range(3)]

    loss = partial(
        info_nce_loss, **{name: torch.tensor(x, device=default_device) for name, x in tags.items()}
    )
    assert_follows(definition, loss, chosen, [torch.randn(size, 3, device=default_device) for size in (3, 6)])


def test_a_queue_follows_the_keys(default_device):
    queries, keys = (normalize(x) for x in paired_inputs(6, 4, default_device))
    keys = torch.cat([keys, normalize(torch.randn(50, 4, device=default_device))])
    expected = torch.nn.functional.cross_entropy(
        queries @ keys.T / 0.07, torch.arange(6, device=default_device)
    )
    assert_all_close([info_nce_loss(queries, keys)], [expected])


def test_nt_xent_is_sgcl_for_one_view_without_S(default_device):
    inputs = paired_inputs(20, 4, default_device)
    assert_all_close(
        results(nt_xent_loss, inputs), results(lambda a, b: sgcl_loss([normalize(a)], normalize(b)), inputs)
    )


@each_loss
def test_a_row_of_zeros_is_treated_as_torchs_normalize_does(default_device, name):
    inputs, loss = paired_inputs(9, 4, default_device), CROSS_ENTROPIES[name]
    inputs[0][3] = 0
    expected = results(lambda a, b: loss(normalize(a), normalize(b), normalize=False), inputs)
    assert_all_close(results(loss, inputs), expected)


def learned(name):
    return lambda a, b, temperature: CROSS_ENTROPIES[name](a, b, temperature=temperature)


def learned_inputs(n, device="cpu", dtype=torch.float32):
    return [*paired_inputs(n, 4, device, dtype), torch.tensor(0.3, device=device, dtype=dtype)]


@each_loss
def test_derivatives_match_finite_differences(name):
    inputs = [x.requires_grad_() for x in learned_inputs(6, dtype=torch.float64)]
    with backend("torch"):
        assert gradcheck(learned(name), inputs, fast_mode=True)
        assert gradgradcheck(learned(name), inputs, fast_mode=True)


@each_loss
def test_second_derivatives_through_the_kernels(default_device, name):
    def penalty(*inputs):
        return sum(
            x.square().sum() for x in torch.autograd.grad(learned(name)(*inputs), inputs, create_graph=True)
        )

    inputs = learned_inputs(12, default_device)
    ours = results(penalty, inputs) + results(torch.func.grad(learned(name)), inputs)
    with backend("torch"):
        assert_all_close(
            ours, results(penalty, inputs) + results(torch.func.grad(learned(name)), inputs), 1e-4
        )


@each_loss
def test_compile_gives_one_graph_and_the_same_results(default_device, name):
    torch.compiler.reset()
    compiled = torch.compile(learned(name), fullgraph=True, backend="aot_eager")
    for n in (9, 14):  # the second is traced with a symbolic size
        inputs = learned_inputs(n, default_device)
        assert_all_close(results(compiled, inputs), results(learned(name), inputs))


def test_a_wrong_target_in_compiled_code_gives_nan(default_device):
    compiled = torch.compile(partial(info_nce_loss, reduction="none"), fullgraph=True, backend="eager")
    targets = torch.tensor([0, 4, -1, 2**32 + 1], device=default_device)
    assert compiled(*paired_inputs(4, 3, default_device), targets).isnan().tolist() == [
        False,
        True,
        True,
        True,
    ]


@each_loss
@each_backend
@pytest.mark.parametrize("to_unit_length", [False, True])
def test_autocast_rounds_nothing(default_device, name, chosen, to_unit_length):
    a, b = paired_inputs(20, 6, default_device)
    loss = partial(CROSS_ENTROPIES[name], normalize=to_unit_length, temperature=1.0)
    with backend(chosen):
        with torch.autocast(default_device.type, torch.bfloat16):
            value = loss(a.bfloat16(), b)
        assert_all_close([value], [loss(a.bfloat16().float(), b)], 1e-6)


x, numbers = torch.rand(5, 3), torch.arange(5)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nt_xent_loss(x, x[:4]), ValueError, r"b must have shape \[5, 3\] to match a, not \[4, 3\]"),
        (lambda: nt_xent_loss(x, numbers), TypeError, "b must have dtype float32"),
        (lambda: nt_xent_loss(x, x.half()), TypeError, "b has dtype torch.float16, but a has"),
        (lambda: nt_xent_loss(x, x, reduction="sum"), ValueError, "reduction must be 'mean' or 'none'"),
        (lambda: nt_xent_loss(x, x, normalize="no"), ValueError, "normalize must be True or False"),
        (lambda: clip_loss(x, x[:, :2]), ValueError, r"b must have shape \[5, 3\]"),
        (lambda: clip_loss(x[:0], x[:0]), ValueError, "a must have a non-empty shape"),
        (lambda: clip_loss(x, x, temperature=-1), ValueError, "temperature must be positive"),
        (lambda: clip_loss(x, x, group=True), TypeError, "group must be a process group"),
        (
            lambda: supcon_loss(x[None], numbers),
            ValueError,
            r"features must have a non-empty shape \[rows, d\]",
        ),
        (lambda: supcon_loss(x, [0, 1, 2, 3, 4]), TypeError, "labels must be a tensor, not list"),
        (lambda: supcon_loss(x, numbers.float()), TypeError, "labels must hold integers, not torch.float32"),
        (
            lambda: supcon_loss(x, numbers[:, None]),
            ValueError,
            r"one integer for each row, not the shape \[5, 1\]",
        ),
        (
            lambda: supcon_loss(x, numbers[:4]),
            ValueError,
            r"labels must have shape \[5\] to match the rows of",
        ),
        (lambda: supcon_loss(x, numbers.to("meta")), ValueError, "labels is on device meta"),
        (lambda: info_nce_loss(x, x[:, :2]), ValueError, "to match the width of queries"),
        (lambda: info_nce_loss(x, x[:4]), ValueError, "5 queries and only 4 keys"),
        (lambda: info_nce_loss(x, x, numbers + 1), ValueError, r"from 0 to 4, but targets\[4\] is 5"),
        (lambda: info_nce_loss(x, x, numbers - 100), ValueError, r"targets\[0\] is -100"),
        (lambda: info_nce_loss(x, x, numbers > 2), TypeError, "not booleans"),
        (lambda: info_nce_loss(x, x, key_groups=numbers), ValueError, "must be given together"),
        (
            lambda: info_nce_loss(x, x, query_groups=numbers, key_groups=numbers[:2]),
            ValueError,
            r"key_groups must have shape \[5\]",
        ),
    ],
)
def test_a_bad_argument_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
