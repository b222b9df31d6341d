"""Adapts `formulas` to the kernels' arguments and dropout, for the fallback and for second derivatives."""

from functools import partial

import torch
from torch import Tensor

from . import formulas

CROSS_ENTROPIES = ("within", "both_ways", "one_way")  # csrc/problem.h defines them
_WORD = 0xFFFFFFFF


def dropout_threshold(dropout_p: float) -> int:
    return min(int(dropout_p * 2**32), _WORD)


def mix_bits(x: Tensor) -> Tensor:
    x = ((x ^ (x >> 16)) * 0x21F0AAAD) & _WORD
    x = ((x ^ (x >> 15)) * 0x735A2D97) & _WORD
    return x ^ (x >> 15)


def dropout_mask(seed: Tensor, rows: Tensor, columns: int, dropout_p: float) -> Tensor:
    """True where dropout keeps an entry of the given global rows. It must match csrc/dropout.h."""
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


def affinity(rows: Tensor, columns: Tensor, floor: float | None) -> Tensor:
    """S from the factors of its rows and columns or, without a floor, from their labels."""
    if floor is None:
        return (rows[:, None] == columns).float()
    return formulas.affinity(rows, columns, floor=floor)


def losses(
    views: Tensor,
    consensus: Tensor,
    pairs: Tensor | None,
    kind: str,
    temperature: float,
    first_row: int,
    rows: int,
    floor: float | None = None,
) -> Tensor:
    """The loss of each sample in [first_row, first_row + rows), against all samples.

    `pairs` defines the pair weights. With a `floor`, it holds every sample's affinity factors. If it is
    int32, it holds the `Tags` of csrc/problem.h: a row of labels, and optionally a row of groups. Otherwise
    it holds these samples' rows of S.
    """
    own, S = slice(first_row, first_row + rows), pairs
    if pairs is not None and kind in CROSS_ENTROPIES:
        return _cross_entropies(views, consensus, pairs, kind, temperature, own)
    if pairs is not None and floor is not None:
        S = affinity(pairs[own], pairs, floor)
    elif pairs is not None and not pairs.is_floating_point():
        S = affinity(pairs[0, own], pairs[0], None).to(consensus.dtype)
    if kind == "spectral":
        return formulas.spectral_sgcl_losses(views, consensus, S, rows=own)
    return formulas.sgcl_losses(views, consensus, S, temperature=temperature, form=kind, rows=own)


def _cross_entropies(
    views: Tensor, consensus: Tensor, tags: Tensor, kind: str, temperature: float, own: slice
) -> Tensor:
    samples, entropies = views.shape[1], partial(formulas.cross_entropies, temperature=temperature)
    of_anchors = tags[:, samples:] if kind == "one_way" else tags[:, own]
    positive, *same_group = of_anchors[:, :, None] == tags[:, None, :samples]
    if kind == "within":
        return entropies(consensus[own], consensus, positive, formulas._is_self(consensus, own))
    if kind == "one_way":
        return entropies(consensus, views[0], positive, same_group[0] & ~positive if same_group else None)
    return (entropies(consensus[own], views[0], positive) + entropies(views[0, own], consensus, positive)) / 2
