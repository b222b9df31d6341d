import anndata
import mudata
import numpy as np
import pandas as pd
import pytest

import gcfagg
from gcfagg._cli import main


def test_columns_of_obs_are_profiled_and_names_reach_the_annotated_file(rna, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rna.obs["age"] = np.where(np.arange(len(rna)) < 10, np.nan, 40 + np.arange(len(rna)))
    rna.obs["leiden"] = pd.Categorical(rna.obs.donor.astype(str))
    rna.obs["responds"] = rna.obs.cell_type == "B"
    with anndata.settings.override(allow_write_nullable_strings=True):
        rna.write("rna.h5ad")
    fit = "fit rna.h5ad -k 3 --set steps=10 --describe age leiden responds --out run --no-report"
    assert main(fit.split()) == 0
    edit = "edit run --out named --merge 1,2 --name 0=First --annotate named.h5ad --no-report"
    assert main(edit.split()) == 0
    found = pd.read_csv("named/outcomes.csv", keep_default_na=False, dtype={"value": str})
    counts = found.groupby(["column", "value"])["count"].sum().to_dict()
    assert counts == {
        ("age", ""): 80,
        **dict.fromkeys([("leiden", "0"), ("leiden", "1"), ("responds", "False"), ("responds", "True")], 90),
    }
    assert set(anndata.read_h5ad("named.h5ad").obs["gcfagg_name"]) == {"First", "1"}
    in_memory = gcfagg.GCFAgg.load("named/model.safetensors").profile(rna)
    np.testing.assert_allclose(in_memory["mean"], found["mean"])


def test_profile_finds_a_column_in_the_obs_of_any_modality(rna, prot):
    ages = 20.0 + np.arange(len(rna))
    rna.obs["age"], prot.obs["age"] = np.where(ages < 50, np.nan, ages), np.where(ages < 70, ages, np.nan)
    cells = mudata.MuData({"rna": rna, "prot": prot[::-1].copy()})
    model = gcfagg.GCFAgg(3, settings={"steps": 10}, random_state=0).fit(cells)
    for name, values in {"age": pd.Series(ages, rna.obs_names), "rna:age": rna.obs["age"]}.items():
        expected = values[cells.obs_names].groupby(model.labels_).mean()
        np.testing.assert_allclose(model.profile(cells, describe=name)["mean"], expected)
    with pytest.raises(ValueError, match="describe= names 'weight'"):
        model.profile(cells, describe="weight")


def test_an_edited_demo_can_be_annotated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["demo", "--set", "steps=1", "--out", "demo", "--no-report"]) == 0
    assert main(["edit", "demo", "--out", "edited", "--annotate", "demo.h5mu", "--no-report"]) == 0
    assert mudata.read_h5mu("demo.h5mu").obs["gcfagg"].notna().sum() == 1797
