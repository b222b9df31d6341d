"""Chooses between the kernels and the torch formulas."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

import torch

from . import _arguments, _cpu, _cuda
from ._tracing import is_exporting, run_while_tracing

# The module that runs the kernels on each type of device.
DEVICES: dict[str, ModuleType] = {"cpu": _cpu, "cuda": _cuda}


class _Choice(threading.local):
    def __init__(self) -> None:
        self.name = "auto"


_choice = _Choice()
_warned: set[str] = set()


@contextmanager
def backend(name: str) -> Iterator[None]:
    """Choose between the compiled kernels and the pure-torch fallback, for the current thread.

    A backward pass, or a streamed S, keeps the backend under which it was made.

    Args:
        name: "auto" uses the kernels, or the fallback after one warning. "native" uses the kernels, or
            raises a RuntimeError. "torch" always uses the fallback.

    Returns:
        A context manager, within which the choice holds.

    Examples:
        >>> import torch
        >>> from gcfagg_ext import backend, nt_xent_loss
        >>> with backend("torch"):
        ...     loss = nt_xent_loss(torch.randn(8, 16), torch.randn(8, 16))
        >>> loss.shape
        torch.Size([])
    """
    if name not in ("auto", "torch", "native"):
        raise ValueError(f"backend must be 'auto', 'torch' or 'native', not {name!r}")
    previous, _choice.name = _choice.name, name
    try:
        yield
    finally:
        _choice.name = previous


def obstacle(device: torch.device, dtype: torch.dtype) -> str | None:
    """Why no kernel can serve such tensors, or None."""
    if device.type not in DEVICES:
        return f"there are no kernels for {device.type} devices"
    if dtype not in _arguments.DTYPES:
        return f"there are no kernels for {dtype}"
    reason = DEVICES[device.type].obstacle(device)
    return reason and f"the {device.type.upper()} kernels are unavailable: {reason}"


@run_while_tracing
def _decide(name: str, device: torch.device, dtype: torch.dtype) -> bool:
    reason = (
        "an exported program cannot hold the kernels' derivatives"
        if is_exporting()
        else obstacle(device, dtype)
    )
    if reason and name == "native":
        raise RuntimeError(f"backend('native') cannot run: {reason}")
    if reason and reason not in _warned:
        _warned.add(reason)
        warnings.warn(
            f"gcfagg is using its slower pure-torch fallback: {reason}", RuntimeWarning, stacklevel=4
        )
    return reason is None


def use_kernels(like: torch.Tensor) -> bool:
    return _choice.name != "torch" and _decide(_choice.name, like.device, like.dtype)


def chosen() -> str:
    return _choice.name
