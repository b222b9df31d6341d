"""Saves and loads a fitted estimator: its model's arrays, and a JSON document of options and attributes."""

import math
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .._data.schema import as_document, from_document
from .._engine.devices import resolve_device, working_on
from .._engine.randomness import DrawingFrom
from .._engine.settings import Settings
from .._store.files import MODEL
from .encoders import modules_by_view, own_encoders, wrapped
from .layout import Layout
from .model_file import model_arrays, model_from_arrays
from .parameters import plain

_FACTS = ("n_clusters_", "cluster_score_name_", "settings_", "seed_", "n_filled_", "streamed_")
_CHECKS = ("has_structure_", "stability_")  # format 1 has none
_NOT_STORED = "not stored: pass it again"  # replaces a callable, so that a refit without it fails


def write_estimator(estimator: Any, path: Path) -> None:
    options = estimator.get_params(deep=False) | {"random_state": estimator.seed_}
    del options["device"], options["encoders"]
    if callable(estimator.loss):
        options["loss"] = _NOT_STORED
    if estimator.extra_losses:
        options["extra_losses"] = _NOT_STORED
    history = {
        name: [None if isinstance(value, float) and math.isnan(value) else value for value in values]
        for name, values in estimator.history_.items()
    }
    document = {
        "estimator": estimator._method,
        "options": plain(options),
        "layout": {
            own.name: getattr(estimator._layout, own.name) for own in fields(Layout) if own.name != "schema"
        },
        "schema": as_document(estimator.schema_),
        "own_encoder_shapes": [
            None if own is None else own.shape for own in own_encoders(estimator._model.network)
        ],
        "facts": {name: getattr(estimator, name) for name in _FACTS} | {"history_": history},
        "checks": {name: plain(getattr(estimator, name)) for name in _CHECKS if hasattr(estimator, name)},
        "cluster_scores": list(estimator.cluster_scores_.items()),
        "names": list(estimator._model.names.items()),
    }
    MODEL.write(path, model_arrays(estimator._model), document)


def read_estimator(path: Path, kinds: Mapping[str, type], device: str | torch.device, encoders: Any) -> Any:
    target = resolve_device(device)
    arrays, document = MODEL.read(path)
    try:
        estimator = kinds[document["estimator"]](**document["options"], device=device, encoders=encoders)
        facts = document["facts"]
        vars(estimator).update({name: facts[name] for name in _FACTS})
        estimator.history_ = {
            name: [math.nan if value is None else value for value in values]
            for name, values in facts["history_"].items()
        }
        estimator.cluster_scores_ = dict(document["cluster_scores"])
        if checks := document.get("checks"):
            estimator.has_structure_ = checks["has_structure_"]
            estimator.stability_ = np.array(checks["stability_"])
        estimator._layout = Layout(
            **document["layout"], schema=from_document(document["schema"], "Its schema")
        )
        settings, weights = Settings(method=estimator._method, **estimator.settings_), arrays["view_weights"]
    except (KeyError, TypeError, ValueError) as error:
        raise _unknown(path, error) from error
    names = estimator.view_names_
    modules = modules_by_view(encoders, names)
    shapes = document.get("own_encoder_shapes", [None] * len(names))
    with working_on(target), DrawingFrom(torch.Generator("cpu")):
        own = wrapped(modules, shapes, names, weights, settings.latent_width)
        try:
            estimator._model = model_from_arrays(arrays, settings, estimator.n_clusters_, own, target)
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            if any(own):
                raise ValueError(
                    f"The encoders are not those that {path} was fitted with: {error}"
                ) from error
            raise _unknown(path, error) from error
    estimator._model.names = dict(document.get("names", ()))
    estimator.device_ = str(target)
    return estimator


def _unknown(path: Path, error: Exception) -> ValueError:
    return ValueError(
        f"{path} holds a model that this gcfagg does not know ({error!r}). "
        "If a newer gcfagg wrote it, upgrade."
    )
