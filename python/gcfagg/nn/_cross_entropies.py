"""NT-Xent, CLIP, SupCon and InfoNCE as modules."""

from typing import Any

from torch import Tensor

import gcfagg_ext

from ._temperature import TemperedLoss
from ._types import Group


class _CrossEntropyLoss(TemperedLoss):
    def __init__(self, temperature: float | Tensor, normalize: bool, reduction: str) -> None:
        super().__init__(temperature)
        self.normalize = normalize
        self.reduction = reduction

    def _options(self) -> dict[str, Any]:
        return {"temperature": self.temperature, "normalize": self.normalize, "reduction": self.reduction}

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, normalize={self.normalize}, reduction={self.reduction!r}"


class NTXentLoss(_CrossEntropyLoss):
    """NT-Xent, the normalised temperature-scaled cross-entropy of SimCLR (Chen et al., ICML 2020).

    `forward(a, b)` takes two augmentations of a batch, each [n, d]. The positive of each of the 2n rows is
    its other augmentation, and all other rows are negatives. See `gcfagg_ext.nt_xent_loss`.

    Args:
        temperature: A number, or a tensor of one element. An `nn.Parameter` is trained with the module.
        normalize: L2-normalise the rows first, so that their similarity is the cosine.
        reduction: "mean", or "none" for the loss of each row.

    Examples:
        >>> import torch
        >>> from gcfagg.nn import NTXentLoss
        >>> a = torch.eye(4)
        >>> NTXentLoss(temperature=0.5)(a, a)  # log(1 + 6 / e²)
        tensor(0.5944)
    """

    def __init__(
        self, *, temperature: float | Tensor = 0.5, normalize: bool = True, reduction: str = "mean"
    ) -> None:
        super().__init__(temperature, normalize, reduction)

    def forward(self, a: Tensor, b: Tensor, *, group: Group = None) -> Tensor:
        return gcfagg_ext.nt_xent_loss(a, b, group=group, **self._options())


class CLIPLoss(_CrossEntropyLoss):
    """The symmetric cross-entropy of CLIP (Radford et al., ICML 2021).

    `forward(a, b)` takes paired rows, such as those of images and their captions, each [n, d]. Each row has
    to pick its partner among the n rows of the other side. See `gcfagg_ext.clip_loss`.

    Args:
        temperature: A number, or a tensor of one element. An `nn.Parameter` is trained with the module.
        normalize: L2-normalise the rows first, so that their similarity is the cosine.
        reduction: "mean", or "none" for the loss of each row.

    Examples:
        >>> import torch
        >>> from gcfagg.nn import CLIPLoss
        >>> criterion = CLIPLoss(temperature=torch.nn.Parameter(torch.tensor(0.07)))
        >>> criterion(torch.randn(50, 16), torch.randn(50, 16)).backward()
        >>> criterion.temperature.grad.shape
        torch.Size([])
    """

    def __init__(
        self, *, temperature: float | Tensor = 0.07, normalize: bool = True, reduction: str = "mean"
    ) -> None:
        super().__init__(temperature, normalize, reduction)

    def forward(self, a: Tensor, b: Tensor, *, group: Group = None) -> Tensor:
        return gcfagg_ext.clip_loss(a, b, group=group, **self._options())


class SupConLoss(_CrossEntropyLoss):
    """The supervised contrastive loss, SupCon (Khosla et al., NeurIPS 2020).

    `forward(features, labels)` takes features, [n, d], and integer labels, [n]. A row's positives are the
    other rows with its label. See `gcfagg_ext.supcon_loss`.

    Args:
        temperature: A number, or a tensor of one element. An `nn.Parameter` is trained with the module.
        normalize: L2-normalise the rows first, so that their similarity is the cosine.
        reduction: "mean", or "none" for the loss of each row.

    Examples:
        >>> import torch
        >>> from gcfagg.nn import SupConLoss
        >>> labels = torch.tensor([0, 0, 1, 1])
        >>> SupConLoss(temperature=1.0)(torch.eye(2)[labels], labels)  # log(1 + 2 / e)
        tensor(0.5514)
    """

    def __init__(
        self, *, temperature: float | Tensor = 0.1, normalize: bool = True, reduction: str = "mean"
    ) -> None:
        super().__init__(temperature, normalize, reduction)

    def forward(self, features: Tensor, labels: Tensor, *, group: Group = None) -> Tensor:
        return gcfagg_ext.supcon_loss(features, labels, group=group, **self._options())


class InfoNCELoss(_CrossEntropyLoss):
    """InfoNCE (van den Oord et al., 2018), as used by MoCo and in dense retrieval.

    `forward(queries, keys)` takes queries, [m, d], and keys, [n, d]. The positive of query i is key i, or
    key `targets[i]`, and the other keys are negatives. See `gcfagg_ext.info_nce_loss`.

    Args:
        temperature: A number, or a tensor of one element. An `nn.Parameter` is trained with the module.
        normalize: L2-normalise the rows first, so that their similarity is the cosine.
        reduction: "mean", or "none" for the loss of each row.

    Examples:
        >>> import torch
        >>> from gcfagg.nn import InfoNCELoss
        >>> queries, keys = torch.randn(8, 16), torch.randn(100, 16)
        >>> InfoNCELoss(reduction="none")(queries, keys).shape
        torch.Size([8])
    """

    def __init__(
        self, *, temperature: float | Tensor = 0.07, normalize: bool = True, reduction: str = "mean"
    ) -> None:
        super().__init__(temperature, normalize, reduction)

    def forward(
        self,
        queries: Tensor,
        keys: Tensor,
        targets: Tensor | None = None,
        *,
        query_groups: Tensor | None = None,
        key_groups: Tensor | None = None,
        group: Group = None,
    ) -> Tensor:
        return gcfagg_ext.info_nce_loss(
            queries,
            keys,
            targets,
            query_groups=query_groups,
            key_groups=key_groups,
            group=group,
            **self._options(),
        )
