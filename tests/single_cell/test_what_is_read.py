"""One modality is enough, bookkeeping is left out, and what was not asked for is never in the way."""

import json
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from mudata import MuData, read_h5mu
from numpy.testing import assert_array_equal

import gcfagg
from gcfagg import load
from gcfagg._cli import main
from gcfagg._data import DataError
from gcfagg.metrics import ari

QUICK = {"settings": {"steps": 10}}


def test_rna_alone(tmp_path, monkeypatch, rna):
    monkeypatch.chdir(tmp_path)
    rna.write("rna.h5ad")
    gcfagg.tl.cluster(rna, 3, **QUICK)
    assert ari(rna.obs["cell_type"], rna.obs["gcfagg"]) == 1
    command = "fit rna.h5ad -k 3 --out run --set steps=10 -q --annotate out.h5ad"
    assert main(command.split()) == 0
    assert ari(rna.obs["cell_type"], anndata.read_h5ad("out.h5ad").obs["gcfagg"]) == 1
    assert ari(rna.obs["cell_type"], gcfagg.GCFAgg.load("run/model.safetensors").predict(rna)) == 1


def test_a_blank_cell_gets_no_cluster(rna):
    rna.X = rna.X.toarray()
    rna.X[4] = np.nan
    with pytest.warns(UserWarning, match="blank.*'cell4'"):
        gcfagg.tl.cluster(rna, 3, **QUICK)
    assert rna.obs_names[rna.obs["gcfagg"].isna()].tolist() == ["cell4"]
    assert ari(rna.obs["cell_type"].drop("cell4"), rna.obs["gcfagg"].dropna()) == 1


@pytest.mark.parametrize("name", ["hto", "hashtags", "Multiplexing Capture"])
def test_hashtags_are_a_modality_only_when_named(rna, prot, name):
    tags = anndata.AnnData(500 * np.eye(2, dtype="f4")[np.arange(90) % 2], rna.obs[[]])
    prot.var_names = [*prot.var_names[:5], "Hashtag1_TotalSeqB"]
    mdata = MuData({"rna": rna, "prot": prot, name: tags})
    with pytest.warns(UserWarning, match=f"bookkeeping: Hashtag1_TotalSeqB, {name}"):
        gcfagg.tl.cluster(mdata, 3, **QUICK)
    assert list(mdata.obsm["gcfagg_view_weights"]) == ["rna", "prot"]
    assert ari(rna.obs["cell_type"], mdata.obs["gcfagg"]) == 1
    gcfagg.tl.cluster(mdata, 3, views=["prot", name], keep_columns="Hashtag1_TotalSeqB", **QUICK)
    assert list(mdata.obsm["gcfagg_view_weights"]) == ["prot", name]


def test_a_modality_without_a_matrix_is_passed_over(tmp_path, rna, prot):
    receptors = anndata.AnnData(obs=pd.DataFrame(index=["cell1", "stranger"]))
    mdata = MuData({"airr": receptors, "rna": rna, "prot": prot})
    mdata.write(tmp_path / "cells.h5mu")
    gcfagg.tl.cluster(mdata, 3, views=["rna", "prot"], **QUICK)
    assert mdata.obs_names[mdata.obs["gcfagg"].isna()].tolist() == ["stranger"]
    data = load(tmp_path / "cells.h5mu")
    assert (len(data), data.view_names) == (90, ["rna", "prot"])
    assert "Not used, as it has no X: airr." in data.notes
    with pytest.raises(DataError, match="no X: airr"):
        gcfagg.tl.cluster(mdata, views="airr")


@pytest.mark.parametrize("lost", ["X/indptr", "X", "obs/_index", "var"])
def test_a_damaged_modality_blocks_only_those_who_want_it(tmp_path, rna, prot, lost):
    prot.layers["counts"] = prot.X
    MuData({"prot": prot, "rna": rna}).write(path := tmp_path / "cells.h5mu")
    with h5py.File(path, "r+") as file:
        del file[f"mod/prot/{lost}"]
    data = load(path, views="rna", batch="donor")
    assert (data.views[0] != rna.X).nnz == 0
    assert_array_equal(data.batch, rna.obs["donor"])
    with pytest.raises(DataError, match=r"damaged|has no X"):
        load(path)


def test_barcodes_that_coincide_are_not_one_cell(tmp_path, rna, prot):
    barcodes = ["".join(row) for row in np.random.default_rng(0).choice(list("ACGT"), (178, 16))]
    rna.obs_names, prot.obs_names = barcodes[:90], barcodes[88:]
    (mdata := MuData({"rna": rna, "prot": prot})).write(tmp_path / "cells.h5mu")
    with pytest.raises(DataError, match=r"share only 2 of.*by chance"):
        gcfagg.tl.cluster(mdata)
    with pytest.raises(DataError, match=r"share only 2 of.*by chance"):
        load(tmp_path / "cells.h5mu")
    assert len(load(tmp_path / "cells.h5mu", views="rna")) == 90


@pytest.fixture(params=[2, 3])
def zarr_format(request):
    with anndata.settings.override(zarr_write_format=request.param):
        yield request.param


def test_zarr_stores_hold_what_files_do(tmp_path, zarr_format, rna, prot):
    rna.layers["twice"], rna.raw, prot.X = 2 * rna.X, rna[:, :7].copy(), prot.X.toarray()
    MuData({"rna": rna, "prot": prot}).write_zarr(str(tmp_path / "both.zarr"))
    (tmp_path / "each").mkdir()
    rna.write_zarr(tmp_path / "each/a.zarr")
    prot.write_zarr(tmp_path / "each/b.zarr")
    for path, names in ((tmp_path / "both.zarr", ["rna", "prot"]), (tmp_path / "each", ["a", "b"])):
        data = load(path, layer="twice", batch="donor")
        assert (data.view_names, data.column_names[1]) == (names, prot.var_names.tolist())
        assert data.sample_ids.tolist() == rna.obs_names.tolist()
        assert_array_equal(data.views[0].toarray(), 2 * rna.X.toarray())
        assert_array_equal(data.views[1], prot.X)
        assert_array_equal(data.labels, rna.obs["cell_type"])
        assert load(path, layer="raw").widths == [7, 6]


def test_a_zarr_store_on_the_command_line(tmp_path, monkeypatch, rna):
    monkeypatch.chdir(tmp_path)
    rna.write_zarr("rna.zarr")
    command = "fit rna.zarr -k 3 --out run --no-report --set steps=10 -q --annotate out.h5mu"
    assert main(command.split()) == 0
    assert ari(rna.obs["cell_type"], read_h5mu("out.h5mu").obs["gcfagg"]) == 1
    assert main(["predict", "run", "rna.zarr", "--out", "again.csv"]) == 0


def change_array(folder: Path, zarr_format, **changes):
    path = folder / (".zarray" if zarr_format == 2 else "zarr.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_zarr_array_is_counted_before_it_is_unpacked(tmp_path, zarr_format, prot):
    prot.layers["huge"] = prot.X.toarray()
    prot.write_zarr(path := tmp_path / "cells.zarr")
    change_array(path / "layers/huge", zarr_format, shape=[10**6, 10**6])
    assert load(path, max_bytes="1M").widths == [6]
    with pytest.raises(DataError, match="too large"):
        load(path, layer="huge")


def test_a_zarr_store_is_never_unpickled(tmp_path, prot):
    with anndata.settings.override(zarr_write_format=2):
        prot.write_zarr(path := tmp_path / "cells.zarr")
    change_array(path / "X/data", 2, filters=[{"id": "delta", "dtype": "<f4"}])
    with pytest.raises(DataError, match="codec 'delta', which is not opened"):
        load(path)
    change_array(path / "X/data", 2, dtype="|O", fill_value=None, filters=[{"id": "pickle"}])
    with pytest.raises(DataError, match="pickle"):
        load(path)
