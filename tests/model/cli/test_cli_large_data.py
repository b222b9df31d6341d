"""Beyond some size the embedding is never held whole, and a sample describes the clusters."""

import errno
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import gcfagg as package
from gcfagg import datasets


@pytest.fixture
def pretend_large(monkeypatch):
    def pretend():
        for module in ("fit", "outcome", "report", "results"):
            monkeypatch.setattr(f"gcfagg._cli.{module}.LARGE", 300)
        monkeypatch.setattr("gcfagg._cli.outcome._SOME", 100)
        monkeypatch.setattr("gcfagg._cli.csv_files._PART_ROWS", 64)

    return pretend


def write_views(folder, blank=()):
    folder.mkdir()
    for name, view in zip("ab", datasets.make_views(900, 3, random_state=0)[0], strict=True):
        view[list(blank)] = np.nan
        np.save(folder / f"{name}.npy", view)
    return folder


@pytest.mark.parametrize("blank", [(), (0, *range(100, 260), 899)], ids=["whole", "blank rows"])
def test_the_files_by_sample_are_those_of_small_data(gcfagg, tmp_path, pretend_large, blank):
    command = ["fit", write_views(tmp_path / "data", blank), "-k", "2-4", "--set", "steps=10", "--out"]
    assert gcfagg(*command, tmp_path / "small", "--no-report").status == 0
    pretend_large()
    result = gcfagg(*command, tmp_path / "large")
    assert result.status == 0, result.err
    for name in ("labels.csv", "candidates.csv", "embedding.npy"):
        assert (tmp_path / "large" / name).read_bytes() == (tmp_path / "small" / name).read_bytes()
    assert gcfagg("predict", tmp_path / "large", tmp_path / "data", "--out", tmp_path / "again").status == 0
    for name in ("labels.csv", "embedding.npy"):
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "large" / name).read_bytes()
    assert not list((tmp_path / "large").glob(".*"))
    assert "random sample of about 300" in result.out
    assert "random sample of about 300" in (tmp_path / "large/report.html").read_text(encoding="utf-8")
    assert gcfagg("edit", tmp_path / "large", "--out", tmp_path / "new", "-k", 2, "--no-report").status == 0
    tried = pd.read_csv(tmp_path / "large/candidates.csv")
    assert pd.read_csv(tmp_path / "new/labels.csv").cluster.equals(tried.k2)


def test_auto_lists_only_its_best_levels(fit, tmp_path, pretend_large):
    pretend_large()
    result = fit(write_views(tmp_path / "data"), tmp_path / "run", "-k", "auto")
    tried = pd.read_csv(tmp_path / "run/candidates.csv")
    assert (tried.shape, "best 5 levels" in result.out) == ((900, 6), True)
    assert tried.k3.equals(pd.read_csv(tmp_path / "run/labels.csv").cluster)


def test_a_lack_of_room_is_found_before_training(fit, tmp_path, pretend_large, monkeypatch):
    pretend_large()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100_000))
    monkeypatch.setattr(package.GCFAgg, "fit", lambda *_, **__: pytest.fail("training began"))
    assert "the results need about" in fit(write_views(tmp_path / "data"), tmp_path / "run").err


def test_a_failure_leaves_no_embedding_behind(fit, tmp_path, pretend_large, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left")

    pretend_large()
    monkeypatch.setattr(package.GCFAgg, "save", fail)
    assert fit(write_views(tmp_path / "data"), tmp_path / "run").status == 1
    assert [path.name for path in (tmp_path / "run").iterdir()] == ["checkpoint.safetensors"]
