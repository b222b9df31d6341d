"""Drop-in replacements for the classes of the GCFAgg authors' code, which run on an unmodified torch."""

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
    """A transformer encoder layer that also returns its attention matrix, as the authors' edited torch does.

    It maps [n, d_model] to the output, [n, d_model], and the attention matrix S, [n, n].

    Args:
        d_model, dim_feedforward, dropout: As for torch's layer of this name.
        nhead: Must be 1.

    Examples:
        >>> import torch
        >>> from gcfagg.compat import TransformerEncoderLayer
        >>> out, S = TransformerEncoderLayer(16, dim_feedforward=32)(torch.randn(50, 16))
        >>> out.shape, S.shape
        (torch.Size([50, 16]), torch.Size([50, 50]))
    """

    def __init__(
        self, d_model: int, nhead: int = 1, dim_feedforward: int = 2048, dropout: float = 0.1
    ) -> None:
        if nhead != 1:
            raise ValueError(f"S is the attention of a single head, so nhead must be 1, not {nhead}")
        super().__init__(d_model, feedforward_width=dim_feedforward, dropout=dropout)


def _nested_mlp(name: str, widths: Sequence[int]) -> nn.Sequential:
    """An MLP nested under `name`, so that its parameter names match the released checkpoints."""
    outer = nn.Sequential()
    outer.add_module(name, mlp(widths))
    return outer


class GCFAggMVC(nn.Module):
    """The network of the authors' `network.py`. Each can load the other's `state_dict` strictly.

    Args:
        view, input_size: The number of views, and each one's number of columns.
        low_feature_dim, high_feature_dim: The width of the latents z, and that of the features h and the
            consensus.
        device: The device of the parameters.

    Examples:
        >>> import torch
        >>> from gcfagg.compat import GCFAggMVC
        >>> model = GCFAggMVC(2, [30, 20], 16, 8, "cpu")
        >>> xs = [torch.rand(50, 30), torch.rand(50, 20)]
        >>> reconstructions, zs, hs = model(xs)
        >>> consensus, S = model.GCFAgg(xs)
        >>> zs[0].shape, hs[0].shape, consensus.shape, S.shape
        (torch.Size([50, 16]), torch.Size([50, 8]), torch.Size([50, 8]), torch.Size([50, 50]))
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
            xs: A batch of each view, [n, its columns].

        Returns:
            Three lists with an entry for each view: the reconstructions, the latents z, [n, low_feature_dim],
            and the L2-normalised features h, [n, high_feature_dim].
        """
        latents = self._encode(xs)
        reconstructions = [decoder(z) for decoder, z in zip(self.decoders, latents, strict=True)]
        return reconstructions, latents, [F.normalize(self.Specific_view(z), dim=1) for z in latents]

    def GCFAgg(self, xs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Run the encoders, the aggregation block and its projection head.

        Args:
            xs: A batch of each view, [n, its columns].

        Returns:
            The L2-normalised consensus, [n, high_feature_dim], and the attention matrix S, [n, n].
        """
        out, S = self.TransformerEncoderLayer(torch.cat(self._encode(xs), dim=1))
        return F.normalize(self.Common_view(out), dim=1), S

    def _encode(self, xs: Sequence[Tensor]) -> list[Tensor]:
        if len(xs) != self.view:
            raise ValueError(f"the network has {self.view} views but got {len(xs)}")
        return [encoder(x) for encoder, x in zip(self.encoders, xs, strict=True)]


class Loss(nn.Module):
    """The structure-guided contrastive loss of the authors' `loss.py`.

    Args:
        batch_size, device: Not used: both follow the inputs, so a short last batch works too.
        temperature_f: The temperature.

    Examples:
        >>> import torch
        >>> from gcfagg.compat import Loss
        >>> h, S = torch.eye(4), torch.full((4, 4), 0.25)
        >>> Loss(4, 0.5, "cpu").Structure_guided_Contrastive_Loss(h, h, S)  # log(1 + 6 / e²)
        tensor(0.5944)
    """

    def __init__(self, batch_size: int, temperature_f: float, device: torch.device | str) -> None:
        super().__init__()
        self.batch_size = batch_size
        self.temperature_f = temperature_f
        self.device = device

    def Structure_guided_Contrastive_Loss(self, h_i: Tensor, h_j: Tensor, S: Tensor) -> Tensor:
        """Compute the loss between one view and the consensus.

        Args:
            h_i, h_j: The view's features and the consensus, both [n, d].
            S: The attention matrix, [n, n].

        Returns:
            The mean loss.
        """
        return SgCLLoss(temperature=self.temperature_f)([h_i], h_j, S)
