"""Random numbers on the device that are a function of the seed and a counter."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from gcfagg_ext._formulas import mix_bits

from .._seeds import derived_seed, generator

WORDS = 2**32


class Words:
    """An array of 32-bit words, held in int64, that is new for each value of a counter.

    Entry i is mix(mix(counter + key) + lanes[i]), with the mixer of csrc/dropout.h.
    """

    def __init__(self, shape: tuple[int, ...], device: torch.device, seed: int, *purpose: str) -> None:
        self.key = derived_seed(seed, "key", *purpose)
        self.lanes = torch.as_tensor(
            generator(seed, "lanes", *purpose).integers(WORDS, size=shape), device=device
        )

    def __call__(self, counter: Tensor) -> Tensor:
        return mix_bits((mix_bits((counter + self.key) & (WORDS - 1)) + self.lanes) & (WORDS - 1))


def seed_torch(seed: int, device: torch.device) -> None:
    """Unlike `torch.manual_seed`, this leaves other devices alone."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)


@contextmanager
def borrowed_torch_generators(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's global generators, and restore them afterwards. New layers and users' modules use them."""
    with torch.random.fork_rng(devices=[device.index] if device.type == "cuda" else []):
        seed_torch(seed, device)
        yield
