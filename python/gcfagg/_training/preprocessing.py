"""What is done to each view before its encoder sees it. Fitted on the samples that have the view."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .._data import Views
from .blocks import dense_rows
from .randomness import bounded_sample, generator
from .scaling import ColumnScaling

_FITTED_SAMPLES = 8192
_SPARE_AXES = 16
_PASSES = 4
_NEGLIGIBLE_VARIANCE = 1e-12  # as a share of the largest


class ViewPreprocessing(nn.Module):
    """Maps float64 rows to float32 ones, so that a large offset is gone before precision is.

    Given `most_columns`, the scaled view is centred, reduced to that many principal components if it is
    wider, and brought to a mean variance of 1 per column. Last, it is multiplied by the root of `weight`.
    """

    centre: Tensor
    axes: Tensor | None
    gain: Tensor
    weight: Tensor

    def __init__(self, width: int, scaling: str, most_columns: int | None) -> None:
        super().__init__()
        self.scaling = ColumnScaling(width, scaling)
        self.balances = most_columns is not None
        self.output_width = min(width, most_columns or width)
        reduces = self.output_width < width
        self.register_buffer("centre", torch.zeros(width, dtype=torch.float64))
        self.register_buffer("axes", torch.zeros(width, self.output_width) if reduces else None)
        self.register_buffer("gain", torch.ones((), dtype=torch.float64))
        self.register_buffer("weight", torch.ones((), dtype=torch.float64))

    def fit(self, data: Views, view: int, seed: int) -> None:
        self.scaling.fit(data, view)
        if not self.balances:
            return
        rows = np.flatnonzero(data.present[:, view])
        rows = rows[bounded_sample(len(rows), _FITTED_SAMPLES, seed, "preprocessing")]

        def blocks() -> Iterator[Tensor]:
            for block in dense_rows(data, view, rows):
                yield self.scaling(torch.from_numpy(block).to(self.centre.device))

        total = sum((block.sum(dim=0) for block in blocks()), torch.zeros_like(self.centre))
        self.centre.copy_(total / len(rows))
        if self.axes is not None:
            start = generator(seed, "axes", view).normal(
                size=(len(self.axes), self.output_width + _SPARE_AXES)
            )
            axes = _principal_axes(
                lambda: (block.sub_(self.centre) for block in blocks()), self.centre.new_tensor(start)
            )
            self.axes.copy_(axes[:, : self.output_width])
        squares = sum(float(self._reduced(block).square().mean(dim=1).sum()) for block in blocks())
        variance = squares / len(rows)
        self.gain.fill_(1 / math.sqrt(variance) if variance > 0 else 0)

    def forward(self, rows: Tensor) -> Tensor:
        return (self._reduced(self.scaling(rows)) * (self.gain * self.weight.sqrt())).float()

    def _reduced(self, scaled: Tensor) -> Tensor:
        if self.axes is None:
            return scaled - self.centre
        reduced = (scaled - self.centre) @ self.axes.double()
        if self.scaling.name == "tfidf":
            # How much of a document the axes keep says little about its topic; an empty one has no topic.
            return F.normalize(reduced, dim=1) * scaled.any(dim=1, keepdim=True)
        return reduced


class Preprocessing(nn.Module):
    def __init__(
        self, widths: Sequence[int], scalings: Sequence[str], most_columns: int | None = None
    ) -> None:
        super().__init__()
        self.views = nn.ModuleList(
            ViewPreprocessing(width, scaling, most_columns)
            for width, scaling in zip(widths, scalings, strict=True)
        )

    def __getitem__(self, view: int) -> ViewPreprocessing:
        step = self.views[view]
        assert isinstance(step, ViewPreprocessing)
        return step

    @property
    def output_widths(self) -> list[int]:
        return [self[v].output_width for v in range(len(self.views))]

    @property
    def weights(self) -> Tensor:
        return torch.stack([self[v].weight for v in range(len(self.views))])

    def fit(self, data: Views, seed: int) -> None:
        for v in range(data.n_views):
            self[v].fit(data, v, seed)

    def weigh(self, weights: Sequence[float]) -> None:
        """Only their ratios count: the largest becomes 1."""
        for v, weight in enumerate(weights):
            self[v].weight.fill_(weight / max(weights))

    def joined(self, views: Sequence[Tensor]) -> Tensor:
        """Preprocessed views side by side, each with its weight's share of a mean squared length of 1."""
        total = self.weights.sum().float()
        return torch.cat([view * (total * view.shape[1]).rsqrt() for view in views], dim=1)


def _principal_axes(blocks: Callable[[], Iterator[Tensor]], start: Tensor) -> Tensor:
    """Subspace iteration on centred rows, which holds one block at a time. Axes of no variance are zero."""
    image = start
    for _ in range(_PASSES):
        basis = torch.linalg.qr(image).Q
        image = torch.zeros_like(basis)
        for block in blocks():
            image.addmm_(block.T, block @ basis)
    axes, variances, _ = torch.linalg.svd(image, full_matrices=False)
    return axes * (variances > _NEGLIGIBLE_VARIANCE * variances[0])
