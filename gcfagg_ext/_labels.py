"""Maps integer labels to the int32 codes that the kernels compare, without synchronising the device."""

import torch
from torch import Tensor


def codes(labels: Tensor) -> Tensor:
    """For int64 labels, int32 numbers that are equal exactly where the labels are."""
    return torch.searchsorted(labels.sort().values, labels.contiguous(), out_int32=True)


def count_shared(label_codes: Tensor) -> Tensor:
    """The number of samples that share their code with at least one other sample."""
    ordered = label_codes.sort().values
    first = torch.searchsorted(ordered, ordered)
    return (torch.searchsorted(ordered, ordered, right=True) - first > 1).sum()
