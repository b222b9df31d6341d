"""`gcfagg.nn.GCFAggNetwork` as a fit's settings build it, and the MLP that weights imputed samples."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gcfagg_ext import affinity

from ..nn import GCFAggNetwork, StepOutput
from ..nn._mlp import mlp
from ..nn._types import Group
from .batches import Batch, drawn_views
from .settings import DSIMVC, Settings

_WEIGHT_HIDDEN_WIDTH = 100


class Network(GCFAggNetwork):
    """`GCFAggNetwork` with a fit's settings, a forward pass for training batches, and names for storage."""

    def __init__(
        self,
        widths: Sequence[int],
        settings: Settings,
        n_assignments: int | None = None,
        own_encoders: Sequence[nn.Module | None] | None = None,
        *,
        decodes: bool = False,
    ) -> None:
        given = zip(widths, own_encoders or [None] * len(widths), strict=True)
        super().__init__(
            [width if own is None else own for width, own in given],
            widths if decodes else (),
            hidden_widths=settings.hidden_widths,
            latent_width=settings.latent_width,
            feature_width=settings.feature_width,
            feedforward_width=settings.feedforward_width,
            dropout=settings.dropout,
            block_width=settings.block_views and settings.block_views * settings.latent_width,
            n_assignments=n_assignments,
            longest_feature=settings.longest_feature,
            aggregates=settings.method != DSIMVC,
        )
        self.settings = settings

    def step_output(self, batch: Batch, *, stream: bool = False, group: Group = None) -> StepOutput:
        """The forward pass of a training batch. It computes only what the loss needs."""
        latents = self.encode_draws(batch)
        features, assignments = self.view_heads(latents)
        output = StepOutput(features, assignments=assignments, latents=latents, rows=batch.rows, group=group)
        z = torch.cat(latents[: len(self.encoders)], dim=1)  # a single view's second draw is not aggregated
        floor = self.settings.affinity_floor or 0.0
        graph_S = None if batch.diffusion is None else affinity(batch.diffusion, floor=floor, group=group)
        if self.settings.has_consensus:
            aggregated, S = self.block(z, stream=stream, group=group, seed=batch.seed)
            consensus, consensus_assignments = self.consensus_heads(aggregated)
            S = S if graph_S is None else graph_S
            return output._replace(consensus=consensus, consensus_assignments=consensus_assignments, S=S)
        if graph_S is not None:
            return output._replace(S=graph_S)
        if self.settings.loss == "standard_with_s":
            S = self.block.structure(z, stream=stream, group=group, seed=batch.seed)
            return output._replace(S=S)
        return output

    def encode_draws(self, batch: Batch) -> list[Tensor]:
        views = drawn_views(len(self.encoders))
        return [self.encoders[v](draw) for v, draw in zip(views, batch.inputs, strict=True)]

    def per_view(self, views: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Each view's features and soft assignments, [V, n, ...]. Rows are computed independently."""
        features, assignments = self.view_heads(self.encode(views))
        assert assignments is not None
        return features, assignments

    def features(self, views: Sequence[Tensor], present: Tensor) -> Tensor:
        """The view features h, [n, V, d], with zeros for missing views."""
        return self.view_features(self.encode(views)).transpose(0, 1).where(present[:, :, None], 0)

    def named_tensors(self) -> dict[str, Tensor]:
        """Every parameter and buffer, under its name in model files. These names never change."""
        named: dict[str, Tensor] = {}
        for part, modules in (("encoder", self.encoders), ("decoder", self.decoders)):
            for v, module in enumerate(modules):
                named |= named_tensors(f"{part}/{v}", module)
        heads = {"view_head": (self.view_head, self.view_assignment_head)}
        if self.aggregates:
            block, attention = self.block, self.block.self_attn
            heads["consensus_head"] = self.consensus_head, self.consensus_assignment_head
            named |= named_tensors("block/input", block.input_projection)
            named["block/projection/weight"] = attention.in_proj_weight
            named["block/projection/bias"] = attention.in_proj_bias
            layers = {"output": attention.out_proj, "expansion": block.linear1, "contraction": block.linear2}
            for name, layer in (layers | {"first_norm": block.norm1, "second_norm": block.norm2}).items():
                named |= named_tensors(f"block/{name}", layer)
        for name, (features, assignments) in heads.items():
            if assignments is None:
                named |= named_tensors(f"{name}/features/0", features)
            else:
                named |= named_tensors(f"{name}/features", features)
                named |= named_tensors(f"{name}/assignments", assignments)
        return named


class SampleWeight(nn.Module):
    """DSIMVC's learned weight g, from 0 to 1: an MLP of a sample's detached mean soft assignment."""

    def __init__(self, n_assignments: int) -> None:
        super().__init__()
        self.layers = mlp([n_assignments, _WEIGHT_HIDDEN_WIDTH, 1])

    def forward(self, assignments: Tensor) -> Tensor:
        return self.layers(assignments.detach().mean(dim=0)).squeeze(1).sigmoid()

    def named_tensors(self) -> dict[str, Tensor]:
        return named_tensors("sample_weight", self.layers)


def named_tensors(name: str, module: nn.Module) -> dict[str, Tensor]:
    """A module's tensors, by their names in files, which start with `name`.

    The linear layers of an `nn.Sequential` are numbered from 0. Any other module keeps torch's names.
    """
    if type(module) is nn.Sequential:
        layers = enumerate(layer for layer in module if isinstance(layer, nn.Linear))
        return {
            f"{name}/{i}/{kind}": value for i, layer in layers for kind, value in layer.named_parameters()
        }
    return {f"{name}/{key}": value for key, value in (*module.named_parameters(), *module.named_buffers())}
