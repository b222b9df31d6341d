import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gcfagg import Views
from gcfagg._data.figures import number_text
from gcfagg._explain import (
    Explanation,
    Trait,
    cluster_names,
    contrasts,
    member_value,
    sample_rows,
    thinned,
    traits,
    typical_rows,
)


def explain(views, clusters, counts=False, **options):
    return Explanation(Views(views, **options), np.asarray(clusters), [counts] * len(views))


def names(explanation):
    return cluster_names([traits(explanation, code) for code in range(len(explanation.clusters))])


@pytest.mark.parametrize("as_matrix", [np.asarray, sparse.csr_matrix])
def test_effects_and_means_are_those_of_all_pairs_of_known_values(as_matrix):
    rng = np.random.default_rng(0)
    clusters, values = (
        rng.integers(4, size=80),
        rng.integers(-2, 4, size=(80, 5)) * (rng.random((80, 5)) < 0.6),
    )
    values = np.where(rng.random((80, 5)) < 0.1, np.nan, values)
    present = np.column_stack([rng.random(80) < 0.8, np.ones(80, bool)])
    values[~present[:, 0]] = 1e9
    table = explain([as_matrix(values), np.eye(80, 2)], clusters, present=present).table(None)
    assert len(table) == 4 * 7
    for row in table[table.view == "view0"].itertuples():
        column = values[:, int(row.feature)]
        known = present[:, 0] & ~np.isnan(column)
        inside, rest = column[known & (clusters == row.cluster)], column[known & (clusters != row.cluster)]
        expected = np.sign(inside[:, None] - rest).mean(), inside.mean(), rest.mean(), len(inside)
        assert (row.effect, row.mean, row.rest_mean, row.n_known) == pytest.approx(expected, abs=1e-6)
    assert table.groupby(["cluster", "view"]).score.is_monotonic_decreasing.all()


def test_thinning_large_clusters_leaves_effects_and_means_as_they_were(monkeypatch):
    clusters = np.repeat([0, 1, 2], [6000, 400, 30])
    values = np.random.default_rng(0).normal(np.array([0, 3, 1.5])[clusters, None], size=(len(clusters), 2))
    exact = explain([values, values], clusters).contrasts[0]
    monkeypatch.setattr(contrasts, "_MOST_RANKED", 1200)
    thinned = explain([values, values], clusters).contrasts[0]
    assert 0 < np.abs(thinned.effect - exact.effect).max() < 0.05
    np.testing.assert_array_equal(thinned.mean, exact.mean)


def test_units_and_sentinels_do_not_decide_what_comes_first():
    rng, clusters = np.random.default_rng(0), np.arange(300) % 2
    table = pd.DataFrame(
        {"income": rng.normal(5e4, 1e4, 300), "rate": 1e9 + rng.normal(-3 * clusters) / 1000}
    )
    table.loc[[1, 3], "income"], table.loc[5, "rate"] = -9999e6, 1e12
    noise = rng.normal(size=(300, 400))
    found = explain({"money": table, "noise": noise}, clusters)
    first = found.table(1).query("view == 'money'")
    assert first.feature.tolist() == ["rate", "rate"]
    assert first.effect.iloc[1] < -0.9
    assert (first.view_share > 0.95).all()
    assert names(found) == ["high rate", "low rate"]


def test_a_column_that_few_members_have_does_not_come_first():
    clusters = np.arange(200) % 2
    values = np.random.default_rng(0).normal(1.5 * clusters[:, None], size=(200, 2))
    values[:, 0] = np.where(clusters, np.nan, 0)
    values[1, 0] = 1
    assert explain([values, values], clusters).table(1).query("cluster == 1").feature.tolist() == ["1", "1"]


def test_a_view_that_a_cluster_lacks_says_nothing_of_it():
    clusters = np.arange(90) % 3
    values = np.eye(3)[clusters]
    found = explain([values, np.where(clusters[:, None] == 2, np.nan, values)], clusters)
    assert set(found.table(3).query("cluster == 2").view) == {"view0"}
    assert found.view_shares[2].tolist() == [1, 0]


def test_one_cluster_has_nothing_to_differ_from():
    found = explain([np.eye(5), np.eye(5)], np.zeros(5, int))
    assert (len(found.table(3)), names(found)) == (0, ["no feature stands out"])


def test_depth_does_not_make_every_count_a_marker():
    rng, clusters = np.random.default_rng(0), np.arange(200) % 2
    rates = np.where(clusters[:, None], 50.0, 10.0) * np.ones(120)
    rates[clusters == 0, 7] = 30  # fewer than in the deep cluster, but a far larger share
    counts = rng.poisson(rates)
    first = explain([counts, counts], clusters, counts=True).table(1).iloc[0]
    assert (first.feature, first["mean"], first.rest_mean) == (
        "7",
        counts[::2, 7].mean(),
        counts[1::2, 7].mean(),
    )
    assert first.effect > 0.95


def test_a_sparse_view_stays_sparse():
    rng = np.random.default_rng(0)
    view = sparse.csr_matrix(
        (np.ones(30_000), rng.integers([[3000], [50_000]], size=(2, 30_000))), (3000, 50_000)
    )
    tracemalloc.start()
    explain([view, view], np.arange(3000) % 3, counts=True).table(5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 50_000 / 3  # bytes


def test_a_wide_dense_view_is_not_copied_whole():
    view = np.random.default_rng(0).random((40, 100_000), np.float32)
    data = Views([view, view[:, :2]])
    tracemalloc.start()
    Explanation(data, np.arange(40) % 2, [False, False])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * view.size  # bytes; ranking all cells at once takes 90 each


def test_a_category_is_told_once_and_as_a_share():
    clusters = np.arange(60) % 2
    plans = pd.DataFrame({"plan": np.take(["basic", "gold"], clusters)})
    found = explain([plans, np.ones((60, 1))], clusters)
    assert names(found) == ["plan is basic", "plan is gold"]
    assert [(each.value, each.rest_value) for each in traits(found, 0)] == [("100%", "0%")]


def test_free_text_is_told_by_its_most_telling_word():
    clusters = np.arange(60) % 2
    remarks = np.take(["he complained to us again", "all is splendid so far"], clusters)
    notes = pd.DataFrame({"notes": [f"{remark} {number}" for number, remark in enumerate(remarks)]})
    assert names(explain([notes, np.ones((60, 1))], clusters)) == [
        "always 'complained' in notes",
        "always 'splendid' in notes",
    ]


def test_clusters_that_would_be_named_alike_get_longer_names():
    def described(*phrases):
        return [Trait(0, 0, "", 1, "", "", phrase) for phrase in phrases]

    assert cluster_names([described(*"abcd"), described(*"bae"), described(*"acb")]) == [
        "a, b, c",
        "b, a, e",
        "a, c",
    ]


@pytest.mark.parametrize(
    ("value", "gap", "text"),
    [
        (1234567.8, 1e5, "1,234,568"),
        (43.149, 20, "43.1"),
        (0.00123, 1, "0.00123"),
        (0, 1, "0"),
        (100, 50, "100"),
        (52.5213, 0.003, "52.5213"),
        (-2e20, 1, "-2e+20"),
        (np.nan, np.nan, ""),
    ],
)
def test_numbers_show_the_digits_that_differ(value, gap, text):
    assert number_text(value, gap) == text


def test_a_sample_thins_the_large_clusters_only():
    clusters = np.repeat([5, 1, 2], [1000, 300, 4])
    groups = sample_rows(clusters, np.arange(1304), 104, 1)
    assert [(len(rows), set(clusters[rows])) for rows in groups] == [(50, {1}), (4, {2}), (50, {5})]


def test_typical_members_are_central_and_complete():
    embedding, present = np.array([[0.0], [4], [5], [7], [1e6]]), np.ones((5, 2), bool)
    present[2, 0] = False
    assert typical_rows(embedding, np.zeros(5, int), present, 2)[0].tolist() == [1, 3]


def test_a_sample_of_the_rows_keeps_small_clusters_whole_and_weighs_the_large_ones():
    clusters = np.repeat([0, 1, 2], [30_000, 2000, 12])
    values = np.random.default_rng(0).normal(np.array([0, 5, 9])[clusters, None], size=(len(clusters), 2))
    exact, sampled = (
        Explanation(Views(values), clusters, [False], (), most).table(2) for most in (None, 2000)
    )
    exact, sampled = (table.sort_values(["cluster", "feature"]) for table in (exact, sampled))
    assert sampled.n_known.tolist() == exact.n_known.tolist()
    assert sampled["mean"][-2:].tolist() == exact["mean"][-2:].tolist()
    assert sampled["mean"].tolist() != exact["mean"].tolist()
    np.testing.assert_allclose(sampled[["mean", "rest_mean"]], exact[["mean", "rest_mean"]], atol=0.1)


def test_thinning_does_not_repeat_the_draws_that_made_the_data():
    clusters = np.random.default_rng(0).choice(3, 30_000, p=[0.3, 0.3, 0.4])
    kept = np.bincount(clusters[thinned(clusters, np.ones(len(clusters), bool), 3000)])
    np.testing.assert_allclose(kept, [1000] * 3, rtol=0.15)


@pytest.mark.parametrize(
    ("heading", "inside", "name"),
    [
        ("Partner", ["No"], "no partner"),
        ("Partner", ["Yes"], "partner"),
        ("Partner", ["No"] * 9 + ["Yes"], "mostly no partner"),
        ("has_PhoneService", ["no"], "no phone service"),
        ("is_member", ["no"], "not member"),
    ],
)
def test_a_flag_is_named_as_a_person_would_write_it(heading, inside, name):
    others = "No" if inside == ["Yes"] else "Yes"
    table = pd.DataFrame({heading: [*np.resize(inside, 30), *[others] * 30]})
    assert names(explain([table], np.arange(60) // 30))[0] == name


def test_a_member_shows_no_value_where_it_has_a_code_for_none():
    clusters = np.arange(40) % 2
    flag = np.r_[0, -9999, clusters[2:]][:, None]
    found = Explanation(Views(flag), clusters, [False], [lambda values, _: values == -9999])
    assert [member_value(found, row, traits(found, 1)[0]) for row in (0, 1, 3)] == ["no", "", "yes"]
