"""Implements `impute`: kNN imputation of missing views, in the data's original units."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import torch

from .._blocks import dense_blocks
from .._data import Views
from .._data.blank_rows import given_ids, given_rows, padded
from .._data.errors import listing
from .._data.matrices import dense
from .._engine.memory import HOST, require_memory
from .._graph.donors import NO_DONOR, Described, find_donors, mean_of_donors
from .model import Model


def imputed(
    model: Model, takers: Views, givers: Views, features: str | Iterable[str] | None, view_names: list[str]
) -> list[np.ndarray] | pd.DataFrame:
    """Impute the missing views of `takers` from their nearest neighbours in `givers`.

    Returns all views, or a table of `features` if they are given. `view_names` are the model's.
    """
    if features is None:
        views = _imputed(model, takers, givers, dict(enumerate(map(np.arange, takers.widths))))
        return [padded(view, takers) for view in views]
    names, views_of, columns_of = _places(
        takers, [features] if isinstance(features, str) else features, view_names
    )
    wanted = {view: columns_of[views_of == view] for view in np.unique(views_of).tolist()}
    values = np.hstack(_imputed(model, takers, givers, wanted))[:, views_of.argsort(kind="stable").argsort()]
    return pd.DataFrame(padded(values, takers), given_ids(takers).tolist(), names)


def _places(
    data: Views, features: Iterable[str], view_names: list[str]
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Each chosen feature's heading, view index and column index. An unnamed feature goes by its number."""
    own = [names or list(map(str, range(d))) for names, d in zip(data.column_names, data.widths, strict=True)]
    places: dict[str, list[tuple[int, int]]] = {}
    for v, (view, names) in enumerate(zip(view_names, own, strict=True)):
        for j, name in enumerate(names):
            for spelling in (name, f"{view}:{name}"):
                places.setdefault(spelling, []).append((v, j))
    chosen: dict[str, tuple[int, int]] = {}
    for wanted in map(str, features):
        if wanted in view_names:
            v = view_names.index(wanted)
            for j, name in enumerate(own[v]):
                chosen[name if chosen.get(name, (v, j)) == (v, j) else f"{wanted}:{name}"] = v, j
        elif wanted not in places:
            raise ValueError(
                f"features names {wanted!r}, which no view has. The views are {listing(view_names)}."
            )
        elif len(places[wanted]) > 1:
            choices = listing(repr(f"{view_names[v]}:{wanted}") for v, _ in places[wanted])
            raise ValueError(f"Several views have the feature {wanted!r}. Choose among {choices}.")
        else:
            chosen[wanted] = places[wanted][0]
    if not chosen:
        raise ValueError("features names nothing. Leave it out to get every view.")
    views, columns = np.array(list(chosen.values())).T
    return list(chosen), views, columns


def _imputed(model: Model, takers: Views, givers: Views, wanted: dict[int, np.ndarray]) -> list[np.ndarray]:
    """The imputed values of `wanted`, which maps each view's index to the indices of its columns."""
    size = 8 * len(takers) * sum(map(len, wanted.values()))
    require_memory(HOST, {"dense copies of the views: pass them in parts, or name features": size})
    own = _described(model, takers)
    offered = own if givers is takers else _described(model, givers)
    donors = find_donors(own, offered, count=model.settings.donors, pool_size=model.settings.pool_size)
    for view in wanted:
        if (is_alone := ~takers.present[:, view] & (donors[:, view, 0] == NO_DONOR)).any():
            row = given_rows(takers)[is_alone.argmax()]
            raise ValueError(
                f"Row {row} lacks the view '{takers.view_names[view]}', and no sample has it "
                "to give. Pass donors=, such as the training data."
            )
    return [_filled_view(model, takers, givers, v, columns, donors[:, v]) for v, columns in wanted.items()]


def _described(model: Model, data: Views) -> Described:
    inputs = model.inputs(data)
    features, present = (
        torch.as_tensor(x, device=model.device) for x in (inputs.map(model.view_features), data.present)
    )
    return Described.of(features, present, inputs.weights)


def _filled_view(
    model: Model, takers: Views, givers: Views, view: int, columns: np.ndarray, donors: np.ndarray
) -> np.ndarray:
    filled = np.empty((len(takers), len(columns)), np.result_type(takers.views[view].dtype, np.float32))
    held, missing = np.flatnonzero(takers.present[:, view]), np.flatnonzero(~takers.present[:, view])
    for block in dense_blocks(len(held), takers.widths[view]):
        filled[held[block]] = _cells(model, takers, view, held[block], columns)
    for block in dense_blocks(len(missing), donors.shape[1] * takers.widths[view]):
        chosen = donors[missing[block]]
        rows = _cells(model, givers, view, np.where(chosen < 0, chosen[:, :1], chosen).ravel(), columns)
        filled[missing[block]] = mean_of_donors(torch.from_numpy(rows), torch.from_numpy(chosen)).numpy()
    return filled


def _cells(model: Model, data: Views, view: int, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The chosen cells, with the training mean of the column for NaN cells and absent features."""
    values = np.array(dense(data.views[view][rows][:, columns]), np.float64, order="C")
    unknown = np.isnan(values)
    if view in data._absent:
        unknown |= data._absent[view][columns]
    return np.where(unknown, model.preparation.views[view].column_means[columns], values)
