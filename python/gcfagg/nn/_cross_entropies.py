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
    """SimCLR's loss, `gcfagg_ext.nt_xent_loss`. A temperature that is an `nn.Parameter` is trained."""

    def __init__(
        self, *, temperature: float | Tensor = 0.5, normalize: bool = True, reduction: str = "mean"
    ) -> None:
        super().__init__(temperature, normalize, reduction)

    def forward(self, a: Tensor, b: Tensor, *, group: Group = None) -> Tensor:
        return gcfagg_ext.nt_xent_loss(a, b, group=group, **self._options())


class CLIPLoss(_CrossEntropyLoss):
    """CLIP's loss, `gcfagg_ext.clip_loss`. A temperature that is an `nn.Parameter` is trained."""

    def __init__(
        self, *, temperature: float | Tensor = 0.07, normalize: bool = True, reduction: str = "mean"
    ) -> None:
        super().__init__(temperature, normalize, reduction)

    def forward(self, a: Tensor, b: Tensor, *, group: Group = None) -> Tensor:
        return gcfagg_ext.clip_loss(a, b, group=group, **self._options())


class SupConLoss(_CrossEntropyLoss):
    """The supervised loss, `gcfagg_ext.supcon_loss`. A temperature that is an `nn.Parameter` is trained."""

    def __init__(
        self, *, temperature: float | Tensor = 0.1, normalize: bool = True, reduction: str = "mean"
    ) -> None:
        super().__init__(temperature, normalize, reduction)

    def forward(self, features: Tensor, labels: Tensor, *, group: Group = None) -> Tensor:
        return gcfagg_ext.supcon_loss(features, labels, group=group, **self._options())


class InfoNCELoss(_CrossEntropyLoss):
    """The loss of MoCo, `gcfagg_ext.info_nce_loss`. A temperature that is an `nn.Parameter` is trained."""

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
