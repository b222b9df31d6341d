from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import gcfagg
from gcfagg._estimators import load_model

SAVED = Path(__file__).parent / "saved"


@pytest.fixture
def frames(views):
    ids = [f"s{number}" for number in range(90)]
    return {name: pd.DataFrame(view, ids).add_prefix(name) for name, view in zip("ab", views, strict=True)}


def test_results_come_by_id_whatever_the_order_of_the_tables(small, frames):
    model = small().fit(frames)
    assert model.sample_ids_.tolist() == frames["a"].index.tolist()
    table = model.assign({"b": frames["b"][::-1], "a": frames["a"].sample(frac=1, random_state=0)})
    assert list(table) == ["cluster", "confidence", "novelty"]
    assert table.cluster[model.sample_ids_].tolist() == model.labels_.tolist()
    np.testing.assert_allclose(table.confidence[model.sample_ids_], model.confidence_, atol=1e-4)


def test_arrays_are_known_by_position(small, views):
    model = small().fit(views)
    assert model.sample_ids_.tolist() == model.assign(views).index.tolist() == list(range(90))
    assert set(model.explain(views).query("view == 'view1'").feature) == set("0123")


def test_explain_names_the_columns_in_their_units(small, frames, classes):
    frames["a"] = 1000 + 10 * frames["a"]
    model = small().fit(frames)
    table = model.explain([frames["a"].iloc[:, ::-1], frames["b"]], top=1).query("view == 'a'")
    assert table.feature.tolist() == [f"a{classes[model.labels_ == cluster][0]}" for cluster in range(3)]
    np.testing.assert_allclose(table[["mean", "rest_mean"]], [[1040, 1000]] * 3, atol=2)
    own_groups = pd.Series(np.where(classes == 1, "mine", "other"), frames["a"].index)[::-1]
    assert model.explain(frames, clusters=own_groups).query("cluster == 'mine'").feature.iloc[0] == "a1"
    with pytest.raises(ValueError, match="top"):
        model.explain(frames, top=0)


@pytest.mark.parametrize("name", ["GCFAgg", "DSIMVCPlusPlus"])
def test_a_saved_model_flags_an_absurd_row(frames, tmp_path, name):
    if name != "GCFAgg":
        frames["b"] = frames["b"][10:]
    model = getattr(gcfagg, name)(3, settings={"steps": 5}, random_state=0).fit(frames)
    model.save(tmp_path / "model")
    frames["a"].loc["s4", "a5"], frames["b"].loc["s50", "b0"] = 1e6, -1e300
    table = load_model(tmp_path / "model").assign(frames)
    pd.testing.assert_frame_equal(table, model.assign(frames))
    assert table.query("novelty > 1").index.tolist() == ["s4", "s50"]


@pytest.mark.parametrize("path", sorted(SAVED.glob("*format1.safetensors")), ids=lambda path: path.stem)
def test_models_of_format_1_assign_and_explain(path):
    with np.load(path.with_suffix(".npz")) as expected:
        model, views = load_model(path), [expected["view0"], expected["view1"]]
        assert model.assign(views).cluster.tolist() == expected["probabilities"].argmax(axis=1).tolist()
    assert set(model.explain(views, clusters=np.arange(len(views[0])) % 2).cluster) == {0, 1}
    views[1][3] = 1000
    assert model.assign(views).query("novelty > 1").index.tolist() == [3]


def read_cite_seq(path):
    """With h5py, so that the test needs no extra."""
    with h5py.File(path) as file:
        views, columns = {}, []
        for name in ("rna", "prot"):
            counts = file[f"mod/{name}/X"]
            parts = tuple(counts[part][:] for part in ("data", "indices", "indptr"))
            views[name] = sparse.csr_matrix(parts, tuple(counts.attrs["shape"]))
            columns.append(file[f"mod/{name}/var/_index"].asstr()[:].tolist())
        kinds = file["obs/cell_type/categories"].asstr()[:][file["obs/cell_type/codes"][:]]
    return gcfagg.Views(views, labels=kinds)._with(column_names=columns)


def test_known_markers_come_first_in_cite_seq(data_folder):
    data = read_cite_seq(data_folder / "applied" / "cite_inhouse.h5mu")
    model = gcfagg.GCFAgg(6, settings={"steps": 20}, random_state=0).fit(data)
    found, by_kind = (
        model.explain(data, clusters=clusters).groupby(["cluster", "view"]).feature.agg(list)
        for clusters in (None, data.labels)
    )
    markers = {
        "B cells": ({"CD19"}, {"CD74", "CD79A", "CD79B", "MS4A1"}),
        "CD8+ T cells": ({"CD8a"}, {"CD8A", "CD8B"}),
        "NK cells": ({"CD56", "CD16"}, {"GNLY", "GZMB", "NKG7"}),
    }
    for kind, (proteins, genes) in markers.items():
        assert by_kind[kind, "prot"][0].partition("-")[0] in proteins
        assert set(by_kind[kind, "rna"][:2]) <= genes
        cluster = np.bincount(model.labels_[data.labels == kind]).argmax()
        assert found[cluster, "prot"][0].partition("-")[0] in proteins
        assert genes & set(found[cluster, "rna"][:5])  # a subtype, such as effector cells, has its own too


@pytest.mark.parametrize("code", [-9999, 999])
def test_explain_leaves_out_the_codes_that_the_fit_took_for_missing(code):
    rng, classes = np.random.default_rng(0), np.arange(200) % 2
    table = pd.DataFrame({"items": rng.normal(5 + 5 * classes), "years": rng.normal(30 + 30 * classes, 4)})
    coded, empty = (table.assign(years=table.years.mask(np.arange(200) < 9, x)) for x in (code, np.nan))
    with pytest.warns(UserWarning, match="a code for a missing value"):
        model = gcfagg.GCFAgg(2, settings={"steps": 1}, random_state=0).fit(coded)
    found = model.explain(coded, clusters=classes)
    pd.testing.assert_frame_equal(found, model.explain(empty, clusters=classes))
    np.testing.assert_allclose(found.query("feature == 'years'")["mean"], [30, 60], atol=1)
