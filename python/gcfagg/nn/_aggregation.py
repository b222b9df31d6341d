import torch
from torch import Tensor, nn
from torch.nn import functional as F

import gcfagg_ext
from gcfagg_ext._formulas import dropout_mask

from ._types import Group, Structure


class AggregationBlock(nn.Module):
    """GCFAgg's global and cross-view feature aggregation: a transformer layer whose tokens are the samples.

    It returns the attention matrix S beside its output, so that a loss can use S. The parameters have the
    names and the initialisation of a `torch.nn.TransformerEncoderLayer` with one head.

    Args:
        width: The width of the attention and of the output.
        input_width: The width of the input, by default `width`. Any other is first projected to `width` by a
            linear layer.
        feedforward_width: The width of the hidden layer after the attention.
        dropout: The dropout probability, on S and on the layers' outputs.

    Examples:
        >>> import torch
        >>> from gcfagg.nn import AggregationBlock
        >>> block = AggregationBlock(16).eval()
        >>> z = torch.randn(50, 16)
        >>> out, S = block(z)
        >>> out.shape, S.shape
        (torch.Size([50, 16]), torch.Size([50, 50]))

        New samples can attend to fixed ones, so that their results do not depend on their batch:

        >>> out, S = block(torch.randn(3, 16), anchors=block.keys_and_values(z))
        >>> S.shape
        torch.Size([3, 50])
    """

    def __init__(
        self,
        width: int,
        *,
        input_width: int | None = None,
        feedforward_width: int = 256,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.width, self.input_width = width, input_width or width
        self.input_projection = (
            nn.Identity() if self.input_width == width else nn.Linear(self.input_width, width)
        )
        self.self_attn = nn.MultiheadAttention(width, num_heads=1)  # only holds parameters
        self.linear1 = nn.Linear(width, feedforward_width)
        self.linear2 = nn.Linear(feedforward_width, width)
        self.norm1 = nn.LayerNorm(width)
        self.norm2 = nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)

    def forward(
        self,
        z: Tensor,
        *,
        anchors: tuple[Tensor, Tensor] | None = None,
        stream: bool = False,
        group: Group = None,
        seed: Tensor | None = None,
    ) -> tuple[Tensor, Structure]:
        """Let each sample attend to the others.

        Args:
            z: The views' latents, concatenated, [n, input_width].
            anchors: The result of `keys_and_values` for m other samples. The rows then attend to those
                instead of each other.
            stream: Compute S in blocks when it is needed, and never store all of it.
            group: A process group over whose ranks the batch is split.
            seed: One int64 on the device of `z`. It then decides all dropout, and torch's random generator
                is not used.

        Returns:
            The output, [n, width], and S after dropout, which is [n, n], or [n, m] with anchors.
        """
        z = self._input(z)
        if anchors is None:
            queries, keys, values = self._project(z).chunk(3, dim=1)
        else:
            queries, (keys, values) = self._project(z, slice(self.width)), anchors
        S = self._structure(queries, keys, stream, group, seed)
        attended = self.self_attn.out_proj(gcfagg_ext.aggregate(S, values, group=group))
        x = self.norm1(z + self._drop(attended, seed, 1))  # the authors' code applies norm1 twice
        hidden = self._drop(F.relu(self.linear1(x)), seed, 2)
        return self.norm2(x + self._drop(self.linear2(hidden), seed, 3)), S

    def structure(
        self, z: Tensor, *, stream: bool = False, group: Group = None, seed: Tensor | None = None
    ) -> Structure:
        """Compute only the attention matrix S, which costs less than `forward`.

        Args:
            z: The views' latents, concatenated, [n, input_width].
            stream, group, seed: As for `forward`.

        Returns:
            S after dropout, [n, n].
        """
        queries, keys = self._project(self._input(z), slice(2 * self.width)).chunk(2, dim=1)
        return self._structure(queries, keys, stream, group, seed)

    def keys_and_values(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """Compute the attention keys and values of m samples, to pass to `forward` as `anchors`.

        Args:
            z: Their latents, concatenated, [m, input_width].

        Returns:
            The keys and the values, each [m, width].
        """
        keys, values = self._project(self._input(z), slice(self.width, None)).chunk(2, dim=1)
        return keys, values

    def _input(self, z: Tensor) -> Tensor:
        if z.ndim != 2 or z.shape[1] != self.input_width:
            raise ValueError(f"expected rows of shape [n, {self.input_width}], got {list(z.shape)}")
        return self.input_projection(z)

    def _project(self, z: Tensor, outputs: slice | None = None) -> Tensor:
        weight, bias = self.self_attn.in_proj_weight, self.self_attn.in_proj_bias
        if outputs is None:  # even a slice of everything would copy the weight's gradient
            return F.linear(self.norm1(z), weight, bias)
        return F.linear(self.norm1(z), weight[outputs], bias[outputs])

    def _structure(
        self, queries: Tensor, keys: Tensor, stream: bool, group: Group, seed: Tensor | None
    ) -> Structure:
        dropout_p = self.dropout.p if self.training else 0.0
        return gcfagg_ext.structure(queries, keys, dropout_p=dropout_p, stream=stream, group=group, seed=seed)

    def _drop(self, x: Tensor, seed: Tensor | None, place: int) -> Tensor:
        if seed is None or not (self.training and self.dropout.p):
            return self.dropout(x)
        rows = torch.arange(len(x), device=x.device)
        return x * dropout_mask(seed + (place << 32), rows, x.shape[1], self.dropout.p) / (1 - self.dropout.p)
