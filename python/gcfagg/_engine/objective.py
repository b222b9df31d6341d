"""The training objectives. Each maps the step counter to named loss terms, which the step adds up.

On every rank, a term is the loss of the whole batch and not of that rank's share.
"""

from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional as F

from gcfagg_ext import sgcl_loss, spectral_sgcl_loss

from ..nn import (
    AssignmentContrastLoss,
    ClusterBalanceLoss,
    PairwiseAssignmentLoss,
    PairwiseContrastiveLoss,
    StepOutput,
)
from ..nn._types import Group
from .batches import Batch, Batches
from .distributed import all_rows
from .network import Network, SampleWeight
from .own import OwnEncoder, OwnLosses
from .settings import Settings

_contrast, _balance, _pairwise = AssignmentContrastLoss(), ClusterBalanceLoss(), PairwiseAssignmentLoss()


@dataclass(kw_only=True)
class Objective:
    network: Network
    batches: Batches
    stream: bool = False
    group: Group = None
    own: OwnLosses = field(default_factory=OwnLosses)

    def __call__(self, counter: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError

    @property
    def runs_users_code(self) -> bool:
        return bool(self.own.named()) or self.has_own_encoders

    @property
    def has_own_encoders(self) -> bool:
        return any(isinstance(each, OwnEncoder) for each in self.network.encoders)

    def output(self, batch: Batch) -> StepOutput:
        output = self.network.step_output(batch, stream=self.stream, group=self.group)
        if self.own.named() and batch.diffusion is not None and not self.stream:
            return output._replace(S=output.S.rows(slice(None)))  # a dense S, for the user's loss
        return output

    def batch_loss(self, output: StepOutput) -> Tensor:
        if self.own.replacement is not None:
            return self.own.evaluate("loss", output)
        settings = self.network.settings
        return assigning_loss(output) if settings.imputes else contrastive_loss(output, settings)

    def _extra_terms(self, *outputs: StepOutput) -> dict[str, Tensor]:
        return {
            name: torch.stack([self.own.evaluate(name, output) for output in outputs]).sum()
            for name in self.own.extra
        }

    def _reconstruction(self, batch: Batch, latents: list[Tensor]) -> Tensor:
        decoders = [self.network.decoders[v] for v in self.batches.views]
        triples = zip(decoders, latents, self.batches.targets(batch), strict=True)
        errors = [F.mse_loss(decoder(z), view, reduction="none").mean(dim=1) for decoder, z, view in triples]
        # Ranks' shares may be unequal, so the mean of their means would be wrong.
        return all_rows(torch.stack(errors).sum(dim=0), self.group).mean()


class Reconstruction(Objective):
    """Pretraining of the autoencoders, by mean squared error."""

    def __call__(self, counter: Tensor) -> dict[str, Tensor]:
        batch = self.batches(counter)
        return {"reconstruction": self._reconstruction(batch, self.network.encode_draws(batch))}


class Contrast(Objective):
    """GCFAgg's contrastive loss, with the reconstruction error if the settings ask for it."""

    def __call__(self, counter: Tensor) -> dict[str, Tensor]:
        batch, terms = self.batches(counter), {}
        output = self.output(batch)
        if self.network.settings.reconstruction:
            assert output.latents is not None
            terms["reconstruction"] = self._reconstruction(batch, output.latents)
        return terms | {"contrastive": self.batch_loss(output)} | self._extra_terms(output)


@dataclass(kw_only=True)
class Assignment(Objective):
    """DSIMVC++ and DSIMVC, Eq. 6: a batch of complete samples, and one of imputed samples weighted by g."""

    imputed: Batches | None = None
    weight: SampleWeight | None = None
    trust: Tensor | None = None  # [n, 1]: each sample's g, if it comes from its donors and is not learned

    def __call__(self, counter: Tensor) -> dict[str, Tensor]:
        outputs = {"complete": self.output(self.batches(counter))}
        if self.imputed is not None:
            batch = self.imputed(counter)
            outputs["imputed"] = output = self.output(batch)
            if self.trust is not None:
                outputs["imputed"] = output._replace(weights=self.trust[:, 0].index_select(0, batch.rows))
            elif self.weight is not None:
                with torch.no_grad():
                    outputs["imputed"] = output._replace(weights=self.weight(output.assignments))
        terms = {name: self.batch_loss(output) for name, output in outputs.items()}
        return terms | self._extra_terms(*outputs.values())


def contrastive_loss(output: StepOutput, settings: Settings) -> Tensor:
    """SgCL, or one of its ablations."""
    temperature, form, group = settings.temperature, settings.form, output.group
    if output.consensus is None:
        return PairwiseContrastiveLoss(temperature=temperature, form=form)(
            output.features, output.S, group=group
        )
    S = output.S if settings.loss == "sgcl" else None
    return sgcl_loss(output.features, output.consensus, S, temperature=temperature, form=form, group=group)


def assigning_loss(output: StepOutput) -> Tensor:
    """DSIMVC++'s Eq. 4, or with weights its Eq. 5. Without a consensus, DSIMVC's sum over view pairs."""
    assert output.assignments is not None
    features, group = output.features, output.group
    assignments = all_rows(output.assignments.transpose(0, 1), group).transpose(0, 1)
    weights = None if output.weights is None else all_rows(output.weights, group)
    if output.consensus is None or output.consensus_assignments is None:
        pairs = [
            spectral_sgcl_loss(features[v + 1 :], features[v], reduction="none", group=group)
            for v in range(len(features) - 1)
        ]
        per_sample = torch.stack(pairs).sum(dim=0)
        assignment_loss = _pairwise(assignments, weights=weights)
    else:
        per_sample = spectral_sgcl_loss(features, output.consensus, output.S, reduction="none", group=group)
        assignment_loss = _contrast(
            assignments, all_rows(output.consensus_assignments, group), weights=weights
        )
        assignment_loss = assignment_loss + _balance(assignments, weights=weights)
    per_sample = all_rows(per_sample, group)
    return assignment_loss + (per_sample.mean() if weights is None else per_sample @ weights / weights.sum())
