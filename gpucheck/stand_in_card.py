"""Simulates torch's per-GPU state around CUDA graphs: streams, cuBLAS workspaces and memory pools.

It follows ATen's CUDAGraph.cpp and c10's CUDACachingAllocator.cpp, including their bugs.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from itertools import count

import torch

Pool = tuple[int, int]

_POOLED_STREAMS = 32


class CleanUp(IntEnum):
    """How much torch cleans up after a capture that CUDA has rejected. Later versions of torch do more."""

    NOTHING = 0
    ENDS_RECORDING = 1
    RELEASES_ON_RESET = 2


@dataclass(frozen=True)
class Stream:
    number: int  # 0 for the default stream
    device = torch.device("cpu")

    def wait_stream(self, other: "Stream") -> None:
        """Does nothing, since work on the CPU is synchronous."""


class Card:
    def __init__(self, clean_up: CleanUp) -> None:
        self.clean_up = clean_up
        self.current = Stream(0)
        self.freed_workspaces: Counter[Stream] = Counter()
        self.pool_bytes: Counter[Pool] = Counter()
        self._pool_users: Counter[Pool] = Counter()
        self._recording: set[Pool] = set()
        self._streams, self._pools = count(), count(1)

    def new_stream(self, device: object = None) -> Stream:
        return Stream(1 + next(self._streams) % _POOLED_STREAMS)

    @contextmanager
    def working_on(self, stream: Stream) -> Iterator[None]:
        before, self.current = self.current, stream
        try:
            yield
        finally:
            self.current = before

    def new_pool(self) -> Pool:
        return 0, next(self._pools)

    def begin_recording(self, pool: Pool) -> None:
        self._pool_users[pool] += 1
        self._recording.add(pool)

    def end_recording(self, device: int | None, pool: Pool) -> None:
        if pool not in self._recording:
            raise RuntimeError("the allocator is not recording to this pool")
        self._recording.remove(pool)

    def release_pool(self, device: int | None, pool: Pool) -> None:
        self._pool_users[pool] -= 1
        self._check_users()

    def empty_cache(self) -> None:
        self._check_users()
        if not self._recording:
            self.pool_bytes = Counter({p: size for p, size in self.pool_bytes.items() if self._pool_users[p]})

    def memory_reserved(self, device: object = None) -> int:
        return self.pool_bytes.total()

    def _check_users(self) -> None:
        if min(self._pool_users.values(), default=0) < 0:
            raise RuntimeError("a pool was released more often than it was taken")
