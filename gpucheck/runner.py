"""Runs stages in turn, each in processes of its own under a time limit, and records them as it goes."""

import json
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from . import ROOT

_TAIL_LINES = 20
_SHORTEST_STAGE_SECONDS = 10


@dataclass(frozen=True)
class Command:
    words: Sequence[object]
    environment: Mapping[str, str] = field(default_factory=dict)
    # Maps the command's output to the reason why the machine refused to run it, or to None.
    refusal: Callable[[str], str | None] = lambda output: None


@dataclass(frozen=True)
class Stage:
    name: str
    limit_seconds: float
    commands: Sequence[Command]  # all are run, even if one fails
    required: bool = False  # always runs, and later stages run only if it passes
    lacks: str | None = None  # a missing prerequisite, for which the stage is skipped


def run_stages(stages: Sequence[Stage], results: Path, device: str, seconds: float) -> bool:
    """Returns whether every stage passed or was skipped. Writes summary.json and stages.log in `results`."""
    results.mkdir(parents=True, exist_ok=True)
    summary, log = _Summary(results / "summary.json", device), results / "stages.log"
    for stage in stages:
        summary.record(stage.name, "not run")
    deadline, passed = time.monotonic() + seconds, True
    for stage in stages:
        started = time.monotonic()
        limit = min(stage.limit_seconds, deadline - started)
        if stage.lacks:
            summary.report(stage.name, "skipped", reason=f"needs {stage.lacks}")
        elif limit < min(stage.limit_seconds, _SHORTEST_STAGE_SECONDS):
            summary.report(stage.name, "not run", reason="no time was left; choose it by name")
            passed = False
        else:
            summary.record(stage.name, "interrupted")  # remains on record if this process is killed
            outcome, details = _run_stage(stage, started + limit, log)
            summary.report(stage.name, outcome, time.monotonic() - started, **details)
            passed &= outcome in ("passed", "skipped")
            if stage.required and outcome != "passed":
                break
    return passed


def _run_stage(stage: Stage, deadline: float, log: Path) -> tuple[str, dict[str, str]]:
    """Returns the outcome and its details. A refused command makes the stage "skipped", unless one fails."""
    outcome, details = "passed", {}
    with log.open("ab", buffering=0) as output:
        for command in stage.commands:
            words = list(map(str, command.words))
            start = log.stat().st_size
            output.write(f"\n=== {stage.name}: {shlex.join(words)}\n".encode())
            process = subprocess.Popen(
                words,
                cwd=ROOT,
                env={**os.environ, **command.environment},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            try:
                status = process.wait(deadline - time.monotonic())
            except subprocess.TimeoutExpired:
                status = None
            finally:
                _end_session(process)
            printed = log.read_bytes()[start:].decode(errors="replace")
            if reason := command.refusal(printed):
                outcome, details = "skipped" if outcome == "passed" else outcome, {"reason": reason}
            elif status != 0:
                outcome = "timed out" if status is None else "failed"
                output.write(f"=== {stage.name} {outcome}, with exit status {process.returncode}\n".encode())
                lines = log.read_bytes()[start:].decode(errors="replace").splitlines()
                print(*(f"    {line[:200]}" for line in lines[-_TAIL_LINES:]), sep="\n", flush=True)
            if status is None:
                break
    return outcome, details


def _end_session(leader: "subprocess.Popen[bytes]") -> None:
    """Kills all that `leader` started. Its process group is not enough: ninja gives each compiler its own."""
    with suppress(ProcessLookupError):
        os.killpg(leader.pid, signal.SIGKILL)
    for pid in psutil.pids():
        with suppress(ProcessLookupError, PermissionError):
            if os.getsid(pid) == leader.pid:
                os.kill(pid, signal.SIGKILL)
    with suppress(subprocess.TimeoutExpired):  # one that is stuck in the driver may never end
        leader.wait(5)


class _Summary:
    """Each stage's outcome and seconds. Those of an earlier run on the same kind of device are kept."""

    def __init__(self, path: Path, device: str) -> None:
        self.path, self.device = path, device
        earlier = json.loads(path.read_text()) if path.exists() else {}
        self.stages: dict[str, Any] = earlier["stages"] if earlier.get("device") == device else {}

    def record(self, name: str, outcome: str, seconds: float = 0.0, **details: str) -> None:
        self.stages[name] = {"outcome": outcome, "seconds": round(seconds, 1), **details}
        document = {"device": self.device, "rehearsal": self.device == "cpu", "stages": self.stages}
        unfinished = self.path.with_suffix(".new")
        unfinished.write_text(json.dumps(document, indent=1) + "\n")
        unfinished.replace(self.path)

    def report(self, name: str, outcome: str, seconds: float = 0.0, **details: str) -> None:
        self.record(name, outcome, seconds, **details)
        print(f"{name:<13}{outcome:<10}{seconds:6.1f} s", *details.values(), flush=True)
