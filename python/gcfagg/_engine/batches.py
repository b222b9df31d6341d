"""Training batches: sampling the rows, and augmenting them with neighbours' views and Gaussian noise.

A batch is a function of the step counter, computed on the device.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._seeds import generator
from ..nn._types import Group
from .inputs import Inputs
from .neighbourhoods import neighbourhoods
from .randomness import WORDS, Words
from .run import Run
from .settings import Settings

NOISE_WINDOWS = 2**16
_STRIDES = 1024
_MEASURED_ROWS = 1024


def actual_batch_size(batch_size: int | None, n_samples: int) -> int:
    return min(batch_size or n_samples, n_samples)


def drawn_views(n_views: int) -> list[int]:
    """The view index of each input, or draw, of a batch. A single view is drawn twice, as in SimCLR."""
    return [0, 0] if n_views == 1 else list(range(n_views))


class Batch(NamedTuple):
    """This rank's part of a batch."""

    inputs: list[Tensor]  # [n, width] for each draw, augmented
    rows: Tensor  # [n]
    sources: Tensor  # [draws, n]: the row that each draw was taken from
    seed: Tensor  # for dropout
    diffusion: Tensor | None = None  # [n, width]: diffusion coordinates, from which the loss's S is computed


class Shuffles:
    """Each epoch is a new shuffle of `rows`, cut into batches; the short one at its end is dropped.

    Position i of an epoch holds order[(stride * i + offset) % n], where the stride is coprime to n. So a
    batch takes time proportional to its size, and needs no transfer from the host.
    """

    def __init__(self, rows: np.ndarray, batch_size: int | None, run: Run, purpose: str) -> None:
        self.size = actual_batch_size(batch_size, len(rows))
        self.per_epoch = len(rows) // self.size
        rng = generator(run.seed, "shuffles", purpose)
        drawn = rng.integers(len(rows), size=_STRIDES).tolist()
        strides = [stride for stride in drawn if math.gcd(stride, len(rows)) == 1] or [1]
        self.order = torch.as_tensor(rng.permutation(rows), device=run.device)
        self.strides = torch.tensor(strides, device=run.device)
        self.places = torch.arange(self.size, device=run.device)
        self.epoch_words = Words((2, 1), run.device, run.seed, "epochs", purpose)

    def __call__(self, counter: Tensor) -> Tensor:
        return self._rows(counter // self.per_epoch, counter % self.per_epoch * self.size + self.places)

    def rows_reached(self, steps: int) -> np.ndarray:
        """The rows that the first `steps` batches may contain."""
        if steps > self.per_epoch:
            return self.order.cpu().numpy()
        places = torch.arange(steps * self.size, device=self.order.device)
        return self._rows(places.new_zeros(()), places).cpu().numpy()

    def _rows(self, epoch: Tensor, places: Tensor) -> Tensor:
        choice, offset = self.epoch_words(epoch)
        stride = self.strides.index_select(0, choice % len(self.strides))
        return self.order.index_select(0, (stride * places + offset) % len(self.order))


@dataclass(frozen=True)
class Disturbance:
    """Data augmentation: a view may be replaced by that of a k-nearest neighbour, and then gets noise.

    The network then cannot lower the loss by memorising which rows are paired, and has to learn what a
    neighbourhood has in common.
    """

    neighbours: Tensor | None = None  # [n, count]: each sample's nearest neighbours
    swap_below: int = 0  # a view is replaced if its random 32-bit word is below this
    normals: Tensor | None = None  # Gaussian values. A row's noise is a slice starting below NOISE_WINDOWS
    deviations: tuple[float, ...] = ()  # the standard deviation of each view's noise
    diffusion: Tensor | None = None  # [n, width]: diffusion coordinates, whose cosines make the loss's S

    @classmethod
    def of(
        cls, inputs: Inputs, rows: np.ndarray, settings: Settings, seed: int, team: Group = None
    ) -> "Disturbance":
        """Build the augmentation. Neighbours are found only for `rows`, which training will draw."""
        normals = None
        with_diffusion = settings.affinity_floor is not None and settings.loss in ("sgcl", "standard_with_s")
        neighbours, diffusion = neighbourhoods(
            inputs, rows, settings, seed, with_diffusion=with_diffusion, team=team
        )
        if settings.input_noise:
            count = NOISE_WINDOWS + max(source.shape[1] for source in inputs.encoded)
            drawn = generator(seed, "noise").standard_normal(count, np.float32)
            normals = torch.as_tensor(drawn, device=inputs.device)
        deviations = (
            settings.input_noise * _noise_unit(inputs, v, settings) for v in range(len(inputs.encoded))
        )
        return cls(neighbours, int(settings.neighbour_share * WORDS), normals, tuple(deviations), diffusion)


class Batches:
    def __init__(
        self, inputs: Inputs, shuffles: Shuffles, disturbance: Disturbance, run: Run, purpose: str
    ) -> None:
        self.inputs, self.shuffles, self.disturbance = inputs, shuffles, disturbance
        self.own = run.own_places(shuffles.size)
        self.views = drawn_views(len(inputs.encoded))
        # For each draw and row: whether to swap, with which neighbour, and which window of noise.
        self.words = Words((3, len(self.views), shuffles.size), run.device, run.seed, "batches", purpose)

    def __call__(self, counter: Tensor) -> Batch:
        how, rows = self.disturbance, self.shuffles(counter)[self.own]
        diffusion = None if how.diffusion is None else how.diffusion.index_select(0, rows)
        swaps, choices, windows = self.words(counter)[:, :, self.own]
        sources = rows.expand_as(swaps)
        if how.neighbours is not None:
            count = how.neighbours.shape[1]
            sources = torch.where(
                swaps < how.swap_below, how.neighbours.take(rows * count + choices % count), rows
            )
        views = [self.inputs.encoded[v][chosen] for v, chosen in zip(self.views, sources, strict=True)]
        if how.normals is not None:
            for v, view, starts in zip(self.views, views, windows % NOISE_WINDOWS, strict=True):
                view.add_(how.normals.unfold(0, view.shape[1], 1)[starts], alpha=how.deviations[v])
        return Batch(views, rows, sources, (choices[0, 0] >> 2 << 32) + windows[0, 0], diffusion)

    def targets(self, batch: Batch) -> list[Tensor]:
        """The reconstruction targets: the prepared views of the drawn rows, without the noise."""
        return [self.inputs.prepared[v][rows] for v, rows in zip(self.views, batch.sources, strict=True)]


def _noise_unit(inputs: Inputs, view: int, settings: Settings) -> float:
    if inputs.encoded[view] is not inputs.prepared[view]:  # a user's encoder gets unscaled values
        rows = np.flatnonzero(inputs.present[:, view])
        return float(inputs.encoded[view][rows[:: 1 + len(rows) // _MEASURED_ROWS]].std(correction=0))
    # Twice the noise for TF-IDF: its counts are a small sample of a document's words, and easily overfitted.
    return 2.0 if settings.scaling[view] == "tfidf" else 1.0
