"""The classes of the authors' released GCFAgg code, under their names and with their checkpoint layout."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .nn import AggregationBlock, SgCLLoss
from .nn._mlp import mlp

__all__ = ["GCFAggMVC", "Loss", "TransformerEncoderLayer"]

_HIDDEN_WIDTHS = (500, 500, 2000)


class TransformerEncoderLayer(AggregationBlock):
    """Maps rows to `(out, S)`, with no change to torch's own source.

    Args:
        d_model, dim_feedforward, dropout: As for torch's layer of this name.
        nhead: Must be 1.
    """

    def __init__(
        self, d_model: int, nhead: int = 1, dim_feedforward: int = 2048, dropout: float = 0.1
    ) -> None:
        if nhead != 1:
            raise ValueError(f"S is the attention of a single head, so nhead must be 1, not {nhead}")
        super().__init__(d_model, feedforward_width=dim_feedforward, dropout=dropout)


def _nested_mlp(name: str, widths: Sequence[int]) -> nn.Sequential:
    """An MLP one level down, under `name`, where the released checkpoints have it."""
    outer = nn.Sequential()
    outer.add_module(name, mlp(widths))
    return outer


class GCFAggMVC(nn.Module):
    """The released network. Checkpoints load strictly in both directions.

    Args:
        view, input_size: The number of views, and each one's number of columns.
        low_feature_dim, high_feature_dim: The widths of z, and of h and the consensus.
        device: Where the parameters go.
    """

    def __init__(
        self,
        view: int,
        input_size: Sequence[int],
        low_feature_dim: int,
        high_feature_dim: int,
        device: torch.device | str,
    ) -> None:
        super().__init__()
        if len(input_size) < view:
            raise ValueError(f"view is {view}, but input_size has only {len(input_size)} entries")
        self.view = view
        widths = [[input_size[v], *_HIDDEN_WIDTHS, low_feature_dim] for v in range(view)]
        self.encoders = nn.ModuleList(_nested_mlp("encoder", each) for each in widths)
        self.decoders = nn.ModuleList(_nested_mlp("decoder", each[::-1]) for each in widths)
        self.Specific_view = mlp([low_feature_dim, high_feature_dim])
        self.Common_view = mlp([view * low_feature_dim, high_feature_dim])
        self.TransformerEncoderLayer = TransformerEncoderLayer(view * low_feature_dim, dim_feedforward=256)
        # Never called, but every released checkpoint holds it.
        unused_layers = nn.ModuleList([copy.deepcopy(self.TransformerEncoderLayer)])
        self.TransformerEncoder = nn.ModuleDict({"layers": unused_layers})
        self.to(device)

    def forward(self, xs: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor], list[Tensor]]:
        """Run the autoencoders.

        Args:
            xs: A batch of each view.

        Returns:
            Lists of the reconstructions, z^v and h^v.
        """
        latents = self._encode(xs)
        reconstructions = [decoder(z) for decoder, z in zip(self.decoders, latents, strict=True)]
        return reconstructions, latents, [F.normalize(self.Specific_view(z), dim=1) for z in latents]

    def GCFAgg(self, xs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Aggregate.

        Args:
            xs: A batch of each view.

        Returns:
            The consensus and S.
        """
        out, S = self.TransformerEncoderLayer(torch.cat(self._encode(xs), dim=1))
        return F.normalize(self.Common_view(out), dim=1), S

    def _encode(self, xs: Sequence[Tensor]) -> list[Tensor]:
        if len(xs) != self.view:
            raise ValueError(f"the network has {self.view} views but got {len(xs)}")
        return [encoder(x) for encoder, x in zip(self.encoders, xs, strict=True)]


class Loss(nn.Module):
    """The released loss.

    Args:
        batch_size, device: Not used: both follow the inputs, so a short last batch works too.
        temperature_f: The temperature.
    """

    def __init__(self, batch_size: int, temperature_f: float, device: torch.device | str) -> None:
        super().__init__()
        self.batch_size = batch_size
        self.temperature_f = temperature_f
        self.device = device

    def Structure_guided_Contrastive_Loss(self, h_i: Tensor, h_j: Tensor, S: Tensor) -> Tensor:
        """SgCL for one view.

        Args:
            h_i, h_j: The view's features and the consensus, both [n, d].
            S: The structure, [n, n].

        Returns:
            The mean loss.
        """
        return SgCLLoss(temperature=self.temperature_f)([h_i], h_j, S)
