"""The settings that all estimators have. Model files store them, so a new one needs a default."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .options import one_of, real_number, whole_number


@dataclass(kw_only=True)
class SharedSettings:
    scaling: str | Sequence[str]
    view_weights: str | Sequence[float]
    input_width: int | None
    hidden_widths: Sequence[int]
    latent_width: int
    feature_width: int
    feedforward_width: int
    dropout: float
    input_noise: float
    neighbours: int = 10
    neighbour_share: float
    learning_rate: float
    decay_share: float
    batch_size: int | None
    pretrain_epochs: int
    steps: int | None  # None: the number of samples decides
    pool_size: int = 5000
    clustering: str
    kmeans_starts: int = 10

    def __post_init__(self) -> None:
        """Check every field, and make it a plain value that JSON can hold."""
        if not isinstance(self.scaling, str | list | tuple):
            raise ValueError(f"scaling must be a name or a list of names, not {self.scaling!r}.")
        if not isinstance(self.hidden_widths, list | tuple):
            raise ValueError(f"hidden_widths must be a list of widths, not {self.hidden_widths!r}.")
        self.hidden_widths = [whole_number("Each hidden width", w, least=1) for w in self.hidden_widths]
        self.view_weights = _checked_view_weights(self.view_weights)
        self._at_least(latent_width=1, feature_width=1, feedforward_width=1, neighbours=1)
        self._at_least(pretrain_epochs=0, pool_size=2, kmeans_starts=1)
        self._none_or_at_least(steps=0, batch_size=2, input_width=1)
        self._positive("learning_rate")
        self.input_noise = real_number("input_noise", self.input_noise)
        for name in ("dropout", "neighbour_share", "decay_share"):
            setattr(self, name, real_number(name, getattr(self, name), below=1))

    def learning_rate_at(self, step: int, steps: int) -> float:
        """Constant, then falling evenly towards 0 over the last `decay_share` of the steps."""
        left = steps - step
        return self.learning_rate * left / max(left, self.decay_share * steps)

    def _at_least(self, **least: int) -> None:
        for name, lowest in least.items():
            setattr(self, name, whole_number(name, getattr(self, name), least=lowest))

    def _none_or_at_least(self, **least: int) -> None:
        self._at_least(**{name: lowest for name, lowest in least.items() if getattr(self, name) is not None})

    def _positive(self, *names: str) -> None:
        for name in names:
            setattr(self, name, real_number(name, getattr(self, name), positive=True))


def _checked_view_weights(weights: Any) -> str | list[float]:
    if isinstance(weights, str):
        return one_of("view_weights, if not a list of numbers,", weights, ("agreement", "equal"))
    if not isinstance(weights, list | tuple) and np.ndim(weights) != 1:
        raise ValueError(f"view_weights must be a list with a number for each view, not {weights!r}.")
    numbers = [real_number("Each of view_weights", weight) for weight in weights]
    if not any(numbers):
        raise ValueError(f"At least one of view_weights must be above 0, but they are {numbers}.")
    return numbers
