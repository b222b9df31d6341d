"""Interleaved timing, peak memory, and the results files of the speed benchmarks."""

import argparse
import ctypes
import gc
import json
import platform
import random
import re
import shlex
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch

import gcfagg_ext
from gcfagg_ext import _cpu_memory

RESULTS = Path(__file__).parent / "results"
CPU = torch.device("cpu")

Work = Callable[[], object]


def _seconds(work: Work, device: torch.device, calls: int = 1) -> float:
    wait = torch.get_device_module(device).synchronize
    wait(device)
    start = time.perf_counter()
    for _ in range(calls):
        work()
    wait(device)
    return (time.perf_counter() - start) / calls


def interleaved(
    contenders: Mapping[str, Work], seconds: float, device: torch.device = CPU, fewest_rounds: int = 5
) -> dict[str, dict[str, float]]:
    """Quantiles of each one's time, in ms. Every round runs them all, in a new order, to share the noise."""
    # A turn lasts about 20 ms, so that a quick one is not timed only on caches that a slow one emptied.
    calls = {name: max(1, int(0.02 / _seconds(work, device))) for name, work in contenders.items()}
    times: dict[str, list[float]] = {name: [] for name in contenders}
    order, shuffler, rounds, end = list(contenders), random.Random(0), 0, time.perf_counter() + seconds
    while rounds < fewest_rounds or time.perf_counter() < end:
        shuffler.shuffle(order)
        for name in order:
            times[name].append(1e3 * _seconds(contenders[name], device, calls[name]))
        rounds += 1
    levels = {"p10": 0.1, "median": 0.5, "p90": 0.9}
    return {
        name: {key: round(torch.tensor(samples).quantile(level).item(), 3) for key, level in levels.items()}
        | {"rounds": rounds}
        for name, samples in times.items()
    }


def _status_mib(field: str) -> float:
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
    resident = _status_mib("VmRSS")
    work()
    return round(_status_mib("VmHWM") - resident, 1)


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


def save(path: Path, results: Any, device: torch.device = CPU) -> None:
    """Writes the results with the conditions that they were measured under."""
    words = [Path(word).name if Path(word).is_absolute() or ".." in word else word for word in sys.argv[1:]]
    conditions = {
        "command": shlex.join(["python", f"benchmarks/{Path(sys.argv[0]).name}", *words]),
        "hardware": _hardware(device),
        "kernels": gcfagg_ext.info().get("CPU kernels chosen") if device.type == "cpu" else device.type,
        "threads": torch.get_num_threads(),
        "torch": torch.__version__,
        "python": platform.python_version(),
    }
    path.write_text(json.dumps({**conditions, "results": results}, indent=1) + "\n")
