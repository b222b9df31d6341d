"""The loss history. Reading a loss synchronises with the device, so several steps' are read at once."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

Terms = Mapping[str, Tensor | float]  # one step's "loss", and the terms that it is the sum of


@dataclass
class History:
    entries: list[dict[str, Any]] = field(default_factory=list)  # the mean terms of each stretch of steps
    stretch: list[dict[str, float]] = field(default_factory=list)  # the terms of steps since the last entry

    def __post_init__(self) -> None:
        self._unread: list[Terms] = []

    def record(self, steps: Sequence[Terms]) -> None:
        self._unread += steps

    def read(self) -> list[dict[str, float]]:
        """Fetch the steps recorded since the last call, in one transfer, and return them."""
        unread, self._unread = self._unread, []
        scalars = [value for terms in unread for value in terms.values() if isinstance(value, Tensor)]
        values = iter(torch.stack(scalars).tolist() if scalars else [])
        steps = [
            {name: next(values) if isinstance(value, Tensor) else value for name, value in terms.items()}
            for terms in unread
        ]
        self.stretch += steps
        return steps

    def end_stretch(self, step: int, phase: str) -> dict[str, float]:
        means = {name: fmean(terms[name] for terms in self.stretch) for name in self.stretch[0]}
        self.entries.append({"step": step, "phase": phase, **means})
        self.stretch = []
        return means

    def columns(self) -> dict[str, list[Any]]:
        names = dict.fromkeys(["step", "phase", "loss", *(name for entry in self.entries for name in entry)])
        return {name: [entry.get(name, math.nan) for entry in self.entries] for name in names}
