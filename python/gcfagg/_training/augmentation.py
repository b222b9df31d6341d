"""How the default presets disturb a batch: views taken from neighbours, and then noise."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .inputs import Inputs
from .neighbours import Neighbours
from .run import Run
from .shared_settings import SharedSettings


class NeighbourSwaps:
    """Reads batches of the given `rows`, taking some of a sample's views from its neighbours.

    The network then cannot lower the loss by learning which rows are paired, and has to learn what a
    neighbourhood has in common.
    """

    def __init__(self, inputs: Inputs, rows: np.ndarray, settings: SharedSettings, run: Run) -> None:
        self.inputs, self.share, self.run = inputs, settings.neighbour_share, run
        self.neighbours = None
        if self.share:
            self.neighbours = Neighbours(inputs, rows, settings.neighbours, settings.pool_size, run.seed)

    def views(self, batch: np.ndarray, rng: np.random.Generator) -> list[Tensor]:
        """This rank's part of the batch."""
        views = []
        for v in range(self.inputs.data.n_views):
            rows = self.neighbours.swapped(batch, self.share, rng) if self.neighbours else batch
            views.append(self.inputs.view(v, self.run.own_rows(rows)))
        return views


def with_noise(views: Sequence[Tensor], settings: SharedSettings) -> list[Tensor]:
    if not settings.input_noise:
        return list(views)
    # Sparse counts are a small sample of a document's words, and easy to learn by heart.
    return [
        view.add(torch.randn_like(view), alpha=settings.input_noise * (2 if scaling == "tfidf" else 1))
        for view, scaling in zip(views, settings.scaling, strict=True)
    ]
