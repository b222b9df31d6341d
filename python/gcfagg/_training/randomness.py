"""Every random choice is a function of the seed and a name, so a checkpoint needs no generator state."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from .._seeds import bounded_sample, derived_seed, generator  # noqa: F401


def seed_torch(seed: int, device: torch.device) -> None:
    """Unlike `torch.manual_seed`, this leaves other devices alone."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)


@contextmanager
def borrowed_torch_generators(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's global generators, which dropout and initialisation use, and restore them afterwards."""
    with torch.random.fork_rng(devices=[device.index] if device.type == "cuda" else []):
        seed_torch(seed, device)
        yield
