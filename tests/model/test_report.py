from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from sklearn.manifold import trustworthiness
from sklearn.metrics import silhouette_score

from gcfagg import datasets
from gcfagg._report import Cluster, Feature, Findings, View, render_report
from gcfagg._report.layout import lay_out
from gcfagg._report.shapes import structure_between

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
        *("What each cluster is", "12.5", "Heat map of", "Typical members", "How each view was prepared"),
        *("Unusual samples", "Number of clusters", "Classes against clusters", "Training curves"),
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


def test_the_map_keeps_clusters_apart_and_neighbours_together():
    (pixels, *_), digits = datasets.load_digit_views()
    places = lay_out(pixels[:300])
    assert trustworthiness(pixels[:300], places) > 0.97
    assert silhouette_score(places, digits[:300]) > 0.5


@pytest.mark.parametrize(
    "points", [np.ones((6, 4)), np.eye(1), np.eye(2), np.eye(3), np.arange(9.0)[:, None] // 3]
)
def test_degenerate_points_still_lie_on_the_map(points):
    places = lay_out(points)
    assert places.shape == (len(points), 2)
    assert ((places >= 0) & (places <= 1)).all()


def test_structure_is_shown_as_a_multiple_of_an_even_share():
    clusters = np.array([0, 2, 2, 2])
    within = clusters[:, None] == clusters
    between = structure_between(within / within.sum(axis=1, keepdims=True), clusters, [0, 2])
    np.testing.assert_allclose(between, [[4, 0], [0, 4 / 3]])
