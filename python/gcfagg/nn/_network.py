from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ._aggregation import AggregationBlock
from ._mlp import mlp
from ._types import Group, Structure


class GCFAggOutput(NamedTuple):
    """What `GCFAggNetwork` returns for a batch of n samples in V views.

    Attributes:
        latents: Each encoder's output z, [n, latent_width].
        features: The views' features h, [V, n, feature_width].
        consensus: The consensus representation c, [n, feature_width].
        S: The attention matrix, [n, n], or a handle to it if it is streamed.

    Examples:
        >>> import torch
        >>> from gcfagg.nn import GCFAggNetwork
        >>> network = GCFAggNetwork([30, 20], hidden_widths=[64], latent_width=16)
        >>> latents, features, consensus, S = network([torch.randn(50, 30), torch.randn(50, 20)])
        >>> len(latents), latents[0].shape
        (2, torch.Size([50, 16]))
    """

    latents: list[Tensor]
    features: Tensor
    consensus: Tensor
    S: Structure


class GCFAggNetwork(nn.Module):
    """The network of GCFAgg (Yan et al., CVPR 2023), which all the estimators train.

    Each view has an autoencoder. A projection head that the views share turns each latent z into features h.
    Self-attention over the batch aggregates the concatenated latents, and a second head turns the result into
    the consensus c. The rows of h and c are L2-normalised.

    Args:
        encoders: For each view, either its number of columns, for which an MLP is made, or your own module,
            which maps a batch of that view to [n, latent_width].
        decoders: For each view, its number of columns or your own module. `()` builds none. None mirrors the
            encoders if they are all numbers, and otherwise builds none.
        hidden_widths: The widths of the MLPs' hidden layers.
        latent_width: The width of each z.
        feature_width: The width of h and c.
        feedforward_width: The width of the aggregation block's hidden layer.
        dropout: The dropout probability in the aggregation block.
        block_width: The greatest width of the aggregation block. Concatenated latents that are wider are
            projected down to it, so that the cost is linear in V. With None it is quadratic, as in the paper.
        n_assignments: Builds the heads of DSIMVC++, which are two-layer MLPs and also give soft assignments
            to this many clusters. The rows of h and c are then not normalised, but clipped in length.
        longest_feature: The L2 norm to which they are clipped.
        aggregates: False leaves out the aggregation block and the consensus, as DSIMVC does. Then use
            `encode` and `view_heads` in place of `forward`.

    Examples:
        >>> import torch
        >>> from gcfagg.nn import GCFAggNetwork, SgCLLoss
        >>> network = GCFAggNetwork([30, 20], hidden_widths=[64], latent_width=16, feature_width=8)
        >>> out = network([torch.randn(50, 30), torch.randn(50, 20)])
        >>> out.features.shape, out.consensus.shape, out.S.shape
        (torch.Size([2, 50, 8]), torch.Size([50, 8]), torch.Size([50, 50]))
        >>> SgCLLoss()(out.features, out.consensus, out.S).backward()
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
        block_width: int | None = None,
        n_assignments: int | None = None,
        longest_feature: float = 3**0.5,
        aggregates: bool = True,
    ) -> None:
        super().__init__()
        if decoders is None:
            decoders = () if any(isinstance(encoder, nn.Module) for encoder in encoders) else encoders
        if len(decoders) not in (0, len(encoders)):
            raise ValueError(f"got {len(encoders)} encoders but {len(decoders)} decoders")
        self.latent_width, self.feature_width = latent_width, feature_width
        self.n_assignments, self.longest_feature, self.aggregates = n_assignments, longest_feature, aggregates
        self.encoders = nn.ModuleList(
            given if isinstance(given, nn.Module) else mlp([given, *hidden_widths, latent_width])
            for given in encoders
        )
        self.decoders = nn.ModuleList(
            given if isinstance(given, nn.Module) else mlp([latent_width, *reversed(hidden_widths), given])
            for given in decoders
        )
        view_heads = self._new_heads(latent_width)
        joined_width = len(encoders) * latent_width
        width = min(joined_width, block_width or joined_width)
        if aggregates:
            self.block = AggregationBlock(
                width, input_width=joined_width, feedforward_width=feedforward_width, dropout=dropout
            )
        self.view_head, self.view_assignment_head = view_heads
        if aggregates:
            self.consensus_head, self.consensus_assignment_head = self._new_heads(width)

    def forward(self, views: Sequence[Tensor], *, stream: bool = False, group: Group = None) -> GCFAggOutput:
        """Run everything but the decoders.

        Args:
            views: A batch of each view, with n rows each.
            stream: Compute S in blocks when it is needed, and never store all n × n values.
            group: A process group over whose ranks the batch is split.

        Returns:
            The latents, the features, the consensus and S.
        """
        latents = self.encode(views)
        consensus, S = self.aggregate(latents, stream=stream, group=group)
        return GCFAggOutput(latents, self.view_features(latents), consensus, S)

    def encode(self, views: Sequence[Tensor]) -> list[Tensor]:
        """Run the encoders.

        Args:
            views: A batch of each view, with n rows each.

        Returns:
            Each view's latents z, [n, latent_width].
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
            latents: Each view's z, [n, latent_width].

        Returns:
            Each view's reconstruction, [n, its columns].
        """
        if not self.decoders:
            raise ValueError("this network has no decoders: pass decoders= beside your own encoders")
        return [decoder(latent) for decoder, latent in zip(self.decoders, latents, strict=True)]

    def view_features(self, latents: Sequence[Tensor]) -> Tensor:
        """Run the projection head that the views share.

        Args:
            latents: Each view's z, [n, latent_width].

        Returns:
            The features h, [V, n, feature_width].
        """
        return self._limited(self.view_head(torch.stack(list(latents))))

    def view_heads(self, latents: Sequence[Tensor]) -> tuple[Tensor, Tensor | None]:
        """Run both heads that the views share.

        Args:
            latents: Each view's z, [n, latent_width].

        Returns:
            The features h, [V, n, feature_width], and the soft assignments, [V, n, n_assignments] or None.
        """
        return self._run_heads(self.view_head, self.view_assignment_head, torch.stack(list(latents)))

    def consensus_heads(self, aggregated: Tensor) -> tuple[Tensor, Tensor | None]:
        """Run both heads that follow the aggregation block.

        Args:
            aggregated: The output of `block`, [n, its width].

        Returns:
            The consensus c, [n, feature_width], and its soft assignments, [n, n_assignments] or None.
        """
        return self._run_heads(self.consensus_head, self.consensus_assignment_head, aggregated)

    def aggregate(
        self,
        latents: Sequence[Tensor],
        *,
        anchors: tuple[Tensor, Tensor] | None = None,
        stream: bool = False,
        group: Group = None,
    ) -> tuple[Tensor, Structure]:
        """Run the aggregation block and the projection head that follows it.

        Args:
            latents: Each view's z, [n, latent_width].
            anchors: The keys and values of m fixed samples, from the method `anchors`. The rows attend to
                these instead of each other, so a row's result does not depend on its batch.
            stream, group: As for `forward`.

        Returns:
            The consensus c, [n, feature_width], and S, which is [n, n], or [n, m] with anchors.
        """
        z = self._joined(latents)
        out, S = self.block(z, anchors=anchors, stream=stream, group=group)
        return self._limited(self.consensus_head(out)), S

    def anchors(self, latents: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Compute the attention keys and values of m samples, for other samples to attend to in `aggregate`.

        Args:
            latents: Each view's z, [m, latent_width].

        Returns:
            The keys and the values, each [m, the block's width].
        """
        z = self._joined(latents)
        return self.block.keys_and_values(z)

    def _joined(self, latents: Sequence[Tensor]) -> Tensor:
        if not self.aggregates:
            raise ValueError("this network has no aggregation block: it was built with aggregates=False")
        return torch.cat(list(latents), dim=1)

    def _new_heads(self, width: int) -> tuple[nn.Module, nn.Module | None]:
        if not self.n_assignments:
            return nn.Linear(width, self.feature_width), None
        return mlp([width, width, self.feature_width]), mlp([width, width, self.n_assignments])

    def _run_heads(
        self, projection: nn.Module, assignment: nn.Module | None, x: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        return self._limited(projection(x)), None if assignment is None else assignment(x).softmax(-1)

    def _limited(self, features: Tensor) -> Tensor:
        if self.n_assignments:
            return limit_length(features, self.longest_feature)
        return F.normalize(features, dim=-1)


def limit_length(features: Tensor, longest: float) -> Tensor:
    """Scale down the rows whose L2 norm is above `longest`."""
    excess = features.square().sum(dim=-1, keepdim=True) / longest**2
    return features * excess.clamp(min=1).rsqrt()
