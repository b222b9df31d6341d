"""What `fit` says of the clusters: on the screen, in tables, in the workbook and in the report."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest

import gcfagg as package

AWKWARD = ["=1+1", "@x;y", "#N/A", "<b>\x07"]


@pytest.fixture(scope="module")
def awkward(gcfagg, write_tables, tmp_path_factory):
    """A run on ids, columns and a file whose names a spreadsheet would run or refuse."""
    folder = tmp_path_factory.mktemp("awkward")
    tables = write_tables(folder / "tables", ids=[*AWKWARD, *(f"{number:03}" for number in range(26))])
    text = (tables / "lipids.csv").read_text()
    (tables / "lipids.csv").unlink()
    (tables / "=[lipids].csv").write_text(text.replace("lipid", "=lipid"))
    options = ["--set", "steps=10", "--annotate", folder / "run" / "Data.XLSX"]
    result = gcfagg("fit", tables, "-k", 3, "--out", folder / "run", *options)
    assert result.status == 0, result.err
    return folder / "run"


def test_the_explanation_is_what_explain_gives(finished, tables):
    expected = package.GCFAgg.load(finished.folder / "model.safetensors").explain(package.load(tables))
    table = pd.read_csv(finished.folder / "explanation.csv")
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, atol=1e-4)


def test_the_screen_and_the_report_name_each_cluster_and_each_preparation(finished):
    clusters, page = (
        pd.read_csv(finished.folder / "clusters.csv"),
        (finished.folder / "report.html").read_text("utf-8"),
    )
    labels, features = (pd.read_csv(finished.folder / f"{name}.csv") for name in ("labels", "explanation"))
    assert clusters["size"].tolist() == labels.groupby("cluster").size().tolist()
    for number, name in zip(clusters.cluster, clusters["name"], strict=True):
        word, feature = name.split(", ")[0].split()
        effect = features.set_index(["cluster", "feature"]).effect[number, feature]
        assert effect * {"high": 1, "low": -1}[word] > 0.9
        assert name in finished.out
        assert name in page
    assert finished.out.partition("Prepared genes: ")[2].partition(".\n")[0][1:] in page


def test_without_k_the_number_is_chosen_and_every_candidate_is_kept(gcfagg, tables, tmp_path):
    result = gcfagg("fit", tables, "--out", tmp_path, "--set", "steps=10", "--no-report")
    assert "Chose 3 clusters" in result.out
    found = json.loads((tmp_path / "run.json").read_text())["clusters"]
    candidates, labels = (
        pd.read_csv(tmp_path / name, index_col="id") for name in ("candidates.csv", "labels.csv")
    )
    assert list(candidates) == [f"k{each['n_clusters']}" for each in found["choice"]["candidates"]]
    assert candidates.k3.equals(labels.cluster)
    assert (candidates.k2.nunique(), candidates.k4.nunique()) == (2, 4)
    assert found["has_structure"]
    assert min(found["stability"]) > 0.9
    assert "Unstable" not in result.out


def test_noise_is_called_noise_everywhere(gcfagg, tmp_path):
    np.savez(tmp_path / "noise.npz", *np.random.default_rng(0).normal(size=(2, 200, 8)))
    result = gcfagg("fit", tmp_path / "noise.npz", "-k", 6, "--out", tmp_path / "run", "--set", "steps=10")
    assert "noise" in result.err
    assert "Unstable clusters" in result.out
    assert "None found" in (tmp_path / "run" / "report.html").read_text("utf-8")
    assert json.loads((tmp_path / "run" / "run.json").read_text())["clusters"]["has_structure"] is False


def test_a_warning_is_shown_once_and_kept(gcfagg, tables, tmp_path, monkeypatch):
    def warn_and_fit(*arguments, **options):
        warnings.warn("Rows 1 and 2 are odd.", stacklevel=1)
        warnings.warn("Rows 1 and 2 are odd.", stacklevel=1)
        return train(*arguments, **options)

    train = package.GCFAgg.fit
    monkeypatch.setattr(package.GCFAgg, "fit", warn_and_fit)
    result = gcfagg("fit", tables, "-k", 3, "--out", tmp_path, "--set", "steps=5", "-q")
    assert result.err == "gcfagg: warning: Rows 1 and 2 are odd.\n"
    assert all(
        "1 and 2 are odd" in (tmp_path / name).read_text("utf-8") for name in ("run.json", "report.html")
    )


def test_names_stay_text_in_the_explanation(awkward):
    table = pd.read_csv(awkward / "explanation.csv")
    assert set(table.view) == {"genes", "'=[lipids]"}
    assert "'=lipid0" in set(table.feature)


def test_the_workbook_holds_the_data_with_its_clusters_and_no_formula(awkward):
    import openpyxl

    book = openpyxl.load_workbook(awkward / "Data.XLSX")
    assert book.sheetnames == ["Clusters", "Explanation", "Samples", "=_lipids_", "genes"]
    assert {cell.data_type for sheet in book for row in sheet.iter_rows() for cell in row} == {"s", "n"}
    header, *rows = book["genes"].values
    genes = pd.DataFrame(rows, columns=header).set_index("id")
    given = pd.read_csv(awkward.parent / "tables" / "genes.csv", dtype={"id": str}, keep_default_na=False)
    ids = given.id.str.replace("\x07", "\ufffd")
    assert genes.gene3[ids].tolist() == pytest.approx(given.gene3.tolist())
    assert genes.cluster.tolist() == pd.read_csv(awkward / "labels.csv").cluster.tolist()


def test_the_workbook_keeps_categories_and_dates_as_they_were(fit, tables, tmp_path):
    genes = pd.read_csv(tables / "genes.csv", dtype={"id": str})
    given = genes[["id", "gene0"]].assign(
        plan=["=gold", "basic", None] * 20, since=pd.date_range("2020-02-27", periods=60)
    )
    (tmp_path / "in").mkdir()
    given[::-1].to_csv(tmp_path / "in" / "crm.csv", index=False)
    genes.to_csv(tmp_path / "in" / "genes.csv", index=False)
    assert fit(tmp_path / "in", tmp_path / "run", "--annotate", tmp_path / "out.xlsx").status == 0
    written = pd.read_excel(tmp_path / "out.xlsx", "crm", dtype={"id": str})[::-1].reset_index()
    pd.testing.assert_frame_equal(
        written[list(given)].fillna({"plan": ""}), given.fillna({"plan": ""}), check_dtype=False
    )


def test_annotate_is_refused_before_training_if_it_cannot_be_written(fit, tables, tmp_path, monkeypatch):
    monkeypatch.setattr(package.GCFAgg, "fit", lambda *_, **__: pytest.fail("training began"))
    (tmp_path / "mine.xlsx").write_text("mine")
    assert "--overwrite" in fit(tables, tmp_path / "run", "--annotate", tmp_path / "mine.xlsx").err
    assert ".xlsx" in fit(tables, tmp_path / "run", "--annotate", tmp_path / "mine.pdf").err
    monkeypatch.setattr("gcfagg._cli.workbook._MOST_ROWS", 59)
    assert "59 samples" in fit(tables, tmp_path / "run", "--annotate", tmp_path / "new.xlsx").err
    assert (tmp_path / "mine.xlsx").read_text() == "mine"
