import io
import os
import shutil

import numpy as np
import pandas as pd
import pytest

import gcfagg as package


def read_table(source):
    return pd.read_csv(source, dtype={"id": str}, index_col="id")


@pytest.fixture
def new_tables(tables, tmp_path):
    """Ten of the samples, in files of other names, with the views and the columns in another order."""
    for old, new in [("lipids", "a"), ("genes", "b")]:
        read_table(tables / f"{old}.csv").sort_index().iloc[20:30, ::-1].to_csv(tmp_path / f"{new}.csv")
    return [tmp_path / "a.csv", tmp_path / "b.csv"]


def test_views_and_columns_are_matched_by_name(gcfagg, finished, new_tables):
    result = gcfagg("predict", finished.folder / "model.safetensors", *new_tables, "--labels", "label")
    assert result.status == 0, result.err
    expected = read_table(finished.folder / "labels.csv")[20:30]
    pd.testing.assert_frame_equal(read_table(io.StringIO(result.out)), expected, atol=1e-4)
    assert "ACC 1.0000" in result.err


def test_a_renamed_column_is_refused(gcfagg, finished, tables, tmp_path):
    lipids = tmp_path / "lipids.csv"
    lipids.write_text((tables / "lipids.csv").read_text().replace("lipid3", "other"))
    result = gcfagg("predict", finished.folder, tables / "genes.csv", lipids)
    assert (result.status, result.out) == (1, "")
    assert "lipid3" in result.err


def test_out_is_a_folder_or_a_csv_file(gcfagg, finished, tables, tmp_path):
    for out in ["folder", "file.CSV"]:
        assert gcfagg("predict", finished.folder, tables, "--out", tmp_path / out).out == ""
    assert (tmp_path / "folder" / "labels.csv").read_text() == (tmp_path / "file.CSV").read_text()
    assert read_table(tmp_path / "file.CSV").cluster.equals(
        read_table(finished.folder / "labels.csv").cluster
    )
    embeddings = [np.load(folder / "embedding.npy") for folder in (tmp_path / "folder", finished.folder)]
    np.testing.assert_allclose(*embeddings, atol=1e-5)


def test_earlier_results_and_inputs_are_kept(gcfagg, finished, new_tables, tmp_path):
    (tmp_path / "old.csv").write_text("old")
    command = ["predict", finished.folder, *new_tables, "--out"]
    assert "--overwrite" in gcfagg(*command, tmp_path / "old.csv").err
    assert (tmp_path / "old.csv").read_text() == "old"
    assert gcfagg(*command, tmp_path / "old.csv", "--overwrite").status == 0
    assert len(read_table(tmp_path / "old.csv")) == 10
    assert "is an input" in gcfagg(*command, new_tables[0], "--overwrite").err


def test_a_damaged_or_absent_model_is_named(gcfagg, finished, tables, tmp_path):
    assert "model.safetensors: No such file" in gcfagg("predict", tmp_path, tables).err
    os.truncate(shutil.copy(finished.folder / "model.safetensors", tmp_path), 5000)
    result = gcfagg("predict", tmp_path, tables)
    assert result.status == 1
    assert "damaged" in result.err


def test_an_absurd_row_is_named(gcfagg, finished, new_tables):
    table = read_table(new_tables[0])
    table.loc["025"] *= 1000
    table.to_csv(new_tables[0])
    result = gcfagg("predict", finished.folder, *new_tables)
    assert read_table(io.StringIO(result.out)).query("novelty > 1").index.tolist() == ["025"]
    assert "1 of 10. The strangest: 025." in result.err


@pytest.fixture(scope="module")
def particular(fit, tables, tmp_path_factory):
    """A run that needed reading options, and whose classes are numbers in a column of any name."""
    folder = tmp_path_factory.mktemp("particular")
    (folder / "tables").mkdir()
    for name in ("genes", "lipids"):
        table = read_table(tables / f"{name}.csv").rename(columns={"gene0": "gène"})
        if "label" in table:
            table["diet"] = table.pop("label").str[-1].astype(int)
        table.to_csv(folder / "tables" / f"{name}.csv", encoding="cp1252")
    options = ["--encoding", "cp1252", "--ignore-columns", "gene1,lipid2", "--labels", "diet"]
    assert fit(folder / "tables", folder / "run", *options, "--views", "lipids", "genes").status == 0
    return folder


def test_the_model_remembers_how_to_read(gcfagg, particular, tmp_path):
    model = shutil.copy(particular / "run" / "model.safetensors", tmp_path)
    result = gcfagg("predict", model, particular / "tables")
    assert result.status == 0, result.err
    assert "--encoding cp1252" in result.err
    assert read_table(io.StringIO(result.out)).cluster.equals(
        read_table(particular / "run/labels.csv").cluster
    )


@pytest.mark.parametrize(
    ("dropped", "encoding"),
    [
        ([], "cp1252"),
        (["diet", "gene1"], "cp1252"),
        (["diet", "gene1", "lipid2"], "utf-8"),
        (["diet"], "utf-8"),
    ],
)
def test_new_files_need_not_be_as_the_old_ones_were(gcfagg, particular, tmp_path, dropped, encoding):
    for old, new in [("lipids", "a"), ("genes", "b")]:
        table = pd.read_csv(particular / "tables" / f"{old}.csv", dtype={"id": str}, encoding="cp1252")
        table.drop(columns=dropped, errors="ignore").to_csv(
            tmp_path / f"{new}.csv", index=False, encoding=encoding
        )
    result = gcfagg("predict", particular / "run", tmp_path)
    assert result.status == 0, result.err
    assert read_table(io.StringIO(result.out)).cluster.equals(
        read_table(particular / "run/labels.csv").cluster
    )


def test_a_model_fitted_in_python_remembers_too_and_applies_the_mask(gcfagg, tmp_path):
    (first, second), _ = package.datasets.make_views(40, random_state=0)
    taken = package.datasets.make_mask(40, 2, 0.25, random_state=0)
    np.savez(tmp_path / "old.npz", first=first, second=second, other=first[:, :5], taken=taken)
    np.savez(tmp_path / "complete.npz", first=first, second=second, other=first[:, :5])
    data = package.load(tmp_path / "old.npz", views=("first", "second"), mask="taken")
    package.DSIMVCPlusPlus(3, settings={"steps": 3}).fit(data).save(tmp_path / "model")
    for name, expected in (("old.npz", taken.sum(axis=1).tolist()), ("complete.npz", [2] * 40)):
        result = gcfagg("predict", tmp_path / "model", tmp_path / name)
        assert result.status == 0, result.err
        assert read_table(io.StringIO(result.out)).views_present.tolist() == expected
