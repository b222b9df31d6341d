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


def run_loss(device, dtype, kind, samples, width, first_row, rows):
    views, consensus = (torch.randn(*lead, samples, width).div(width).to(device, dtype) for lead in ([1], []))
    inputs, settings = (views, consensus, torch.rand(rows, samples).to(device, dtype)), (kind, 1.0, first_row)
    losses, statistics = _cuda.loss_forward(*inputs, *settings, rows)
    yield from _cuda.loss_backward(losses, *inputs, statistics, *settings, [True] * 3)


def run_all(device):
    """Aligned and ragged rows, one slab and two, whole and partial ranges, and one plane and two."""
    yield from run_structure(device, torch.float32, 65, 100, 68)
    yield from run_structure(device, torch.float16, 3, 33, 131)
    yield from run_loss(device, torch.float32, "symmetric", 36, 4, 0, 36)
    yield from run_loss(device, torch.bfloat16, "symmetric", 67, 5, 0, 67)
    yield from run_loss(device, torch.float16, "printed", 36, 136, 0, 36)
    yield from run_loss(device, torch.float32, "spectral", 9, 131, 0, 9)


def run_several_blocks_of_rows(device, samples):
    """For mirrored tiles of S's gradient, and rows outside a range. With enough samples to fill the card,
    each block takes several tiles."""
    yield from run_loss(device, torch.float16, "symmetric", samples, 4, 0, samples)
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
