"""Taking out what a batch, such as a donor or site, adds to its samples.

The rows are modelled as many small groups that all batches may share. A batch moves all groups by one
shift, and each by a further one that is held small. As the common shift is measured within groups, a batch
that merely has more of some kind of sample is not moved for it.
"""

from __future__ import annotations

import json
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from .._blocks import dense_blocks
from .._data import DataError

NO_BATCH = -1

_MOST_GROUPS = 30
_SAMPLES_PER_GROUP = 30
_FEWEST_SAMPLES_PER_BATCH = 4  # on average
_SOFTNESS = 0.1  # as a share of the total variance
_PRIOR_SAMPLES = 10  # a batch needs so many in a group to be granted half of its own shift there
_ROUNDS = 10


def batch_names(batch: np.ndarray) -> list[str | None]:
    """As text, so that 1, 1.0 and "1" are one batch. None, NaN and "" are no batch."""

    def name(value: object) -> str | None:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        text = value.decode() if isinstance(value, bytes) else str(value)
        return None if text in ("", "None", "nan", "<NA>", "NaT") else text

    return list(map(name, batch.tolist()))


def check_batches(batch: np.ndarray) -> None:
    count = len(set(batch_names(batch)) - {None})
    if count > max(1, len(batch) / _FEWEST_SAMPLES_PER_BATCH):
        raise DataError(
            f"batch has {count:,} different values for {len(batch):,} samples, too many to tell what a batch "
            "adds from what its samples are. It should name groups, such as donors or sites."
        )


@dataclass(eq=False)
class BatchShifts:
    """Model files hold these arrays by name."""

    names: np.ndarray  # a JSON list, as bytes
    centres: np.ndarray  # [groups, width]
    shifts: np.ndarray  # [batches, groups, width]
    softness: np.ndarray

    @classmethod
    def fit(cls, points: np.ndarray, batch: np.ndarray, rng: np.random.Generator) -> BatchShifts | None:
        """None where there is nothing to take out."""
        names = sorted(name for name in set(batch_names(batch)) if name is not None)
        if len(names) < 2:
            return None
        stored = np.frombuffer(json.dumps(names).encode(), np.uint8).copy()
        numbers = _numbers(stored, batch)
        parts = [points[numbers == b] for b in range(len(names))]
        sizes = np.array([len(part) for part in parts])
        common = np.array([part.mean(axis=0) for part in parts])
        common -= sizes @ common / sizes.sum()
        aligned = np.concatenate([part - shift for part, shift in zip(parts, common, strict=True)])
        softness = np.array(_SOFTNESS * aligned.var(axis=0).sum() or 1.0)
        centres = _first_centres(aligned, rng)
        shifts = np.repeat(common[:, None], len(centres), axis=1)
        for _ in range(_ROUNDS):
            counts, means = np.empty(shifts.shape[:2]), np.empty(shifts.shape)
            for b, part in enumerate(parts):
                shares = _shares(part, centres + shifts[b], softness)
                counts[b] = shares.sum(axis=0) + 1e-9
                means[b] = shares.T @ part / counts[b, :, None]
            trust = (counts / (counts + _PRIOR_SAMPLES))[:, :, None]
            for _ in range(2 * _ROUNDS):  # least squares for centre + common shift, by turns
                centres = (trust * (means - common[:, None])).sum(axis=0) / trust.sum(axis=0)
                common = (trust * (means - centres)).sum(axis=1) / trust.sum(axis=1)
                common -= sizes @ common / sizes.sum()
            shifts = common[:, None] + trust * (means - centres - common[:, None])
        return cls(stored, centres, shifts, softness)

    def removed(self, points: np.ndarray, batch: np.ndarray | None) -> np.ndarray:
        """A row of an unknown batch, or of none, loses the shift of the batches that it resembles."""
        numbers = np.full(len(points), NO_BATCH) if batch is None else _numbers(self.names, batch)
        result = np.empty_like(points)
        for number in np.unique(numbers):
            shifts = self.shifts if number == NO_BATCH else self.shifts[number]
            places, shifts = (x.reshape(-1, points.shape[1]) for x in (self.centres + shifts, shifts))
            rows = np.flatnonzero(numbers == number)
            for part in (rows[block] for block in dense_blocks(len(rows), len(places))):
                result[part] = points[part] - _shares(points[part], places, self.softness) @ shifts
        return result


def _numbers(names: np.ndarray, batch: np.ndarray) -> np.ndarray:
    known = {name: number for number, name in enumerate(json.loads(names.tobytes()))}
    return np.array([known.get(name, NO_BATCH) for name in batch_names(batch)], int)


def _shares(points: np.ndarray, places: np.ndarray, softness: np.ndarray) -> np.ndarray:
    origin = places.mean(axis=0)  # uncentred values could be too large to square
    places = places - origin
    return softmax((2 * (points - origin) @ places.T - (places**2).sum(axis=1)) / softness, axis=1)


def _first_centres(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    from sklearn.cluster import kmeans_plusplus  # slow to import, and only a fit with batches needs it

    count = min(max(len(points) // _SAMPLES_PER_GROUP, 1), _MOST_GROUPS)
    centres = kmeans_plusplus(points, count, random_state=int(rng.integers(2**31)))[0]
    for _ in range(5):
        nearest = (2 * points @ centres.T - (centres**2).sum(axis=1)).argmax(axis=1)
        for group in np.unique(nearest):
            centres[group] = points[nearest == group].mean(axis=0)
    return centres
