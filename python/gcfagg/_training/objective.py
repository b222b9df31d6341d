"""What GCFAgg minimises on one batch."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

import gcfagg_ext

from ..nn import GCFAggNetwork, PairwiseContrastiveLoss, SgCLLoss
from ..nn._types import Group
from .augmentation import with_noise
from .settings import Settings


class Objective(nn.Module):
    """Takes one rank's rows, and gives the loss of the whole batch. DDP wraps this module."""

    def __init__(self, network: GCFAggNetwork, settings: Settings, *, stream: bool, group: Group) -> None:
        super().__init__()
        self.network = network
        self.settings = settings
        self.stream = stream
        self.group = group
        kind = SgCLLoss if settings.has_consensus else PairwiseContrastiveLoss
        self.contrast = kind(temperature=settings.temperature, form=settings.form)

    def forward(self, views: list[Tensor], *, pretraining: bool) -> dict[str, Tensor]:
        latents = self.network.encode(with_noise(views, self.settings))
        terms = {}
        if pretraining or self.settings.reconstruction:
            terms["reconstruction"] = self._reconstruction(views, latents)
        if not pretraining:
            terms["contrastive"] = self._contrastive(latents)
        return {"loss": torch.stack(list(terms.values())).sum(), **terms}

    def _reconstruction(self, views: list[Tensor], latents: list[Tensor]) -> Tensor:
        pairs = zip(self.network.decode(latents), views, strict=True)
        errors = torch.stack([F.mse_loss(guess, view, reduction="none").mean(dim=1) for guess, view in pairs])
        per_sample = errors.sum(dim=0)[:, None]
        # Ranks' shares may be unequal, so the mean of their means would be wrong.
        return (per_sample if self.group is None else gcfagg_ext.gather_rows(per_sample, self.group)).mean()

    def _contrastive(self, latents: list[Tensor]) -> Tensor:
        loss, features = self.settings.loss, self.network.view_features(latents)
        if self.settings.has_consensus:
            consensus, S = self.network.aggregate(latents, stream=self.stream, group=self.group)
            return self.contrast(features, consensus, S if loss == "sgcl" else None, group=self.group)
        S = None
        if loss == "standard_with_s":
            S = self.network.block.structure(torch.cat(latents, dim=1), stream=self.stream, group=self.group)
        return self.contrast(features, S, group=self.group)
