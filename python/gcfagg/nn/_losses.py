from collections.abc import Sequence

import torch
from torch import Tensor, nn

import gcfagg_ext

from ._temperature import TemperedLoss
from ._types import Group, Structure


class SgCLLoss(TemperedLoss):
    """GCFAgg's structure-guided contrastive loss, SgCL (Yan et al., CVPR 2023).

    It is NT-Xent between each view and the consensus, in which the similarity of a negative pair (i, j) is
    multiplied by 1 − S[i, j]. Samples that S marks as alike are therefore pushed apart less.

    `forward(views, consensus, S)` takes the views' features, [V, n, d] or a list of [n, d], the consensus,
    [n, d], and S, [n, n] or None. It sums over the views. See `gcfagg_ext.sgcl_loss`.

    Args:
        temperature: A number, or a tensor of one element. An `nn.Parameter` is trained with the module.
        form: "symmetric", as in the authors' code, or "printed", as in their paper.
        reduction: "mean", or "none" for each sample's loss.

    Examples:
        >>> import torch
        >>> from gcfagg.nn import SgCLLoss
        >>> h = torch.nn.functional.normalize(torch.randn(3, 50, 16), dim=2)  # 3 views, 50 samples
        >>> consensus = torch.nn.functional.normalize(h.mean(dim=0))
        >>> S = (consensus @ consensus.T).softmax(dim=1)
        >>> SgCLLoss(reduction="none")(h, consensus, S).shape
        torch.Size([50])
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
    """NT-Xent summed over all pairs of views: the "standard" loss of the ablation in GCFAgg's paper.

    `forward(views, S)` takes the features of at least two views, [V, n, d] or a list of [n, d]. If S, [n, n],
    is given, it weights the negative pairs as in `gcfagg_ext.sgcl_loss`.

    Args:
        temperature, form, reduction: As for `SgCLLoss`.

    Examples:
        >>> import torch
        >>> from gcfagg.nn import PairwiseContrastiveLoss
        >>> h = torch.eye(4)
        >>> PairwiseContrastiveLoss()([h, h, h])  # 3 pairs, each log(1 + 6 / e²)
        tensor(1.7833)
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
    """The feature loss of DSIMVC++: a spectral contrastive loss whose negatives are weighted by 1 − S.

    `forward(views, consensus, S)` takes the views' features, [V, n, d] or a list of [n, d], the consensus,
    [n, d], and S, [n, n] or None. It does not normalise the rows. See `gcfagg_ext.spectral_sgcl_loss`.

    Args:
        reduction: "mean", or "none" for each sample's loss.

    Examples:
        >>> import torch
        >>> from gcfagg.nn import SpectralSgCLLoss
        >>> h = torch.eye(4)
        >>> SpectralSgCLLoss()([h], h)  # each positive gives −2, and orthogonal negatives give 0
        tensor(-2.)
    """

    def __init__(self, *, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = reduction

    def forward(
        self, views: Sequence[Tensor] | Tensor, consensus: Tensor, S: Structure = None, *, group: Group = None
    ) -> Tensor:
        return gcfagg_ext.spectral_sgcl_loss(views, consensus, S, reduction=self.reduction, group=group)
