"""The memory of a streamed S as n grows, beside a dense one and the baselines, and its cost in time.

    python benchmarks/streaming.py

The work is `structure` with dropout, `aggregate` and SgCL, forward plus backward.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import baselines
import psutil
import timing
import torch
from operations import DROPOUT, both_passes, disagreement
from torch import Tensor
from torch.nn.functional import normalize

import gcfagg_ext


def fused(q: Tensor, k: Tensor, values: Tensor, dropout_p: float, *, stream: bool) -> tuple[Tensor, Any]:
    S = gcfagg_ext.structure(q, k, dropout_p=dropout_p, stream=stream)
    return gcfagg_ext.aggregate(S, values), S


# Attention and loss.
WAYS: dict[str, tuple[Callable[..., Any], Callable[..., Tensor]]] = {
    "streamed": (partial(fused, stream=True), gcfagg_ext.sgcl_loss),
    "dense": (partial(fused, stream=False), gcfagg_ext.sgcl_loss),
    "eager": (baselines.eager_attention, baselines.eager_sgcl),
    "released": (baselines.released_attention, baselines.released_sgcl),
}


def work_of(
    way: str, n: int, views: int, joined_width: int, width: int, dropout_p: float = DROPOUT
) -> Callable[[], list[Tensor]]:
    attention, loss = WAYS[way]

    def chain(q: Tensor, k: Tensor, values: Tensor, features: Tensor) -> Tensor:
        aggregated, S = attention(q, k, values, dropout_p)
        return loss(features, normalize((values + aggregated)[:, :width]), S)

    torch.manual_seed(0)
    inputs = [*torch.randn(3, n, joined_width), normalize(torch.randn(views, n, width), dim=2)]
    return partial(both_passes, chain, inputs, None)


def memory(way: str, sizes: list[int]) -> dict[int, float | None]:
    """Stops before a size that quadratic growth says would not fit."""
    added: dict[int, float | None] = {}
    expected_per_entry = 0.0
    for n in sizes:
        if way != "streamed" and expected_per_entry * n**2 > 0.8 * psutil.virtual_memory().available / 2**20:
            break
        added[n] = timing.added_mib(work_of(way, n, 2, 64, 64))
        expected_per_entry = (added[n] or 0) / n**2
        print(way, n, added[n], "MiB", flush=True)
    return added


def main() -> None:
    parser = timing.parser_for(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[4096, 8192, 16384, 32768, 65536])
    arguments = parser.parse_args()
    with gcfagg_ext.backend("native"):
        expected = work_of("streamed", 512, 2, 64, 64, 0)()
        for way in WAYS:
            if wrong := disagreement(expected, work_of(way, 512, 2, 64, 64, 0)):
                raise SystemExit(f"{way} {wrong}")
        timed = {way: work_of(way, arguments.sizes[0], 2, 1024, 128) for way in ("streamed", "dense")}
        results = {"n": arguments.sizes[0], "ms": timing.interleaved(timed, 0, fewest_rounds=7)}
        print(results, flush=True)
        results["added_mib"] = {way: memory(way, arguments.sizes) for way in WAYS}
    timing.save(arguments.results or timing.RESULTS / "streaming.json", results)


if __name__ == "__main__":
    main()
