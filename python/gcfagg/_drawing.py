"""Plotting helpers that keep figures legible with many samples, many clusters and arbitrary names."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import MaxNLocator, StrMethodFormatter
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

BLUE, ORANGE, PALE = "#3b6fb0", "#d9651e", "#dfe6ef"
_LONGEST_NAME = 24
# Dark enough for white labels. The colours repeat after 20 clusters.
_PALETTE = (
    *("2f6db5", "c85a12", "2b8449", "b8323f", "7652b0", "0f7f8c", "b0408c", "857200", "59667a", "8a5636"),
    *("4b4fc4", "5c7f12", "173a66", "7a1f2b", "14523a", "4a2a75", "a8687a", "3f8fb0", "a37a45", "333333"),
)


def prepare_axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # only here: drawing on given axes must not start a window system

        ax = pyplot.figure(layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def per_sample(**arrays: ArrayLike) -> list[np.ndarray]:
    """The arguments as arrays, checked to have the same number of rows."""
    converted = {name: np.atleast_1d(np.asarray(array)) for name, array in arrays.items()}
    lengths = {name: len(array) for name, array in converted.items()}
    if len(set(lengths.values())) > 1 or 0 in lengths.values():
        raise ValueError(f"each array needs one row per sample, but the numbers of rows are {lengths}")
    return list(converted.values())


def literal(name: Any) -> str:
    """Shorten and escape a name for matplotlib, so that it is printable and not parsed as mathtext."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    if len(text) > _LONGEST_NAME:  # similar names often differ at the end
        text = f"{text[: _LONGEST_NAME // 2]}…{text[1 - _LONGEST_NAME // 2 :]}"
    return text.replace("$", r"\$")


def name_ticks(axis: Axis, names: Iterable[Any], positions: ArrayLike | None = None) -> None:
    """Label the axis's ticks, skipping labels that would overlap."""
    texts = [literal(name) for name in names]
    places = np.arange(len(texts)) if positions is None else np.asarray(positions)
    width, height = np.asarray(axis.axes.bbox.size) / axis.axes.figure.dpi  # inches
    room = width / (0.06 + 0.08 * max(map(len, texts))) if isinstance(axis, XAxis) else height / 0.14
    shown = [0]
    for index in range(1, len(texts)):
        if places[index] - places[shown[-1]] >= np.ptp(places) / room:
            shown.append(index)
    size = "medium" if len(shown) <= 15 else "small"
    axis.set_ticks(places[shown], [texts[index] for index in shown], usetex=False, fontsize=size)


def count_ticks(axis: Axis, most: int = 7) -> None:
    axis.set_major_locator(MaxNLocator(most, integer=True, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def legend_above(ax: Axes) -> None:
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderaxespad=0)


def view_names_or_numbers(names: Iterable[Any] | None, n_views: int) -> list[Any]:
    listed = [f"view {index}" for index in range(n_views)] if names is None else list(names)
    if len(listed) != n_views:
        raise ValueError(f"there are {len(listed)} view names for {n_views} views")
    return listed


def colour(number: int) -> str:
    return "#" + _PALETTE[number % len(_PALETTE)]


def cluster_colours(names: np.ndarray) -> np.ndarray:
    """A numbered cluster has the same colour in every picture, and in the report."""
    return np.array(list(map(colour, names.tolist() if names.dtype.kind in "iu" else range(len(names)))))


def sample_rows(clusters: np.ndarray, limit: int) -> np.ndarray:
    """About `limit` random rows, the same on each call, in which even the smallest cluster has a few."""
    if len(clusters) <= limit:
        return np.arange(len(clusters))
    shuffled = np.random.default_rng(0).permutation(len(clusters))
    _, codes, sizes = np.unique(clusters[shuffled], return_inverse=True, return_counts=True)
    members = np.split(shuffled[np.argsort(codes, kind="stable")], sizes.cumsum()[:-1])
    floor = min(5, max(1, limit // len(sizes)))
    return np.concatenate([rows[: max(floor, limit * len(rows) // len(clusters))] for rows in members])


def is_right(labels: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Whether each sample's cluster is its class, under the best one-to-one (Hungarian) matching."""
    class_codes, cluster_codes = (np.unique(array, return_inverse=True)[1] for array in (labels, clusters))
    counts = contingency_matrix(class_codes, cluster_codes)
    matched = np.zeros(counts.shape, dtype=bool)
    matched[linear_sum_assignment(counts, maximize=True)] = True
    return matched[class_codes, cluster_codes]
