"""The training objectives, written in the operations of the native CPU program.

Each function mirrors one in `objective`, `network` or `gcfagg.nn`, and tests/ext/test_kernel_step.py checks
that their losses, gradients and updates are equal. They are not traced from the torch code, because the
program has only a few fused operations on matrices, whereas a trace has many small ones on batched tensors.
"""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import combinations
from operator import add
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gcfagg_ext._program import row_cost
from gcfagg_ext._tape import Affinity, Tape, Value

from ..nn import AggregationBlock
from ..nn._assignment_losses import TINY
from .batches import NOISE_WINDOWS, Batches
from .network import Network, SampleWeight
from .objective import Assignment, Objective, Reconstruction

_SHORTEST_FEATURE = 1e-12  # as in torch's normalize


class Output(NamedTuple):
    features: list[Value]
    assignments: list[Value]
    consensus: Value | None
    consensus_assignments: Value | None
    S: Value | Affinity | None


def terms(tape: Tape, objective: Objective) -> dict[str, Value]:
    network, batches = objective.network, objective.batches
    if isinstance(objective, Assignment):
        found = {"complete": _assigning_loss(_output(network, _encode(tape, network, batches)), None)}
        if objective.imputed is not None:
            output = _output(network, _encode(tape, network, objective.imputed))
            weights = None if objective.weight is None else _sample_weights(objective.weight, output)
            if objective.trust is not None:
                weights = _draw(tape, objective.imputed, objective.trust)
            found["imputed"] = _assigning_loss(output, weights)
        return found
    latents, found = _encode(tape, network, batches), {}
    if isinstance(objective, Reconstruction) or network.settings.reconstruction:
        found["reconstruction"] = _reconstruction(network, batches, latents)
    if not isinstance(objective, Reconstruction):
        found["contrastive"] = _contrastive_loss(
            objective, _output(network, latents, _graph_affinity(tape, objective))
        )
    return found


def _draw(
    tape: Tape, batches: Batches, source: Tensor | None, draw: int | None = None, *, noisy: bool = False
) -> Value:
    """The batch's rows of `source`. With `draw`, some are replaced by neighbours', as in `Batches`."""
    assert source is not None
    assert source.dtype is torch.float32
    assert source.is_contiguous()
    shuffles, how, width = batches.shuffles, batches.disturbance, source.shape[1]
    assert how.neighbours is None or how.neighbours.dtype is torch.int64
    windows, deviation = None, 0.0
    if noisy and draw is not None and how.normals is not None:
        windows = how.normals.unfold(0, width, 1)[:NOISE_WINDOWS]
        deviation = how.deviations[batches.views[draw]]
    result = tape.program.matrix(shuffles.size, width)
    operands = [result, source, shuffles.order[None], shuffles.strides[None], shuffles.epoch_words.lanes]
    swaps = [batches.words.lanes[:, draw or 0], None if draw is None else how.neighbours]
    numbers = [shuffles.epoch_words.key % 2**32, batches.words.key % 2**32, how.swap_below, deviation]
    tape.program.add("draw", [*operands, *swaps, windows], numbers, cost=4 * row_cost(result))
    return tape.constant(result)


def _encode(tape: Tape, network: Network, batches: Batches) -> list[Value]:
    return [
        _mlp(network.encoders[v], _draw(tape, batches, batches.inputs.encoded[v].matrix, draw, noisy=True))
        for draw, v in enumerate(batches.views)
    ]


def _graph_affinity(tape: Tape, objective: Objective) -> Affinity | None:
    diffusion, floor = objective.batches.disturbance.diffusion, objective.network.settings.affinity_floor
    return None if diffusion is None else Affinity(_draw(tape, objective.batches, diffusion), floor or 0.0)


def _output(network: Network, latents: list[Value], graph_S: Affinity | None = None) -> Output:
    heads = [_heads(network, network.view_head, network.view_assignment_head, latent) for latent in latents]
    features, assignments = [h for h, _ in heads], [each for _, each in heads if each]
    if not network.settings.has_consensus and (graph_S or network.settings.loss != "standard_with_s"):
        return Output(features, assignments, None, None, graph_S)
    z = latents[0].tape.join(latents[: len(network.encoders)], 1)
    if isinstance(network.block.input_projection, nn.Linear):
        z = _mlp(network.block.input_projection, z)
    normed = _layer_norm(network.block.norm1, z)
    queries, keys = (_projection(network.block, normed, part) for part in range(2))
    S = z.tape.softmax(queries @ keys.T, 1 / math.sqrt(network.block.width))
    if not network.settings.has_consensus:
        return Output(features, assignments, None, None, S)
    aggregated = _after_attention(network.block, z, S @ _projection(network.block, normed, 2))
    consensus = _heads(network, network.consensus_head, network.consensus_assignment_head, aggregated)
    return Output(features, assignments, *consensus, graph_S or S)


def _projection(block: AggregationBlock, x: Value, part: int) -> Value:
    weight, bias = block.self_attn.in_proj_weight.detach(), block.self_attn.in_proj_bias.detach()
    return x.tape.product(x, x.tape.parameter(weight.chunk(3)[part]).T, x.tape.parameter(bias.chunk(3)[part]))


def _after_attention(block: AggregationBlock, z: Value, attended: Value) -> Value:
    x = _layer_norm(block.norm1, z + _mlp(block.self_attn.out_proj, attended))
    return _layer_norm(block.norm2, x + _mlp([block.linear1, block.linear2], x))


def _heads(
    network: Network, projection: nn.Module, assignment: nn.Module | None, x: Value
) -> tuple[Value, Value | None]:
    features, tape = _mlp(projection, x), x.tape
    if assignment is None:
        return tape.normalise(features, least=_SHORTEST_FEATURE**2), None
    limited = tape.normalise(features, weight=network.longest_feature**-2, least=1.0)
    return limited, tape.softmax(_mlp(assignment, x))


def _mlp(modules: nn.Module | Sequence[nn.Module], x: Value) -> Value:
    """One linear layer, or several with a ReLU between them."""
    modules = [modules] if isinstance(modules, nn.Linear) else modules
    assert isinstance(modules, nn.Sequential | list)
    assert all(isinstance(each, nn.Linear | nn.ReLU) for each in modules)
    layers, tape = [each for each in modules if isinstance(each, nn.Linear)], x.tape
    for layer in layers:
        x = tape.product(
            x, tape.parameter(layer.weight).T, tape.parameter(layer.bias), relu=layer is not layers[-1]
        )
    return x


def _layer_norm(norm: nn.LayerNorm, x: Value) -> Value:
    tape = x.tape
    normed = tape.normalise(x, centre=True, weight=1 / x.data.shape[1], epsilon=norm.eps)
    return tape.multiply_add(normed, tape.parameter(norm.weight), tape.parameter(norm.bias))


def _reconstruction(network: Network, batches: Batches, latents: list[Value]) -> Value:
    errors = []
    for draw, (v, z) in enumerate(zip(batches.views, latents, strict=True)):
        target = _draw(z.tape, batches, batches.inputs.prepared[v].matrix, draw)
        error = _mlp(network.decoders[v], z) + target * -1.0
        errors.append(_mean(error * error))
    return reduce(add, errors)


def _contrastive_loss(objective: Objective, output: Output) -> Value:
    settings, features = objective.network.settings, output.features
    losses, how = features[0].tape.losses, (settings.form, settings.temperature)
    if output.consensus is None:
        return _mean(
            reduce(add, [losses(features[:v], features[v], output.S, *how) for v in range(1, len(features))])
        )
    return _mean(losses(features, output.consensus, output.S if settings.loss == "sgcl" else None, *how))


def _sample_weights(weight: SampleWeight, output: Output) -> Value:
    mean = reduce(add, [each.detach() for each in output.assignments]) * (1 / len(output.assignments))
    return _mlp(weight.layers, mean).map("exp", scale=-1.0).map("reciprocal", shift=1.0)


def _assigning_loss(output: Output, weights: Value | None) -> Value:
    features, tape = output.features, output.features[0].tape
    samples, n_clusters = output.assignments[0].data.shape
    shares = (
        tape.full(samples, 1, 1 / samples) if weights is None else weights * weights.sum(0).map("reciprocal")
    )
    roots = shares.map("sqrt", shift=TINY**2)
    columns = [_unit_columns(each * roots) for each in output.assignments]
    balance = reduce(add, [_negative_entropy(shares.T @ each) for each in output.assignments])
    if output.consensus is None or output.consensus_assignments is None:
        pairs = [
            tape.losses(features[v + 1 :], features[v], None, "spectral") for v in range(len(features) - 1)
        ]
        balance = balance.map("identity", shift=len(features) * math.log(n_clusters)) * (len(features) - 1.0)
        return reduce(add, pairs) @ shares + _pairwise_contrast(columns) + balance
    consensus = _unit_columns(output.consensus_assignments * roots)
    cosines = [consensus.T @ each for each in columns]
    contrast = reduce(add, [_log_sum_of_others(each) + _minus_diagonal(each) for each in cosines])
    return tape.losses(features, output.consensus, output.S, "spectral") @ shares + _mean(contrast) + balance


def _pairwise_contrast(columns: list[Value]) -> Value:
    negatives, entropies = [_log_sum_of_others(each.T @ each) for each in columns], []
    for u, v in combinations(range(len(columns)), 2):
        against = _minus_diagonal(columns[u].T @ columns[v])
        entropies += [(negatives[own] + against).map("exp").map("log", shift=1.0) for own in (u, v)]
    return _mean(reduce(add, entropies)) * 0.5


def _unit_columns(x: Value) -> Value:
    return x * (x * x).sum(0).map("sqrt", shift=TINY).map("reciprocal")


def _negative_entropy(sizes: Value) -> Value:
    shares = sizes * sizes.sum(1).map("reciprocal")
    return (shares * shares.map("log", shift=TINY)).sum(1)


def _log_sum_of_others(cosines: Value) -> Value:
    return (cosines.map("exp") * cosines.tape.constant(1 - _identity(cosines))).sum(1).map("log")


def _minus_diagonal(square: Value) -> Value:
    return (square * square.tape.constant(-_identity(square))).sum(1)


def _identity(like: Value) -> Tensor:
    return torch.eye(len(like.data), dtype=like.data.dtype, device=like.data.device)


def _mean(x: Value) -> Value:
    rows, columns = x.data.shape
    return (x.sum(0) if rows > 1 else x) @ x.tape.full(columns, 1, 1 / (rows * columns))
