"""Models that earlier releases fitted from files, with what those releases predicted. Never made again."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gcfagg as package

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize("path", sorted(SAVED.glob("*/model.safetensors")), ids=lambda path: path.parent.name)
def test_a_released_model_predicts_the_same_from_the_same_files(gcfagg, path, tmp_path):
    package.GCFAgg.load(path).save(tmp_path / "again")
    expected = pd.read_csv(path.with_name("labels.csv"))[["id", "cluster"]]
    for model in (path, tmp_path / "again"):
        result = gcfagg("predict", model, path.parent / "data", "--out", tmp_path / "new", "--overwrite")
        assert result.status == 0, result.err
        embedding = np.load(tmp_path / "new/embedding.npy")
        np.testing.assert_allclose(embedding, np.load(path.with_name("embedding.npy")), atol=1e-5)
        assert pd.read_csv(tmp_path / "new/labels.csv")[["id", "cluster"]].equals(expected)


@pytest.mark.parametrize("name", ["german-format2", "workbook-format2", "tables-format1"])
def test_a_released_model_has_a_schema_for_load(name):
    model = package.GCFAgg.load(SAVED / name / "model.safetensors")
    data = package.load(SAVED / name / "data", schema=model.schema_)
    np.testing.assert_allclose(model.transform(data), np.load(SAVED / name / "embedding.npy"), atol=1e-5)


def test_a_released_model_gets_a_workbooks_percentages_as_shares_without_its_schema():
    saved = SAVED / "percentages-format2"
    data = package.load(saved / "data")
    assert data.views[0][:, 0].min() > 1
    model = package.GCFAgg.load(saved / "model.safetensors")
    np.testing.assert_allclose(model.transform(data), np.load(saved / "embedding.npy"), atol=1e-5)


def test_a_released_run_resumes(gcfagg, tmp_path):
    saved = SAVED / "interrupted-format2"
    shutil.copy(saved / "checkpoint.safetensors", tmp_path)
    settings = ["steps=3", "hidden_widths=[8]", "latent_width=4", "feature_width=4", "feedforward_width=4"]
    options = ["-k", 2, "--no-report", "--resume", *(word for own in settings for word in ("--set", own))]
    result = gcfagg("fit", saved / "data", "--out", tmp_path, *options)
    assert result.status == 0, result.err
    assert "Resuming" in result.out
    assert pd.read_csv(tmp_path / "labels.csv").cluster.equals(pd.read_csv(saved / "labels.csv").cluster)
