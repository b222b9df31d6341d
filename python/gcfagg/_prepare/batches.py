"""The names of batches, such as patients or sites, and the subtraction of their fitted effects."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from .._blocks import dense_blocks
from .._data import DataError
from .._data.codes import code, code_finder
from .tensors import as_tensor

NO_BATCH = -1

_FEWEST_SAMPLES_PER_BATCH = 4  # on average

Name = tuple[str, ...]  # a batch's value in each of the columns that name batches


def known_batches(batch: np.ndarray, fewest: int = 1) -> list[Name]:
    """The batches whose value in each column occurs in at least `fewest` rows."""
    found, which = _names(batch)
    names, counts = [tuple(map(code, name)) for name in found], Counter[tuple[int, str]]()
    for name, size in zip(names, np.bincount(which).tolist(), strict=True):
        counts.update(dict.fromkeys(enumerate(name), size))
    rare = {(column, value) for (column, value), size in counts.items() if value and size < fewest}
    return sorted({name for name in names if any(name) and rare.isdisjoint(enumerate(name))})


def batch_numbers(names: Sequence[Name], batch: np.ndarray, *, is_inherited: bool = False) -> np.ndarray:
    """Each row's index in `names`. A model of format 2 knows a batch only by its exact spelling."""
    known = {name: number for number, name in enumerate(names)}
    finders = [str if is_inherited else code_finder(column) for column in zip(*known, strict=True)]
    found, which = _names(batch)
    spelled = (tuple(find(part) or part for find, part in zip(finders, name, strict=False)) for name in found)
    return np.array([known.get(name, NO_BATCH) for name in spelled], int)[which]


def stored_names(names: Sequence[Name]) -> np.ndarray:
    return np.frombuffer(json.dumps(names).encode(), np.uint8).copy()


def check_batches(batch: np.ndarray) -> None:
    names = known_batches(batch)
    for column in zip(*names, strict=True):
        count = len(set(column) - {""})
        if count > max(1, len(batch) / _FEWEST_SAMPLES_PER_BATCH):
            raise DataError(
                f"batch has {count:,} different values for {len(batch):,} samples, too many to tell what a "
                "batch adds from what its samples are. It should name groups, such as patients or sites."
            )


@dataclass(eq=False)
class BatchShifts:
    """One view's fitted batch effects. Model files hold these arrays by name."""

    names: np.ndarray  # a JSON list, as bytes
    centres: np.ndarray  # [groups, width]
    shifts: np.ndarray  # [batches, groups, width]
    softness: np.ndarray  # the softmax temperature for a row's squared distances to the groups


class BatchCorrection:
    """Subtracts fitted `BatchShifts` on a device."""

    def __init__(self, fitted: BatchShifts, device: torch.device) -> None:
        stored = json.loads(fitted.names.tobytes())
        self.is_inherited = isinstance(stored[0], str)  # format 2 has a text for each batch, and not a list
        self.names = [(name,) if self.is_inherited else tuple(name) for name in stored]
        self.shifts, self.softness = as_tensor(fitted.shifts, device), float(fitted.softness)
        centres = as_tensor(fitted.centres, device)
        self.origin = centres.mean(dim=0)  # uncentred values could be too large to square
        self.places = centres - self.origin + self.shifts

    def __call__(self, points: Tensor, batch: np.ndarray | None) -> Tensor:
        """A row whose batch is unknown or missing is corrected like the known batches that it resembles."""
        numbers = np.full(len(points), NO_BATCH) if batch is None else self._numbers(batch)
        order = torch.from_numpy(np.argsort(numbers, kind="stable")).to(points.device)
        found, counts = np.unique(numbers, return_counts=True)
        result = points[order]
        for number, rows in zip(found.tolist(), result.split(counts.tolist()), strict=True):
            own = slice(None) if number == NO_BATCH else slice(number, number + 1)
            places, shifts = self.places[own].flatten(0, 1), self.shifts[own].flatten(0, 1)
            for block in dense_blocks(len(rows), len(places)):
                closeness = 2 * (rows[block] - self.origin) @ places.T - places.square().sum(dim=1)
                rows[block] -= (closeness / self.softness).softmax(dim=1) @ shifts
        return torch.empty_like(points).index_copy_(0, order, result)

    def _numbers(self, batch: np.ndarray) -> np.ndarray:
        fitted, given = len(self.names[0]), batch[:1].size
        if given != fitted and known_batches(batch):
            raise DataError(f"The number of batch columns was {fitted} in fit, but it is {given} here.")
        return batch_numbers(self.names, batch, is_inherited=self.is_inherited)


def _names(batch: np.ndarray) -> tuple[list[Name], np.ndarray]:
    """The distinct rows of `batch` as text, and each row's index among them.

    As text, 1, 1.0 and "1" are one batch. None and NaN become "", which is no batch.
    """

    def as_text(value: object) -> str:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        text = value.decode() if isinstance(value, bytes) else str(value)
        return "" if value is None or text in ("nan", "<NA>", "NaT") else text

    table, which = batch.reshape(len(batch), -1), np.zeros(len(batch), np.int64)
    for column in table.T:
        codes, values = pd.factorize(column.astype(object), use_na_sentinel=False)
        which = pd.factorize(which * len(values) + codes)[0]
    examples = np.empty(which.max(initial=-1) + 1, np.int64)
    examples[which] = np.arange(len(which))
    return [tuple(map(as_text, row)) for row in table[examples].tolist()], which
