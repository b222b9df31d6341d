import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gcfagg.metrics import ari

KINDS = np.arange(60) % 3


@pytest.fixture
def birds():
    values = np.random.default_rng(0).normal(size=(60, 4)) + 8 * np.eye(3, 4)[KINDS]
    table = pd.DataFrame(values, columns=["bill", "wing", "tail", "mass"])
    return table.assign(species=np.array(["Adelie", "Gentoo", "King"])[KINDS])


def test_one_table_from_fit_to_compare(gcfagg, tmp_path, birds):
    path, run = tmp_path / "birds.csv", tmp_path / "run"
    birds.to_csv(path, index=False)
    assert "60 samples, 1 view\n" in gcfagg("inspect", path).out
    result = gcfagg("fit", path, "-k", 3, "--out", run, "--set", "steps=10")
    assert result.status == 0, result.err
    assert json.loads((run / "run.json").read_text())["scores"]["ACC"] == 1
    assert "wing" in (run / "report.html").read_text("utf-8")
    birds.iloc[:2, 3::-1].to_csv(tmp_path / "new.csv", index=False)
    assert gcfagg("predict", run, tmp_path / "new.csv", "--out", tmp_path / "found.csv").status == 0
    assert_array_equal(
        pd.read_csv(tmp_path / "found.csv").cluster, pd.read_csv(run / "labels.csv").cluster[:2]
    )
    result = gcfagg("compare", path, "--seeds", 1, "--set", "steps=5", "--out", tmp_path / "compared")
    assert result.status == 0, result.err
    assert pd.read_csv(tmp_path / "compared/comparison.csv").set_index("method").ACC_mean["gcfagg"] == 1


@pytest.mark.parametrize("with_ids", [True, False])
def test_every_output_has_a_line_for_a_blank_row(gcfagg, fit, tmp_path, birds, with_ids):
    path, run, book = tmp_path / "birds.csv", tmp_path / "run", tmp_path / "birds.xlsx"
    birds.iloc[7] = np.nan
    ids = [f"b{row}" if with_ids else str(row) for row in range(60)]
    birds.set_axis(pd.Index(ids, name="id")).to_csv(path, index=with_ids)
    result = fit(path, run, "-k", "2-3", "--annotate", book)
    assert result.status == 0, result.err
    assert f"(1 of 60 rows): {repr('b7') if with_ids else 'row 7'}" in result.out
    labels = pd.read_csv(run / "labels.csv", dtype={"id": str})
    assert labels.id.tolist() == ids
    assert (labels.cluster[7], labels.views_present[7]) == (-1, 0)
    assert ari(np.delete(KINDS, 7), labels.cluster.drop(7)) == 1
    assert_array_equal(pd.read_csv(run / "candidates.csv").k3, labels.cluster)
    assert_array_equal(np.flatnonzero(np.isnan(np.load(run / "embedding.npy")[:, 0])), [7])
    lines = list(openpyxl.load_workbook(book)["Samples"].values)[1:]
    assert [line[:2] for line in lines] == list(zip(ids, labels.cluster, strict=True))
    assert gcfagg("predict", run, path, "--out", tmp_path / "again").status == 0
    assert_array_equal(pd.read_csv(tmp_path / "again/labels.csv").cluster, labels.cluster)
    assert len(np.load(tmp_path / "again/embedding.npy")) == 60
