import doctest
import io
import xml.etree.ElementTree as ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.metrics import silhouette_samples, silhouette_score

from gcfagg import datasets, plots

AWKWARD_NAMES = [r"$\frac{cost$", "$x^2$", r"a\$b", "<b>&amp;", "_hidden"]


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


def drawn_text(ax):
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    return [node.text for node in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")]


def tick_names(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_without_axes_a_new_figure_is_made():
    pyplot.switch_backend("agg")
    first, second = plots.plot_cluster_sizes([0, 1]), plots.plot_cluster_sizes([0, 1])
    assert first.figure is not second.figure
    pyplot.close("all")


def test_every_plot_has_an_example_that_runs():
    pyplot.switch_backend("agg")
    assert all(">>>" in getattr(plots, name).__doc__ for name in plots.__all__)
    assert doctest.testmod(plots).failed == 0
    pyplot.close("all")


def test_a_numbered_cluster_keeps_its_colour_when_another_is_absent(ax):
    *_, whole, _, part = plots.plot_cluster_sizes(
        [0, 2], ax=plots.plot_cluster_sizes([0, 1, 2], ax=ax)
    ).patches
    assert whole.get_facecolor() == part.get_facecolor()


def test_the_embedding_keeps_clusters_apart(ax):
    (embedding, _), clusters = datasets.make_views(60, 3, random_state=0)
    assert plots.plot_embedding(embedding, clusters, ax=ax) is ax
    assert silhouette_score(np.asarray(ax.collections[0].get_offsets()), clusters) > 0.5


def test_a_large_embedding_is_sampled_but_keeps_its_smallest_cluster(ax):
    clusters = np.repeat([0, 1], [100_000, 2])
    plots.plot_embedding(np.column_stack([clusters, np.arange(len(clusters))]), clusters, ax=ax)
    points = ax.collections[0].get_offsets()
    assert len(points) < 1300
    assert (points[:, 0] == 1).sum() == 2
    assert "of 100,002 samples" in ax.get_xlabel()


@pytest.mark.parametrize("embedding", [np.ones((6, 4)), np.eye(2, 4), np.eye(3, 4), np.arange(4.0)[:, None]])
@pytest.mark.parametrize("n_clusters", [1, 2])
def test_degenerate_embeddings_are_still_drawn(ax, embedding, n_clusters):
    clusters = np.arange(len(embedding)) % n_clusters
    points = plots.plot_embedding(embedding, clusters, ax=ax).collections[0].get_offsets()
    assert np.isfinite(points).sum() == 2 * len(embedding)
    assert len(plots.plot_silhouettes(embedding, clusters, ax=ax).patches) == n_clusters


def test_structure_is_ordered_by_cluster(ax):
    clusters = np.array([1, 0, 1, 0])
    structure = (clusters[:, None] == clusters) / 2
    image = plots.plot_structure(structure, clusters, ax=ax).images[0].get_array()
    np.testing.assert_array_equal(image, np.kron(np.eye(2), np.full((2, 2), 2)))


def test_losses_show_each_term_that_has_values_and_the_change_of_phase(ax):
    history = {"step": [1, 2, 3], "phase": ["a", "a", "b"], "loss": [3, 2, 5], "unused": [np.nan] * 3}
    total, change = plots.plot_losses(history, ax=ax).lines
    assert (list(total.get_ydata()), list(change.get_xdata())) == ([3, 2, 5], [2, 2])


def test_sizes_are_counted(ax):
    plots.plot_cluster_sizes([5, 2, 5, 5], ax=ax)
    assert [bar.get_height() for bar in ax.patches] == [1, 3]
    assert tick_names(ax.xaxis) == ["2", "5"]


def test_silhouettes_are_each_clusters_median(ax):
    (embedding, _), clusters = datasets.make_views(60, 3, noise=1, random_state=0)
    values = silhouette_samples(embedding, clusters)
    heights = [bar.get_height() for bar in plots.plot_silhouettes(embedding, clusters, ax=ax).patches]
    assert heights == pytest.approx([np.median(values[clusters == k]) for k in range(3)])


def test_agreement_counts_only_samples_that_have_the_view(ax):
    plots.plot_view_agreement([[0, 0], [0, -1], [1, -1], [0, 0]], [0, 0, 1, 1], ax=ax)
    assert [bar.get_width() for bar in ax.patches] == [0.75, 0.5]


def test_missing_views_are_grouped_and_tallied(ax):
    plots.plot_missing([[0, 1], [1, 1], [1, 0], [0, 1]], ax=ax)
    np.testing.assert_array_equal(ax.images[0].get_array(), [[1, 1, 0, 0], [1, 0, 1, 1]])
    assert tick_names(ax.child_axes[0].yaxis) == ["2 missing", "1 missing"]


def test_confusion_puts_the_matching_on_the_diagonal(ax):
    plots.plot_confusion(["cat"] * 3 + ["dog"] * 2, [2, 2, 1, 0, 0], ax=ax)
    np.testing.assert_array_equal(ax.images[0].get_array(), [[2, 0, 1], [0, 2, 0]])
    assert (tick_names(ax.yaxis), tick_names(ax.xaxis)) == (["cat", "dog"], ["2", "0", "1"])


def test_confidence_counts_errors_apart(ax):
    plots.plot_confidence([1 + 1e-7, 0.9, 0.5, 1], [0, 0, 0, 1], labels=["a", "a", "b", "b"], ax=ax)
    right, wrong = (bars.datavalues for bars in ax.containers)
    assert (right.sum(), wrong.sum(), wrong[0]) == (3, 1, 1)


def test_the_best_number_of_clusters_is_marked(ax):
    marker = plots.plot_cluster_choice({2: 0.1, 3: 0.7, 4: 0.5}, ax=ax).lines[-1]
    assert marker.get_xydata().tolist() == [[3, 0.7]]


@pytest.mark.parametrize(
    "draw",
    [
        lambda names, ax: plots.plot_missing(np.ones((2, 5)), view_names=names, ax=ax),
        lambda names, ax: plots.plot_view_agreement(np.ones((2, 5)), [0, 1], view_names=names, ax=ax),
        lambda names, ax: plots.plot_confusion(names, range(5), ax=ax),
        lambda names, ax: plots.plot_embedding(np.eye(5, 2), names, ax=ax),
    ],
)
def test_names_are_drawn_as_typed(ax, draw):
    assert set(AWKWARD_NAMES) <= set(drawn_text(draw(AWKWARD_NAMES, ax)))


def test_long_and_unprintable_names_are_tamed(ax):
    plots.plot_missing(np.ones((2, 2)), view_names=["a\0b\nc", "x" * 500 + "_end"], ax=ax)
    assert {"a b c", "x" * 12 + "…xxxxxxx_end"} <= set(drawn_text(ax))


def test_names_do_not_overlap_with_100_clusters(ax):
    clusters = np.arange(1000) % 100
    plots.plot_confusion([f"class {k}" for k in clusters], clusters, ax=ax).figure.draw_without_rendering()
    for axis in (ax.xaxis, ax.yaxis):
        boxes = [label.get_window_extent() for label in axis.get_ticklabels()]
        assert len(boxes) >= 10
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plots.plot_embedding(np.eye(3), [0, 1]), "'embedding': 3, 'clusters': 2"),
        (lambda: plots.plot_cluster_sizes([]), "one row per sample"),
        (lambda: plots.plot_structure(np.eye(2, 3), [0, 1]), "square"),
        (lambda: plots.plot_missing(np.eye(2), view_names=["a"]), "1 view names for 2 views"),
        (lambda: plots.plot_cluster_choice({}), "range"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
