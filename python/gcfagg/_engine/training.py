"""The phases of one network's training, for the loop to run."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from .._seeds import derived_seed
from .._store.files import under, within
from .adam import descend
from .batches import Batches, Disturbance, Shuffles
from .imputation import Imputation
from .inputs import Inputs
from .learner import Learner, as_arrays
from .loop import Chore, Phase
from .neighbourhoods import without_repeats
from .network import Network, SampleWeight, named_tensors
from .objective import Assignment, Contrast, Objective, Reconstruction
from .own import OwnLosses
from .presets import training_steps
from .randomness import DrawingFrom, seed_torch
from .run import Run
from .step import Step
from .two_level import loss_after_trial_step


class Training:
    """Builds a fit's networks, optimizers and phases: the optional scout, pretraining, and training.

    The scout is a preliminary network whose features give the first kNN imputation. `trusted` marks the
    samples that count as complete. The others have imputed views, and batches of their own.
    """

    def __init__(
        self,
        new_network: Callable[..., Network],
        inputs: Inputs,
        trusted: np.ndarray,
        own: OwnLosses,
        run: Run,
    ) -> None:
        """`new_network(pretrains=...)` returns an untrained network on the device."""
        self.inputs, self.trusted, self.own, self.run = inputs, trusted, own, run
        with DrawingFrom(run.layer_generator):
            self.network = new_network()
        self.settings = settings = self.network.settings
        self.imputation = Imputation(inputs, settings)
        self.learners: dict[str, Learner] = {}
        self.phases: list[Phase] = []
        self.scout: Network | None = None
        self.weight: SampleWeight | None = None

        drawn = without_repeats(inputs, np.flatnonzero(trusted), settings, run.processes)
        self.shuffles = {"complete": Shuffles(drawn, settings.batch_size, run, "complete")}
        others = np.flatnonzero(~trusted)
        if len(others) >= max(2, run.processes):  # a contrastive loss needs at least two samples
            self.shuffles["imputed"] = Shuffles(others, settings.batch_size, run, "imputed")
        self.stream = run.streams(max(each.size for each in self.shuffles.values()))
        self.per_epoch = self.shuffles["complete"].per_epoch
        steps = training_steps(settings, len(inputs), self.per_epoch)

        if not inputs.present.all():
            if settings.scout_epochs:
                with DrawingFrom(run.layer_generator):
                    scout = new_network(pretrains=settings.scout_pretrain_epochs > 0)
                self._add_scout(scout)
            if self.scout is None or settings.neighbour_share or not steps:
                self.imputation.start_from_views()
        furthest = max(steps, settings.pretrain_epochs * self.per_epoch)
        rows = np.concatenate([each.rows_reached(furthest) for each in self.shuffles.values()])
        disturbance = Disturbance.of(inputs, rows, settings, run.seed, run.team)
        self._add_pretraining("pretrain", "learner", self.network, settings.pretrain_epochs, disturbance)
        self._add_training(steps, disturbance)

    def arrays(self) -> dict[str, np.ndarray]:
        """The state that a checkpoint saves."""
        arrays = within("imputation", self.imputation.arrays())
        for name, learner in self.learners.items():
            arrays |= within(name, as_arrays(learner.state()))
        return arrays

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.imputation.restore(under("imputation", arrays))
        for name, learner in self.learners.items():
            learner.restore(under(name, arrays))

    def share(self) -> None:
        for learner in self.learners.values():
            learner.share(self.run.group)

    def sample_weights(self) -> np.ndarray:
        """Each imputed sample's weight g under the last imputation, and 1 for the other samples."""
        weight, network = self.weight, self.network
        if weight is None or "imputed" not in self.shuffles or self.settings.weight_every is None:
            return np.ones(len(self.trusted), np.float32)
        if self.settings.weight_source == "donors":
            weights = self.imputation.trust[:, 0].cpu().numpy()
        else:
            self.imputation.apply()
            weights = self.inputs.map(lambda rows: weight(network.per_view(rows.encoded)[1]))
        return np.where(self.trusted, np.float32(1), weights)

    def diagnose(self, terms: dict[str, float], step: int) -> str:
        settings = self.settings
        culprits = [name for name, value in terms.items() if name != "loss" and not math.isfinite(value)]
        if culprits and culprits[0] in self.own.extra:  # extras come last, so the built-in terms are finite
            return f"The extra loss '{culprits[0]}' is the cause."
        inputs_are_sound = math.isfinite(terms.get("reconstruction", 0))
        if settings.form == "printed" and inputs_are_sound:
            return (
                f"form='printed' subtracts e^(1/temperature) = e^{1 / settings.temperature:.3g} from a sum "
                f"over the batch of {self.shuffles['complete'].size} samples, and the difference, whose "
                "logarithm it takes, can be negative. Use form='symmetric', "
                "a higher temperature or a larger batch."
            )
        if step == 1 and self.own.replacement is None:
            return "The views' values may be too large for float32. Scale them, or pass scaling='view'."
        return (
            f"Training diverged. Lower the learning rate from {settings.learning_rate:g}, "
            "or scale the views if their values are large."
        )

    def _add_scout(self, scout: Network) -> None:
        self.scout, settings = scout, self.settings
        self._add_pretraining("scout pretrain", "scout", scout, settings.scout_pretrain_epochs, Disturbance())
        objective = self._objective(Assignment, scout, Disturbance(), "scout")
        step = Step(objective, self.learners["scout"].optimizers, settings.scout_epochs * self.per_epoch)
        self._add_phase("scout", step)

    def _add_pretraining(
        self, name: str, owner: str, network: Network, epochs: int, disturbance: Disturbance
    ) -> None:
        tensors = network.named_tensors()
        for loss, module in self.own.modules().items() if owner == "learner" else ():
            tensors |= named_tensors(f"loss/{loss}", torch.nn.ModuleDict({"module": module}))
        self.learners[owner] = learner = Learner(tensors, pretrains=epochs > 0)
        objective = self._objective(Reconstruction, network, disturbance, name)
        self._add_phase(name, Step(objective, learner.optimizers[:1], epochs * self.per_epoch))

    def _add_training(self, steps: int, disturbance: Disturbance) -> None:
        settings, chores = self.settings, []
        objective = self._objective(
            Assignment if settings.imputes else Contrast, self.network, disturbance, "train"
        )
        objective.own = self.own
        step = Step(objective, self.learners["learner"].optimizers, steps, decay_share=settings.decay_share)
        if not self.inputs.present.all():
            chores.append(Chore(settings.refresh_every, self._refresh_donors))
        if isinstance(objective, Assignment):
            assert self.network.n_assignments
            with DrawingFrom(self.run.layer_generator):
                self.weight = SampleWeight(self.network.n_assignments).to(self.run.device)
            self.learners["weight"] = Learner(self.weight.named_tensors())
            if "imputed" in self.shuffles:
                objective.imputed = Batches(
                    self.inputs, self.shuffles["imputed"], disturbance, self.run, "imputed"
                )
                if settings.weight_every is not None and settings.weight_source == "donors":
                    objective.trust = self.imputation.trust
                elif settings.weight_every is not None:
                    objective.weight = self.weight
                    chores.append(Chore(settings.weight_every, partial(self._train_weight, objective, step)))
        self._add_phase("train", step, chores)

    def _add_phase(self, name: str, step: Step, chores: list[Chore] | None = None) -> None:
        chores = chores or []
        if step.objective.runs_users_code:  # user code may draw from torch's global generator

            def reseed(index: int) -> None:
                seed_torch(derived_seed(self.run.seed, name, index, self.run.rank), self.run.device)

            chores.insert(0, Chore(1, reseed))
        self.phases.append(Phase(name, step, chores, begin=self.imputation.apply))

    def _objective(
        self, kind: type[Objective], network: Network, disturbance: Disturbance, phase: str
    ) -> Objective:
        batches = Batches(self.inputs, self.shuffles["complete"], disturbance, self.run, phase)
        return kind(network=network, batches=batches, stream=self.stream, group=self.run.group)

    def _refresh_donors(self, index: int) -> None:
        source = self.network if index else self.scout  # at step 0 the network is untrained
        if source is not None:
            self.imputation.refresh(source)

    def _train_weight(self, objective: Assignment, step: Step, index: int) -> None:
        assert objective.imputed is not None
        loss = loss_after_trial_step(
            objective, objective.batches(step.counter), objective.imputed(step.counter)
        )
        rate = loss.new_full((), self.settings.weight_learning_rate)
        descend(loss, self.learners["weight"].optimizers, rate, self.run.group)
