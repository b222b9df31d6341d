"""The network of all three methods, and the one that weights imputed samples."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gcfagg_ext import affinity

from ..nn import AggregationBlock, StepOutput
from ..nn._mlp import mlp
from ..nn._types import Group
from .batches import Batch, drawn_views
from .settings import DSIMVC, Settings

_WEIGHT_HIDDEN_WIDTH = 100


class Head(nn.Module):
    """Gives features of unit length for GCFAgg, and otherwise ones of limited length and assignments."""

    def __init__(self, width: int, n_assignments: int | None, settings: Settings) -> None:
        super().__init__()
        self.longest_feature = settings.longest_feature
        self.features = mlp([width, *[width] * settings.imputes, settings.feature_width])
        self.assignments = mlp([width, width, n_assignments]) if n_assignments else None

    def forward(self, latents: Tensor) -> tuple[Tensor, Tensor | None]:
        if self.assignments is None:
            return F.normalize(self.features(latents), dim=-1), None
        return limit_length(self.features(latents), self.longest_feature), self.assignments(latents).softmax(
            -1
        )


class Network(nn.Module):
    """An encoder for each view, a head that they share and, but for DSIMVC, the block with its own head."""

    def __init__(
        self,
        widths: Sequence[int],
        settings: Settings,
        n_assignments: int | None = None,
        own_encoders: Sequence[nn.Module | None] | None = None,
        *,
        decodes: bool = False,
    ) -> None:
        super().__init__()
        self.settings, self.widths, self.n_assignments = settings, list(widths), n_assignments
        hidden, latent, joined = (
            settings.hidden_widths,
            settings.latent_width,
            len(widths) * settings.latent_width,
        )
        self.encoders = nn.ModuleList(
            mlp([width, *hidden, latent]) if own is None else own
            for width, own in zip(widths, own_encoders or [None] * len(widths), strict=True)
        )
        self.decoders = nn.ModuleList(mlp([latent, *reversed(hidden), width]) for width in widths if decodes)
        self.view_head = Head(latent, n_assignments, settings)
        if settings.method != DSIMVC:
            self.block = AggregationBlock(
                joined, feedforward_width=settings.feedforward_width, dropout=settings.dropout
            )
            self.consensus_head = Head(joined, n_assignments, settings)

    def forward(self, batch: Batch, *, stream: bool = False, group: Group = None) -> StepOutput:
        latents = self.encode_draws(batch)
        features, assignments = self.view_head(torch.stack(latents))
        output = StepOutput(features, assignments=assignments, latents=latents, rows=batch.rows, group=group)
        z = torch.cat(latents[: len(self.encoders)], dim=1)  # a lone view's second draw stays outside
        floor = self.settings.affinity_floor or 0.0
        guided = None if batch.guide is None else affinity(batch.guide, floor=floor, group=group)
        if self.settings.has_consensus:
            aggregated, S = self.block(z, stream=stream, group=group, seed=batch.seed)
            consensus, consensus_assignments = self.consensus_head(aggregated)
            S = S if guided is None else guided
            return output._replace(consensus=consensus, consensus_assignments=consensus_assignments, S=S)
        if guided is not None:
            return output._replace(S=guided)
        if self.settings.loss == "standard_with_s":
            S = self.block.structure(z, stream=stream, group=group, seed=batch.seed)
            return output._replace(S=S)
        return output

    def encode(self, views: Sequence[Tensor]) -> list[Tensor]:
        return [encoder(view) for encoder, view in zip(self.encoders, views, strict=True)]

    def encode_draws(self, batch: Batch) -> list[Tensor]:
        views = drawn_views(len(self.encoders))
        return [self.encoders[v](draw) for v, draw in zip(views, batch.inputs, strict=True)]

    def per_view(self, views: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Features and assignments, [V, n, ...]. Unlike the consensus, these depend on no other row."""
        return self.view_head(torch.stack(self.encode(views)))

    def features(self, views: Sequence[Tensor], present: Tensor) -> Tensor:
        """[n, V, d], with zeros for missing views."""
        return self.per_view(views)[0].transpose(0, 1).where(present[:, :, None], 0)

    def named_tensors(self) -> dict[str, Tensor]:
        """Every parameter and buffer, by the name that files give it. These names never change."""
        named: dict[str, Tensor] = {}
        for part, modules in (("encoder", self.encoders), ("decoder", self.decoders)):
            for v, module in enumerate(modules):
                named |= named_tensors(f"{part}/{v}", module)
        heads = {"view_head": self.view_head}
        if self.settings.method != DSIMVC:
            block, attention = self.block, self.block.self_attn
            heads["consensus_head"] = self.consensus_head
            named["block/projection/weight"] = attention.in_proj_weight
            named["block/projection/bias"] = attention.in_proj_bias
            layers = {"output": attention.out_proj, "expansion": block.linear1, "contraction": block.linear2}
            for name, layer in (layers | {"first_norm": block.norm1, "second_norm": block.norm2}).items():
                named |= named_tensors(f"block/{name}", layer)
        for name, head in heads.items():
            named |= named_tensors(f"{name}/features", head.features)
            if head.assignments is not None:
                named |= named_tensors(f"{name}/assignments", head.assignments)
        return named


class SampleWeight(nn.Module):
    """The weight g, between 0 and 1, of a sample's mean assignment. No gradient reaches the assignments."""

    def __init__(self, n_assignments: int) -> None:
        super().__init__()
        self.layers = mlp([n_assignments, _WEIGHT_HIDDEN_WIDTH, 1])

    def forward(self, assignments: Tensor) -> Tensor:
        return self.layers(assignments.detach().mean(dim=0)).squeeze(1).sigmoid()

    def named_tensors(self) -> dict[str, Tensor]:
        return named_tensors("sample_weight", self.layers)


def named_tensors(name: str, module: nn.Module) -> dict[str, Tensor]:
    """A stack of layers counts its linear ones. Any other module keeps torch's names."""
    if type(module) is nn.Sequential:
        layers = enumerate(layer for layer in module if isinstance(layer, nn.Linear))
        return {
            f"{name}/{i}/{kind}": value for i, layer in layers for kind, value in layer.named_parameters()
        }
    return {f"{name}/{key}": value for key, value in (*module.named_parameters(), *module.named_buffers())}


def limit_length(features: Tensor, longest: float) -> Tensor:
    excess = features.square().sum(dim=-1, keepdim=True) / longest**2
    return features * excess.clamp(min=1).rsqrt()
