"""GCFAgg's steps, for the loop to run."""

import math
from functools import partial

import numpy as np
from torch import Tensor

from .adam import Adam
from .augmentation import NeighbourSwaps
from .batches import ShuffledBatches
from .inputs import Inputs
from .loop import Phase
from .model import GCFAggModel
from .objective import Objective
from .randomness import generator
from .run import Run
from .settings import Settings

_USUAL_EPOCHS = 40
_FEWEST_STEPS, _MOST_STEPS = 400, 1600


class GCFAggTrainer:
    def __init__(self, model: GCFAggModel, inputs: Inputs, run: Run) -> None:
        self.settings = settings = model.settings
        self.run = run
        self.batches = ShuffledBatches(np.arange(inputs.data.n_samples), settings.batch_size, run.seed)
        self.state = model.network
        self.optimizer = Adam(model.network.parameters(), settings.learning_rate)
        self.optimizers = [self.optimizer]
        self.objective = run.in_parallel(
            Objective(model.network, settings, stream=run.streams(self.batches.size), group=run.group)
        )
        pretraining_steps = settings.pretrain_epochs * self.batches.per_epoch
        self.steps = steps = _contrastive_steps(settings, self.batches.per_epoch)
        rows = self.batches.rows_reached(pretraining_steps + steps)
        self.swaps = NeighbourSwaps(inputs, rows, settings, run)
        self.phases = [
            Phase("pretrain", pretraining_steps, partial(self._step, first=0, pretraining=True)),
            Phase("train", steps, partial(self._step, first=pretraining_steps, pretraining=False)),
        ]

    def _step(self, index: int, *, first: int, pretraining: bool) -> dict[str, Tensor]:
        step = first + index
        views = self.swaps.views(self.batches[step], generator(self.run.seed, "swaps", step))
        terms = self.objective(views, pretraining=pretraining)
        if not pretraining:
            self.optimizer.learning_rate = self.settings.learning_rate_at(index, self.steps)
        self.optimizer.descend(terms["loss"])
        return terms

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
