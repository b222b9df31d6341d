"""A fitted model as named arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from .._engine.learner import as_arrays, restore
from .._engine.network import Network
from .._engine.settings import Settings
from .._graph.clusters import Clusters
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
    if isinstance(model.clusters, Clusters):
        arrays |= within("prototypes", _arrays_of(model.clusters.prototypes))
        arrays |= within("partition", _arrays_of(model.clusters.partition))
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
        references=[
            kept for view in range(len(preparation.views)) if (kept := under(f"novelty/{view}", arrays))
        ],
    )


def _arrays_of(holder: object) -> dict[str, np.ndarray]:
    return {name: value for name, value in vars(holder).items() if isinstance(value, np.ndarray)}


def _clusters(arrays: dict[str, np.ndarray], settings: Settings) -> Clusters | Centres | None:
    if settings.clustering == "graph":
        prototypes, partition = (
            Prototypes(**under("prototypes", arrays)),
            Partition(**under("partition", arrays)),
        )
        return Clusters(prototypes, partition, **under("clusters", arrays))
    return Centres(**under("clusters", arrays)) if settings.clustering == "kmeans" else None
