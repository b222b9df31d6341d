"""The fitted preparation of all views, which a model stores and applies to new samples."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._data import Views
from .._seeds import bounded_sample
from .fitting import FITTED_SAMPLES, fit_view, refined
from .relevance import WEIGHED_SCALINGS, WIDEST_WEIGHED, column_weights
from .tensors import HOST
from .transform import Transform
from .view import ViewPreparation


def prepared_widths(widths: Sequence[int], most_columns: int | None) -> list[int]:
    """Upper bounds on the widths of the prepared views. A fit may keep fewer components."""
    return [min(width, most_columns or width) for width in widths]


@dataclass(eq=False)
class Preparation:
    views: list[ViewPreparation]
    is_unrelated: bool = False  # the data holds nothing but discrete columns, of which no two agree
    _transforms: dict[tuple[int, torch.device], Transform] = field(
        default_factory=dict, init=False, repr=False
    )

    @classmethod
    def fit(cls, data: Views, scalings: Sequence[str], most_columns: int | None, seed: int) -> Preparation:
        """Fits each view's scaling, and a batch correction if `data` has batches.

        Given `most_columns`, each scaled view is also centred, reduced to at most that many principal
        components, and brought to a mean variance of 1 per column.
        """
        tables = [
            v
            for v, name in enumerate(scalings)
            if most_columns and name in WEIGHED_SCALINGS and data.widths[v] <= WIDEST_WEIGHED
        ]
        others = [v for v in range(data.n_views) if v not in tables]
        fitted = {v: fit_view(data, v, scalings[v], most_columns, seed) for v in others}
        if not tables:
            return cls(refined(list(fitted.values()), data, most_columns, seed))
        rows = bounded_sample(len(data), FITTED_SAMPLES, 0, "column weights")
        weights = column_weights(
            data, rows, tables, {v: Transform(fitted[v])(data, v, rows).numpy() for v in others}
        )
        # With every weight 0 there are no groups. The weights are then ignored, so that a fit still works.
        is_unrelated = not others and not any(map(np.any, weights))
        for v, own in zip(tables, weights, strict=True):
            fitted[v] = fit_view(data, v, scalings[v], most_columns, seed, None if is_unrelated else own)
        views = [fitted[v] for v in range(data.n_views)]
        return cls(refined(views, data, most_columns, seed), is_unrelated)

    @property
    def widths(self) -> list[int]:
        return [view.width for view in self.views]

    @property
    def scalings(self) -> list[str]:
        return [view.scaling for view in self.views]

    def tensor(self, data: Views, view: int, rows: slice | np.ndarray, device: torch.device) -> Tensor:
        """Prepared rows in float32 on `device`, each a function of that row alone. NaN cells are filled.

        A missing view's row is finite, and the same whatever it held. Several threads may call this at once.
        """
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(len(data)))
        else:
            rows = np.where(np.asarray(rows) < 0, np.add(rows, len(data)), rows)
        if (view, device) not in self._transforms:
            self._transforms[view, device] = Transform(self.views[view], device)
        return self._transforms[view, device](data, view, rows)

    def rows(self, data: Views, view: int, rows: slice | np.ndarray) -> np.ndarray:
        return self.tensor(data, view, rows, HOST).numpy()

    def __getstate__(self) -> dict[str, Any]:
        """Drops the cached transforms, since a pickle may be loaded on a machine that lacks their devices."""
        return vars(self) | {"_transforms": {}}

    def arrays(self) -> dict[str, np.ndarray]:
        """The arrays that a model file stores, named "{view}/{field}"."""
        arrays = {f"{v}/{name}": a for v, view in enumerate(self.views) for name, a in view.arrays().items()}
        return arrays | {"is_unrelated": np.array(self.is_unrelated)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], scalings: Sequence[str]) -> Preparation:
        def of(view: int) -> dict[str, np.ndarray]:
            prefix = f"{view}/"
            return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}

        views = [ViewPreparation.from_arrays(scaling, of(v)) for v, scaling in enumerate(scalings)]
        return cls(views, bool(arrays.get("is_unrelated", False)))
