import torch
from torch import Tensor, nn
from torch.nn import functional as F

import gcfagg_ext
from gcfagg_ext._formulas import dropout_mask

from ._types import Group, Structure


class AggregationBlock(nn.Module):
    """Global and cross-view feature aggregation: each sample attends to the others through S.

    The parameters have the names and the initial distribution of a one-headed
    `torch.nn.TransformerEncoderLayer`.

    Args:
        width: Of the rows that go in and come out.
        feedforward_width: Of the hidden layer after the attention.
        dropout: Its probability, on S and on the layers' outputs.
    """

    def __init__(self, width: int, *, feedforward_width: int = 256, dropout: float = 0.1) -> None:
        super().__init__()
        self.width = width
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
        """Aggregate.

        Args:
            z: The views' latents side by side, [n, width].
            anchors: From `keys_and_values`. The rows then attend to those, and not to each other.
            stream, group: As for `gcfagg_ext.structure`.
            seed: One int64 on the device of `z`. All dropout is then a function of it, and torch's generator
                is left alone.

        Returns:
            The aggregated rows, and S after dropout.
        """
        if anchors is None:
            queries, keys, values = self._project(z).chunk(3, dim=1)
        else:
            queries, (keys, values) = self._project(z, slice(self.width)), anchors
        S = self._structure(queries, keys, stream, group, seed)
        attended = self.self_attn.out_proj(gcfagg_ext.aggregate(S, values, group=group))
        x = self.norm1(z + self._drop(attended, seed, 1))  # norm1 again, as in the published results
        hidden = self._drop(F.relu(self.linear1(x)), seed, 2)
        return self.norm2(x + self._drop(self.linear2(hidden), seed, 3)), S

    def structure(
        self, z: Tensor, *, stream: bool = False, group: Group = None, seed: Tensor | None = None
    ) -> Structure:
        """S alone, without the cost of aggregating.

        Args:
            z, stream, group, seed: As for `forward`.

        Returns:
            S after dropout.
        """
        queries, keys = self._project(z, slice(2 * self.width)).chunk(2, dim=1)
        return self._structure(queries, keys, stream, group, seed)

    def keys_and_values(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """What other samples need in order to attend to these.

        Args:
            z: The views' latents side by side, [n, width].

        Returns:
            Two tensors of that shape.
        """
        keys, values = self._project(z, slice(self.width, None)).chunk(2, dim=1)
        return keys, values

    def _project(self, z: Tensor, outputs: slice | None = None) -> Tensor:
        if z.ndim != 2 or z.shape[1] != self.width:
            raise ValueError(f"expected rows of shape [n, {self.width}], got {list(z.shape)}")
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
