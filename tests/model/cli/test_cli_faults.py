"""Whatever goes wrong, nothing that the user had is lost."""

import contextlib
import errno
import io
import os
import shutil
import signal
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import gcfagg as package
import gcfagg_ext
from gcfagg._cli import main
from gcfagg._estimators.placeholder import PlaceholderOf

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
LONG_RUN = ["-k", 3, "--set", "steps=120", "--batch-size", 16, "--no-report"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def wait_for(condition, child):
    deadline = time.monotonic() + 300
    while not condition():
        assert child.poll() is None, child.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.002)


@contextlib.contextmanager
def files_of_at_most(size):
    """Unlike permissions, this also binds root."""
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        with mock.patch.object(sys, "dont_write_bytecode", True):  # an import would cache half a module
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture
def earlier(finished, tmp_path):
    return shutil.copytree(finished.folder, tmp_path / "run")


@pytest.fixture
def no_training(monkeypatch):
    monkeypatch.setattr(package.GCFAgg, "fit", lambda *_, **__: pytest.fail("training began"))


@pytest.fixture(scope="module")
def noisy(write_tables, tmp_path_factory):
    """Clusters that overlap, so that any change in training changes the labels."""
    return write_tables(tmp_path_factory.mktemp("noisy") / "tables", noise=3)


@pytest.fixture(scope="module")
def unbroken(gcfagg, noisy):
    assert gcfagg("fit", noisy, *LONG_RUN, "--out", noisy.parent / "run").status == 0
    return contents(noisy.parent / "run")


@pytest.mark.parametrize("more", [[], ["--resume"]])
def test_earlier_results_are_kept_unless_asked(fit, tables, earlier, no_training, more):
    before = contents(earlier)
    result = fit(tables, earlier, *more)
    assert result.status == 1
    assert "--overwrite" in result.err
    assert contents(earlier) == before


def test_overwrite_replaces_only_our_files_and_leaves_no_stale_one(fit, tables, earlier):
    (earlier / "notes.txt").write_text("mine")
    (earlier / "checkpoint.safetensors").write_text("of another run")
    (earlier / ".model.0123abcd.partial.safetensors").write_text("left by kill -9")
    before = contents(earlier)
    assert fit(tables, earlier, "--overwrite", "-k", 2).status == 0
    after = contents(earlier)
    tables = {"labels.csv", "clusters.csv", "explanation.csv"}
    assert set(after) == {"notes.txt", *tables, "embedding.npy", "model.safetensors", "run.json"}
    assert [name for name in after if after[name] == before[name]] == ["notes.txt"]


def test_results_never_go_among_the_data(fit, tables, no_training):
    assert "is an input" in fit(tables, tables, "--overwrite").err


def test_an_annotated_file_never_replaces_one_that_is_read_from_a_folder(fit, tmp_path, no_training):
    (path := tmp_path / "data/sales.xlsx").parent.mkdir()
    pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc")).to_excel(
        path, index=False
    )
    result = fit(path.parent, tmp_path / "run", "--annotate", path, "--overwrite")
    assert "sales.xlsx is an input" in result.err


@pytest.mark.parametrize("labels", ["{}/run/labels.csv", "{}/run/labels.csv:cluster", "~/run/labels.csv"])
def test_results_never_replace_the_file_of_labels(fit, tables, earlier, no_training, monkeypatch, labels):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(earlier.parent))
    (earlier / "labels.csv").write_text("id,cluster\n" + "".join(f"{i:03},{i % 3}\n" for i in range(60)))
    result = fit(tables, earlier, "--overwrite", "--labels", labels.format(earlier.parent))
    assert "labels.csv is an input" in result.err


@pytest.mark.parametrize("out", ["file", "file/run"])
def test_a_folder_that_cannot_be_made_is_found_before_training(fit, tables, tmp_path, no_training, out):
    (tmp_path / "file").touch()
    result = fit(tables, tmp_path / out)
    assert result.status == 1
    assert f"cannot write to the folder {tmp_path / out}" in result.err


@posix_only
def test_a_folder_that_takes_no_bytes_is_found_before_training(fit, tables, tmp_path, no_training):
    with files_of_at_most(0):
        result = fit(tables, tmp_path)
    assert "cannot write to the folder" in result.err


@posix_only
@pytest.mark.parametrize("name", ["labels.csv", "embedding.npy"])
def test_a_lack_of_room_is_found_before_training(fit, tables, earlier, no_training, name):
    (earlier / "checkpoint.safetensors").write_text("of an interrupted run")
    before = contents(earlier)
    with files_of_at_most(len(before[name]) // 2):
        result = fit(tables, earlier, "--overwrite")
    assert result.err.endswith(f"gcfagg: error: {earlier / name}: File too large\n")
    assert contents(earlier) == before


@pytest.mark.parametrize(
    ("library", "name"),
    [
        ("csv.writer", "labels.csv"),
        ("numpy.save", "embedding.npy"),
        ("json.dumps", "run.json"),
        ("jinja2.Template.render", "report.html"),
        ("openpyxl.Workbook.create_sheet", "data.xlsx"),
    ],
)
def test_any_fault_of_a_writer_is_found_before_training(gcfagg, tables, tmp_path, no_training, library, name):
    with mock.patch(library, side_effect=AttributeError("gone in this version")):
        result = gcfagg("fit", tables, "--out", tmp_path, "--annotate", tmp_path / "data.xlsx")
    assert result.status == 1
    assert f"{tmp_path / name} cannot be written (AttributeError: gone in this version)" in result.err
    assert contents(tmp_path) == {}


def test_data_that_cannot_be_fitted_is_not_blamed_on_an_output(fit, tmp_path):
    values = np.random.default_rng(0).normal(size=(30, 4))
    np.savez(tmp_path / "data.npz", full=values, empty=values * np.nan)
    assert "No sample has the view 'empty'" in fit(tmp_path / "data.npz", tmp_path / "run").err


def test_a_name_too_long_for_its_temporary_file_is_found_before_training(fit, tables, tmp_path, no_training):
    path = tmp_path / f"{'x' * 240}.xlsx"
    result = fit(tables, tmp_path, "--annotate", path)
    assert (result.status, str(path) in result.err, contents(tmp_path)) == (1, True, {})


@pytest.mark.parametrize("command", ["fit", "predict"])
def test_a_file_that_cannot_be_replaced_is_found_before_the_work(
    gcfagg, finished, tables, earlier, no_training, monkeypatch, command
):
    """As on Windows, while a spreadsheet has it open."""

    def unless_open(move):
        def guarded(*paths):
            if str(earlier / "labels.csv") in map(str, paths):
                raise PermissionError(errno.EACCES, "in use", str(earlier / "labels.csv"))
            move(*paths)

        return guarded

    before, model = contents(earlier), [finished.folder] if command == "predict" else []
    monkeypatch.setattr(package.GCFAgg, "assign", lambda *_, **__: pytest.fail("predicting began"))
    monkeypatch.setattr(os, "replace", unless_open(os.replace))
    monkeypatch.setattr(Path, "rename", unless_open(Path.rename))
    result = gcfagg(command, *model, tables, "--out", earlier, "--overwrite")
    assert result.err.endswith("labels.csv: in use\n")
    assert contents(earlier) == before


@pytest.mark.parametrize("name", ["comparison.tex", "runs.jsonl"])
def test_compare_finds_a_blocked_file_before_its_first_run(gcfagg, tables, tmp_path, no_training, name):
    (tmp_path / name).mkdir()
    result = gcfagg("compare", tables, "--methods", "gcfagg", "--out", tmp_path)
    assert (result.status, name in result.err) == (1, True)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_compare_leaves_no_folder_if_it_refuses_its_options(gcfagg, tables, tmp_path):
    assert "no method" in gcfagg("compare", tables, "--methods", "magic", "--out", tmp_path / "a" / "b").err
    assert contents(tmp_path) == {}


@pytest.mark.filterwarnings("ignore:Only . of the 3 clusters")
@pytest.mark.parametrize("clustering", ["graph", "kmeans", "assignments"])
def test_the_rehearsal_asks_for_the_room_that_the_embedding_takes(tables, clustering):
    data, settings = package.load(tables), {"steps": 1, "clustering": clustering}
    model = package.DSIMVCPlusPlus(3, settings=settings, random_state=0)
    assert PlaceholderOf(model, data, len(data)).embedding_.nbytes == model.fit(data).embedding_.nbytes


def test_a_full_disk_keeps_the_earlier_results_and_the_training(fit, tables, earlier, monkeypatch):
    def fill_the_disk(file, array):
        file.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def train_while_the_disk_fills(*arguments, **options):
        patch.setattr(np, "save", fill_the_disk)
        return train(*arguments, **options)

    before, train = contents(earlier), package.GCFAgg.fit
    with monkeypatch.context() as patch:
        patch.setattr(package.GCFAgg, "fit", train_while_the_disk_fills)
        result = fit(tables, earlier, "--overwrite")
    assert result.status == 1
    assert "embedding.npy: No space left" in result.err
    assert "--resume" in result.err
    after = contents(earlier)
    assert after.pop("checkpoint.safetensors")
    assert after == before
    assert "Resuming" in fit(tables, earlier, "--resume").out
    assert contents(earlier)["embedding.npy"] != before["embedding.npy"]


@posix_only
@pytest.mark.parametrize("room", ["for none", "for half", "for all but a byte"])
def test_a_full_disk_in_predict_names_the_file_and_keeps_the_earlier_ones(
    gcfagg, finished, tables, earlier, room
):
    before = contents(earlier)
    size = len(before["embedding.npy"])
    with files_of_at_most({"for none": 100, "for half": size // 2}.get(room, size - 1)):
        result = gcfagg("predict", finished.folder, tables, "--out", earlier, "--overwrite")
    assert result.status == 1
    assert result.err.endswith(f"gcfagg: error: {earlier / 'embedding.npy'}: File too large\n")
    assert contents(earlier) == before


@posix_only
def test_a_full_disk_behind_standard_output_is_named(finished, tables, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    with (tmp_path / "out.csv").open("w") as file, contextlib.redirect_stdout(file), files_of_at_most(100):
        assert main(["predict", str(finished.folder), str(tables)]) == 1
    assert sys.stderr.getvalue().endswith("gcfagg: error: standard output: File too large\n")


def test_a_second_run_into_a_folder_in_use_is_refused(gcfagg, fit, finished, tables, tmp_path, monkeypatch):
    train, others = package.GCFAgg.fit, []

    def train_while_others_start(*arguments, **options):
        monkeypatch.undo()
        others.extend(fit(tables, tmp_path, "-k", 2, *more) for more in ([], ["--overwrite"], ["--resume"]))
        others.append(gcfagg("predict", finished.folder, tables, "--out", tmp_path))
        return train(*arguments, **options)

    monkeypatch.setattr(package.GCFAgg, "fit", train_while_others_start)
    assert fit(tables, tmp_path).status == 0
    assert [(other.status, "another run is writing" in other.err) for other in others] == [(1, True)] * 4
    assert package.GCFAgg.load(tmp_path / "model.safetensors").n_clusters_ == 3


@pytest.mark.parametrize("fault", ["another seed", "damaged"])
def test_resume_with_overwrite_starts_again_if_the_checkpoint_does_not_fit(fit, tables, tmp_path, fault):
    checkpoint = tmp_path / "checkpoint.safetensors"
    package.GCFAgg(3, settings={"steps": 10}, random_state=1).fit(package.load(tables), checkpoint=checkpoint)
    if fault == "damaged":
        os.truncate(checkpoint, 500)
    before = contents(tmp_path)
    assert "--overwrite" in fit(tables, tmp_path, "--resume").err
    if fault != "damaged":  # a slip of the hand must not cost the checkpoint
        assert fit(tables, tmp_path, "--resume", "--overwrite", "--set", "stepz=1").status == 1
    assert contents(tmp_path) == before
    result = fit(tables, tmp_path, "--resume", "--overwrite")
    assert (result.status, "starting afresh" in result.out) == (0, True)
    assert package.GCFAgg.load(tmp_path / "model.safetensors").seed_ == 0


def test_resume_gives_no_leave_to_replace_an_annotated_file(fit, tables, tmp_path):
    checkpoint, mine = tmp_path / "checkpoint.safetensors", tmp_path / "mine.xlsx"
    package.GCFAgg(3, settings={"steps": 10}, random_state=0).fit(package.load(tables), checkpoint=checkpoint)
    mine.write_text("mine")
    before = contents(tmp_path)
    assert "mine.xlsx already exists" in fit(tables, tmp_path, "--resume", "--annotate", mine).err
    assert contents(tmp_path) == before


def test_resume_without_a_checkpoint_starts_afresh(fit, tables, tmp_path):
    result = fit(tables, tmp_path, "--resume")
    assert result.status == 0
    assert "starting afresh" in result.out


@posix_only
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_stopped_run_resumes_to_the_same_result(
    gcfagg, start, noisy, tables, unbroken, tmp_path, name, status
):
    command = [*LONG_RUN, "--out", tmp_path]
    child = start(
        *("gcfagg", "fit", noisy, *command, "--checkpoint-seconds", 0),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs ignore it
    )
    wait_for((tmp_path / "checkpoint.safetensors").exists, child)
    child.send_signal(getattr(signal, name))
    _, err = child.communicate()
    assert child.returncode == status
    assert "Traceback" not in err
    assert ("--resume" in err) == (name == "SIGINT")
    assert not (tmp_path / "labels.csv").exists()

    assert "interrupted run" in gcfagg("fit", noisy, *command).err
    assert "data is not the same" in gcfagg("fit", tables, *command, "--resume").err
    assert "changed from 0 to 1" in gcfagg("fit", noisy, *command, "--resume", "--seed", 1).err
    assert "Resuming" in gcfagg("fit", noisy, *command, "--resume").out
    resumed = contents(tmp_path)
    assert set(resumed) == set(unbroken)
    assert all(resumed[file] == unbroken[file] for file in ["labels.csv", "embedding.npy"])


def test_a_crashed_gpu_is_a_message_and_no_traceback(monkeypatch, capsys):
    def crash():
        raise gcfagg_ext._cuda.DeadContextError("start again")

    monkeypatch.setattr(gcfagg_ext, "info", crash)
    assert main(["info"]) == 1
    assert capsys.readouterr().err == "gcfagg: error: start again\n"
