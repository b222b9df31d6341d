"""The stages, most valuable first."""

import shutil
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from . import sanitizer
from .runner import Command, Stage

DEFAULT_SECONDS = 465  # for the whole default set, whatever its stages' limits add up to
ONLY_BY_NAME = {"losses", "timings", "tests"}


def _python(*words: object, **environment: str) -> Command:
    return Command([sys.executable, *words], environment)


def all_stages(device: str, results: Path, scratch: Path) -> list[Stage]:
    """All stages for `device`. On the CPU they are a dry run at small sizes."""
    rehearsal = device == "cpu"

    def module(name: object, *words: object, **environment: str) -> Command:
        return _python("-m", f"gpucheck.{name}", device, *words, **environment)

    def benchmark(script: str, name: str, options: str, small: str) -> Command:
        words = f"--device {device} {options} {small if rehearsal else ''}".split()
        launcher = ["-m", "gpucheck.rehearsed"] if rehearsal else []
        return _python(
            *launcher, f"benchmarks/{script}.py", *words, "--results", results / f"gpu_{name}.json"
        )

    def operations(name: str, options: str, small: str = "") -> Command:
        options += " --precisions float32 tf32 bfloat16 --compile-last --seconds 0.5"
        return benchmark("operations", name, options, f"--sizes 24 --seconds 0 --compiler aot_eager {small}")

    fit, predict = (["main_job", part, scratch] for part in ("fit", "predict"))
    losses = "--operations nt_xent supcon clip info_nce --budget 240"
    others = "--operations spectral structure aggregate --budget 240"
    size = "2000 --jobs fit --least-ari 0.5" if rehearsal else "1000000 --jobs fit predict --least-ari 0.9"
    million = f"--device {device} --samples {size} --results".split()
    tests = ["tests/cuda", "tests/ext", "-k", "not emulated and (test_on_a_gpu or [gpu or [cuda)"]
    stages = [
        Stage("build", 240, [module("build")], required=True),
        Stage("kernels", 90, [module("kernels")]),
        Stage("main-job", 100, [module(*fit), module(*predict, CUDA_VISIBLE_DEVICES="")]),
        Stage("headline", 150, [operations("headline", "--operations sgcl --budget 115")]),
        Stage("fits", 90, [benchmark("gpu_fits", "fits", "", "--samples 200 --steps 6 --rounds 1")]),
        Stage("million", 120, [_python("benchmarks/large_data.py", *million, results / "million.json")]),
        Stage("integration", 90, [module("integration")]),
        _sanitizers(rehearsal),
        Stage("losses", 300, [operations("losses", losses, "--precisions bfloat16")]),
        Stage(
            "timings", 300, [operations("operations", others, "--operations aggregate --precisions bfloat16")]
        ),
        Stage(
            "tests",
            240,
            [_python("-m", "pytest", "-q", *(["tests/ext/test_formulas.py"] if rehearsal else tests))],
            lacks=None if find_spec("pytest") else "pytest",
        ),
    ]
    # A rehearsal may share a few cores with other jobs.
    return (
        [replace(stage, limit_seconds=4 * stage.limit_seconds) for stage in stages] if rehearsal else stages
    )


def _sanitizers(rehearsal: bool) -> Stage:
    if rehearsal:  # compute-sanitizer needs a GPU, so only run its workload, on the CPU kernels
        code = (
            "import sys; sys.path.append('tests/cuda'); import gcfagg_ext, workout; "
            "workout._cuda = gcfagg_ext._cpu; assert all(x.isfinite().all() for x in workout.run_all('cpu'))"
        )
        return Stage("sanitizers", 120, [_python("-c", code)])
    # Without torch's cache, each tensor is an allocation of its own, whose ends the sanitizer can guard.
    environment = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    program = shutil.which("compute-sanitizer")
    options = ["--error-exitcode", 1, "--print-limit", 20, "--kernel-name", "kns=gcfagg"]
    options += ["--report-api-errors", "no"]  # torch and cuBLAS probe with calls that fail; ours raise
    workout = [sys.executable, "tests/cuda/workout.py"]
    commands = [
        Command([program, "--tool", tool, *options, *workout], environment, sanitizer.refusal)
        for tool in ("memcheck", "racecheck", "synccheck")
    ]
    return Stage("sanitizers", 120, commands, lacks=None if program else "compute-sanitizer on the PATH")
