"""Interleaved timing, peak memory, and the results files of the speed benchmarks."""

import argparse
import ctypes
import gc
import json
import math
import platform
import random
import re
import shlex
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import torch

import gcfagg_ext
from gcfagg_ext import _cpu_memory

RESULTS = Path(__file__).parent / "results"
CPU = torch.device("cpu")
TURN_MS = 20  # so that a quick contender is not timed only on caches that a slow one emptied

Work = Callable[[], object]


def _seconds(work: Work, device: torch.device, calls: int = 1) -> float:
    if device.type == "cuda":  # from an idle device, so that the time to launch counts
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda.synchronize()
        start.record()
        for _ in range(calls):
            work()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1e3 / calls
    started = time.perf_counter()
    for _ in range(calls):
        work()
    return (time.perf_counter() - started) / calls


def interleaved(
    contenders: Mapping[str, Work],
    seconds: float,
    device: torch.device = CPU,
    fewest_rounds: int = 5,
    guard: Callable[[str], AbstractContextManager[object]] = nullcontext,
    patience: float = math.inf,
) -> dict[str, dict[str, float]]:
    """Quantiles of each one's time, in ms. Every round runs them all, in a new order, to share the noise.

    A contender is left out once `guard(name)` has swallowed an error of its. One whose times add up to
    `patience` seconds gets no more turns.
    """
    times: dict[str, list[float]] = {name: [] for name in contenders}

    def turn(name: str, calls: int) -> float:
        with guard(name):
            return 1e3 * _seconds(contenders[name], device, calls)
        del times[name]
        return math.inf

    calls = {name: max(1, int(TURN_MS / turn(name, 1))) for name in contenders}
    shuffler, rounds, end = random.Random(0), 0, time.perf_counter() + seconds
    while rounds < fewest_rounds or time.perf_counter() < end:
        for name in shuffler.sample(list(times), len(times)):
            if sum(times[name]) < 1e3 * patience:
                times[name].append(turn(name, calls[name]))
        rounds += 1
    levels = {"p10": 0.1, "median": 0.5, "p90": 0.9}
    return {
        name: {key: round(torch.tensor(samples).quantile(level).item(), 4) for key, level in levels.items()}
        | {"rounds": len(samples)}
        for name, samples in times.items()
    }


def captures(device: torch.device) -> bool:
    return device.type == "cuda"


def as_cuda_graph(work: Work) -> Work:
    """Replays of `work`, which has run before. Unlike Inductor's own graphs, they copy no input."""
    graph = torch.cuda.CUDAGraph()
    # The outer context restores the stream, which a failed capture does not.
    with torch.cuda.stream(torch.cuda.current_stream()), torch.cuda.graph(graph):
        work()
    return graph.replay


def status_mib(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def added_mib(work: Work, device: torch.device = CPU) -> float | None:
    """How far `work` raises peak resident memory (Linux only), or torch's peak allocation on a GPU."""
    gc.collect()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        allocated = torch.cuda.memory_allocated(device)
        work()
        return round((torch.cuda.max_memory_allocated(device) - allocated) / 2**20, 1)
    if platform.libc_ver()[0] != "glibc":
        return None
    # Memory kept for reuse, by us or by malloc, would not count as added.
    _cpu_memory.release()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    resident = status_mib("VmRSS")
    work()
    return round(status_mib("VmHWM") - resident, 1)


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--results", type=Path, help="the file to write, in place of the one in results/")
    return parser


def _hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    details = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    return next(iter(re.findall(r"model name\s*: (.*)", details)), platform.machine())


def save(path: Path, results: Any, device: torch.device = CPU) -> dict[str, Any]:
    """Writes, and returns, the results with the conditions that they were measured under."""
    words = [Path(word).name if Path(word).is_absolute() or ".." in word else word for word in sys.argv[1:]]
    conditions = {
        "command": shlex.join(["python", f"benchmarks/{Path(sys.argv[0]).name}", *words]),
        "hardware": _hardware(device),
        "kernels": gcfagg_ext.info().get("CPU kernels chosen") if device.type == "cpu" else device.type,
        "threads": torch.get_num_threads(),
        "torch": torch.__version__,
        "python": platform.python_version(),
    }
    document, unfinished = {**conditions, "results": results}, path.with_suffix(".new")
    unfinished.write_text(json.dumps(document, indent=1) + "\n")
    unfinished.replace(path)  # a run that is killed leaves its last whole file
    return document
