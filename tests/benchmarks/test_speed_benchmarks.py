"""The speed benchmarks compare like with like, and survive what a short visit to a GPU may bring."""

import itertools
import json
import re
import shutil
from unittest.mock import Mock

import baselines
import contrastive
import operations
import publish
import pytest
import streaming
import timing
import torch
import training
from pages import contrastive as contrastive_page
from pages import gpu, speed

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def _short_turns(monkeypatch):
    monkeypatch.setattr(timing, "TURN_MS", 0)
    monkeypatch.setattr(timing.gc, "collect", lambda: 0)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", operations.OPERATIONS)
def test_every_rival_agrees_with_ours(name, precision):
    functions = operations.OPERATIONS[name]
    found = operations.measure(operations.Case(name, 20, 3, 8, precision), functions, CPU, 0)
    assert (set(found["ms"]), found["absent"]) == ({*functions, "products"}, {})


def test_the_contrastive_benchmark_fills_its_tables(monkeypatch, tmp_path):
    monkeypatch.setattr(torch, "compile", lambda function, **_: function)
    monkeypatch.setattr(contrastive, "ENCODERS", {"tiny": [4, 4, 8]})
    monkeypatch.setattr(timing, "added_mib", lambda work, *_: 1.0)
    contrastive.main(f"--sizes 20 --memory-size 20 --seconds 0 --results {tmp_path / 'out.json'}".split())
    tables = contrastive_page.tables(json.loads((tmp_path / "out.json").read_text()))
    assert [tables[name].count("**") // 2 for name in ("losses", "steps")] == [4, 2]


def test_the_streaming_rivals_agree():
    works = [streaming.work_of(way, 30, 2, 16, 8, dropout_p=0) for way in streaming.WAYS]
    assert [operations.disagreement(works[0](), work) for work in works] == [None] * 4


def run_with_rival(monkeypatch, path, rival):
    monkeypatch.setitem(operations.OPERATIONS["sgcl"], "released", rival)
    monkeypatch.setattr(torch, "compile", lambda function, **_: function)
    monkeypatch.setattr(torch.compiler, "reset", lambda: None)
    options = f"--operations sgcl --sizes 8 12 --seconds 0 --compile-last --results {path}"
    operations.main(options.split())


@pytest.mark.parametrize("good_calls", [0, 1, 4], ids=["at once", "for its memory", "while timed"])
def test_running_out_of_memory_is_an_entry_in_the_table(monkeypatch, tmp_path, good_calls):
    calls = itertools.count()

    def greedy(views, consensus, S):
        if len(S) == 12 and next(calls) >= good_calls:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 16.00 GiB")
        return baselines.released_sgcl(views, consensus, S)

    run_with_rival(monkeypatch, tmp_path / "out.json", greedy)
    source = json.loads((tmp_path / "out.json").read_text())
    small, large = source["results"]
    assert {"ours", "released", "eager", "compiled"} <= small["ms"].keys() == {"released", *large["ms"]}
    assert (small["absent"], large["absent"]) == ({}, {"released": "out of memory"})
    assert gpu.operations_table(source).count("| out of memory |") == 1


def test_a_wrong_rival_is_not_timed_and_fails_the_run(monkeypatch, tmp_path):
    with pytest.raises(SystemExit, match="released disagrees"):
        run_with_rival(monkeypatch, tmp_path / "out.json", lambda h, c, S: baselines.eager_sgcl(h, c, S.T))
    assert not any(
        "released" in case["ms"] for case in json.loads((tmp_path / "out.json").read_text())["results"]
    )


def test_a_run_that_is_cut_short_can_be_published(monkeypatch, tmp_path):
    def killed(views, consensus, S):
        if len(S) == 12:
            raise KeyboardInterrupt
        return baselines.released_sgcl(views, consensus, S)

    with pytest.raises(KeyboardInterrupt):
        run_with_rival(monkeypatch, tmp_path / "gpu_headline.json", killed)
    for module in (gpu, speed):
        monkeypatch.setattr(
            module, "RESULTS", shutil.copytree(timing.RESULTS, tmp_path / "r", dirs_exist_ok=True)
        )
    monkeypatch.setattr(publish, "DOCS", shutil.copytree(publish.DOCS, tmp_path / "docs"))
    monkeypatch.setattr(publish, "PAGES", {"benchmarks.md": publish.PAGES["benchmarks.md"]})
    monkeypatch.setattr(publish, "charts", Mock())
    publish.main(tmp_path)
    table = re.findall(
        r"(?s)<!-- gpu -->(.*?)<!-- end -->", (tmp_path / "docs/benchmarks.md").read_text("utf-8")
    )[0]
    assert "A rehearsal on the CPU" in table
    # With no ratio, as the compiled rival had not run.
    assert len(re.findall(r"(?m)^\| SgCL, width 128 \| 8 \| float32 \|[^*]*\|  \|$", table)) == 1


def test_a_gpu_is_timed_by_its_events(monkeypatch):
    calls = []
    event = Mock(record=lambda: calls.append("event"), elapsed_time=lambda end: 30.0)
    monkeypatch.setattr(torch.cuda, "Event", lambda enable_timing: event)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: calls.append("wait"))
    times = timing.interleaved({"work": lambda: calls.append("work")}, 0, torch.device("cuda"), 1)
    assert (times["work"]["median"], calls) == (30, ["wait", "event", "work", "event"] * 2)
    assert (
        timing.interleaved({"slow": list}, 0, torch.device("cuda"), 5, patience=0.05)["slow"]["rounds"] == 2
    )


def test_the_papers_step_is_the_released_one():
    batch = [torch.rand(6, 3), torch.rand(6, 2)]
    network = training.GCFAggNetwork([3, 2], hidden_widths=[4], latent_width=4).eval()
    for pretraining in (False, True):
        losses = (loss(network, batch, pretraining) for loss in (training.our_loss, training.released_loss))
        torch.testing.assert_close(*losses)


def test_peak_memory_counts_what_was_freed_again():
    added = timing.added_mib(lambda: torch.ones(2**24).sum())
    if added is None:
        pytest.skip("needs glibc")
    assert added == pytest.approx(64, abs=8)
