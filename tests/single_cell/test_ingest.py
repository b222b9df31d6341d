"""Keeping a reference's model, dividing some of its clusters, and mapping new cells onto it."""

import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
from mudata import MuData
from numpy.testing import assert_allclose, assert_array_equal

import gcfagg
from gcfagg._cli import main
from gcfagg.metrics import ari

QUICK = {"settings": {"steps": 10}}


def named(model, types):
    return model.rename({int(cluster): name for cluster, name in zip(model.labels_, types, strict=True)})


def test_rna_alone_with_other_genes_gets_names_and_an_embedding(tmp_path, rna, prot):
    reference = MuData({"rna": rna, "prot": prot})
    model = named(gcfagg.tl.cluster(reference, 3, return_model=True, **QUICK), rna.obs["cell_type"])
    query = anndata.AnnData(rna.X[::-1, :3:-1], rna.obs[["cell_type"]][::-1], rna.var[:3:-1])
    with pytest.warns(UserWarning, match="26 of the model's 30"):
        assert gcfagg.tl.ingest(query, model) is None
    query.write(tmp_path / "query.h5ad")
    obs = anndata.read_h5ad(tmp_path / "query.h5ad").obs
    assert obs["gcfagg_name"].tolist() == obs["cell_type"].tolist()
    assert_array_equal(obs["gcfagg"], reference.obs["gcfagg"][::-1])
    assert obs["gcfagg_confidence"].min() > 0.8
    assert obs["gcfagg_novelty"].max() < 1
    assert query.obsm["X_gcfagg"].shape == reference.obsm["X_gcfagg"].shape


def test_edits_reach_the_reference_and_a_new_fit_drops_its_names(rna, prot):
    reference = MuData({"rna": rna, "prot": prot})
    model = named(gcfagg.tl.cluster(reference, 3, return_model=True, **QUICK), rna.obs["cell_type"])
    edited = gcfagg.tl.ingest(reference, model.merge(["T", "NK"]).rename({"B": "B cells"}), copy=True)
    assert "gcfagg_name" not in reference.obs
    assert ari(edited["rna"].obs["gcfagg_name"] == "B cells", rna.obs["cell_type"] == "B") == 1
    assert len(edited.uns["gcfagg"]["stability"]) == 2
    assert_allclose(edited.obsm["X_gcfagg"], model.embedding_, atol=1e-5)
    gcfagg.tl.cluster(edited, 3, **QUICK)
    assert not {"gcfagg_name", "gcfagg_novelty"} & {*edited.obs, *edited["rna"].obs}


def test_new_cells_are_read_from_the_layer_and_modalities_of_fit(tmp_path, rna, prot):
    rna.layers["counts"], rna.X = rna.X, rna.X[np.random.default_rng(0).permutation(90)]
    reference = MuData({"rna": rna, "prot": prot, "unused": prot[:, :2].copy()})
    options = {"views": ["rna", "prot"], "layer": "rna:counts", "return_model": True}
    model = gcfagg.tl.cluster(reference, 3, **options, **QUICK)
    assert_allclose(model.transform(reference), model.embedding_, atol=1e-5)
    for query in (rna.copy(), anndata.AnnData(rna.layers["counts"], rna.obs[[]], rna.var)):
        gcfagg.tl.ingest(query, model, "again")
        assert_array_equal(query.obs["again"], reference.obs["gcfagg"])
    model.save(tmp_path / "model.safetensors")
    reference.write(tmp_path / "cells.h5mu")
    paths = [str(tmp_path / name) for name in ("model.safetensors", "cells.h5mu", "out.csv")]
    assert not main(["predict", *paths[:2], "--out", paths[2]])
    assert_array_equal(pd.read_csv(paths[2]).cluster, model.labels_)


def test_the_levels_around_a_given_number_are_stored(rna):
    model = gcfagg.tl.cluster(rna, 3, return_model=True, **QUICK)
    levels = rna.obsm["gcfagg_levels"]
    assert levels.columns.tolist() == ["k2", "k3", "k4", "k5", "k6"]
    for count in (2, 3, 5):
        assert_array_equal(levels[f"k{count}"].astype(int), model.recut(count).labels_)


def test_tables_annotated_as_cells_keep_their_other_columns(tmp_path, monkeypatch, rna):
    monkeypatch.chdir(tmp_path)
    other = {"plate/well": [f"{i:04}" for i in range(90)], "weight": np.arange(90) / 2}
    other |= {"icd": ["250.1", "250.10"] * 45, "batch": ["x", "y", "z"] * 30}
    rna.to_df().assign(**other, site=["north", "south"] * 45).to_csv("rna.csv", index_label="id")
    options = ["-k", "3", "--set", "steps=2", "--no-report", "--out", "run", "--annotate", "out.h5mu"]
    assert not main(["fit", "rna.csv", *options, "--batch", "site", "--ignore-columns", *other])
    obs = mudata.read_h5mu("out.h5mu")["rna"].obs
    assert obs["icd"].tolist() == other["icd"]
    assert obs["batch"].tolist() == obs["site"].tolist()
    assert obs["rna_batch"].tolist() == other["batch"]
    assert obs["plate_well"].tolist() == other["plate/well"]
    assert_array_equal(obs["weight"].astype(float), other["weight"])


def test_some_groups_are_divided_and_the_other_levels_are_stored(tmp_path, rna, prot):
    cells = MuData({"rna": rna, "prot": prot})
    cells.obs["coarse"] = np.where(rna.obs["cell_type"] == "B", "B", "other")
    copy, model = gcfagg.tl.cluster(
        cells, [2, 3], restrict_to=("coarse", ["other"]), return_model=True, copy=True, **QUICK
    )
    copy.write(tmp_path / "cells.h5mu")
    copy = mudata.read_h5mu(tmp_path / "cells.h5mu")
    assert copy.obs["gcfagg_R"].cat.categories.tolist() == ["B", "other,0", "other,1"]
    assert ari(rna.obs["cell_type"], copy["rna"].obs["gcfagg_R"]) == 1
    assert "neighbors" not in copy.uns
    levels = copy.obsm["gcfagg_R_levels"]
    assert levels.isna().all(axis=1).tolist() == (cells.obs["coarse"] == "B").tolist()
    assert_array_equal(levels["k3"].dropna().astype(int), model.candidate_labels_[3])
    with pytest.raises(ValueError, match="names 'T', but 'coarse' holds B, other"):
        gcfagg.tl.cluster(cells, restrict_to=("coarse", ["T"]))


def test_columns_that_gcfagg_did_not_write_stay_but_its_own_go_also_after_saving(tmp_path, rna):
    rna.obs["cluster_name"] = "mine"
    model = gcfagg.tl.cluster(rna, 3, key_added="cluster", return_model=True, **QUICK)
    gcfagg.tl.ingest(rna, model, key_added="cluster")
    rna.write(tmp_path / "rna.h5ad")
    again = anndata.read_h5ad(tmp_path / "rna.h5ad")
    assert "cluster_novelty" in again.obs
    gcfagg.tl.cluster(again, 3, key_added="cluster", **QUICK)
    assert "cluster_novelty" not in again.obs
    assert (again.obs["cluster_name"] == "mine").all()


def test_fractions_in_obs_may_name_batches_and_classes(tmp_path, rna):
    rna.obs["dose"] = np.resize([0.5, 1.0], 90)
    rna.obs["dose"] = rna.obs["dose"].astype("category")
    rna.write(tmp_path / "rna.h5ad")
    for role in ("batch", "labels"):
        assert getattr(gcfagg.load(tmp_path / "rna.h5ad", **{role: "dose"}), role)[:2].tolist() == [
            "0.5",
            "1",
        ]
