"""Imputed views for the user, in the data's own units."""

import numpy as np
import torch

from .._blocks import dense_blocks
from .._data import Views
from .._engine.memory import HOST, require_memory
from .._graph.donors import NO_DONOR, Described, find_donors, mean_of_donors
from .model import Model, filled_rows


def imputed_views(model: Model, takers: Views, givers: Views) -> list[np.ndarray]:
    require_memory(
        HOST, {"dense copies of the views: pass them in parts": 8 * len(takers) * sum(takers.widths)}
    )
    own = _described(model, takers)
    offered = own if givers is takers else _described(model, givers)
    donors = find_donors(own, offered, count=model.settings.donors, pool_size=model.settings.pool_size)
    for row, view in np.argwhere(~takers.present & (donors[:, :, 0] == NO_DONOR))[:1]:
        raise ValueError(
            f"Row {row} lacks the view '{takers.view_names[view]}', and no sample has it to give. "
            "Pass donors=, such as the training data."
        )
    return [_filled_view(model, takers, givers, view, donors[:, view]) for view in range(takers.n_views)]


def _described(model: Model, data: Views) -> Described:
    inputs = model.inputs(data)
    features, present = (
        torch.as_tensor(x, device=model.device) for x in (inputs.map(model.view_features), data.present)
    )
    return Described.of(features, present, inputs.weights)


def _filled_view(model: Model, takers: Views, givers: Views, view: int, donors: np.ndarray) -> np.ndarray:
    dtype = np.result_type(takers.views[view].dtype, np.float32)
    filled = filled_rows(takers, model.preparation, view, dtype, slice(None))
    missing = np.flatnonzero(~takers.present[:, view])
    for block in dense_blocks(len(missing), donors.shape[1] * takers.widths[view]):
        chosen = donors[missing[block]]
        rows = filled_rows(givers, model.preparation, view, np.float64, chosen.ravel().clip(min=0))
        filled[missing[block]] = mean_of_donors(torch.from_numpy(rows), torch.from_numpy(chosen)).numpy()
    return filled
