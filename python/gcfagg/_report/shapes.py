"""Places and colours for the page's pictures."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .findings import Measure
from .layout import lay_out

MAP_SIZE = 480, 380
CURVE_SIZE = 480, 200
CHOICE_SIZE = 400, 130
_MARGIN = 16

# Dark enough to carry white numbers. Past 12 they repeat, and only the numbers differ.
_PALETTE = (
    *("2f6db5", "c85a12", "2b8449", "b8323f", "7652b0", "0f7f8c"),
    *("b0408c", "857200", "59667a", "8a5636", "4b4fc4", "5c7f12"),
)
_BLUE, _ORANGE = (33, 96, 168), (184, 72, 8)


def colour(number: int) -> str:
    return "#" + _PALETTE[number % len(_PALETTE)]


def shade(value: float) -> str:
    """The style of a table's cell for a value from −1 to 1."""
    if math.isnan(value) or abs(value) < 0.02:
        return ""
    depth = min(abs(value), 1) ** 1.5
    tint = "".join(f"{round(255 + (end - 255) * depth):02x}" for end in (_ORANGE if value > 0 else _BLUE))
    return f"background:#{tint}" + (";color:#fff" if depth > 0.72 else "")


class Cloud(NamedTuple):
    number: int
    dots: str  # an SVG path
    x: int
    y: int


def clouds(points: np.ndarray, clusters: np.ndarray) -> list[Cloud]:
    """Each cluster's dots on the map, and where its number goes."""
    places = (lay_out(points) * (np.array(MAP_SIZE) - 2 * _MARGIN) + _MARGIN).round().astype(int)
    result = []
    for number in np.unique(clusters):
        own = places[clusters == number]
        x, y = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]
        if np.ptp(own, axis=0).max() < 2 * _MARGIN:  # a small cloud would hide behind its number
            y = own[:, 1].min() - 10 if own[:, 1].min() > 20 else own[:, 1].max() + 10
        result.append(Cloud(int(number), "".join(f"M{across} {down}h0" for across, down in own), x, y))
    return result


def curves(history: Mapping[str, Sequence]) -> dict[str, Any] | None:
    """Each loss as the points of an SVG polyline, with the ranges of the axes. None without training."""
    steps = np.asarray(history.get("step", ()), float)
    losses = {
        name: np.asarray(values, float) for name, values in history.items() if name not in ("step", "phase")
    }
    losses = {name: values for name, values in losses.items() if np.isfinite(values).any()}
    if not losses:
        return None
    finite = np.concatenate([values[np.isfinite(values)] for values in losses.values()])
    low, high = finite.min(), finite.max()
    across = steps / max(steps.max(), 1) * CURVE_SIZE[0]
    lines = {}
    for name, values in losses.items():
        down = (high - values) / (high - low or 1) * CURVE_SIZE[1]
        known = np.flatnonzero(np.isfinite(values))
        lines[name] = " ".join(f"{across[i]:.0f},{down[i]:.1f}" for i in [known[0], *known])
    return {"lines": lines, "low": low, "high": high, "steps": int(steps.max())}


def score_places(scores: Mapping[int, float]) -> dict[int, tuple[int, int]]:
    """Each number of clusters on a logarithmic axis, since the levels thin out as they grow."""
    counts = sorted(scores)
    across, down = np.log(counts), -np.array([scores[count] for count in counts])
    places = [(each - each.min()) / (np.ptp(each) or 1) for each in (across, down)]
    scaled = (np.column_stack(places) * CHOICE_SIZE).round().astype(int).tolist()
    return {count: (x, y) for count, (x, y) in zip(counts, scaled, strict=True)}


def along(value: float, measure: Measure) -> float:
    """A value's place, in percent, on an axis that spans all of the measure's intervals."""
    figures = [x for own in measure.estimates for x in (own.low, own.mean, own.high) if math.isfinite(x)]
    low, high = min(figures), max(figures)
    return round(100 * (value - low) / (high - low), 1) if high > low else 50


def structure_between(structure: np.ndarray, clusters: np.ndarray, numbers: Sequence[int]) -> np.ndarray:
    """The mean of S from each cluster to each, as a multiple of an even share."""
    members = clusters == np.array(numbers)[:, None]
    means = members / np.maximum(members.sum(axis=1, keepdims=True), 1)
    return means @ structure @ means.T * len(structure)
