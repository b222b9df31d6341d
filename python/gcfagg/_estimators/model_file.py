"""Converts a fitted model to and from the named arrays of its file."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from .._engine.learner import as_arrays, restore
from .._engine.network import Network
from .._engine.settings import Settings
from .._graph.clusters import Clusters, Edit
from .._graph.donors import StoredDonors
from .._graph.kmeans import Centres
from .._graph.partition import Partition
from .._graph.prototypes import Prototypes
from .._prepare import Preparation
from .._store.files import under, within
from .model import Anchors, Model


def model_arrays(model: Model) -> dict[str, np.ndarray]:
    arrays = within("preparation", model.preparation.arrays()) | {"view_weights": model.view_weights}
    arrays |= within("network", as_arrays(model.network.named_tensors()))
    for name, samples in (("anchors", model.anchors), ("donors", model.donors)):
        if samples is not None:
            arrays |= within(name, as_arrays(samples._asdict()))
    for view, reference in enumerate(model.references):
        arrays |= within(f"novelty/{view}", reference)
    if model.merges is not None:
        arrays |= within("merges", _arrays_of(model.merges))
    if isinstance(model.clusters, Clusters):
        arrays |= _arrays_of_levels(model.clusters)
    return arrays if model.clusters is None else arrays | within("clusters", _arrays_of(model.clusters))


def model_from_arrays(
    arrays: dict[str, np.ndarray],
    settings: Settings,
    n_clusters: int,
    own_encoders: Sequence[nn.Module | None],
    device: torch.device,
) -> Model:
    def stored(kind: Any, name: str) -> Any:
        found = {key: torch.as_tensor(array, device=device) for key, array in under(name, arrays).items()}
        return kind(**found) if found else None

    preparation = Preparation.from_arrays(under("preparation", arrays), settings.scaling)
    parameters = under("network", arrays)
    merges = Edit(arrays["merges/targets"]) if "merges/targets" in arrays else None
    n_clusters = n_clusters if merges is None else len(merges.targets)
    n_assignments = (settings.assignment_width or n_clusters) if settings.imputes else None
    with torch.device("meta"):  # allocates nothing and draws no random numbers
        network = Network(
            preparation.widths,
            settings,
            n_assignments,
            own_encoders,
            decodes=bool(under("decoder", parameters)),
        )
    restore(network.named_tensors(), parameters)
    return Model(
        preparation,
        arrays["view_weights"],
        network.to(device).eval(),
        device,
        stored(Anchors, "anchors"),
        stored(StoredDonors, "donors"),
        _clusters(arrays, settings),
        merges=merges,
        references=[
            kept for view in range(len(preparation.views)) if (kept := under(f"novelty/{view}", arrays))
        ],
    )


def _arrays_of(holder: object) -> dict[str, np.ndarray]:
    return {name: value for name, value in vars(holder).items() if isinstance(value, np.ndarray)}


def _arrays_of_levels(clusters: Clusters) -> dict[str, np.ndarray]:
    arrays = within("prototypes", _arrays_of(clusters.prototypes))
    arrays |= within("partition", _arrays_of(clusters.fitted))
    if clusters.level is not clusters.fitted:
        arrays |= within("recut", _arrays_of(clusters.level))
    for place, edit in enumerate(clusters.edits):
        arrays |= within(f"edits/{place}", _arrays_of(edit))
        if edit.parts is not None:
            arrays |= within(f"parts/{place}", _arrays_of(edit.parts))
    return arrays


def _clusters(arrays: dict[str, np.ndarray], settings: Settings) -> Clusters | Centres | None:
    if settings.clustering != "graph":
        return Centres(**under("clusters", arrays)) if settings.clustering == "kmeans" else None

    def partition(name: str) -> Partition | None:
        return Partition(**found) if (found := under(name, arrays)) else None

    fitted, edits = Partition(**under("partition", arrays)), list[Edit]()
    while found := under(f"edits/{len(edits)}", arrays):
        edits.append(Edit(**found, parts=partition(f"parts/{len(edits)}")))
    prototypes, repeats = Prototypes(**under("prototypes", arrays)), arrays.get("clusters/repeats")
    return Clusters(prototypes, fitted, partition("recut") or fitted, repeats, tuple(edits))
