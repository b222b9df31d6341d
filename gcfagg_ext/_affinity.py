"""Pair weights S that the loss kernels compute inside each tile, from low-rank factors or from labels."""

import torch
from torch import Tensor

from . import _checks, _labels
from ._distributed import Group, shares_of
from ._passes import AffinityPass
from ._streamed import StreamedStructure


def affinity(factors: Tensor, *, floor: float = 0.0, group: Group = None) -> StreamedStructure:
    """Pair weights from thresholded dot products, which the losses compute as they go and never store.

    For the rows u of `factors`, S[i, j] = max(0, ⟨u_i, u_j⟩ − floor) / (1 − floor).

    Args:
        factors: An embedding of the samples, [n, r], used as given. For unit rows, S lies between 0 and 1.
        floor: A number below 1. Pairs whose product is at most this are full negatives.
        group: A process group. Each rank passes its own rows, and gets its rows of S.

    Returns:
        A `StreamedStructure`, [n, n], to pass in place of S.

    Examples:
        >>> import torch
        >>> from gcfagg_ext import affinity
        >>> factors = torch.tensor([[1.0, 0.0], [0.8, 0.6], [0.0, 1.0]])
        >>> affinity(factors, floor=0.5).rows(0)
        tensor([1.0000, 0.6000, 0.0000])
    """
    _checks.tensor("factors", factors, "n", "r")
    floor = _checks.number("floor", floor)
    if floor >= 1:
        raise ValueError(f"floor must be below 1, not {floor}")
    own, shares = factors.clone(), shares_of(factors, group)  # a copy, in case the caller changes theirs
    plan = AffinityPass(True, floor, factors.dtype, shares.first_row)
    return StreamedStructure(own, shares.gather(own), None, plan)


def same_label(
    labels: Tensor, *, dtype: torch.dtype = torch.float32, group: Group = None
) -> StreamedStructure:
    """Pair weights that are 1 within a class and 0 between classes, and are never stored.

    Args:
        labels: Integers, [n].
        dtype: The dtype of the features that S will weight.
        group: A process group. Each rank passes its own labels, and gets its rows of S.

    Returns:
        A `StreamedStructure`, [n, n], to pass in place of S.

    Examples:
        >>> import torch
        >>> from gcfagg_ext import same_label
        >>> same_label(torch.tensor([7, 9, 7])).rows(0)
        tensor([1., 0., 1.])
    """
    _checks.whole_numbers("labels", labels)
    if dtype not in _checks.FLOATS:
        raise TypeError(f"dtype must be float32, float64, float16 or bfloat16, not {dtype}")
    shares = shares_of(labels.long(), group)
    everyone, first = _labels.codes(shares.gather(labels.long())), shares.first_row
    plan = AffinityPass(True, None, dtype, first)
    return StreamedStructure(everyone[first : first + labels.shape[0]], everyone, None, plan)
