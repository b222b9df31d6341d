import csv
import io
import json
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.io
import torch

import gcfagg as package
import gcfagg_ext
from gcfagg import datasets, metrics
from gcfagg._cli import main
from gcfagg._cli.fit import choose_estimator


def read_labels(folder):
    return pd.read_csv(folder / "labels.csv", dtype={"id": str})


def read_summary(folder):
    return json.loads((folder / "run.json").read_text(), parse_constant=pytest.fail)


def test_mnist_usps_is_clustered_on_the_native_kernels(gcfagg, data_folder, tmp_path):
    path = data_folder / "MNIST_USPS.mat"
    result = gcfagg("fit", path, "-k", 10, "--out", tmp_path, "--backend", "native", "--no-report")
    assert result.status == 0, result.err
    table, labels = read_labels(tmp_path), scipy.io.loadmat(path)["Y"].ravel()
    assert metrics.accuracy(labels, table.cluster) >= 0.98
    wrong = labels != pd.Series(labels).groupby(table.cluster).transform(lambda group: group.mode()[0])
    doubtful = table.confidence < 1  # a fixed tenth could be filled by one less stable cluster
    assert wrong[doubtful].mean() > 3 * wrong[~doubtful].mean()


def test_the_files_agree_with_each_other(finished, tables):
    names = sorted(path.name for path in finished.folder.iterdir())
    assert names == [
        *("candidates.csv", "clusters.csv", "embedding.npy", "explanation.csv", "labels.csv"),
        *("model.safetensors", "report.html", "run.json"),
    ]
    table, data = read_labels(finished.folder), package.load(tables)
    model = package.GCFAgg.load(finished.folder / "model.safetensors")
    assert list(table) == ["id", "cluster", "confidence", "views_present", "novelty"]
    assert table.id.tolist() == [f"{number:03}" for number in range(60)]
    assert table.cluster.tolist() == model.predict(data).tolist()
    assert table.views_present.tolist() == [2] * 60
    np.testing.assert_allclose(table.confidence, model.predict_proba(data).max(axis=1), atol=1e-5)
    np.testing.assert_allclose(np.load(finished.folder / "embedding.npy"), model.transform(data), atol=1e-5)


def test_the_summary_holds_settings_versions_and_scores(finished, tables):
    summary = read_summary(finished.folder)
    assert (summary["format"], summary["format_version"], summary["estimator"]) == ("gcfagg-run", 1, "GCFAgg")
    assert summary["settings"]["steps"] == 30
    assert summary["versions"]["torch"].partition("+")[0] == torch.__version__.partition("+")[0]
    assert summary["scores"] == metrics.scores(
        package.load(tables).labels, read_labels(finished.folder).cluster
    )
    assert summary["data"]["views"][1].items() > {"name": "lipids", "n_columns": 6, "n_missing": 0}.items()
    assert summary["clusters"]["sizes"] == np.bincount(read_labels(finished.folder).cluster).tolist()


def test_a_range_shows_its_evidence_everywhere(finished):
    candidates = read_summary(finished.folder)["clusters"]["choice"]["candidates"]
    assert [candidate["n_clusters"] for candidate in candidates] == [2, 3, 4, 5]
    assert all(f"{candidate['score']:.4f}" in finished.out for candidate in candidates)
    assert "Chose 3 clusters" in finished.out
    assert "end of the range" not in finished.out
    assert "<h2>Number of clusters" in (finished.folder / "report.html").read_text(encoding="utf-8")


def test_a_choice_at_the_end_of_the_range_is_pointed_out(fit, tables, tmp_path):
    assert "end of the range" in fit(tables, tmp_path, "-k", "2-3").out


def test_ids_come_back_unchanged_and_formulas_stay_text(fit, write_tables, tmp_path):
    plain = ["007", "7", "1e5", "-3", "+1.50", "é中", 'say "a,b"', "a;=1+1", "two\nlines"]
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)"]
    result = fit(write_tables(tmp_path / "tables", ids=plain + formulas), tmp_path / "run")
    assert result.status == 0, result.err
    with (tmp_path / "run" / "labels.csv").open(encoding="utf-8", newline="") as file:
        assert [row["id"] for row in csv.DictReader(file)] == plain + [f"'{text}" for text in formulas]
        file.seek(0)
        assert '\n"a;=1+1",' in file.read()


def test_options_reach_the_estimator(fit, tables, tmp_path):
    result = fit(
        tables, tmp_path, "--seed", 7, "--batch-size", "all", "--scaling", "none", "--labels", "label", "-q"
    )
    summary = read_summary(tmp_path)
    assert (result.status, result.out, result.err) == (0, "", "")
    assert summary["training"]["seed"] == 7
    assert (summary["settings"]["batch_size"], summary["parameters"]["scaling"]) == (None, "none")
    assert summary["data"]["options"] == {"labels": "label"}


@pytest.mark.parametrize(("text", "weights"), [("2, 0.5", [2, 0.5]), ("Equal", "equal")])
def test_view_weights_reach_the_estimator(fit, tables, tmp_path, text, weights):
    assert fit(tables, tmp_path, "--view-weights", text).status == 0
    assert read_summary(tmp_path)["parameters"]["view_weights"] == weights


def test_empty_cells_are_filled_only_on_request(fit, tmp_path):
    (first, second), _ = datasets.make_views(30, random_state=0)
    first[3, 4] = np.nan
    np.savez(tmp_path / "data.npz", first=first, second=second)
    assert "--fill-nan" in fit(tmp_path / "data.npz", tmp_path / "run").err
    assert "filled with estimates: 1." in fit(tmp_path / "data.npz", tmp_path / "run", "--fill-nan").out
    assert read_summary(tmp_path / "run")["scores"] is None


def test_the_estimator_is_chosen_by_the_data(tables, incomplete):
    assert choose_estimator(package.load(tables), "auto")[0] == "GCFAgg"
    assert choose_estimator(package.load(tables), "dsimvc")[0] == "DSIMVC"
    name, reason = choose_estimator(package.load(incomplete), "auto")
    assert (name, reason) == ("DSIMVCPlusPlus", "Using DSIMVCPlusPlus, since 5 samples have a missing view.")


def test_gcfagg_is_refused_when_views_are_missing(fit, incomplete, tmp_path):
    result = fit(incomplete, tmp_path / "run", "--method", "gcfagg")
    assert result.status == 1
    assert "5 samples lack a view" in result.err
    assert "DSIMVCPlusPlus" in result.err


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["-k", 61], "more clusters than samples"),
        (["--set", "stepz=1"], "stepz"),
        (["--views", "genez"], "genez"),
        (["--device", "abacus"], "abacus"),
        (["--seed", -1], "-1"),
        (["--set", "learning_rate=1e30"], "not finite"),
    ],
)
def test_an_error_is_a_message_and_leaves_no_results(fit, tables, tmp_path, more, message):
    result = fit(tables, tmp_path, *more)
    assert result.status == 1
    assert result.err.splitlines()[-1].startswith("gcfagg: error: ")
    assert message in result.err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("contents", [None, b"", b"MATLAB 5.0 MAT-file, cut off"])
def test_an_unreadable_file_is_named(fit, tmp_path, contents):
    if contents is not None:
        (tmp_path / "data.mat").write_bytes(contents)
    result = fit(tmp_path / "data.mat", tmp_path / "run")
    assert result.status == 1
    assert "data.mat" in result.err
    assert not (tmp_path / "run").exists()


def test_the_native_backend_without_kernels_is_a_message(fit, tables, tmp_path, monkeypatch):
    monkeypatch.setattr("gcfagg_ext._cpu.obstacle", lambda *_: "no kernels were built")
    result = fit(tables, tmp_path, "--backend", "native", "--device", "cpu")
    assert result.status == 1
    assert "no kernels were built" in result.err


def test_the_traceback_is_there_on_request(fit, tmp_path):
    with pytest.raises(FileNotFoundError):
        fit(tmp_path / "absent.mat", tmp_path / "run", "--traceback")


def test_the_progress_bar_shows_only_in_a_terminal(finished, tables, tmp_path, capsys, monkeypatch):
    assert "step" not in finished.err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    main(["fit", str(tables), "-k", "3", "--out", str(tmp_path), "--set", "steps=10", "--no-report"])
    assert "[00:00<" in capsys.readouterr().err


def test_the_demo_prints_four_scores_and_writes_nothing(gcfagg, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = gcfagg("demo", "--set", "steps=30")
    words = result.out.splitlines()[-1].split()
    assert words[::2] == ["ACC", "NMI", "PUR", "ARI"]
    assert float(words[1]) > 0.5
    assert list(tmp_path.iterdir()) == []


def test_inspect_prints_what_was_found(gcfagg, tables):
    result = gcfagg("inspect", tables / "genes.csv", tables / "lipids.csv")
    assert result.status == 0
    assert all(word in result.out for word in ["genes", "lipids", "60", "label"])


def test_a_name_that_the_console_cannot_show_is_escaped(tmp_path, monkeypatch):
    np.savez(tmp_path / "data.npz", **{"基": np.eye(9, 3), "other": np.eye(9, 4)})
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    assert main(["inspect", str(tmp_path / "data.npz")]) == 0
    assert rb"\u57fa" in sys.stdout.buffer.getvalue()


def test_info_prints_versions_and_every_fact_about_the_kernels(gcfagg):
    out = gcfagg("info").out
    assert package.__version__ in out
    assert all(f"{value}\n" in out for value in gcfagg_ext.info().values())
