"""The phases of DSIMVC++ and DSIMVC, for the loop to run."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...nn._mlp import mlp
from ..adam import Adam
from ..augmentation import NeighbourSwaps, with_noise
from ..batches import ShuffledBatches
from ..inputs import Inputs
from ..loop import Phase
from ..randomness import generator
from ..run import Run
from .donors import padded
from .model import IncompleteModel
from .network import IncompleteNetwork, Output
from .objective import batch_loss
from .samples import ImputedInputs, trusted_samples
from .two_level import loss_after_trial_step

Terms = dict[str, Tensor]

_SAMPLES_PER_STEP = 8
_FEWEST_STEPS, _MOST_STEPS = 150, 1000


class Learner(nn.Module):
    """A network, the decoders that pretrain it, and their optimizer."""

    def __init__(self, network: IncompleteNetwork, model: IncompleteModel, run: Run, pretrains: bool) -> None:
        super().__init__()
        settings, widths = model.settings, model.preprocessing.output_widths if pretrains else []
        self.network = network
        self.decoders = nn.ModuleList(
            mlp([settings.latent_width, *reversed(settings.hidden_widths), width]) for width in widths
        )
        self.to(run.device)
        self.optimizer = Adam(self.parameters(), settings.learning_rate)

    def reconstruction(self, views: Sequence[Tensor]) -> Tensor:
        triples = zip(self.decoders, self.network.encode(views), views, strict=True)
        return torch.stack([F.mse_loss(decoder(latent), view) for decoder, latent, view in triples]).sum()


class Training(nn.Module):
    """One model's phases. As a module, it holds all that they change."""

    def __init__(self, model: IncompleteModel, inputs: Inputs, run: Run) -> None:
        super().__init__()
        self.settings = settings = model.settings
        self.run = run
        usual_steps = min(max(inputs.data.n_samples // _SAMPLES_PER_STEP, _FEWEST_STEPS), _MOST_STEPS)
        self.steps = usual_steps if settings.steps is None else settings.steps
        self.inputs = ImputedInputs(inputs, settings)
        self.imputation = self.inputs.imputation
        self.trusted = trusted_samples(inputs.data, settings, model.assignment_width)
        self.complete = ShuffledBatches(
            np.flatnonzero(self.trusted), settings.batch_size, run.seed, "complete"
        )
        self.imputed = None
        if len(others := np.flatnonzero(~self.trusted)) >= 2:  # one alone has nothing to be contrasted with
            self.imputed = ShuffledBatches(others, settings.batch_size, run.seed, "imputed")
        subsets = [self.complete, self.imputed] if self.imputed else [self.complete]
        self.stream = run.streams(max(subset.size for subset in subsets))

        self.learner = Learner(model.network, model, run, settings.pretrain_epochs > 0)
        self.weight = model.weight
        self.weight_optimizer = Adam(self.weight.parameters(), settings.weight_learning_rate)
        self.optimizers = [self.learner.optimizer, self.weight_optimizer]
        self.phases: list[Phase] = []
        self.scout = self._new_scout(model) if settings.scout_epochs and not inputs.data.is_complete else None
        self.phases += [
            self._pretraining("pretrain", self.learner, settings.pretrain_epochs),
            Phase("train", self.steps, self._train),
        ]

        if not inputs.data.is_complete and (self.scout is None or settings.neighbour_share or not self.steps):
            self.imputation.choose_donors(torch.from_numpy(inputs.map(padded)).to(run.device))
        rows = np.concatenate([subset.rows_reached(self.steps) for subset in subsets])
        self.swaps = NeighbourSwaps(self.inputs, rows, settings, run)

    def sample_weights(self, model: IncompleteModel) -> np.ndarray:
        """g of each imputed sample, with its last donors, and 1 for the samples that are not weighted."""
        if self.imputed is None or self.settings.weight_every is None:
            return np.ones(len(self.trusted), np.float32)
        return np.where(self.trusted, np.float32(1), self.inputs.map(model.sample_weights))

    def _new_scout(self, model: IncompleteModel) -> Learner:
        settings = self.settings
        scout = Learner(model.new_network(), model, self.run, settings.scout_pretrain_epochs > 0)

        def step(index: int) -> Terms:
            loss = batch_loss(scout.network(self.inputs[self.complete[index]], stream=self.stream))
            scout.optimizer.descend(loss)
            return {"loss": loss, "complete": loss}

        self.optimizers.append(scout.optimizer)
        self.phases += [
            self._pretraining("scout pretrain", scout, settings.scout_pretrain_epochs),
            Phase("scout", settings.scout_epochs * self.complete.per_epoch, step),
        ]
        return scout

    def _pretraining(self, name: str, learner: Learner, epochs: int) -> Phase:
        return Phase(name, epochs * self.complete.per_epoch, partial(self._pretrain, learner))

    def _pretrain(self, learner: Learner, index: int) -> Terms:
        loss = learner.reconstruction(self.inputs[self.complete[index]])
        learner.optimizer.descend(loss)
        return {"loss": loss, "reconstruction": loss}

    def _train(self, index: int) -> Terms:
        settings, network, optimizer = self.settings, self.learner.network, self.learner.optimizer
        if index % settings.refresh_every == 0 and not self.inputs.data.is_complete:
            source = self.learner if index else self.scout  # the learner knows nothing before its first step
            if source is not None:
                self.imputation.refresh(self.inputs.known.map(source.network.features))
        rng = generator(self.run.seed, "swaps", index)
        complete_views = self._augmented(self.complete[index], rng)
        terms = {"complete": batch_loss(network(complete_views, stream=self.stream))}
        optimizer.zero_grad()
        terms["complete"].backward()
        if self.imputed:
            imputed = network(self._augmented(self.imputed[index], rng), stream=self.stream)
            terms["imputed"] = batch_loss(imputed, self._weights(index, complete_views, imputed))
            terms["imputed"].backward()
        optimizer.learning_rate = settings.learning_rate_at(index, self.steps)
        optimizer.step()
        return {"loss": torch.stack(list(terms.values())).sum(), **terms}

    def _weights(self, index: int, complete_views: list[Tensor], imputed: Output) -> Tensor | None:
        """g for the model's update, after an update of its own if one is due."""
        if self.settings.weight_every is None:
            return None
        assignments = imputed.views.assignments
        if index % self.settings.weight_every == 0:
            loss = loss_after_trial_step(
                self.learner.network,
                complete_views,
                imputed,
                self.weight(assignments),
                step_size=self.settings.trial_step,
                stream=self.stream,
            )
            self.weight_optimizer.zero_grad()
            loss.backward(inputs=self.weight_optimizer.parameters, retain_graph=True)
            self.weight_optimizer.step()
        with torch.no_grad():
            return self.weight(assignments)

    def _augmented(self, batch: np.ndarray, rng: np.random.Generator) -> list[Tensor]:
        return with_noise(self.swaps.views(batch, rng), self.settings)


class IncompleteTrainer:
    """Trains its models one after another, in one run with one checkpoint."""

    def __init__(self, trainings: Sequence[Training]) -> None:
        self.state = nn.ModuleList(trainings)
        self.optimizers = [optimizer for training in trainings for optimizer in training.optimizers]
        self.phases = [phase for training in trainings for phase in training.phases]
        self.learning_rate = trainings[0].settings.learning_rate

    def explain_non_finite(self, terms: dict[str, float], step: int) -> str:
        if step == 1:
            return "The views' values may be too large for float32. Scale them, or pass scaling='minmax'."
        return f"Training diverged. Lower learning_rate from {self.learning_rate:g}."
