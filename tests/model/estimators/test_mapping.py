"""New samples that lack whole views, or that have other features in a wide one."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gcfagg
from gcfagg._cli import main

pytestmark = pytest.mark.filterwarnings("ignore:View .* (is empty or absent|features)")

N, GENES = 240, 300
CLASSES = np.arange(N) % 3
QUICK = {"random_state": 0, "settings": {"steps": 10}}
RATES = [np.random.default_rng(0).lognormal(mean, 1, (3, width)) for mean, width in ((-1, GENES), (3, 6))]


def cells(seed):
    rng, ids = np.random.default_rng(seed), [f"c{i}" for i in range(N)]
    rna, prot = (pd.DataFrame(rng.poisson(rates[CLASSES]), ids).rename_axis("id") for rates in RATES)
    return {"rna": rna.add_prefix("g").assign(g0=0), "prot": prot.add_prefix("CD")}


REFERENCE, QUERY = cells(1), cells(2)
KEPT = np.random.default_rng(3).permutation(QUERY["rna"].columns)[: 2 * GENES // 3]


@pytest.fixture(scope="module")
def model():
    return gcfagg.GCFAgg(3, scaling=["counts", "antibodies"], **QUICK).fit(REFERENCE)


def test_a_gene_that_was_never_seen_and_genes_that_are_new_change_nothing(model):
    other = QUERY | {"rna": QUERY["rna"].drop(columns="g0").assign(novel=7).iloc[:, ::-1]}
    with pytest.warns(UserWarning, match="299 of the model's 300 features, and 100% of"):
        pd.testing.assert_frame_equal(model.assign(other), model.assign(QUERY), atol=0.01)
    with pytest.warns(UserWarning, match="It lacks g0"):
        assert_array_equal(model.transform(other), model.transform(QUERY))


@pytest.mark.parametrize("scaling", ["counts", "proportions", "antibodies", "tfidf", "standard"])
def test_absent_features_move_no_cluster(scaling):
    model = gcfagg.GCFAgg(3, scaling=scaling, **QUICK).fit(REFERENCE["rna"])
    with pytest.warns(UserWarning, match="200 of the model's 300"):
        fewer, assigned = model.transform(QUERY["rna"][KEPT]), model.assign(QUERY["rna"][KEPT])
    zeros = QUERY["rna"][KEPT].reindex(columns=QUERY["rna"].columns, fill_value=0)
    whole, zeroed = (
        model._map(model._layout.match(gcfagg.Views(x)), model._model.embed) for x in (QUERY["rna"], zeros)
    )

    def shift(embedding):
        return max(np.linalg.norm((embedding - whole)[k == CLASSES].mean(axis=0)) for k in range(3))

    assert shift(fewer) < shift(zeroed) / 2
    assert_array_equal(assigned.cluster, model.labels_)
    assert (assigned.novelty > 1).mean() < 0.05


def test_without_preparation_an_absent_feature_is_its_mean(small):
    model = small(preset="paper", settings={"steps": None, "epochs": 1}).fit(REFERENCE)
    means = QUERY["rna"].assign(g5=REFERENCE["rna"].g5.mean())
    with pytest.warns(UserWarning, match="It lacks g5"):
        found = model.transform(QUERY | {"rna": QUERY["rna"].drop(columns="g5")})
    assert_allclose(found, model.transform(QUERY | {"rna": means}), atol=1e-5)


def test_too_few_features_and_a_narrow_table_with_fewer_are_refused(model):
    with pytest.raises(ValueError, match=r"140 of the model's 300 .* It needs 50%"):
        model.predict(QUERY | {"rna": QUERY["rna"].iloc[:, :140]})
    with pytest.raises(ValueError, match="lacks the columns 'CD5'"):
        model.predict(QUERY | {"prot": QUERY["prot"].iloc[:, :5]})


def test_the_command_line_takes_one_view_with_other_features(model, tmp_path, capsys):
    model.save(tmp_path / "model.safetensors")
    QUERY["rna"][KEPT].assign(novel=1).to_csv(tmp_path / "new.csv")
    paths = [str(tmp_path / name) for name in ("model.safetensors", "new.csv", "out.csv")]
    assert not main(["predict", *paths[:2], "--out", paths[2]])
    assert "200 of the model's 300" in capsys.readouterr().err
    assert_array_equal(pd.read_csv(paths[2]).cluster, model.labels_)


@pytest.mark.parametrize("view", ["rna", "prot"])
def test_one_view_is_enough(model, view):
    assigned = model.assign({view: QUERY[view]})
    assert_array_equal(assigned.cluster, model.labels_)
    assert assigned.confidence.min() > 0.8
    errors = np.linalg.norm(model.transform({view: QUERY[view]}) - model.transform(QUERY), axis=1)
    assert errors.mean() < np.linalg.norm(model.embedding_[0] - model.embedding_[1]) / 2


def test_none_stands_for_a_view_that_is_absent(model, small, views):
    assert_array_equal(model.predict(QUERY | {"prot": None}), model.labels_)
    unnamed = small().fit(views)
    blank = [np.full(views[0].shape, np.nan), views[1]]
    assert_array_equal(unnamed.transform([None, views[1]]), unnamed.transform(blank))


def test_explain_lists_only_what_was_measured(model):
    table = model.explain(QUERY["rna"][KEPT], top=None)
    assert set(table.view) == {"rna"}
    assert set(table.feature) == set(KEPT)


def test_a_sample_does_not_depend_on_what_the_others_lack(model):
    present = gcfagg.datasets.make_mask(N, 2, 0.5, random_state=0)
    mixed, is_whole = model.transform(QUERY, present=present), present.all(axis=1)
    assert_array_equal(mixed[is_whole], model.transform(QUERY)[is_whole])
    assert_allclose(mixed[~present[:, 1]], model.transform({"rna": QUERY["rna"]})[~present[:, 1]], atol=1e-5)


def test_a_view_that_tells_nothing_gives_little_confidence(views, small):
    noise = np.random.default_rng(1).normal(size=(2, 90, 3))
    model = small(view_weights="equal").fit({"telling": views[0], "noise": noise[0]})
    assert model.assign({"noise": noise[1]}).confidence.mean() < 0.65


def test_the_papers_preset_takes_one_view(small, views):
    model = small(preset="paper", settings={"steps": None, "epochs": 150, "learning_rate": 3e-3})
    model.fit(dict(zip("ab", views, strict=True)))
    assert (model.predict({"b": views[1]}) == model.labels_).mean() > 0.95


def test_impute_names_the_chosen_features(model):
    new = {"rna": QUERY["rna"]}
    table = model.impute(new, donors=REFERENCE, features=["CD3", "g7", "prot:CD0"])
    rna, prot = model.impute(new, donors=REFERENCE)
    assert table.index.tolist() == QUERY["rna"].index.tolist()
    assert_allclose(table[["CD3", "g7", "prot:CD0"]], np.c_[prot[:, 3], rna[:, 7], prot[:, 0]])
    assert np.corrcoef(table.CD3, RATES[1][CLASSES, 3])[0, 1] > 0.9
    assert model.impute(new, donors=REFERENCE, features="prot").columns.tolist() == list(QUERY["prot"])
    with pytest.raises(ValueError, match="'CD99', which no view has"):
        model.impute(new, features=["CD99"])
