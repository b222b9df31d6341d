import doctest
import importlib
import inspect
import re
import sys
from pathlib import Path
from unittest import mock

import anndata
import h5py
import mudata
import numba
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from mudata import MuData
from numpy.testing import assert_allclose, assert_array_equal

import gcfagg
from gcfagg._cli import main
from gcfagg.metrics import ari

QUICK = {"settings": {"steps": 10}}


def test_results_lie_by_cell_name_and_survive_a_file(tmp_path, rna, prot):
    mdata = MuData({"prot": prot[:9:-1].copy(), "rna": rna})
    assert gcfagg.tl.cluster(mdata, 3, key_added="mine", **QUICK) is None
    mdata.write(tmp_path / "saved.h5mu")
    mdata = mudata.read_h5mu(tmp_path / "saved.h5mu")
    types = rna.obs["cell_type"][mdata.obs_names].to_numpy()
    assert ari(types, mdata.obs["mine"]) == 1
    assert mdata.obs["mine"].cat.categories.tolist() == ["0", "1", "2"]
    assert_array_equal(mdata["prot"].obs["mine"], mdata.obs["mine"][mdata["prot"].obs_names])
    assert mdata.obsm["mine_view_weights"].loc["cell0"].to_dict() == {"prot": 0, "rna": 1}
    graph, lengths = (mdata.obsp[f"mine_{name}"].tocoo() for name in ("connectivities", "distances"))
    assert np.average(types[graph.row] == types[graph.col], weights=graph.data) > 0.95
    points = mdata.obsm["X_mine"]
    assert_allclose(
        lengths.data, np.linalg.norm(points[lengths.row] - points[lengths.col], axis=1), atol=1e-6
    )
    assert mdata.uns["mine"]["has_structure"]


def test_the_users_graph_is_kept_and_ours_is_renewed(rna, prot):
    rna.obsm["adt"], rna.layers["counts"], rna.X = prot.to_df(), rna.X, 0 * rna.X
    first = gcfagg.tl.cluster(rna, 3, layer="counts", batch="donor", copy=True, **QUICK)
    assert "gcfagg" not in rna.obs
    gcfagg.tl.cluster(first, 2, "again", preset="paper", settings={"pretrain_epochs": 0, "epochs": 1})
    assert first.uns["neighbors"]["params"]["use_rep"] == "X_again"
    assert (first.obsp["connectivities"] != first.obsp["again_connectivities"]).nnz == 0
    rna.uns["neighbors"] = {"params": {"use_rep": "X_pca"}}
    gcfagg.tl.cluster(rna, 3, views=["counts", "adt"], **QUICK)
    assert rna.uns["neighbors"] == {"params": {"use_rep": "X_pca"}}
    assert sc.Neighbors(rna, neighbors_key="gcfagg").connectivities.shape == (90, 90)


def test_refusals(rna, prot):
    with pytest.raises(TypeError, match="AnnData or MuData"):
        gcfagg.tl.cluster([rna.X, prot.X])
    mdata = MuData({"rna": rna, "prot": prot})
    with pytest.raises(ValueError, match=r"names 'site'.*rna:donor"):
        gcfagg.tl.cluster(mdata, batch="site")
    mdata.mod["rna"], mdata.mod["prot"] = rna[5:].copy(), prot[5:].copy()
    with pytest.raises(ValueError, match=r"mdata\.update"):
        gcfagg.tl.cluster(mdata)


@pytest.fixture
def no_training(monkeypatch):
    monkeypatch.setattr(gcfagg.GCFAgg, "fit", lambda *_, **__: pytest.fail("training began"))


@pytest.mark.parametrize("key", [None, 3, "", "_index"])
def test_a_key_that_could_not_be_saved_is_refused_before_training(rna, prot, no_training, key):
    with pytest.raises(ValueError, match="key_added="):
        gcfagg.tl.cluster(MuData({"rna": rna, "prot": prot}), key_added=key)


@pytest.mark.parametrize(("rows", "copy"), [(None, True), (slice(50), False)])
def test_data_that_cannot_take_results_is_refused_before_training(
    tmp_path, rna, prot, no_training, rows, copy
):
    rna.obsm["adt"] = prot.to_df()
    rna.write(tmp_path / "cells.h5ad")
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    with pytest.raises(ValueError, match="backed mode"):
        gcfagg.tl.cluster(backed[rows] if rows else backed, copy=copy)


@pytest.mark.parametrize("key", ["gcfagg", "another"])
def test_a_fit_that_fails_leaves_no_trace_of_the_rehearsal(rna, prot, key):
    mdata = MuData({"rna": rna, "prot": prot})
    gcfagg.tl.cluster(mdata, 3, **QUICK)
    assert mdata.obsm["X_gcfagg"].flags.writeable
    mdata.uns["gcfagg_colors"] = ["red", "green", "blue"]
    tables = [part.obs.copy() for part in (mdata, rna, prot)]
    slots = {slot: dict(getattr(mdata, slot)) for slot in ("obsm", "obsp", "uns")}
    with pytest.raises(ValueError, match="more clusters than samples"):
        gcfagg.tl.cluster(mdata, 100, key)
    for part, before in zip((mdata, rna, prot), tables, strict=True):
        pd.testing.assert_frame_equal(part.obs, before)
    for slot, before in slots.items():
        assert list(getattr(mdata, slot)) == list(before)
        assert all(getattr(mdata, slot)[name] is value for name, value in before.items())


def test_estimators_take_mudata(rna, prot):
    mdata = MuData({"rna": rna, "prot": prot})
    model = gcfagg.GCFAgg(3, random_state=0, **QUICK).fit(mdata, batch="donor")
    assert ari(rna.obs["cell_type"], model.labels_) == 1
    assigned = model.assign(MuData({"prot": prot[::-1, ::-1].copy(), "rna": rna}))
    assert_array_equal(assigned.cluster[rna.obs_names], model.labels_)
    assert_allclose(model.transform(mdata), model.embedding_, atol=1e-4)  # which needs the donors


def test_new_cells_may_lack_a_modality_and_the_batch(tmp_path, monkeypatch, rna, prot):
    monkeypatch.chdir(tmp_path)
    MuData({"rna": rna, "prot": prot[20:].copy()}).write("fit.h5mu")
    command = "fit fit.h5mu -k 3 --batch donor --out run --no-report --set steps=10 -q"
    assert main(command.split()) == 0
    types = rna.obs.pop("cell_type")
    rna.obs = rna.obs.rename(columns={"donor": "other"})
    assert ari(types, gcfagg.DSIMVCPlusPlus.load("run/model.safetensors").predict(rna)) == 1
    rna.write("new.h5ad")
    assert main(["predict", "run", "new.h5ad", "--out", "new.csv"]) == 0
    assert ari(types, pd.read_csv("new.csv").cluster) == 1


@pytest.mark.parametrize(
    ("inputs", "output"),
    [
        ("both.h5mu", "h5mu"),
        ("rna.h5ad prot.h5ad", "h5mu"),
        ("rna.h5ad prot.csv", "h5mu"),
        ("one.h5ad", "h5ad"),
    ],
)
def test_fit_writes_an_annotated_file(tmp_path, monkeypatch, rna, prot, inputs, output):
    monkeypatch.chdir(tmp_path)
    MuData({"rna": rna, "prot": prot}).write("both.h5mu")
    rna.write("rna.h5ad")
    prot[::-1].copy().write("prot.h5ad")
    prot[3:].to_df().to_csv("prot.csv")
    rna.obsm["adt"] = prot.to_df()
    rna.write("one.h5ad")
    options = f"-k 3 --batch donor --out run --no-report --set steps=10 -q --annotate clustered.{output}"
    assert main(["fit", *inputs.split(), *options.split()]) == 0
    saved = (
        mudata.read_h5mu("clustered.h5mu")["rna"] if output == "h5mu" else anndata.read_h5ad("clustered.h5ad")
    )
    assert ari(rna.obs["cell_type"], saved.obs["gcfagg"][rna.obs_names]) == 1
    assert (saved.X != rna.X).nnz == 0
    assert ("labels" if "csv" in inputs else "cell_type") in saved.obs
    assert main(["predict", "run", *inputs.split(), "--out", "again.csv"]) == 0


def test_text_as_pandas_3_stores_it_is_annotated_under_any_version(tmp_path, monkeypatch, rna, prot):
    monkeypatch.chdir(tmp_path)
    rna.obsm["adt"], rna.obs["barcode"] = prot.to_df(), pd.array(rna.obs_names, "string")
    with anndata.settings.override(allow_write_nullable_strings=True):
        rna.write("one.h5ad")
    command = "fit one.h5ad -k 3 --out run --no-report --set steps=10 -q --annotate out.h5ad"
    assert main(command.split()) == 0
    assert anndata.read_h5ad("out.h5ad").obs["barcode"].tolist() == rna.obs_names.tolist()


def test_damage_that_only_annotating_meets_is_found_before_training(
    tmp_path, monkeypatch, capsys, rna, prot, no_training
):
    monkeypatch.chdir(tmp_path)
    rna.layers["unused"] = rna.X
    MuData({"rna": rna, "prot": prot}).write("both.h5mu")
    with h5py.File("both.h5mu", "r+") as file:
        del file["mod/rna/layers/unused/indptr"]
    assert main(["fit", "both.h5mu", "--out", "run", "--annotate", "run/out.h5mu"]) == 1
    assert "out.h5mu cannot be written" in capsys.readouterr().err
    assert list(Path("run").iterdir()) == []


def test_a_mudata_that_fails_to_load_is_named_and_h5ad_does_without(tmp_path, monkeypatch, capsys, rna, prot):
    monkeypatch.chdir(tmp_path)
    rna.obsm["adt"] = prot.to_df()
    rna.write("one.h5ad")
    Path("mudata.py").write_text("raise TypeError('made for another anndata')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "mudata")
    command = "fit one.h5ad -k 3 --out run --no-report --set steps=10 -q --annotate"
    assert main([*command.split(), "out.h5mu"]) == 1
    assert "needs mudata, which is installed but fails to load (TypeError" in capsys.readouterr().err
    assert main([*command.split(), "out.h5ad"]) == 0
    assert ari(rna.obs["cell_type"], anndata.read_h5ad("out.h5ad").obs["gcfagg"]) == 1


@pytest.fixture
def _lazy_umap():
    """UMAP gives numba signatures, and so spends a minute of its import compiling code that we never call."""
    njit = numba.njit

    def lazy(*arguments, **options):
        is_function = arguments and inspect.isfunction(arguments[0])
        return njit(*(arguments if is_function else ()), **options)

    with mock.patch.object(numba, "njit", lazy):
        importlib.import_module("umap")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("_lazy_umap")
def test_the_walk_through_runs_with_scanpy(tmp_path, monkeypatch, data_folder):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    Path("cite.h5mu").symlink_to(data_folder / "applied/cite_inhouse.h5mu")
    page = (Path(__file__).parents[2] / "docs/single-cell.md").read_text("utf-8")
    namespace = {}
    exec("".join(re.findall(r"(?ms)^```python\n(.*?)^```", page)), namespace)
    obs, umap = namespace["reference"].obs, namespace["reference"].obsm["X_umap"]
    nearest = np.linalg.norm(umap[:, None] - umap, axis=2).argsort(axis=1)[:, 1]
    assert (obs["cell_type"].to_numpy()[nearest] == obs["cell_type"]).mean() > 0.9
    assert {"CD79A", "MS4A1"} <= set(namespace["rna"].uns["rank_genes_groups"]["names"]["B"][:30])
    types = {"B": "B cells", "CD4 T": "CD4+ T cells", "Monocyte": "CD14+ monocytes", "NK": "NK cells"}
    types |= dict.fromkeys(["CD8 T 1", "CD8 T 2"], "CD8+ T cells")
    assert (obs["gcfagg_name"].astype(str).map(types) == obs["cell_type"]).mean() > 0.97
    query, later = namespace["query"].obs, namespace["later"]
    assert (query["gcfagg_name"].astype(str).map(types) == later.obs["cell_type"]).mean() > 0.8
    assert namespace["joint"].obsm["X_umap"].shape == (1182, 2)
    assert namespace["proteins"]["CD19"].corr(later["prot"].to_df()["CD19"]) > 0.8


@pytest.mark.parametrize("name", gcfagg.tl.__all__)
def test_a_docstring_prints_what_it_says(name):
    example = doctest.DocTestParser().get_doctest(getattr(gcfagg.tl, name).__doc__, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert (failed, attempted > 0) == (0, True)
