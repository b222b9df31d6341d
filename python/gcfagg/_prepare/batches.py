"""Batches, such as donors or sites, and taking out what they add to their samples."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from .._blocks import dense_blocks
from .._data import DataError

NO_BATCH = -1

_FEWEST_SAMPLES_PER_BATCH = 4  # on average

Name = tuple[str, ...]  # a batch's value in each of the columns that name batches


def known_batches(batch: np.ndarray) -> list[Name]:
    return sorted(name for name in set(_names(batch)) if any(name))


def batch_numbers(names: Sequence[Name], batch: np.ndarray) -> np.ndarray:
    known = {name: number for number, name in enumerate(names)}
    return np.array([known.get(name, NO_BATCH) for name in _names(batch)], int)


def stored_names(names: Sequence[Name]) -> np.ndarray:
    listed = [name[0] if len(name) == 1 else name for name in names]
    return np.frombuffer(json.dumps(listed).encode(), np.uint8).copy()


def check_batches(batch: np.ndarray) -> None:
    names = known_batches(batch)
    for column in zip(*names, strict=True):
        count = len(set(column) - {""})
        if count > max(1, len(batch) / _FEWEST_SAMPLES_PER_BATCH):
            raise DataError(
                f"batch has {count:,} different values for {len(batch):,} samples, too many to tell what a "
                "batch adds from what its samples are. It should name groups, such as donors or sites."
            )


@dataclass(eq=False)
class BatchShifts:
    """Model files hold these arrays by name."""

    names: np.ndarray  # a JSON list, as bytes
    centres: np.ndarray  # [groups, width]
    shifts: np.ndarray  # [batches, groups, width]
    softness: np.ndarray

    def removed(self, points: np.ndarray, batch: np.ndarray | None) -> np.ndarray:
        """A row of an unknown batch, or of none, loses the shift of the batches that it resembles."""
        names = [
            (name,) if isinstance(name, str) else tuple(name) for name in json.loads(self.names.tobytes())
        ]
        given = None if batch is None else next(iter(known_batches(batch)), None)
        if given and len(given) != len(names[0]):
            raise DataError(
                f"The number of batch columns was {len(names[0])} in fit, but it is {len(given)} here."
            )
        numbers = np.full(len(points), NO_BATCH) if batch is None else batch_numbers(names, batch)
        result = np.empty_like(points)
        for number in np.unique(numbers):
            shifts = self.shifts if number == NO_BATCH else self.shifts[number]
            places, shifts = (x.reshape(-1, points.shape[1]) for x in (self.centres + shifts, shifts))
            rows = np.flatnonzero(numbers == number)
            for part in (rows[block] for block in dense_blocks(len(rows), len(places))):
                result[part] = points[part] - _shares(points[part], places, self.softness) @ shifts
        return result


def _names(batch: np.ndarray) -> list[Name]:
    """As text, so that 1, 1.0 and "1" are one batch. None and NaN become "", which is no batch."""

    def as_text(value: object) -> str:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        text = value.decode() if isinstance(value, bytes) else str(value)
        return "" if text in ("None", "nan", "<NA>", "NaT") else text

    return [tuple(map(as_text, row)) for row in batch.reshape(len(batch), -1).tolist()]


def _shares(points: np.ndarray, places: np.ndarray, softness: np.ndarray) -> np.ndarray:
    origin = places.mean(axis=0)  # uncentred values could be too large to square
    places = places - origin
    return softmax((2 * (points - origin) @ places.T - (places**2).sum(axis=1)) / softness, axis=1)
