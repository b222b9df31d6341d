from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ._aggregation import AggregationBlock
from ._mlp import mlp
from ._types import Group, Structure


class GCFAggOutput(NamedTuple):
    latents: list[Tensor]  # z^v, each [n, latent_width]
    features: Tensor  # h^v, [V, n, feature_width], rows of unit length
    consensus: Tensor  # c, [n, feature_width], rows of unit length
    S: Structure


class GCFAggNetwork(nn.Module):
    """An autoencoder per view, the aggregation block, and the heads for view features and the consensus.

    Args:
        encoders: For each view, either its number of columns, for which an MLP is made, or your own module,
            which maps a batch of that view to [n, latent_width].
        decoders: The same in reverse. None mirrors the encoders if they are all numbers; otherwise the
            network has no decoders.
        hidden_widths: Of the MLPs.
        latent_width, feature_width: Of each z, and of h and c.
        feedforward_width, dropout: As for `AggregationBlock`.
    """

    def __init__(
        self,
        encoders: Sequence[int | nn.Module],
        decoders: Sequence[int | nn.Module] | None = None,
        *,
        hidden_widths: Sequence[int] = (500, 500, 2000),
        latent_width: int = 512,
        feature_width: int = 128,
        feedforward_width: int = 256,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        if decoders is None:
            decoders = () if any(isinstance(encoder, nn.Module) for encoder in encoders) else encoders
        if len(decoders) not in (0, len(encoders)):
            raise ValueError(f"got {len(encoders)} encoders but {len(decoders)} decoders")
        self.latent_width = latent_width
        self.encoders = nn.ModuleList(
            given if isinstance(given, nn.Module) else mlp([given, *hidden_widths, latent_width])
            for given in encoders
        )
        self.decoders = nn.ModuleList(
            given if isinstance(given, nn.Module) else mlp([latent_width, *reversed(hidden_widths), given])
            for given in decoders
        )
        joined_width = len(encoders) * latent_width
        self.block = AggregationBlock(joined_width, feedforward_width=feedforward_width, dropout=dropout)
        self.view_head = nn.Linear(latent_width, feature_width)
        self.consensus_head = nn.Linear(joined_width, feature_width)

    def forward(self, views: Sequence[Tensor], *, stream: bool = False, group: Group = None) -> GCFAggOutput:
        """Run all stages but the decoders.

        Args:
            views: A batch of each view.
            stream, group: As for `gcfagg_ext.structure`.

        Returns:
            The latents, the features, the consensus and S.
        """
        latents = self.encode(views)
        consensus, S = self.aggregate(latents, stream=stream, group=group)
        return GCFAggOutput(latents, self.view_features(latents), consensus, S)

    def encode(self, views: Sequence[Tensor]) -> list[Tensor]:
        """Run the encoders.

        Args:
            views: A batch of each view.

        Returns:
            Each view's z, [n, latent_width].
        """
        if len(views) != len(self.encoders):
            raise ValueError(f"the network has {len(self.encoders)} encoders but got {len(views)} views")
        latents = [encoder(view) for encoder, view in zip(self.encoders, views, strict=True)]
        expected = [len(latents[0]), self.latent_width]
        for index, latent in enumerate(latents):
            if list(latent.shape) != expected:
                raise ValueError(
                    f"encoder {index} gave shape {list(latent.shape)}, not [n, latent_width] = {expected}"
                )
        return latents

    def decode(self, latents: Sequence[Tensor]) -> list[Tensor]:
        """Run the decoders.

        Args:
            latents: From `encode`.

        Returns:
            Each view's reconstruction.
        """
        if not self.decoders:
            raise ValueError("this network has no decoders: pass decoders= beside your own encoders")
        return [decoder(latent) for decoder, latent in zip(self.decoders, latents, strict=True)]

    def view_features(self, latents: Sequence[Tensor]) -> Tensor:
        """Run the head that the views share.

        Args:
            latents: From `encode`.

        Returns:
            h, [V, n, feature_width], with rows of unit length.
        """
        return F.normalize(self.view_head(torch.stack(list(latents))), dim=2)

    def aggregate(
        self,
        latents: Sequence[Tensor],
        *,
        anchors: tuple[Tensor, Tensor] | None = None,
        stream: bool = False,
        group: Group = None,
    ) -> tuple[Tensor, Structure]:
        """Run the block and the consensus's head.

        Args:
            latents: From `encode`.
            anchors: From the method of that name. With them, a row's result does not depend on the other
                rows.
            stream, group: As for `gcfagg_ext.structure`.

        Returns:
            The consensus and S.
        """
        out, S = self.block(torch.cat(list(latents), dim=1), anchors=anchors, stream=stream, group=group)
        return F.normalize(self.consensus_head(out), dim=1), S

    def anchors(self, latents: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Make these samples the ones that others attend to, for `aggregate`.

        Args:
            latents: From `encode`.

        Returns:
            Their keys and values.
        """
        return self.block.keys_and_values(torch.cat(list(latents), dim=1))
