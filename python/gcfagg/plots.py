"""Pictures of a clustering, drawn with matplotlib from arrays."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, PowerNorm
from matplotlib.ticker import LogLocator, PercentFormatter, StrMethodFormatter
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_samples
from sklearn.metrics.cluster import contingency_matrix

from ._drawing import (
    BLUE,
    ORANGE,
    PALE,
    cluster_colours,
    count_ticks,
    is_right,
    legend_above,
    literal,
    name_ticks,
    per_sample,
    prepare_axes,
    sample_rows,
    view_names_or_numbers,
)

__all__ = [
    "plot_cluster_choice",
    "plot_cluster_sizes",
    "plot_confidence",
    "plot_confusion",
    "plot_embedding",
    "plot_losses",
    "plot_missing",
    "plot_silhouettes",
    "plot_structure",
    "plot_view_agreement",
]

_MOST_ON_A_LINEAR_AXIS = 40  # clusters


def plot_embedding(
    embedding: ArrayLike, clusters: ArrayLike, *, max_samples: int = 1200, ax: Axes | None = None
) -> Axes:
    """Map the samples with t-SNE, coloured by cluster. An embedding of two columns is drawn as it is.

    Args:
        embedding: Of shape (n, d), such as an estimator's `embedding_`.
        clusters: Each sample's cluster, of shape (n,).
        max_samples: About how many samples to use, with some of every cluster.
        ax: Where to draw; by default on a new figure.

    Returns:
        The axes.

    Examples:
        >>> ax = plot_embedding([[0, 0], [0, 1], [5, 5], [5, 6]], [0, 0, 1, 1])
        >>> ax.get_xlabel()
        'dimension 1'
    """
    embedding, clusters = per_sample(embedding=embedding, clusters=clusters)
    names, codes = np.unique(clusters, return_inverse=True)
    rows = sample_rows(codes, max_samples)
    points, codes, axis_name = embedding[rows], codes[rows], "dimension"
    if points.shape[1] == 1 or not np.ptp(points, axis=0).any() or len(points) < 3:
        points = np.column_stack([points[:, 0], np.zeros(len(points))])  # nothing for t-SNE to arrange
    elif points.shape[1] > 2:
        perplexity = min(30, (len(points) - 1) / 3, max(5, len(points) / len(names)))
        tsne = TSNE(perplexity=perplexity, max_iter=400, angle=0.8, random_state=0)
        points, axis_name = tsne.fit_transform(points), "t-SNE"

    ax = prepare_axes(ax)
    colours = cluster_colours(names)
    size = np.clip(14_000 / len(points), 2, 36)
    is_heavy = len(points) > 5000  # too many for vector graphics
    ax.scatter(points[:, 0], points[:, 1], size, colours[codes], linewidths=0, alpha=0.7, rasterized=is_heavy)
    for code, name in enumerate(names):
        across, up = points[codes == code].T
        ax.annotate(
            literal(name),
            (np.median(across), np.quantile(up, 0.75)),
            xytext=(0, 5),  # a small cluster would hide behind its name
            textcoords="offset points",
            ha="center",
            va="bottom",
            color="white",
            fontweight="bold",
            fontsize="medium" if len(names) <= 30 else "x-small",
            bbox={"boxstyle": "round,pad=0.25", "facecolor": colours[code], "edgecolor": "white"},
            usetex=False,
        )
    shown = f" ({len(rows):,} of {len(embedding):,} samples)" if len(rows) < len(embedding) else ""
    ax.set(xticks=[], yticks=[], xlabel=f"{axis_name} 1{shown}", ylabel=f"{axis_name} 2")
    return ax


def plot_structure(structure: ArrayLike, clusters: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw the structure matrix S, ordered by cluster. On the colour bar, 1 is the uniform weight 1 / n.

    Args:
        structure: S among the samples, of shape (n, n), as `GCFAgg.structure` returns it.
        clusters: Each sample's cluster, of shape (n,).
        ax: Where to draw; by default on a new figure.

    Returns:
        The axes.

    Examples:
        >>> ax = plot_structure(np.eye(4), [0, 1, 0, 1])
        >>> ax.get_ylabel()
        'samples, by cluster'
    """
    structure, clusters = per_sample(structure=structure, clusters=clusters)
    if structure.shape != (len(clusters),) * 2:
        raise ValueError(f"structure must be square, but has shape {structure.shape}")
    order = np.argsort(clusters, kind="stable")
    names, sizes = np.unique(clusters, return_counts=True)
    weights = structure[np.ix_(order, order)] * len(order)
    # A few very large entries would wash out the blocks, which fill about 1/K of the picture.
    low, high = np.quantile(weights, [0.01, 1 - 0.2 / len(names)])

    ax = prepare_axes(ax)
    image = ax.imshow(weights, cmap="Blues", vmin=low, vmax=high, aspect="auto")
    ax.figure.colorbar(image, ax=ax, extend="both", label="weight (1 = an even share)")
    for axis in (ax.xaxis, ax.yaxis):
        name_ticks(axis, names, sizes.cumsum() - sizes / 2 - 0.5)
    ax.set(xlabel="samples drawn on, by cluster", ylabel="samples, by cluster")
    return ax


def plot_losses(history: Mapping[str, Sequence], *, ax: Axes | None = None) -> Axes:
    """Plot each training loss against the step, with a dotted line where the phase changes.

    Args:
        history: An estimator's `history_`: lists of one length, under `step` and each loss's name.
        ax: Where to draw; by default on a new figure.

    Returns:
        The axes.

    Examples:
        >>> ax = plot_losses({"step": [1, 2, 3], "loss": [3.0, 2.0, 1.5]})
        >>> [line.get_label() for line in ax.lines]
        ['loss']
    """
    curves = {name: np.asarray(values) for name, values in history.items()}
    steps, phases = curves.pop("step"), curves.pop("phase", np.array([]))
    ax = prepare_axes(ax)
    for name, values in curves.items():
        if np.isfinite(values).any():
            style = {"color": "0.75", "linewidth": 4} if name == "loss" else {"linewidth": 1.4}
            ax.plot(steps, values, label=literal(name), marker="." if len(steps) < 5 else "", **style)
    for change in np.flatnonzero(phases[1:] != phases[:-1]):
        ax.axvline(steps[change], color="0.4", linestyle=":", linewidth=1)
    if ax.lines:
        legend_above(ax)
    count_ticks(ax.xaxis)
    ax.set(xlabel="step", ylabel="loss")
    return ax


def plot_cluster_sizes(clusters: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw a bar for the number of samples in each cluster.

    Args:
        clusters: Each sample's cluster, of shape (n,).
        ax: Where to draw; by default on a new figure.

    Returns:
        The axes.

    Examples:
        >>> ax = plot_cluster_sizes([0, 0, 0, 1])
        >>> [int(bar.get_height()) for bar in ax.patches]
        [3, 1]
    """
    names, sizes = np.unique(per_sample(clusters=clusters)[0], return_counts=True)
    ax = prepare_axes(ax)
    bars = ax.bar(range(len(names)), sizes, color=cluster_colours(names))
    if len(names) <= 12:
        ax.bar_label(bars, fmt="{:,.0f}", fontsize="small", padding=2)
    name_ticks(ax.xaxis, names)
    count_ticks(ax.yaxis)
    ax.margins(x=0.01, y=0.08)
    ax.set(xlabel="cluster", ylabel="samples")
    return ax


def plot_silhouettes(
    embedding: ArrayLike, clusters: ArrayLike, *, max_samples: int = 5000, ax: Axes | None = None
) -> Axes:
    """Draw each cluster's median silhouette, with a line from the 10th to the 90th percentile.

    Args:
        embedding: Of shape (n, d), such as an estimator's `embedding_`.
        clusters: Each sample's cluster, of shape (n,).
        max_samples: About how many samples to use, with some of every cluster.
        ax: Where to draw; by default on a new figure.

    Returns:
        The axes.

    Examples:
        >>> ax = plot_silhouettes([[0], [0], [5], [5]], [0, 0, 1, 1])
        >>> [float(bar.get_height()) for bar in ax.patches]
        [1.0, 1.0]
    """
    embedding, clusters = per_sample(embedding=embedding, clusters=clusters)
    names, codes = np.unique(clusters, return_inverse=True)
    rows = sample_rows(codes, max_samples)
    # As for any sample that is alone in its cluster, the silhouette is 0 where it is not defined.
    defined = 1 < len(names) < len(rows)
    values = silhouette_samples(embedding[rows], codes[rows]) if defined else np.zeros(len(rows))
    low, median, high = np.transpose(
        [np.quantile(values[codes[rows] == code], [0.1, 0.5, 0.9]) for code in range(len(names))]
    )

    ax = prepare_axes(ax)
    ax.bar(range(len(names)), median, color=cluster_colours(names))
    ax.vlines(range(len(names)), low, high, color="0.15", linewidth=1.2 if len(names) <= 30 else 0.6)
    ax.axhline(values.mean(), color="0.3", linestyle="--", linewidth=1, label=f"mean {values.mean():.2f}")
    legend_above(ax)
    name_ticks(ax.xaxis, names)
    ax.margins(x=0.01)
    ax.set(xlabel="cluster", ylabel="silhouette", ylim=(min(0, low.min() - 0.05), 1))
    return ax


def plot_view_agreement(
    view_labels: ArrayLike,
    clusters: ArrayLike,
    *,
    view_names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Show how often each view alone gives a sample the same cluster as all views together.

    Args:
        view_labels: Of shape (n, V): the cluster that each view suggests, or −1 where the view is missing.
        clusters: Each sample's cluster, of shape (n,).
        view_names: One name for each view.
        ax: Where to draw; by default on a new figure.

    Returns:
        The axes.

    Examples:
        >>> ax = plot_view_agreement([[0, 0], [1, 0]], [0, 1], view_names=["rna", "protein"])
        >>> [float(bar.get_width()) for bar in ax.patches]
        [1.0, 0.5]
    """
    view_labels, clusters = per_sample(view_labels=view_labels, clusters=clusters)
    names = view_names_or_numbers(view_names, view_labels.shape[1])
    agreeing, having = (view_labels == clusters[:, None]).sum(axis=0), (view_labels >= 0).sum(axis=0)
    ax = prepare_axes(ax)
    bars = ax.barh(range(len(names)), agreeing / np.maximum(having, 1), height=0.6, color=BLUE)
    if len(names) <= 25:
        ax.bar_label(bars, fmt="{:.1%}", padding=3)
    name_ticks(ax.yaxis, names)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set(
        xlim=(0, 1), ylim=(len(names) - 0.5, -0.5), xlabel="samples that the view puts in the same cluster"
    )
    return ax


def plot_missing(
    present: ArrayLike, *, view_names: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Show which samples have which views, grouped by pattern, with the complete ones first.

    Args:
        present: Booleans of shape (n, V), False where a sample lacks a view.
        view_names: One name for each view.
        ax: Where to draw; by default on a new figure.

    Returns:
        The axes.

    Examples:
        >>> ax = plot_missing([[True, True], [True, False]], view_names=["rna", "protein"])
        >>> [name.get_text() for name in ax.get_yticklabels()]
        ['rna', 'protein']
    """
    present = per_sample(present=present)[0].astype(bool)
    names = view_names_or_numbers(view_names, present.shape[1])
    order = np.lexsort([*~present.T[::-1], -present.sum(axis=1)])
    shown = order[np.linspace(0, len(order) - 1, min(len(order), 2000)).round().astype(int)]

    ax = prepare_axes(ax)
    ax.imshow(
        present[shown].T,
        cmap=ListedColormap([ORANGE, PALE]),
        vmin=0,
        vmax=1,
        aspect="auto",
        interpolation="nearest",
        extent=(0, len(order), len(names) - 0.5, -0.5),
    )
    ax.hlines(np.arange(1, len(names)) - 0.5, 0, len(order), color="white", linewidth=2)
    name_ticks(ax.yaxis, names)
    tallies = ax.secondary_yaxis("right")
    tallies.set_ticks(
        ax.get_yticks(), [f"{(~present[:, int(view)]).sum():,} missing" for view in ax.get_yticks()]
    )
    count_ticks(ax.xaxis, most=3)
    ax.set(xlabel="samples (orange: the view is missing)")
    return ax


def plot_confusion(labels: ArrayLike, clusters: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw the confusion matrix of classes and clusters, with their best matching on the diagonal.

    Args:
        labels: Each sample's known class, of shape (n,).
        clusters: Each sample's cluster, of shape (n,).
        ax: Where to draw; by default on a new figure.

    Returns:
        The axes.

    Examples:
        >>> ax = plot_confusion(["cat", "cat", "dog"], [1, 1, 0])
        >>> ax.images[0].get_array().tolist()
        [[2, 0], [0, 1]]
    """
    labels, clusters = per_sample(labels=labels, clusters=clusters)
    counts = contingency_matrix(labels, clusters)
    rows, columns = (
        np.concatenate([matched, np.setdiff1d(np.arange(length), matched)])
        for matched, length in zip(linear_sum_assignment(counts, maximize=True), counts.shape, strict=True)
    )
    counts = counts[np.ix_(rows, columns)]

    ax = prepare_axes(ax)
    # The square root keeps a few errors visible beside a full diagonal.
    image = ax.imshow(counts, cmap="Blues", norm=PowerNorm(0.5, vmin=0), aspect="auto")
    if max(counts.shape) <= 15:
        size = "medium" if counts.shape[1] * len(str(counts.max())) <= 36 else "x-small"
        for row, column in np.argwhere(counts):
            colour = "white" if counts[row, column] > 0.35 * counts.max() else "black"
            ax.text(column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=size)
    else:
        ax.figure.colorbar(image, ax=ax, label="samples")
    name_ticks(ax.yaxis, np.unique(labels)[rows])
    name_ticks(ax.xaxis, np.unique(clusters)[columns])
    ax.set(xlabel="cluster", ylabel="class")
    return ax


def plot_confidence(
    confidence: ArrayLike, clusters: ArrayLike, *, labels: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a histogram of confidence. With `labels`, samples in the wrong cluster are counted apart.

    Args:
        confidence: Each sample's confidence, of shape (n,).
        clusters: Each sample's cluster, of shape (n,).
        labels: Each sample's known class, of shape (n,).
        ax: Where to draw; by default on a new figure.

    Returns:
        The axes.

    Examples:
        >>> ax = plot_confidence([0.9, 0.6, 0.8], [0, 0, 1], labels=["a", "a", "b"])
        >>> ax.get_legend_handles_labels()[1]
        ['right (3)', 'wrong (0)']
    """
    confidence, clusters = per_sample(confidence=confidence, clusters=clusters)
    bins = np.linspace(min(confidence.min(), confidence.max() - 0.05), confidence.max(), 21).tolist()
    ax = prepare_axes(ax)
    if labels is None:
        ax.hist(confidence, bins, color=BLUE, rwidth=0.9, log=True)
    else:
        right = is_right(*per_sample(labels=labels, clusters=clusters))
        groups = [confidence[right], confidence[~right]]
        names = [f"right ({right.sum():,})", f"wrong ({(~right).sum():,})"]
        ax.hist(groups, bins, color=[BLUE, ORANGE], label=names, rwidth=0.85, log=True)
        legend_above(ax)
    ax.set_ylim(0.7, max(ax.get_ylim()[1], 10))
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.minorticks_off()
    ax.set(xlabel="confidence", ylabel="samples (log scale)")
    return ax


def plot_cluster_choice(
    scores: Mapping[int, float],
    *,
    score_name: str = "score",
    chosen: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the score of each number of clusters that was tried, and mark the highest.

    Args:
        scores: The score of each number of clusters, as in `cluster_scores_`.
        score_name: The name of the vertical axis.
        chosen: The number to mark instead, such as `n_clusters_`.
        ax: Where to draw; by default on a new figure.

    Returns:
        The axes.

    Examples:
        >>> ax = plot_cluster_choice({2: 0.3, 3: 0.7, 4: 0.5})
        >>> ax.get_legend_handles_labels()[1]
        ['best: 3']
    """
    if not scores:
        raise ValueError("scores is empty: give the estimator a range of cluster counts to choose from")
    counts = sorted(scores)
    if chosen is not None and chosen not in scores:
        raise ValueError(f"chosen is {chosen}, which is not among the numbers of clusters in scores")
    best = max(counts, key=scores.__getitem__) if chosen is None else chosen
    ax = prepare_axes(ax)
    ax.plot(counts, [scores[count] for count in counts], ".-", color=BLUE)
    ax.plot(
        best,
        scores[best],
        "o",
        color=ORANGE,
        markersize=9,
        label=f"{'best' if chosen is None else 'chosen'}: {best}",
    )
    legend_above(ax)
    count_ticks(ax.xaxis, most=12)
    if counts[-1] > _MOST_ON_A_LINEAR_AXIS:  # the candidates get sparser as the count grows
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        ax.minorticks_off()
    ax.set(xlabel="number of clusters", ylabel=literal(score_name))
    return ax
