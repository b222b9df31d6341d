"""Random numbers in torch that depend on the seed alone, whatever other threads draw."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from gcfagg_ext._formulas import mix_bits

from .._seeds import derived_seed, generator

WORDS = 2**32

_BORROWING = threading.RLock()


class Words:
    """A counter-based random generator. Each value of the counter gives an array of 32-bit words, in int64.

    Entry i is mix(mix(counter + key) + lanes[i]), with the mixer of csrc/dropout.h.
    """

    def __init__(self, shape: tuple[int, ...], device: torch.device, seed: int, *purpose: str) -> None:
        self.key = derived_seed(seed, "key", *purpose)
        self.lanes = torch.as_tensor(
            generator(seed, "lanes", *purpose).integers(WORDS, size=shape), device=device
        )

    def __call__(self, counter: Tensor) -> Tensor:
        return mix_bits((mix_bits((counter + self.key) & (WORDS - 1)) + self.lanes) & (WORDS - 1))


class DrawingFrom(TorchFunctionMode):
    """A context in which this thread's new CPU layers are initialised from the given generator."""

    def __init__(self, source: torch.Generator) -> None:
        super().__init__()
        self.source = source

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if "generator" in kwargs and kwargs["generator"] is None:  # as all of torch.nn.init passes it
            kwargs["generator"] = self.source
        return func(*args, **kwargs)


def seed_torch(seed: int, device: torch.device) -> None:
    """Unlike `torch.manual_seed`, this leaves other devices alone."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)


@contextmanager
def borrowed_torch_generators(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's global generators for users' modules, and restore them on exit. Threads take turns."""
    with _BORROWING, torch.random.fork_rng(devices=[device.index] if device.type == "cuda" else []):
        seed_torch(seed, device)
        yield
