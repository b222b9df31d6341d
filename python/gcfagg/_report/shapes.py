"""Cell colours, axis positions and block means of S for the report's tables."""

import math
from collections.abc import Sequence

import numpy as np

from .findings import Measure

_BLUE, _ORANGE = (33, 96, 168), (184, 72, 8)


def shade(value: float) -> str:
    """The style of a table's cell for a value from −1 to 1."""
    if math.isnan(value) or abs(value) < 0.02:
        return ""
    depth = min(abs(value), 1) ** 1.5
    tint = "".join(f"{round(255 + (end - 255) * depth):02x}" for end in (_ORANGE if value > 0 else _BLUE))
    return f"background:#{tint}" + (";color:#fff" if depth > 0.72 else "")


def along(value: float, measure: Measure) -> float:
    """A value's position, in percent, on an axis that spans all of the measure's intervals."""
    figures = [x for own in measure.estimates for x in (own.low, own.mean, own.high) if math.isfinite(x)]
    low, high = min(figures), max(figures)
    return round(100 * (value - low) / (high - low), 1) if high > low else 50


def structure_between(structure: np.ndarray, clusters: np.ndarray, numbers: Sequence[int]) -> np.ndarray:
    """The mean of S between each pair of clusters, relative to the uniform weight 1 / n."""
    members = clusters == np.array(numbers)[:, None]
    means = members / np.maximum(members.sum(axis=1, keepdims=True), 1)
    return means @ structure @ means.T * len(structure)
