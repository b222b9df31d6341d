from collections.abc import Sequence

import torch
from torch import Tensor, nn

import gcfagg_ext

from ._types import Group, Structure


class SgCLLoss(nn.Module):
    """The structure-guided contrastive loss, `gcfagg_ext.sgcl_loss`, between every view and the consensus."""

    def __init__(self, *, temperature: float = 0.5, form: str = "symmetric", reduction: str = "mean") -> None:
        super().__init__()
        self.temperature = temperature
        self.form = form
        self.reduction = reduction

    def forward(
        self, views: Sequence[Tensor] | Tensor, consensus: Tensor, S: Structure = None, *, group: Group = None
    ) -> Tensor:
        return gcfagg_ext.sgcl_loss(
            views,
            consensus,
            S,
            temperature=self.temperature,
            form=self.form,
            reduction=self.reduction,
            group=group,
        )

    def extra_repr(self) -> str:
        return f"temperature={self.temperature}, form={self.form!r}, reduction={self.reduction!r}"


class PairwiseContrastiveLoss(nn.Module):
    """The standard contrastive loss, summed over pairs of views. Given S, it weights negatives by 1 − S."""

    def __init__(self, *, temperature: float = 0.5, form: str = "symmetric", reduction: str = "mean") -> None:
        super().__init__()
        self._contrast = SgCLLoss(temperature=temperature, form=form, reduction=reduction)

    def forward(
        self, views: Sequence[Tensor] | Tensor, S: Structure = None, *, group: Group = None
    ) -> Tensor:
        if len(views) < 2:
            raise ValueError(f"pairs need at least 2 views, got {len(views)}")
        # Each view stands in for the consensus against all the views before it.
        terms = [self._contrast(views[:v], views[v], S, group=group) for v in range(1, len(views))]
        return torch.stack(terms).sum(dim=0)


class SpectralSgCLLoss(nn.Module):
    """DSIMVC++'s feature loss, `gcfagg_ext.spectral_sgcl_loss`. Rows are used as given."""

    def __init__(self, *, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = reduction

    def forward(
        self, views: Sequence[Tensor] | Tensor, consensus: Tensor, S: Structure = None, *, group: Group = None
    ) -> Tensor:
        return gcfagg_ext.spectral_sgcl_loss(views, consensus, S, reduction=self.reduction, group=group)
