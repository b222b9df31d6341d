"""The runner of `python -m gpucheck`: one fault or hang costs one stage. CI rehearses the real stages."""

import json
import math
import os
import sys
import time

import psutil
import pytest
import torch

from gpucheck import runner, stages
from gpucheck.checks import run_checks
from gpucheck.runner import Command, Stage


def python(code, *words):
    return Command([sys.executable, "-S", "-c", code, *words])


def run(folder, *chosen, seconds=math.inf):
    passed = runner.run_stages(chosen, folder, "cpu", seconds)
    summary = json.loads((folder / "summary.json").read_text())
    return passed, {name: stage["outcome"] for name, stage in summary["stages"].items()}


def test_a_crash_costs_one_command(tmp_path, capsys):
    crash = python("import os; print('last' + ' words', flush=True); os.kill(os.getpid(), 9)")
    chosen = [Stage("first", 60, [crash, python("print(6 * 7)")]), Stage("second", 60, [python("")])]
    assert run(tmp_path, *chosen) == (False, {"first": "failed", "second": "passed"})
    assert "\n42\n" in (tmp_path / "stages.log").read_text()
    assert "last words" in capsys.readouterr().out


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_hang_costs_one_stage_and_leaves_no_process(tmp_path):
    hang = """
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork() == 0 and os.fork() == 0:
    os.setpgid(0, 0)  # as ninja does
os.write(1, b"pid %d\\n" % os.getpid())
time.sleep(600)
"""
    chosen = [Stage("hang", 2, [python(hang)]), Stage("next", 60, [python("")])]
    assert run(tmp_path, *chosen) == (False, {"hang": "timed out", "next": "passed"})
    lines = (tmp_path / "stages.log").read_text().splitlines()
    pids = [int(line.split()[1]) for line in lines if line.startswith("pid ")]
    assert len(pids) == 3
    deadline = time.monotonic() + 30
    while not all(map(has_ended, pids)):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_the_summary_is_written_as_stages_end_and_keeps_an_earlier_run(tmp_path):
    copy = python(
        "import shutil, sys; shutil.copy(*sys.argv[1:])", tmp_path / "summary.json", tmp_path / "seen"
    )
    run(tmp_path, Stage("earlier", 60, [python("")]))
    outcomes = run(tmp_path, Stage("now", 60, [copy]), Stage("later", 60, [], lacks="a tool"))
    assert outcomes == (True, {"earlier": "passed", "now": "passed", "later": "skipped"})
    seen = json.loads((tmp_path / "seen").read_text())["stages"]
    assert [stage["outcome"] for stage in seen.values()] == ["passed", "interrupted", "not run"]
    assert seen["earlier"]["seconds"] >= 0


def test_nothing_runs_after_a_failed_build_or_past_the_total_time(tmp_path):
    build, other = Stage("build", 60, [python("1 / 0")], required=True), Stage("other", 60, [python("")])
    assert run(tmp_path / "a", build, other) == (False, {"build": "failed", "other": "not run"})
    assert run(tmp_path / "b", other, seconds=1) == (False, {"other": "not run"})


def test_a_gpus_stages_are_the_rehearsed_ones_and_write_few_files(tmp_path):
    real, rehearsed = (stages.all_stages(device, tmp_path, tmp_path.parent) for device in ("cuda", "cpu"))
    assert [stage.name for stage in real] == [stage.name for stage in rehearsed]
    words = [str(word) for stage in real for command in stage.commands for word in command.words]
    timings = {word for word in words if word.startswith(str(tmp_path))}
    assert 0 < len(timings) <= 8 - len(["summary.json", "stages.log"])
    assert "aot_eager" not in words


REFUSED = """========= COMPUTE-SANITIZER
========= Error: Device not supported. Please refer to the "Supported Devices" section
torch.AcceleratorError: CUDA error: unknown error
========= ERROR SUMMARY: 1 error"""
OVERRUN = """========= Invalid __global__ write of size 4 bytes
=========     at void gcfagg::loss_pack<float>(Packed)+0x70"""
RACE = "========= Error: Race reported between Write access at gcfagg::loss_row_sums+0x90"


@pytest.mark.parametrize(
    ("reports", "outcome"),
    [
        ({}, "passed"),
        ({"memcheck": REFUSED, "racecheck": REFUSED, "synccheck": REFUSED}, "skipped"),
        ({"racecheck": REFUSED}, "skipped"),
        ({"memcheck": OVERRUN}, "failed"),
        ({"memcheck": OVERRUN, "synccheck": REFUSED}, "failed"),
        ({"memcheck": REFUSED, "racecheck": RACE}, "failed"),
        ({"memcheck": f"{REFUSED}\n{OVERRUN}"}, "failed"),
        ({"memcheck": "========= Error: process didn't terminate successfully"}, "failed"),
    ],
)
def test_a_sanitizers_refusal_is_an_entry_and_its_finding_a_failure(tmp_path, monkeypatch, reports, outcome):
    program = tmp_path / "compute-sanitizer"
    program.write_text(f"#!{sys.executable} -S\nimport sys\nsys.exit({reports!r}.get(sys.argv[2]))\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    [stage] = [stage for stage in stages.all_stages("cuda", tmp_path, tmp_path) if stage.name == "sanitizers"]
    assert run(tmp_path, stage) == (outcome != "failed", {"sanitizers": outcome})
    if outcome == "skipped":
        assert "refused: Device not supported" in (tmp_path / "summary.json").read_text()


def test_checks_go_on_after_a_failure_but_not_on_a_dead_device(monkeypatch):
    ran = []
    checks = [("wrong", lambda: 1 / 0), ("right", lambda: ran.append("right"))]
    with pytest.raises(SystemExit, match="1 failed: wrong"):
        run_checks(checks, torch.device("cpu"))

    def dead():
        raise RuntimeError("an illegal memory access was encountered")

    monkeypatch.setattr(torch.cpu, "synchronize", dead)
    with pytest.raises(RuntimeError, match="illegal"):
        run_checks(checks, torch.device("cpu"))
    assert ran == ["right"]
