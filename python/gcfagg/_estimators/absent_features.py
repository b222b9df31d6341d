"""Handles new samples that lack some features of a wide view. `Layout.match` has put zeros in their place."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from .._data import Views
from .._data.errors import listing
from .._engine.own import OwnEncoder
from .._prepare import Preparation
from .._prepare.scalings import BY_RARITY
from .._prepare.view import ViewPreparation

if TYPE_CHECKING:
    from .model import Model

_LEAST_SHARE = 0.5  # new data needs this share of the features that the model uses
_MOST_LOST = 0.9  # caps a component's share in absent features, so the rest is scaled up at most tenfold


def overlap_notes(model: Model, data: Views) -> list[str]:
    """Notes on how many of the model's features each view has. Raises ValueError if a view has too few."""
    notes = []
    for v, absent in data._absent.items():
        name, features = data.view_names[v], data.column_names[v]
        used = np.isfinite(model.preparation.views[v].spread)
        share = 1 - (absent & used).sum() / max(used.sum(), 1)
        note = f"View '{name}' has {(~absent).sum():,} of the model's {len(absent):,} features"
        if absent.any():
            lacking = listing(np.array(features)[absent & used if share < 1 else absent], 5)
            note += (
                f", and {np.floor(100 * share):.0f}% of the {used.sum():,} that it uses. It lacks {lacking}"
            )
        if share < _LEAST_SHARE:
            raise ValueError(
                f"{note}. It needs {_LEAST_SHARE:.0%}. If they are named in another way, such as by gene ids "
                "in place of symbols, rename them. Otherwise fit the model on the features that both have."
            )
        notes.append(f"{note}. Any others are ignored.")
    return notes


def with_holes(model: Model, data: Views) -> Views:
    """Mark absent features as NaN cells, in the views where `_without` cannot estimate them."""
    if not data._absent:
        return data
    given, kept = data._absent, {v: own for v, own in data._absent.items() if _can_do_without(model, v)}
    data = data._with(views=list(data.views), _nan_cells=list(data._nan_cells), _absent=kept)
    for v in given.keys() - kept.keys():
        is_hole = given[v] & (model.preparation.views[v].column_means != 0)
        holes = sparse.csr_matrix(np.where(is_hole, np.nan, 0))
        matrix, holes = data.views[v], holes[np.zeros(len(data), int)]
        data.views[v] = matrix + (holes if sparse.issparse(matrix) else holes.toarray())
        data._nan_cells[v] += holes[data.present[:, v]].nnz
    return data


def adapted(preparation: Preparation, data: Views) -> Preparation:
    views = [
        _without(view, data._absent[v]) if v in data._absent else view
        for v, view in enumerate(preparation.views)
    ]
    return replace(preparation, views=views)


def _can_do_without(model: Model, view: int) -> bool:
    """Whether `_without` applies: the view is centred and projected, so an omitted feature is its mean."""
    prepared, is_centred = model.preparation.views[view], model.settings.input_width is not None
    if isinstance(model.network.encoders[view], OwnEncoder):
        return False
    return is_centred and (prepared.axes is not None or prepared.scaling not in BY_RARITY)


def _without(view: ViewPreparation, absent: np.ndarray) -> ViewPreparation:
    """The view's preparation, adapted to estimate a full row's components from the features that are present.

    Zeros would shift every sample the same way, and means would shrink all towards the centre. So each absent
    feature takes the value that the components z predict, as in probabilistic PCA: with A the absent
    features' loadings, z = z_known + z AᵀA.
    """
    absent = absent & (np.isfinite(view.spread) | (view.column_means != 0))
    if not absent.any():
        return view
    axes = np.eye(len(absent)) if view.axes is None else view.axes.astype(np.float64)
    lost, turn = np.linalg.eigh(axes[absent].T @ axes[absent])
    axes = np.where(absent[:, None], 0, axes) @ (turn / (1 - lost.clip(0, _MOST_LOST))) @ turn.T
    sizes = np.abs(view.column_means)
    view = replace(view, axes=axes)
    # These scalings normalise by a statistic of the whole row, so correct it for the absent features.
    if view.scaling in ("counts", "proportions"):
        view.unit = np.array((1 if view.unit is None else view.unit) / _share_left(sizes, absent))
    elif view.scaling in BY_RARITY:
        view.centre = view.centre / np.sqrt(_share_left(sizes / view.spread**2, absent))
    elif view.scaling == "antibodies":
        used = ~absent & np.isfinite(view.spread)
        axes[used] -= (axes / view.spread[:, None]).sum(axis=0) / (1 / view.spread[used]).sum()
    if view.filling is not None:
        view.filling = replace(view.filling, weights=np.where(absent, 0, view.filling.weights))
    return view


def _share_left(sizes: np.ndarray, absent: np.ndarray) -> float:
    left = sizes[~absent].sum()
    return left / sizes.sum() if left else 1
