"""Imputed views for the user, in the data's own units."""

import numpy as np
import torch

from .._data import Views
from .._training.blocks import dense_blocks
from .._training.devices import plain_float32, upload
from .._training.incomplete.donors import NO_DONOR, Described, find_donors, mean_of_donors
from .._training.incomplete.model import IncompleteModel
from .._training.inputs import Inputs
from .._training.memory import HOST, require_memory


def imputed_views(model: IncompleteModel, takers: Inputs, givers: Inputs) -> list[np.ndarray]:
    data, settings = takers.data, model.settings
    require_memory(
        HOST, {"dense copies of the views: pass them in parts": 8 * data.n_samples * sum(data.widths)}
    )
    with plain_float32(takers.device):
        own = _described(model, takers)
        offered = own if givers is takers else _described(model, givers)
        donors = find_donors(own, offered, count=settings.donors, pool_size=settings.pool_size)
    for row, view in np.argwhere(~data.present & (donors[:, :, 0] == NO_DONOR))[:1]:
        raise ValueError(
            f"Row {row} lacks the view '{data.view_names[view]}', and no sample has it to give. "
            "Pass donors=, such as the training data."
        )
    return [_filled_view(data, givers.data, view, donors[:, view]) for view in range(data.n_views)]


def _described(model: IncompleteModel, inputs: Inputs) -> Described:
    features, present = inputs.map(model.view_features), inputs.data.present
    return model.described(upload(features, inputs.device), upload(present, inputs.device))


def _filled_view(data: Views, givers: Views, view: int, donors: np.ndarray) -> np.ndarray:
    filled = data._rows(view, slice(None), dtype=np.result_type(data.views[view].dtype, np.float32))
    missing = np.flatnonzero(~data.present[:, view])
    for block in dense_blocks(len(missing), donors.shape[1] * data.widths[view]):
        chosen = donors[missing[block]]
        rows = givers._rows(view, chosen.ravel().clip(min=0), dtype=np.float64)
        filled[missing[block]] = mean_of_donors(torch.from_numpy(rows), torch.from_numpy(chosen)).numpy()
    return filled
