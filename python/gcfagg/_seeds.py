"""Derives each random stream from the seed and a name, so that no generator state needs to be kept."""

import hashlib

import numpy as np


def derived_seed(seed: int, *purpose: str | int) -> int:
    """An independent 32-bit seed for each purpose, by hashing it with `seed`."""
    return int.from_bytes(hashlib.sha256(repr((seed, *purpose)).encode()).digest()[:4], "little")


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    return np.random.default_rng(derived_seed(seed, *purpose))


def bounded_sample(n_samples: int, limit: int, seed: int, purpose: str) -> np.ndarray:
    """A sorted random sample of at most `limit` row numbers, without replacement."""
    return np.sort(generator(seed, purpose).choice(n_samples, min(limit, n_samples), replace=False))
