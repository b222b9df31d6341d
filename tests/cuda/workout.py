"""A short run through every path of the kernels, for a sanitizer to watch.

python workout.py          on the GPU
python workout.py MODULE   on that build for the emulator
"""

import sys

import emulation
import torch

from gcfagg_ext import _cuda


def run_structure(device, dtype, rows, columns, width):
    q, k = (torch.randn(size, width).to(device, dtype) for size in (rows, columns))
    for seed in (None, torch.tensor([7], device=device)):
        S, probabilities = _cuda.structure_forward(q, k, seed, 0.3, 0.2, 5)
        yield _cuda.structure_backward(torch.rand_like(S), S, S if seed is None else probabilities, 0.3)


def pairs_of(source, dtype, rows, samples, tagged):
    if source == "S":
        return torch.rand(rows, samples).to(dtype)
    if source == "factors":
        return torch.rand(samples, 35) / 4
    return torch.randint(4, (2 if source == "groups" else 1, tagged), dtype=torch.int32)


def run_loss(device, dtype, kind, samples, width, first_row, rows, source="S", of_views=True):
    is_one_way, view_count = kind == "one_way", 0 if kind == "within" else 1
    shapes = [(view_count, samples, width), (rows if is_one_way else samples, width)]
    features = [torch.randn(shape).div(width).to(device, dtype) for shape in shapes]
    pairs = pairs_of(source, dtype, rows, samples, samples + rows if is_one_way else samples)
    inputs, settings = (*features, pairs.to(device)), (kind, 1.0, first_row)
    needs, floor = [of_views and view_count > 0, True, source == "S"], 0.3 if source == "factors" else None
    losses, statistics = _cuda.loss_forward(*inputs, *settings, rows, floor=floor)
    yield from _cuda.loss_backward(losses, *inputs, statistics, *settings, needs, floor)


def run_all(device):
    """Each rule, aligned and ragged rows, whole and partial ranges, and one or two slabs and planes."""
    yield from run_structure(device, torch.float32, 65, 100, 68)
    yield from run_structure(device, torch.float16, 3, 33, 131)
    yield from run_loss(device, torch.float32, "symmetric", 36, 4, 0, 36)
    yield from run_loss(device, torch.bfloat16, "symmetric", 67, 5, 0, 67)
    yield from run_loss(device, torch.float16, "printed", 36, 136, 0, 36)
    yield from run_loss(device, torch.float32, "spectral", 9, 131, 0, 9)
    yield from run_loss(device, torch.float16, "symmetric", 19, 4, 0, 19, "factors")
    yield from run_loss(device, torch.float32, "printed", 35, 4, 0, 35, "factors")
    yield from run_loss(device, torch.bfloat16, "spectral", 9, 4, 0, 9, "labels")
    yield from run_loss(device, torch.float32, "within", 35, 4, 0, 35, "labels")
    yield from run_loss(device, torch.float16, "both_ways", 9, 131, 2, 5, "labels")
    yield from run_loss(device, torch.float32, "one_way", 35, 4, 0, 3, "groups", of_views=False)


def run_several_blocks_of_rows(device, samples):
    """For mirrored tiles of S's gradient, rows outside a range, and many queries or keys. With enough
    samples to fill the card, each block takes several tiles."""
    yield from run_loss(device, torch.float16, "symmetric", samples, 4, 0, samples)
    yield from run_loss(device, torch.float16, "one_way", 5, 4, 0, samples, "groups")
    yield from run_loss(device, torch.float32, "one_way", samples, 4, 0, 5, "labels")
    torch.set_float32_matmul_precision("high")
    yield from run_loss(device, torch.float32, "spectral", samples, 7, 33, 37)
    torch.set_float32_matmul_precision("highest")


def main(module=None):
    torch.manual_seed(0)
    if module is None:
        results = [*run_all("cuda"), *run_several_blocks_of_rows("cuda", 1100)]
    else:
        with emulation.emulated(module) as card:
            results = list(run_all("cpu"))
            card.multiprocessors = 1
            results += [*run_all("cpu"), *run_several_blocks_of_rows("cpu", 132)]
    assert all(result.isfinite().all() for result in results)
    print("workout finished")


if __name__ == "__main__":
    main(*sys.argv[1:])
