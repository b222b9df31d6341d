"""GCFAgg's steps, for the loop to run."""

import math
from functools import partial

from torch import Tensor

from .adam import Adam
from .batches import Inputs, ShuffledBatches
from .loop import Phase
from .model import GCFAggModel
from .neighbours import Neighbours
from .objective import Objective
from .randomness import generator
from .run import Run
from .settings import Settings

_USUAL_EPOCHS = 40
_FEWEST_STEPS, _MOST_STEPS = 400, 1600


class GCFAggTrainer:
    def __init__(self, model: GCFAggModel, inputs: Inputs, run: Run) -> None:
        self.settings = settings = model.settings
        self.inputs = inputs
        self.run = run
        self.batches = ShuffledBatches(inputs.data.n_samples, settings.batch_size, run.seed)
        self.state = model.network
        self.optimizer = Adam(model.network.parameters(), settings.learning_rate)
        self.optimizers = [self.optimizer]
        self.objective = run.in_parallel(
            Objective(model.network, settings, stream=run.streams(self.batches.size), group=run.group)
        )
        pretraining_steps = settings.pretrain_epochs * self.batches.per_epoch
        self.steps = steps = _contrastive_steps(settings, self.batches.per_epoch)
        self.neighbours = None
        if settings.neighbour_share:
            rows = self.batches.rows_reached(pretraining_steps + steps)
            self.neighbours = Neighbours(inputs, rows, settings.neighbours, settings.pool_size, run.seed)
        self.phases = [
            Phase("pretrain", pretraining_steps, partial(self._step, first=0, pretraining=True)),
            Phase("train", steps, partial(self._step, first=pretraining_steps, pretraining=False)),
        ]

    def _step(self, index: int, *, first: int, pretraining: bool) -> dict[str, Tensor]:
        terms = self.objective(self._views(first + index), pretraining=pretraining)
        if not pretraining:
            self.optimizer.learning_rate = self.settings.learning_rate_at(index, self.steps)
        self.optimizer.descend(terms["loss"])
        return terms

    def _views(self, step: int) -> list[Tensor]:
        """This rank's part of a batch.

        With views taken from different neighbours, the network cannot lower the loss by learning which rows
        are paired, and has to learn what a neighbourhood has in common.
        """
        batch, rng = self.batches[step], generator(self.run.seed, "swaps", step)
        views = []
        for v in range(self.inputs.data.n_views):
            rows = (
                self.neighbours.swapped(batch, self.settings.neighbour_share, rng)
                if self.neighbours
                else batch
            )
            views.append(self.inputs.view(v, self.run.own_rows(rows)))
        return views

    def explain_non_finite(self, terms: dict[str, float], step: int) -> str:
        temperature = self.settings.temperature
        inputs_are_sound = math.isfinite(terms.get("reconstruction", 0))
        if self.settings.form == "printed" and inputs_are_sound:
            return (
                f"form='printed' subtracts e^(1/temperature) = e^{1 / temperature:.3g} from a sum over the "
                f"batch of {self.batches.size} samples, and the difference, whose logarithm it takes, can be "
                "negative. Use form='symmetric', a higher temperature or a larger batch."
            )
        if step == 1 and not inputs_are_sound:
            return "The views' values are too large for float32. Scale them, or pass scaling='view'."
        return (
            f"Training diverged. Lower the learning rate from {self.settings.learning_rate:g}, "
            "or scale the views if their values are large."
        )


def _contrastive_steps(settings: Settings, per_epoch: int) -> int:
    if settings.epochs is not None:
        return settings.epochs * per_epoch
    if settings.steps is not None:
        return settings.steps
    return min(max(_USUAL_EPOCHS * per_epoch, _FEWEST_STEPS), _MOST_STEPS)
