"""Recomputes what a format 1 checkpoint did not store, exactly as the release that wrote it did.

Such a checkpoint lacks the principal axes and the view weights of the inputs that its network was trained on.
Axes with other signs or another rotation would scramble those inputs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from .._blocks import dense_blocks
from .._data import Views
from .._engine.batches import actual_batch_size
from .._engine.inputs import Inputs
from .._engine.settings import Settings
from .._graph.neighbours import neighbours_among
from .._prepare import Preparation
from .._seeds import bounded_sample, generator


def format1_steps(settings: Settings, n_samples: int) -> Settings:
    """The settings with `steps` filled in by format 1's rule, if neither steps nor epochs were set."""
    if settings.steps is not None or settings.epochs is not None:
        return settings
    per_epoch = n_samples // actual_batch_size(settings.batch_size, n_samples)
    steps = np.clip(n_samples // 8, 150, 1000) if settings.imputes else np.clip(40 * per_epoch, 400, 1600)
    return replace(settings, steps=steps)


def format1_agreement(inputs: Inputs, seed: int) -> list[float]:
    """Format 1's view weights. Unlike today's, they mute a view whose groups no other view shares."""
    views, _, present, _ = inputs[bounded_sample(len(inputs), 2048, seed, "agreement")]
    likeness = views[0].new_zeros(len(views), len(views))
    for v, view in enumerate(views):
        if len(rows := present[:, v].nonzero()[:, 0]) < 2:
            continue
        nearest = rows[neighbours_among(view[rows], 10).rows]
        for u, other in enumerate(views):
            centred = other - other[present[:, u]].mean(dim=0)
            products = (centred[rows, None] * centred[nearest]).sum(dim=2)
            likeness[v, u] = products[present[rows, u, None] & present[nearest, u]].mean()
    own = likeness.diagonal()
    agreement = torch.where(own > 0, likeness / own, 0).nan_to_num_().fill_diagonal_(0).amax(dim=1)
    weights = (agreement / 0.1).clamp(0, 1).square()
    return weights.tolist() if weights.max() > 0.5 else [1.0] * len(views)


def format1_preparation(
    data: Views, scalings: Sequence[str], most_columns: int | None, seed: int
) -> Preparation:
    preparation = Preparation.fit(data, scalings, None, seed)
    if most_columns:
        for view in range(data.n_views):
            preparation = _reduced(preparation, data, view, most_columns, seed)
    return preparation


def _reduced(preparation: Preparation, data: Views, view: int, most_columns: int, seed: int) -> Preparation:
    rows, width = np.flatnonzero(data.present[:, view]), data.widths[view]
    rows = rows[bounded_sample(len(rows), 8192, seed, "preprocessing")]

    def blocks() -> Iterator[torch.Tensor]:
        for block in dense_blocks(len(rows), width):
            yield torch.from_numpy(preparation.rows(data, view, rows[block])).double()

    def with_array(name: str, value: np.ndarray) -> Preparation:
        return Preparation.from_arrays(preparation.arrays() | {f"{view}/{name}": value}, preparation.scalings)

    preparation = with_array(
        "centre", sum(block.numpy().sum(axis=0) for block in blocks()) / np.array(len(rows))
    )
    if most_columns < width:
        image = torch.from_numpy(generator(seed, "axes", view).normal(size=(width, most_columns + 16)))
        for _ in range(4):
            basis = torch.linalg.qr(image).Q
            image = sum((block.T @ (block @ basis) for block in blocks()), torch.zeros_like(basis))
        axes, variances, _ = torch.linalg.svd(image, full_matrices=False)
        preparation = with_array(
            "axes", (axes * (variances > 1e-12 * variances[0]))[:, :most_columns].float().numpy()
        )
    variance = sum(float(block.square().mean(dim=1).sum()) for block in blocks()) / len(rows)
    return with_array("gain", np.array(variance**-0.5 if variance > 0 else 0.0))
