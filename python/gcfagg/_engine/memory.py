"""Memory limits, and the check against them."""

from pathlib import Path

import psutil
import torch

DEFAULT_BUDGET = 2**30
HOST = torch.device("cpu")

# S, its gradients from the loss and from the aggregation, and the gradient of its logits.
_COPIES_OF_S = 4
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def dense_structure_bytes(rows: int, columns: int) -> int:
    return _COPIES_OF_S * 4 * rows * columns


def total_bytes(device: torch.device) -> int:
    """The device's total memory. Unlike free memory, it leads to the same choices when a run resumes."""
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    total = int(psutil.virtual_memory().total)
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    return min(total, int(limit)) if limit.isdecimal() else total


def require_memory(device: torch.device, needs: dict[str, int]) -> None:
    """Raise MemoryError if the bytes in `needs` exceed the device's memory.

    Each key says what its bytes are for and how to reduce them. The message quotes the key of the largest.
    """
    needed, total = sum(needs.values()), total_bytes(device)
    if needed > total:
        largest = max(needs, key=needs.__getitem__)
        raise MemoryError(
            f"This needs about {_gib(needed)} of memory, and the {device} has {_gib(total)}. "
            f"{_gib(needs[largest])} is for {largest}."
        )


def _gib(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB"
