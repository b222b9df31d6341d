"""Steps, whole fits and the neighbour search, in one interleaved run.

    python benchmarks/whole_fits.py DATA_FOLDER

Run it with no variable set for OpenMP or BLAS.
"""

import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import fit_server
import timing
import torch
from sklearn.neighbors import NearestNeighbors
from torch import Tensor

import gcfagg
import gcfagg_ext
from gcfagg._engine.native import NativeSteps
from gcfagg._engine.step import Step
from gcfagg._engine.steppers import stepper
from gcfagg_ext._program import Program

METHODS = ("GCFAgg", "DSIMVCPlusPlus")
STEPS_PER_TURN, STEPS_PER_CALL = 50, 10
POINTS, WIDTH, NEIGHBOURS = 20_000, 64, 20
PEAK_SHAPE, PEAK_REPEATS = (384, 128, 128), 400  # for each thread: a product that stays in its cache


def default_step(data: Any, method: str) -> Step:
    with mock.patch("gcfagg._engine.loop.stepper", side_effect=stepper) as watched:
        fit_server.fit(data, method, seed=0)
    return watched.call_args.args[0]


def take_steps(step: Step, native: NativeSteps | None) -> None:
    step.counter.zero_()
    step.optimizers[0].zero_negligible_moments()
    while step.counter < STEPS_PER_TURN:
        native(STEPS_PER_CALL) if native else step()


def product_flops(program: Program) -> float:
    """Of the layers' products, and of the fewest that a loss can do with (see docs/kernels.md)."""
    flops = 0.0
    for operation in program.operations:
        x: Any = operation.operands
        if operation.kind == "product":
            flops += 2 * x[1].numel() * x[2].shape[1]
        elif operation.kind == "loss" and operation.numbers[2] == 0:
            views = len(x[3]) // len(x[4])
            flops += (
                2 * x[4].numel() * len(x[4]) * (4.5 * views + 1.5 if operation.numbers[0] == 0 else 3 * views)
            )
    return flops


def peak_products() -> tuple[dict[str, timing.Work], float]:
    """Ours and torch's at their best, and the operations in each."""
    (rows, depth, columns), threads, program = PEAK_SHAPE, torch.get_num_threads(), Program()
    for _ in range(threads):
        a, b = program.matrix(rows, depth).normal_(), program.matrix(depth, columns).normal_()
        program.product(program.matrix(rows, columns), a, b)
    flops = 2 * rows * depth * columns * threads * PEAK_REPEATS
    wide, square = torch.randn(flops // 2**21, 1024), torch.randn(1024, 1024)
    ours, theirs = partial(program.compiled(threads), 0, PEAK_REPEATS), torch.empty_like(wide)
    return {"peak, ours": ours, "peak, torch": partial(torch.mm, wide, square, out=theirs)}, flops


def blocked_torch(points: Tensor, k: int, block: int) -> Tensor:
    """With no guard against rounding."""
    offsets = points.square().sum(dim=1) / -2
    return torch.cat([torch.addmm(offsets, rows, points.T).topk(k).indices for rows in points.split(block)])


def searches(count: int) -> dict[str, timing.Work]:
    points = torch.randn(count, WIDTH, generator=torch.Generator().manual_seed(0))
    brute = NearestNeighbors(n_neighbors=NEIGHBOURS, algorithm="brute")
    return {
        "neighbours, ours": lambda: gcfagg_ext.neighbours(points, points, NEIGHBOURS)[1],
        "neighbours, scikit-learn": lambda: brute.fit(points.numpy()).kneighbors(points.numpy())[1],
    } | {
        f"neighbours, torch by {block}": partial(blocked_torch, points, NEIGHBOURS, block)
        for block in (128, 384)
    }


def start_server(file: Path) -> subprocess.Popen[str]:
    command = [sys.executable, fit_server.__file__, str(file)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def fit_on(servers: list[Any], request: str, accuracies: list[float]) -> None:
    """On all of them at once, with the next seed."""
    for server in servers:
        print(request, len(accuracies), file=server.stdin, flush=True)
    accuracies.append(min([float(server.stdout.readline()) for server in servers]))


def main() -> None:
    parser = timing.parser_for(__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds MNIST_USPS.mat")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    file = options.data / "MNIST_USPS.mat"
    data, flops, accuracies = gcfagg.load(file), {}, defaultdict[str, list[float]](list)
    contenders, flops["peak"] = peak_products()
    contenders |= searches(POINTS)
    with ExitStack() as stack:
        ours, second = (stack.enter_context(start_server(file)) for _ in range(2))
        fits = {"two fits": ([ours, second], "GCFAgg usual")}
        for method in METHODS:
            step = default_step(data, method)
            native = NativeSteps(step)
            flops[method] = product_flops(native.program)
            contenders[f"{method} steps, ours"] = partial(take_steps, step, native)
            contenders[f"{method} steps, torch"] = partial(take_steps, step, None)
            fits[f"{method} fit, ours"] = ([ours], f"{method} usual")
            fits[f"{method} fit, torch"] = ([ours], f"{method} torch")
        contenders |= {name: partial(fit_on, *fit, accuracies[name]) for name, fit in fits.items()}
        ms = timing.interleaved(contenders, seconds=0, fewest_rounds=options.rounds)
    results = {"ms": ms, "steps_per_turn": STEPS_PER_TURN, "flops": flops, "ACC": accuracies}
    print(results)
    timing.save(options.results or timing.RESULTS / "whole_fits.json", results)


if __name__ == "__main__":
    main()
