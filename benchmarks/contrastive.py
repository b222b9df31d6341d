"""NT-Xent, SupCon, CLIP and InfoNCE beside torch: the loss alone, its memory, and a whole training step.

python benchmarks/contrastive.py
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise, product
from typing import Any

import operations
import timing
import torch
from operations import CROSS_ENTROPIES, Case
from torch import Tensor, nn

import gcfagg_ext

WIDTH = 128
# The layers' widths: a projection head on frozen features, and an encoder that does most of a step's work.
ENCODERS = {"small": [512, 256, WIDTH], "large": [3072, 2048, 2048, 2048, WIDTH]}


def contenders(name: str, compiler: str) -> dict[str, Callable[..., Tensor]]:
    torch.compiler.reset()
    eager = CROSS_ENTROPIES[name]["eager"]
    compiled = torch.compile(eager, fullgraph=True, dynamic=False, backend=compiler)
    return CROSS_ENTROPIES[name] | {"compiled": compiled}


def added_mib(name: str, n: int, compiler: str) -> dict[str, float | None]:
    inputs, _ = Case(name, n, 1, WIDTH).inputs_and_incoming(timing.CPU)
    functions = contenders(name, compiler)
    works = {
        way: partial(operations.both_passes, functions[way], inputs, None) for way in ("ours", "compiled")
    }
    works["compiled"]()  # compiles
    return {way: timing.added_mib(work) for way, work in works.items()}


def training_step(loss: Callable[..., Tensor], widths: list[int], n: int) -> timing.Work:
    torch.manual_seed(0)
    layers = [layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), nn.ReLU())]
    encoder, views = nn.Sequential(*layers[:-1]), torch.randn(2, n, widths[0])
    optimizer = torch.optim.Adam(encoder.parameters(), fused=True)

    def step() -> None:
        optimizer.zero_grad()
        loss(encoder(views[0]), encoder(views[1])).backward()
        optimizer.step()

    return step


def timed_steps(encoder: str, n: int, seconds: float, compiler: str) -> dict[str, Any]:
    steps = {
        way: training_step(loss, ENCODERS[encoder], n)
        for way, loss in contenders("nt_xent", compiler).items()
    }
    steps["compiled"]()  # compiles
    parameters = sum((inputs + 1) * outputs for inputs, outputs in pairwise(ENCODERS[encoder]))
    return {"encoder": encoder, "parameters": parameters, "n": n, "ms": timing.interleaved(steps, seconds)}


def main(argv: list[str] | None = None) -> None:
    parser = timing.parser_for(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[256, 1024, 4096])
    parser.add_argument("--memory-size", type=int, default=16384)
    parser.add_argument(
        "--seconds", type=float, default=5, help="for each case, which gets at least 5 rounds"
    )
    parser.add_argument("--compiler", default="inductor", help="the backend of torch.compile")
    arguments = parser.parse_args(argv)
    sizes, seconds, compiler = arguments.sizes, arguments.seconds, arguments.compiler
    with gcfagg_ext.backend("native"):
        losses = [
            operations.measure(Case(name, n, 1, WIDTH), contenders(name, compiler), timing.CPU, seconds)
            for name, n in product(CROSS_ENTROPIES, sizes)
        ]
        if faults := [found["absent"] for found in losses if found["absent"]]:
            raise SystemExit(str(faults))
        memory = {name: added_mib(name, arguments.memory_size, compiler) for name in CROSS_ENTROPIES}
        steps = [
            timed_steps(encoder, n, seconds, compiler)
            for encoder, n in product(ENCODERS, (sizes[0], sizes[-1]))
        ]
    results = {"losses": losses, "memory_size": arguments.memory_size, "added_mib": memory, "steps": steps}
    timing.save(arguments.results or timing.RESULTS / "contrastive.json", results)


if __name__ == "__main__":
    main()
