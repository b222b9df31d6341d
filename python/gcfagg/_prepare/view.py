"""The fitted parameters of one view's preparation. `transform.py` applies them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .batches import BatchShifts
from .holes import Filling
from .odd import Limits
from .scalings import BY_RARITY
from .tensors import as_tensor

# The fields that hold several arrays: the prefix of those arrays' names, and their class.
_PARTS = {"batches": ("batch_", BatchShifts), "filling": ("filling_", Filling)}


@dataclass(eq=False)
class ViewPreparation:
    """A row x becomes ((f(x) - offset) / spread - centre) @ axes, with f the scaling's nonlinear steps.

    Model files hold these arrays by name, so a new one must be optional.
    """

    scaling: str
    column_means: np.ndarray
    offset: np.ndarray
    spread: np.ndarray
    centre: np.ndarray
    gain: np.ndarray
    axes: np.ndarray | None = None
    limits: np.ndarray | None = None  # the three arrays of `Limits`
    unit: np.ndarray | None = None  # see `fitted_unit`
    radius: np.ndarray | None = None  # of the soft L2 normalisation
    compresses: np.ndarray | None = None  # if present, outliers are compressed, and not clipped
    far_length: np.ndarray | None = None  # a row k times this long gets an extra factor of sqrt(k), for k > 1
    batches: BatchShifts | None = None
    filling: Filling | None = None  # without it, NaN cells take their column's mean
    wants_filling: bool = False  # used only during the fit, and not stored

    @classmethod
    def from_arrays(cls, scaling: str, arrays: Mapping[str, np.ndarray]) -> "ViewPreparation":
        values: dict[str, Any] = dict(arrays)
        for field, (prefix, kind) in _PARTS.items():
            if own := {
                name.removeprefix(prefix): values.pop(name) for name in arrays if name.startswith(prefix)
            }:
                values[field] = kind(**own)
        return cls(scaling, **values)

    @property
    def width(self) -> int:
        return len(self.spread) if self.axes is None else self.axes.shape[1]

    @property
    def divisor(self) -> np.ndarray:
        """The spread, except for TF-IDF, whose nonlinear steps have already divided by it."""
        return np.ones_like(self.spread) if self.scaling in BY_RARITY else self.spread

    def arrays(self) -> dict[str, np.ndarray]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        for field, (prefix, _) in _PARTS.items():
            if values[field] is not None:
                values |= {prefix + name: value for name, value in vars(values[field]).items()}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def are_codes(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Which of `values` are missing-value codes. `columns` gives each value's column."""
        if self.limits is None:
            return np.zeros(len(values), bool)
        limits = Limits(*as_tensor(self.limits))
        return limits.are_codes(as_tensor(values), as_tensor(columns).long()).numpy()
