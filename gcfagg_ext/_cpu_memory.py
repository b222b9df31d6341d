"""A buffer pool for the CPU kernels.

malloc handles buffers of a few MiB badly. Either it returns them to the system after each call, and the page
faults cost a fifth of a kernel's time, or they fragment its heap until streaming saves no memory.
"""

import math
import mmap
import threading
import weakref
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import torch
from torch import Tensor

_SMALLEST_RECYCLED_BYTES = 2**17
_LARGEST_RECYCLED_BYTES = 2**25
_LARGEST_KEPT_WORKSPACE_BYTES = 2**23

# Up to two idle buffers for each power of two.
_idle: dict[int, deque[mmap.mmap]] = defaultdict(lambda: deque(maxlen=2))


class _Thread(threading.local):
    private = False
    workspace: Tensor | None = None


_thread = _Thread()


@contextmanager
def private_results() -> Iterator[None]:
    """Takes the kernels' results from the pool too. They cannot be resized, so they must not reach users."""
    _thread.private = True
    try:
        yield
    finally:
        _thread.private = False


def results_are_private() -> bool:
    return _thread.private


def recycled(shape: Sequence[int], dtype: torch.dtype = torch.float32) -> Tensor:
    """An uninitialised tensor. Mid-sized ones come from the pool, and return to it when they are freed."""
    count = math.prod(shape)
    if not _SMALLEST_RECYCLED_BYTES <= count * dtype.itemsize <= _LARGEST_RECYCLED_BYTES:
        return torch.empty(shape, dtype=dtype, device="cpu")
    size = 1 << (count * dtype.itemsize - 1).bit_length()
    idle = _idle[size]
    try:
        pages = idle.pop()
    except IndexError:
        pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
        with suppress(AttributeError, OSError):  # only some Linux systems have huge pages
            pages.madvise(mmap.MADV_HUGEPAGE)
    lease = memoryview(pages)
    weakref.finalize(lease, idle.append, pages).atexit = False
    return torch.frombuffer(lease, dtype=dtype, count=count).resize_(shape)


def workspace(floats: int) -> Tensor:
    """Scratch memory for one kernel call. Each thread keeps a small buffer, to save allocations."""
    if 4 * floats > _LARGEST_KEPT_WORKSPACE_BYTES:
        return recycled([floats])
    if _thread.workspace is None:
        _thread.workspace = recycled([_LARGEST_KEPT_WORKSPACE_BYTES // 4])
    return _thread.workspace


def release() -> None:
    """Frees the pool's idle buffers and this thread's workspace."""
    _thread.workspace = None
    _idle.clear()
