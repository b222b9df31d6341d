"""The public formulas with the kernels' arguments and dropout: the fallback, and the second derivatives."""

import torch
from torch import Tensor

from . import formulas

_WORD = 0xFFFFFFFF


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
    S = formulas.structure(q, k, scale=scale)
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
    own = slice(first_row, first_row + rows)
    if kind == "spectral":
        return formulas.spectral_sgcl_losses(views, consensus, S, rows=own)
    return formulas.sgcl_losses(views, consensus, S, temperature=temperature, form=kind, rows=own)
