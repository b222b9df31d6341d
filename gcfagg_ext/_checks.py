"""Checks of the operations' arguments. The kernels trust whatever passes these."""

import numbers
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ._streamed import StreamedStructure

FLOATS = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
_LARGEST_FLOAT32 = torch.finfo(torch.float32).max


def _dense(name: str, x: object) -> Tensor:
    if not isinstance(x, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(x).__name__}")
    if x.layout != torch.strided or x.is_nested:
        raise TypeError(f"{name} must be a dense tensor, not a sparse or nested one")
    return x


def tensor(name: str, x: object, *dimensions: str) -> None:
    x = _dense(name, x)
    if x.dtype not in FLOATS:
        raise TypeError(f"{name} must have dtype float32, float64, float16 or bfloat16, not {x.dtype}")
    if x.ndim != len(dimensions) or x.numel() == 0:
        raise ValueError(f"{name} must have a non-empty shape [{', '.join(dimensions)}], not {list(x.shape)}")


def structure(S: object) -> None:
    if not isinstance(S, StreamedStructure):
        tensor("S", S, "rows", "columns")


def seed(x: object, device: torch.device) -> None:
    if not (isinstance(x, Tensor) and x.dtype == torch.int64 and x.numel() == 1):
        raise TypeError("seed must be a tensor that holds one int64, such as torch.tensor(0)")
    if x.device != device:
        raise ValueError(f"seed is on device {x.device}, but q is on {device}")


def temperature(x: object, beside: str, features: Tensor) -> float | Tensor:
    """Check a temperature. A tensor's value is not checked, as that would synchronise the device."""
    if not isinstance(x, Tensor):
        x = number("temperature", x)
        if x < 1e-30:
            raise ValueError(f"temperature must be positive (at least 1e-30), not {x}")
    elif x.dtype not in FLOATS or x.numel() != 1:
        raise TypeError(f"temperature must hold one floating-point number, not {list(x.shape)} of {x.dtype}")
    else:
        same_device("temperature", x, beside, features)
    return x


def same_device(name: str, x: Tensor, other_name: str, other: Tensor) -> None:
    if x.device != other.device:
        raise ValueError(f"{name} is on device {x.device}, but {other_name} is on {other.device}")


def whole_numbers(name: str, x: object) -> None:
    x = _dense(name, x)
    if x.is_floating_point() or x.is_complex():
        raise TypeError(f"{name} must hold integers, not {x.dtype}")
    if x.ndim != 1 or x.numel() == 0:
        raise ValueError(f"{name} must hold one integer for each row, not the shape {list(x.shape)}")


def one_for_each_row(name: str, x: Any, rows_name: str, rows: Tensor) -> None:
    whole_numbers(name, x)
    shape(name, x, rows.shape[:1], f"the rows of {rows_name}")
    same_device(name, x, rows_name, rows)


def shape(name: str, x: Tensor | StreamedStructure, expected: Sequence[int], source: str) -> None:
    if tuple(x.shape) != tuple(expected):
        raise ValueError(f"{name} must have shape {list(expected)} to match {source}, not {list(x.shape)}")


def common_dtype(named: dict[str, Any]) -> torch.dtype:
    """Checks that all share a device and a dtype. Under autocast, half precision may mix with float32."""
    first_name, first = next(iter(named.items()))
    dtype = first.dtype
    for name, x in named.items():
        if x is not first:
            same_device(name, x, first_name, first)
        if x.dtype != first.dtype:
            if torch.float64 in (x.dtype, first.dtype) or not torch.is_autocast_enabled(x.device.type):
                raise TypeError(f"{name} has dtype {x.dtype}, but {first_name} has {first.dtype}")
            dtype = torch.float32
    return dtype


def number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, (int, float, torch.SymFloat, numbers.Real)):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    if not -_LARGEST_FLOAT32 <= float(value) <= _LARGEST_FLOAT32:
        raise ValueError(f"{name} must be finite, not {value}")
    return float(value)


def choice(name: str, value: object, allowed: tuple[object, ...]) -> None:
    if value not in allowed:
        raise ValueError(f"{name} must be {' or '.join(map(repr, allowed))}, not {value!r}")
