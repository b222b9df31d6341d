"""Each operation, forward plus backward with S's gradient, beside its rivals in torch.

python benchmarks/operations.py
python benchmarks/operations.py --shapes     # other views, widths and sizes, against eager torch only

`python -m gpucheck` runs this on a GPU. The results file is rewritten after each case.
"""

import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import baselines
import timing
import torch
from pages import gpu
from torch import Tensor
from torch.nn.functional import normalize

import gcfagg_ext

DROPOUT = 0.1
GPU_PATIENCE_SECONDS = 1.5  # the released formulation's mask alone takes seconds at n = 16,384
# Samples, views and width: each differs in one way from the first.
SHAPES = [(1024, 3, 128), (1024, 2, 128), (1024, 6, 128), (1024, 3, 32), (1024, 3, 512), (1025, 3, 128)]
SHAPES += [(1000, 3, 128), (1024, 3, 129), (1024, 3, 100)]
# The inputs' dtype, torch's setting for float32 products, and how far rivals may differ from ours.
PRECISIONS = {
    "float32": (torch.float32, "highest", 1e-4),
    "tf32": (torch.float32, "high", 1e-2),
    "bfloat16": (torch.bfloat16, "highest", 1e-1),
}

Passes = Callable[[], list[Tensor]]


def fused_attention(q: Tensor, k: Tensor, values: Tensor, dropout_p: float) -> tuple[Tensor, Tensor]:
    S = gcfagg_ext.structure(q, k, dropout_p=dropout_p)
    return gcfagg_ext.aggregate(S, values), S


def without_s(attention: Callable[..., tuple[Tensor, Tensor]]) -> Callable[..., Tensor]:
    return lambda q, k, values, dropout_p: attention(q, k, values, dropout_p)[0]


def with_ten_classes(loss: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda features: loss(features, torch.arange(len(features), device=features.device) % 10)


CROSS_ENTROPIES: dict[str, dict[str, Callable[..., Any]]] = {
    "nt_xent": {
        "ours": gcfagg_ext.nt_xent_loss,
        "usual": baselines.usual_nt_xent,
        "eager": baselines.eager_nt_xent,
    },
    "supcon": {
        "ours": with_ten_classes(gcfagg_ext.supcon_loss),
        "usual": with_ten_classes(baselines.usual_supcon),
        "eager": with_ten_classes(baselines.eager_supcon),
    },
    "clip": {"ours": gcfagg_ext.clip_loss, "usual": baselines.usual_clip, "eager": baselines.eager_clip},
    "info_nce": {
        "ours": gcfagg_ext.info_nce_loss,
        "usual": baselines.usual_info_nce,
        "eager": baselines.eager_info_nce,
    },
}
OPERATIONS: dict[str, dict[str, Callable[..., Any]]] = {
    "sgcl": {
        "ours": gcfagg_ext.sgcl_loss,
        "released": baselines.released_sgcl,
        "eager": baselines.eager_sgcl,
    },
    "spectral": {
        "ours": gcfagg_ext.spectral_sgcl_loss,
        "released": baselines.released_spectral,
        "eager": baselines.eager_spectral,
    },
    "structure": {
        "ours": fused_attention,
        "released": baselines.released_attention,
        "eager": baselines.eager_attention,
    },
    # S R alone, which is all that scaled_dot_product_attention gives.
    "aggregate": {
        "ours": without_s(fused_attention),
        "eager": without_s(baselines.eager_attention),
        "sdpa": baselines.scaled_dot_product_attention,
    },
    **CROSS_ENTROPIES,
}
ATTENTIONS = ("structure", "aggregate")
WEIGHTED_LOSSES = ("sgcl", "spectral")


class Case(NamedTuple):
    operation: str
    n: int
    views: int
    width: int
    precision: str = "float32"

    @property
    def products(self) -> int:
        """Of n × n × width, in both passes."""
        of_losses = {
            "sgcl": 5 * self.views + 2,
            "spectral": 3 * self.views,
            "supcon": 2,
            "clip": 3,
            "info_nce": 3,
        }
        return of_losses.get(self.operation, 6)

    def inputs_and_incoming(self, device: torch.device) -> tuple[list[Tensor], Any]:
        torch.manual_seed(0)
        n, width = self.n, self.width
        random = partial(torch.randn, device=device, dtype=PRECISIONS[self.precision][0])
        if self.operation in ATTENTIONS:
            incoming = (random(n, width), random(n, n)) if self.operation == "structure" else random(n, width)
            return list(random(3, n, width)), incoming
        if self.operation in CROSS_ENTROPIES:
            return list(random(1 if self.operation == "supcon" else 2, n, width)), None
        features = [normalize(random(self.views, n, width), dim=2), normalize(random(n, width))]
        return [*features, random(n, n).softmax(1)], None


def both_passes(function: Callable[..., Any], inputs: Sequence[Tensor], incoming: Any) -> list[Tensor]:
    # New leaves: autograd ties a leaf to the stream that it first met, which a capture must not touch.
    leaves = [x.detach().requires_grad_() for x in inputs]
    outputs = function(*leaves)
    gradients = torch.autograd.grad(outputs, leaves, incoming)
    return [x.detach() for x in (*(outputs if isinstance(outputs, tuple) else [outputs]), *gradients)]


def disagreement(expected: Sequence[Tensor], work: Passes, tolerance: float = 1e-4) -> str | None:
    for ours, theirs in zip(expected, work(), strict=True):
        error = ((ours - theirs).abs().max() / ours.abs().max()).item()
        if not error < tolerance:
            return f"disagrees with ours by {error:.2g} of the largest entry"
    return None


def plain_products(case: Case, like: Tensor) -> timing.Work:
    a, b = torch.randn(2, case.n, case.width).to(like)
    out = like.new_empty(case.n, case.n)
    return lambda: [torch.mm(a, b.T, out=out) for _ in range(case.products)]


def on_one_thread(work: timing.Work) -> None:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    work()
    torch.set_num_threads(threads)


@contextmanager
def noting_failure(name: str, absent: dict[str, str]) -> Iterator[None]:
    """A contender that cannot run is an entry in the table, and the others go on."""
    try:
        yield
    except torch.OutOfMemoryError:
        absent[name] = gpu.OUT_OF_MEMORY
    except RuntimeError as error:  # of the compiler, say
        absent[name] = "failed: " + str(error).strip().partition("\n")[0]


def measure(case: Case, functions: dict[str, Any], device: torch.device, seconds: float) -> dict[str, Any]:
    """The time and memory of each contender that runs and agrees with ours, and why any other is absent."""
    inputs, incoming = case.inputs_and_incoming(device)

    def passes(name: str, dropout_p: float) -> Passes:
        settings = {"dropout_p": dropout_p} if case.operation in ATTENTIONS else {}
        return partial(both_passes, partial(functions[name], **settings), inputs, incoming)

    expected = passes("ours", 0.0)()  # without dropout, as each draws its own masks
    contenders: dict[str, timing.Work] = {}
    memory, absent = {}, dict[str, str]()
    for name in functions:
        with noting_failure(name, absent):
            if wrong := disagreement(expected, passes(name, 0.0), PRECISIONS[case.precision][2]):
                absent[name] = wrong
                continue
            work = passes(name, DROPOUT)
            if case.operation in ATTENTIONS:
                work()  # compiles anew
            memory[name], contenders[name] = timing.added_mib(work, device), work
    del expected

    contenders["products"] = plain_products(case, inputs[0])
    if device.type == "cpu" and "compiled" in functions and case.operation in WEIGHTED_LOSSES:
        for name in contenders.keys() & {"ours", "products"}:
            contenders[f"{name}, one thread"] = partial(on_one_thread, contenders[name])
    patience = GPU_PATIENCE_SECONDS if device.type == "cuda" else float("inf")
    ms = timing.interleaved(
        contenders, seconds, device, guard=partial(noting_failure, absent=absent), patience=patience
    )

    if timing.captures(device) and "compiled" in functions:
        graphs = {}
        for name in ms.keys() & {"ours", "compiled"}:
            with noting_failure(f"{name}, graph", absent):
                graphs[f"{name}, graph"] = timing.as_cuda_graph(contenders[name])
        ms |= timing.interleaved(graphs, seconds / 2, device)
    return {**case._asdict(), "products": case.products, "ms": ms, "added_mib": memory, "absent": absent}


def chosen_cases(arguments: Namespace) -> list[Case]:
    """On a GPU, the most telling come first."""
    sizes = arguments.sizes or ([256, 1024, 4096] if arguments.device.type == "cpu" else [4096, 256, 16384])
    cases = []
    for operation in arguments.operations:
        if arguments.shapes:
            shapes = SHAPES if operation in WEIGHTED_LOSSES else []
        elif operation in ATTENTIONS:
            shapes = [(n, 1, width) for width in (128, 1024) for n in sizes]
        else:
            shapes = [(n, 3, 128) for n in sizes]
        cases += [
            Case(operation, n, views, width, name)
            for (n, views, width), name in product(shapes, arguments.precisions)
        ]
    return cases


def planned(arguments: Namespace) -> Iterator[tuple[Case, dict[str, Any]]]:
    """Each measurement's case and contenders."""
    cases = chosen_cases(arguments)
    if arguments.compile_last:
        yield from ((case, OPERATIONS[case.operation]) for case in cases)
    for case in cases:
        functions = dict(OPERATIONS[case.operation])
        if arguments.shapes or arguments.compile_last:
            functions.pop("released", None)
        if not arguments.shapes:
            torch.compiler.reset()
            options = {"fullgraph": True, "dynamic": False, "backend": arguments.compiler}
            functions["compiled"] = torch.compile(functions["eager"], **options)
        yield case, functions


def main(argv: Sequence[str] | None = None) -> None:
    parser = timing.parser_for(__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--operations", nargs="+", choices=list(OPERATIONS), default=list(OPERATIONS)[:3])
    parser.add_argument(
        "--sizes", type=int, nargs="+", help="default: 256 1024 4096; on a GPU 4096 256 16384"
    )
    parser.add_argument("--precisions", nargs="+", choices=list(PRECISIONS), default=["float32"])
    parser.add_argument(
        "--seconds", type=float, default=5, help="for each case, which gets at least 5 rounds"
    )
    parser.add_argument(
        "--budget", type=float, default=float("inf"), help="seconds after which no case starts"
    )
    parser.add_argument("--compile-last", action="store_true", help="time every case before compiling any")
    parser.add_argument("--compiler", default="inductor", help="the backend of torch.compile")
    parser.add_argument("--shapes", action="store_true")
    arguments = parser.parse_args(argv)
    device, end = arguments.device, time.monotonic() + arguments.budget
    path = (
        arguments.results
        or timing.RESULTS / f"{'shapes' if arguments.shapes else 'operations'}_{device.type}.json"
    )

    results: dict[Case, dict[str, Any]] = {}
    for case, functions in planned(arguments):
        if results and time.monotonic() > end:
            print("The budget is spent, so the other cases are left out.")
            break
        torch.set_float32_matmul_precision(PRECISIONS[case.precision][1])
        with gcfagg_ext.backend("native"):
            found = measure(case, functions, device, arguments.seconds)
        torch.set_float32_matmul_precision("highest")
        for key in ("ms", "added_mib", "absent") if case in results else ():  # keeps the released figures
            found[key] = {name: x for name, x in results[case][key].items() if name not in functions} | found[
                key
            ]
        results[case] = found
        print(case, {name: ms["median"] for name, ms in found["ms"].items()}, found["absent"], flush=True)
        source = timing.save(path, list(results.values()), device)
    print(gpu.operations_table(source))
    reasons = [f"{name} {why}" for found in results.values() for name, why in found["absent"].items()]
    if faults := [reason for reason in reasons if not reason.endswith(gpu.OUT_OF_MEMORY)]:
        raise SystemExit("\n".join(faults))


if __name__ == "__main__":
    main()
