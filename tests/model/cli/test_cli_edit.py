"""`gcfagg edit`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gcfagg as package

SAVED = Path(__file__).parent / "saved"


@pytest.fixture(scope="module")
def edit(gcfagg):
    return lambda run, out, *more: gcfagg("edit", run, "--out", out, "--no-report", *more)


@pytest.fixture
def run(fit, tables, tmp_path):
    """With its own copy of the data."""
    data = shutil.copytree(tables, tmp_path / "data")
    assert fit(data, tmp_path / "run", "-k", 4, "--describe", "gene7").status == 0
    return tmp_path / "run"


def clusters(folder):
    return pd.read_csv(folder / "labels.csv").cluster.to_numpy()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_edits_reach_every_table_the_report_and_predict(gcfagg, finished, tables, tmp_path):
    options = ["-k", 5, "--merge", "1,2", "--split", 1, "--name", "0==Loyal <b>", "--name", "4=Last"]
    more = ["--describe", "label", "--annotate", tmp_path / "all.xlsx"]
    before, result = (
        contents(finished.folder),
        gcfagg("edit", finished.folder, "--out", tmp_path, *options, *more),
    )
    assert result.status == 0, result.err
    assert "New numbers: 1 + 2 -> 1 and 4; 3 -> 2; 4 -> 3." in result.out
    model = package.GCFAgg.load(finished.folder / "model.safetensors").recut(5).merge([1, 2]).split(1)
    np.testing.assert_array_equal(clusters(tmp_path), model.predict(package.load(tables)))
    assert gcfagg("predict", tmp_path, tables).out == (tmp_path / "labels.csv").read_text()
    for name in ("labels.csv", "clusters.csv", "outcomes.csv"):
        assert {"'=Loyal <b>", "Last"} <= set(pd.read_csv(tmp_path / name)["name"])
    assert set(pd.read_csv(tmp_path / "explanation.csv").cluster) == set(range(5))
    assert "=Loyal <b>" in set(pd.read_excel(tmp_path / "all.xlsx", "Samples").cluster_name)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("=Loyal &lt;b&gt;", "From level to level", "label = kind 0"))
    assert contents(finished.folder) == before


def test_a_level_is_the_one_in_candidates(edit, finished, tmp_path):
    assert edit(finished.folder, tmp_path, "-k", 4).status == 0
    np.testing.assert_array_equal(clusters(tmp_path), pd.read_csv(finished.folder / "candidates.csv").k4)


def test_edits_add_up_in_place_but_only_with_overwrite(edit, run):
    before = contents(run)
    assert "--overwrite" in edit(run, run, "--name", "0=A").err
    assert contents(run) == before
    assert edit(run, run, "--overwrite", "--name", "0=A", "--name", "3=B").status == 0
    assert edit(run, run, "--overwrite", "--merge", "A,B").status == 0
    summary = json.loads((run / "run.json").read_text())
    assert summary["clusters"]["names"] == ["A + B", "1", "2"]
    assert summary["edits"] == ["--name 0=A --name 3=B", "--merge A,B"]
    assert set(contents(run)) == set(before)
    assert contents(run)["embedding.npy"] == before["embedding.npy"]


@pytest.mark.parametrize("fate", ["gone", "changed"])
def test_without_the_data_the_clusters_are_the_same(edit, run, tmp_path, fate):
    options = ["--merge", "0,1", "--split", 2, "--name", "3=Last"]
    assert edit(run, tmp_path / "with", *options).status == 0
    moved = shutil.copytree(tmp_path / "data", tmp_path / "moved")
    if fate == "gone":
        shutil.rmtree(tmp_path / "data")
    else:
        lipids = pd.read_csv(moved / "lipids.csv", dtype={"id": str})
        lipids.assign(lipid0=lipids.lipid0[::-1].to_numpy()).to_csv(tmp_path / "data/lipids.csv", index=False)
    result = edit(run, tmp_path / "without", *options)
    assert result.status == 0
    assert "left out: explanation.csv, outcomes.csv" in result.err
    assert contents(tmp_path / "without")["labels.csv"] == contents(tmp_path / "with")["labels.csv"]
    assert edit(tmp_path / "without", tmp_path / "again", "--data", moved).status == 0
    for name in ("clusters.csv", "explanation.csv", "outcomes.csv"):
        assert contents(tmp_path / "again")[name] == contents(tmp_path / "with")[name]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--merge", "1,9"], "There is no cluster 9"),
        (["--name", "0=A", "--name", "1=A"], "Two clusters would be called 'A'"),
        (["--merge", "0,1", "--name", "0=A", "--name", "1=B"], "gives both"),
        (["--describe", "gene1"], "shaped these clusters"),
        (["-k", 500], "too few for 500 clusters"),
    ],
)
def test_a_bad_edit_is_named_and_writes_nothing(edit, finished, tmp_path, options, message):
    assert message in edit(finished.folder, tmp_path / "new", *options).err
    assert not (tmp_path / "new").exists()


def test_a_table_that_was_sorted_by_hand_is_refused(edit, run, tmp_path):
    pd.read_csv(run / "labels.csv").sort_values("cluster").to_csv(run / "labels.csv", index=False)
    assert "do not agree" in edit(run, tmp_path / "new", "--name", "0=A").err


@pytest.mark.parametrize("name", ["run-format1", "run-format2"])
def test_a_released_run_merges_and_renames_but_needs_a_refit_for_levels(gcfagg, edit, tmp_path, name):
    old, data = SAVED / name, SAVED / name / "data"
    result = gcfagg("edit", old, "--out", tmp_path, "--merge", "0,2", "--name", "1=B", "--data", data)
    assert result.status == 0, result.err
    np.testing.assert_array_equal(clusters(tmp_path), clusters(old) % 2)
    assert gcfagg("predict", tmp_path, data).out == (tmp_path / "labels.csv").read_text()
    assert "--merge 0,2" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert edit(old, tmp_path / "alone", "--merge", "0,2").status == 0
    np.testing.assert_array_equal(clusters(tmp_path / "alone"), clusters(tmp_path))
    for options in (["-k", 2], ["--split", 0]):
        assert "refit" in edit(old, tmp_path / "new", *options).err.lower()
