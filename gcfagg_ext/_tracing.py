"""Keeps torch.compile's front end, Dynamo, from tracing the autograd Functions.

Dynamo would trace each backward pass once, with gradients off, and so silently give zeros for second and
forward-mode derivatives. The compiler's later stages run the Functions as they are, and see the same
operators.

The private names of torch that this module uses only save time, and may be absent.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import torch

Function = TypeVar("Function", bound=Callable[..., Any])

_CONSTANT_MARK = "_dynamo_marked_constant"
_opaque: list[Callable[..., Any]] = []


def _compiler_reads(mark: str) -> bool:
    try:
        return mark.encode() in (Path(torch.__file__).parent / "_dynamo/variables/functions.py").read_bytes()
    except OSError:
        return False


def run_while_tracing(function: Function) -> Function:
    """Like `torch.compiler.assume_constant_result`, but without the compiler's one-second import."""
    if not _compiler_reads(_CONSTANT_MARK):
        return torch.compiler.assume_constant_result(function)
    setattr(function, _CONSTANT_MARK, True)
    return function


def transforms_may_be_active() -> bool:
    """Whether the caller could be inside a transform of torch.func."""
    try:
        return torch._C._are_functorch_transforms_active()
    except AttributeError:
        return True


def opaque(function: Function) -> Function:
    """Hides a function of tensors and plain values from Dynamo. Call `prepare` before using it."""
    _opaque.append(function)
    return function


@run_while_tracing
def _register() -> bool:
    torch.compiler.allow_in_graph(_opaque)
    return True


def prepare() -> None:
    if torch.compiler.is_dynamo_compiling():
        _register()


def is_exporting() -> bool:
    return hasattr(torch.compiler, "is_exporting") and torch.compiler.is_exporting()  # new in torch 2.7
