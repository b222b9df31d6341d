"""Every formula in plain torch: the fallback, the kernels' reference, and the second derivatives."""

import math

import torch
from torch import Tensor

_WORD = 0xFFFFFFFF


def widened(x: Tensor) -> Tensor:
    """Half-precision values are summed in float32."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def dropout_threshold(dropout_p: float) -> int:
    return min(int(dropout_p * 2**32), _WORD)


def mix_bits(x: Tensor) -> Tensor:
    x = ((x ^ (x >> 16)) * 0x21F0AAAD) & _WORD
    x = ((x ^ (x >> 15)) * 0x735A2D97) & _WORD
    return x ^ (x >> 15)


def dropout_mask(seed: Tensor, rows: Tensor, columns: int, dropout_p: float) -> Tensor:
    """True where an entry of the given global rows is kept. The twin of csrc/dropout.h."""
    high = (seed >> 32) & _WORD
    row_keys = mix_bits((mix_bits((rows ^ seed) & _WORD) + high) & _WORD)
    column_keys = mix_bits(torch.arange(columns, device=seed.device) ^ high)
    return mix_bits((row_keys[:, None] + column_keys) & _WORD) >= dropout_threshold(dropout_p)


def structure(
    q: Tensor, k: Tensor, seed: Tensor | None, scale: float, dropout_p: float, rows: Tensor
) -> Tensor:
    """The rows of S that belong to the queries `q`, whose global row numbers are `rows`."""
    S = torch.softmax(widened(q) @ widened(k).T * scale, dim=1)
    if seed is not None:
        S = S * dropout_mask(seed, rows, k.shape[0], dropout_p) * (1 / (1 - dropout_p))
    return S.to(q.dtype)


def losses(
    views: Tensor,
    consensus: Tensor,
    S: Tensor | None,
    kind: str,
    temperature: float,
    first_row: int,
    rows: int,
) -> Tensor:
    """The loss of each sample in [first_row, first_row + rows), against all samples. S holds those rows."""
    h, c = widened(views), widened(consensus)
    own_h, own_c = h.narrow(1, first_row, rows), c.narrow(0, first_row, rows)
    positive = (own_h * own_c).sum(dim=2)
    index = torch.arange(c.shape[0], device=c.device)
    is_self = index.narrow(0, first_row, rows)[:, None] == index
    weight = 1.0 if S is None else 1 - widened(S if kind == "printed" else S.masked_fill(is_self, 0))

    if kind == "spectral":
        negative = (weight * (own_c @ h.mT).square()).masked_fill(is_self, 0).sum(dim=2)
        return (negative / (c.shape[0] - 1) - 2 * positive).sum(dim=0)

    weight, positive = weight / temperature, positive / temperature
    if kind == "printed":
        log_sum = torch.logsumexp(weight * (own_c @ h.mT), dim=2)
        log_denominator = log_sum + torch.log(-torch.expm1(1 / temperature - log_sum))
        return (log_denominator - positive).sum(dim=0) / 2

    def log_negatives(a: Tensor, b: Tensor) -> Tensor:
        return torch.logsumexp((weight * (a @ b.mT)).masked_fill(is_self, -math.inf), dim=-1)

    def cross_entropy(first: Tensor, second: Tensor) -> Tensor:
        # Not logaddexp, whose second derivative is NaN when its arguments are far apart.
        return torch.stack(torch.broadcast_tensors(positive, first, second)).logsumexp(dim=0) - positive

    from_view = cross_entropy(log_negatives(own_h, h), log_negatives(own_h, c))
    from_consensus = cross_entropy(log_negatives(own_c, c), log_negatives(own_c, h))
    return (from_view + from_consensus).sum(dim=0) / 2
