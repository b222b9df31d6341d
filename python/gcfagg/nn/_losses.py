from collections.abc import Sequence

import torch
from torch import Tensor, nn

import gcfagg_ext

from ._temperature import TemperedLoss
from ._types import Group, Structure


class SgCLLoss(TemperedLoss):
    """The structure-guided contrastive loss, `gcfagg_ext.sgcl_loss`, between every view and the consensus.

    Args:
        temperature: A number, or a tensor of one element. An `nn.Parameter` is trained with the module.
        form: "symmetric", as in the authors' code, or "printed", as in their paper.
        reduction: "mean", or "none" for each sample's loss.

    `forward` takes and returns what `gcfagg_ext.sgcl_loss` does.
    """

    def __init__(
        self, *, temperature: float | Tensor = 0.5, form: str = "symmetric", reduction: str = "mean"
    ) -> None:
        super().__init__(temperature)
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
        return f"{super().extra_repr()}, form={self.form!r}, reduction={self.reduction!r}"


class PairwiseContrastiveLoss(nn.Module):
    """The standard contrastive loss, summed over pairs of views. Given S, it weights negatives by 1 − S.

    Its options, and what `forward` returns, are those of `gcfagg_ext.sgcl_loss`.
    """

    def __init__(
        self, *, temperature: float | Tensor = 0.5, form: str = "symmetric", reduction: str = "mean"
    ) -> None:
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
