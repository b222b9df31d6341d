"""The option `encoders`: the user's own modules, matched to the views."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from torch import nn

from .._data.errors import listing
from .._engine.network import Network
from .._engine.own import OwnEncoder

Shapes = list[list[int] | None]  # for each view, one sample's shape if the user gave it an encoder


def modules_by_view(encoders: Any, view_names: Sequence[str]) -> list[nn.Module | None]:
    if encoders is None:
        return [None] * len(view_names)
    names = listing(map(repr, view_names))
    if isinstance(encoders, Mapping):
        for name in encoders.keys() - set(view_names):
            raise ValueError(f"encoders names the view {name!r}, but the views are {names}.")
        encoders = [encoders.get(name) for name in view_names]
    is_list = isinstance(encoders, list | tuple | nn.ModuleList) and len(encoders) == len(view_names)
    if not is_list or not all(isinstance(each, nn.Module | None) for each in encoders):
        raise ValueError(
            f"encoders must be a list with a torch module or None for each of the views {names}, "
            "or a dict from some of those names to modules."
        )
    return list(encoders)


def wrapped(
    modules: Sequence[nn.Module | None],
    shapes: Shapes,
    view_names: Sequence[str],
    weights: np.ndarray,
    width: int,
) -> list[OwnEncoder | None]:
    """Wrap a copy of each of the user's modules in an `OwnEncoder`, whose output has `width` columns."""
    for module, shape, name in zip(modules, shapes, view_names, strict=True):
        if (module is None) != (shape is None):
            had = "no encoder" if shape is None else "an encoder"
            raise ValueError(
                f"The model was fitted with {had} of your own for view '{name}'. Pass encoders= as it was "
                "in fit: the file holds the modules' weights, but no code."
            )
    return [
        None if module is None or shape is None else OwnEncoder(module, shape, width, float(weight), name)
        for module, shape, name, weight in zip(modules, shapes, view_names, weights, strict=True)
    ]


def own_encoders(network: Network) -> list[OwnEncoder | None]:
    return [encoder if isinstance(encoder, OwnEncoder) else None for encoder in network.encoders]
