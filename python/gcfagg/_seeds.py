"""Every random choice is a function of the seed and a name, so nothing keeps a generator's state."""

import hashlib

import numpy as np


def derived_seed(seed: int, *purpose: str | int) -> int:
    """A 32-bit seed of its own for each purpose."""
    return int.from_bytes(hashlib.sha256(repr((seed, *purpose)).encode()).digest()[:4], "little")


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    return np.random.default_rng(derived_seed(seed, *purpose))


def bounded_sample(n_samples: int, limit: int, seed: int, purpose: str) -> np.ndarray:
    """At most `limit` distinct row numbers, in rising order."""
    return np.sort(generator(seed, purpose).choice(n_samples, min(limit, n_samples), replace=False))
