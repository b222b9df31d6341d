from dataclasses import replace
from html.parser import HTMLParser

import matplotlib
import numpy as np

from gcfagg import datasets
from gcfagg._report import Cluster, Estimate, Feature, Findings, Level, Measure, View, render_report
from gcfagg._report.shapes import structure_between
from gcfagg._report.tree import tree

MARKUP = '<script>"a"&</script>'


class Page(HTMLParser):
    def __init__(self, findings):
        super().__init__()
        self.elements, self.texts, self.source = [], [], render_report(findings)
        self.feed(self.source)
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def make_findings(n_clusters, name="spend", **changes):
    (points, _), clusters = datasets.make_views(3 * n_clusters, n_clusters, random_state=0)
    feature = Feature(name=name, view=name, effect=0.9, value="12.5", rest_value="3")
    described = [
        Cluster(
            number=number,
            name=name,
            size=1000 + number,
            stability=0.5 if number == 1 else 0.9,
            is_stable=number != 1,
            features=[feature] * (number % 5),
            view_shares=[1.0],
            typical={name: ["12"] * (number % 5)},
            profile=[feature, replace(feature, effect=np.nan)] * 30,
        )
        for number in range(n_clusters)
    ]
    texts = {"mean_text": "40%", "interval_text": "20% to 60%", "lift_text": "1.33"}
    estimate = Estimate(mean=0.4, low=0.2, high=0.6, count=20, **texts)
    findings = Findings(
        title=name,
        has_structure=True,
        n_clusters=n_clusters,
        clusters=described,
        views=[View(name=name, n_columns=2, n_missing=0, preparation=name, agreement=0.5)],
        points=points,
        point_clusters=clusters,
        structure=np.full((len(points),) * 2, 1 / len(points)),
        history={"step": [1, 2], "phase": ["train"] * 2, "loss": [2.0, 1.0], name: [np.nan, 1.0]},
        warnings=[name],
        notes=[name],
        candidates={2: -0.1, n_clusters: 0.5},
        levels=[
            Level(heading=name, labels=clusters // 2),
            Level(heading=name, labels=clusters, is_present=True),
        ],
        outcomes=[Measure(name=name, overall=0.3, overall_text="30%", estimates=[estimate] * n_clusters)],
        unusual=[(name, 0, np.inf)],
        classes={name: [1] * n_clusters},
        facts={name: {name: name}},
    )
    return replace(findings, **changes)


def test_a_readers_questions_come_first_and_the_curves_last():
    text = Page(make_findings(3)).text
    expected = [
        *(
            "Is there structure? Yes",
            "How many clusters? 3 Among 3,003 samples",
            "2 of 3 clusters hold together. Take care with cluster 1.",
        ),
        *("What each cluster is", "12.5", "Outcomes", "20% to 60%", "Heat map of"),
        *("From level to level", "Number of clusters", "Typical members", "How each view was prepared"),
        *("Unusual samples", "Classes against clusters", "Training curves"),
    ]
    places = list(map(text.index, expected))
    assert places == sorted(places)


def test_noise_is_called_noise():
    assert "Is there structure? None found" in Page(make_findings(3, has_structure=False)).text


def test_the_page_is_small_and_needs_no_other_file():
    page = Page(make_findings(200))
    assert len(page.source) < 1_000_000
    assert "Only the 60 largest clusters" in page.text
    assert not [tag for tag, attributes in page.elements if "src" in attributes or tag in ("link", "script")]
    anchors = {f"#{attributes.get('id')}" for _, attributes in page.elements}
    assert {attributes["href"] for _, attributes in page.elements if "href" in attributes} <= anchors


def test_means_that_would_not_fit_across_the_heat_map_are_shown_on_pointing():
    findings = make_findings(12)
    long = [
        replace(own, profile=[replace(own.profile[0], value="1,374,882,710")]) for own in findings.clusters
    ]
    assert "point at a cell" not in Page(findings).text
    assert "point at a cell" in Page(replace(findings, clusters=long)).text


def test_names_stay_text():
    page, plain = Page(make_findings(3, MARKUP)), Page(make_findings(3))
    assert [tag for tag, _ in page.elements] == [tag for tag, _ in plain.elements]
    assert page.text == plain.text.replace("Spend", MARKUP).replace("spend", MARKUP)


def test_parts_with_nothing_to_show_are_left_out():
    text = Page(make_findings(1, structure=None, candidates={}, classes={}, unusual=[], history={})).text
    parts = [
        "Global structure S",
        "Number of clusters",
        "Classes against",
        "Unusual samples",
        "Training curves",
    ]
    assert [part for part in parts if part in text] == []


def test_the_pictures_are_the_same_each_time_whatever_matplotlib_is_set_to():
    findings = make_findings(3, candidates={count: 1 / count for count in range(2, 60)})
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        page = Page(findings)
    assert page.source == Page(findings).source
    assert [attributes["aria-label"] for tag, attributes in page.elements if tag == "svg"] == [
        *("Map of the samples", "Clustering tree", "Score of each number of clusters", "Training curves")
    ]


def test_the_tree_follows_the_samples_and_counts_those_that_they_stand_for():
    coarse, fine = np.array([0, 0, 0, 1]), np.array([0, 0, 2, 1])
    levels = [Level(heading="k = 2", labels=coarse), Level(heading="k = 3", labels=fine, is_present=True)]
    found = tree(levels, np.array([50, 50, 30, 7]))
    edges = {(edge.start.number, edge.end.number): edge.size for edge in found.edges}
    assert edges == {(0, 0): 100, (0, 2): 30, (1, 1): 7}
    assert [node.number for node in found.nodes] == [0, 1, 0, 2, 1]  # so that no lines cross


def test_structure_is_shown_as_a_multiple_of_an_even_share():
    clusters = np.array([0, 2, 2, 2])
    within = clusters[:, None] == clusters
    between = structure_between(within / within.sum(axis=1, keepdims=True), clusters, [0, 2])
    np.testing.assert_allclose(between, [[4, 0], [0, 4 / 3]])
