"""Working in several processes, as started by torchrun."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from gcfagg_ext import gather_rows

from .._data.validation import scanning_in_shares
from ..nn._types import Group
from .devices import resolve_device

# A rank that dies closes its sockets and is noticed at once. The timeout is for a hung or unreachable one.
TIMEOUT_SECONDS = 120

T = TypeVar("T")


@contextmanager
def launched_group(device: str | torch.device = "auto") -> Iterator[None]:
    """Join the other processes if torchrun started this one; otherwise do nothing."""
    if launched_processes() == 1 or dist.is_initialized():
        yield
        return
    own = rank_device(device)
    on_gpu = own.type == "cuda"
    if on_gpu:
        torch.cuda.set_device(own)
        # Otherwise a timeout makes NCCL's watchdog thread abort the process, instead of raising an error.
        os.environ.setdefault("TORCH_NCCL_BLOCKING_WAIT", "1")
    with lost_rank_as_connection_error():
        dist.init_process_group("nccl" if on_gpu else "gloo", timeout=timedelta(seconds=TIMEOUT_SECONDS))
    try:
        yield
    finally:
        dist.destroy_process_group()


def rank_device(name: str | torch.device) -> torch.device:
    """This rank's device: the CPU or its local rank's GPU. "cuda:N" needs one process to a machine."""
    device = resolve_device(name)
    if device.type != "cuda":
        return device
    if ":" not in str(name):
        return resolve_device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}")
    if int(os.environ.get("LOCAL_WORLD_SIZE", 1)) > 1:
        raise ValueError(
            f"--device {name} would put all of this machine's processes on one GPU. Use --device cuda, "
            "which gives each its own, and choose the GPUs with CUDA_VISIBLE_DEVICES."
        )
    return device


def launched_processes() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def default_group() -> Group:
    """The process group of all ranks, or None in a single process."""
    joined = dist.is_available() and dist.is_initialized() and dist.get_world_size() > 1
    return dist.group.WORLD if joined else None


def is_writer() -> bool:
    return default_group() is None or dist.get_rank() == 0


def from_writer(compute: Callable[[], T], group: Group) -> T:
    """Run `compute` on rank 0 alone, and give every rank its result or its error."""
    if group is None:
        return compute()
    outcome: list[Any] = [None, None]
    if group.rank() == 0:
        try:
            outcome[0] = compute()
        except (ValueError, OSError) as error:
            outcome[1] = error
    dist.broadcast_object_list(outcome, src=0, group=group)
    result, failure = outcome
    if failure is not None:
        raise failure
    return result


def from_every_rank(value: T, group: Group) -> list[T]:
    if group is None:
        return [value]
    values = [value] * group.size()
    dist.all_gather_object(values, value, group=group)
    return values


def to_writer(value: T, group: Group) -> list[T | None]:
    """Gather every rank's value on rank 0. The other ranks get a list of None."""
    if group is None:
        return [value]
    values: list[T | None] = [None] * group.size()
    dist.gather_object(value, values if group.rank() == 0 else None, dst=0, group=group)
    return values


def failing_together(compute: Callable[[], T], group: Group) -> T:
    """Run `compute` on every rank. If one finds a fault in its share of the data, all raise that error."""
    if group is None:
        return compute()
    try:
        result = compute()
    except (ValueError, FloatingPointError) as error:
        from_every_rank(error, group)
        raise
    for failure in from_every_rank(None, group):
        if failure is not None:
            raise failure
    return result


@contextmanager
def reading_together() -> Iterator[None]:
    """A context in which each rank validates only its share of the data. All must read the same data."""
    group = default_group()
    gather = partial(from_every_rank, group=group)
    with scanning_in_shares(*rank_and_count(group), gather), lost_rank_as_connection_error():
        yield


def rank_and_count(group: Group) -> tuple[int, int]:
    return (0, 1) if group is None else (group.rank(), group.size())


def all_rows(x: Tensor, group: Group) -> Tensor:
    """Gather all ranks' rows of `x` into the whole batch, differentiably."""
    return x if group is None else gather_rows(x, group)


@contextmanager
def lost_rank_as_connection_error() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # gloo raises plain RuntimeErrors, recognisable only by the source path in the message.
        if not (dist.is_available() and isinstance(error, dist.DistError)) and "gloo" not in str(error):
            raise
        raise ConnectionError(
            "Another training process has stopped or cannot be reached. Start all of them again, "
            f"resuming from the checkpoint if there is one. The cause: {str(error).splitlines()[0]}"
        ) from error
