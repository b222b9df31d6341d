"""kNN imputation of missing views during training, and the choice of the samples that count as complete."""

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch.nn import functional as F

from .._data import Views
from .._graph.donors import Described, agreement, find_donors, padded
from .inputs import Inputs
from .network import Network
from .settings import Settings


class Imputation:
    """Fills each missing view in `inputs` with its mean over the `donors`, the nearest samples that have it.

    Nearness is measured in `features`, a running average of the network's features. `trust` is each sample's
    weight g, from how well its donors agree with it and with each other.
    """

    def __init__(self, inputs: Inputs, settings: Settings) -> None:
        self.inputs, self.settings = inputs, settings
        self.features: Tensor | None = None
        self.donors: np.ndarray | None = None
        self.trust = torch.ones(len(inputs), 1, dtype=torch.float32, device=inputs.device)  # changed in place

    def start_from_views(self) -> None:
        """Find the first neighbours in the prepared views, before any network is trained."""
        views = self.inputs.map(lambda rows: padded(rows.prepared, rows.present))
        self._choose_donors(torch.as_tensor(views, device=self.inputs.device))

    def refresh(self, network: Network) -> None:
        """Update the running average of the features, and find the neighbours again."""
        was_training = network.training
        found = self.inputs.map(lambda rows: network.eval().features(rows.encoded, rows.present))
        network.train(was_training)
        new = F.normalize(torch.as_tensor(found, device=self.inputs.device), dim=2)
        self.features = new if self.features is None else F.normalize(self.features + new, dim=2)
        self._choose_donors(self.features)

    def apply(self) -> None:
        if self.donors is not None:
            self.inputs.impute(self.donors)

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {} if self.donors is None else {"donors": self.donors, "trust": self.trust.cpu().numpy()}
        return arrays if self.features is None else arrays | {"features": self.features.cpu().numpy()}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.donors = arrays.get("donors")
        if "trust" in arrays:
            self.trust.copy_(torch.as_tensor(arrays["trust"]))
        if "features" in arrays:
            self.features = torch.as_tensor(arrays["features"], device=self.inputs.device)

    def _choose_donors(self, features: Tensor) -> None:
        present = self.inputs.present
        samples = Described.of(
            features, torch.as_tensor(present, device=features.device), self.inputs.weights
        )
        self.donors = find_donors(
            samples, samples, count=self.settings.donors, pool_size=self.settings.pool_size
        )
        if self.settings.weight_source == "donors":
            # Centred, since early in training all features point one way and would always agree.
            centre = samples.features.sum(dim=0) / samples.present.sum(dim=0).clamp(min=1)[:, None]
            centred = Described.of(samples.features - centre, samples.present, self.inputs.weights)
            self.trust[:, 0] = agreement(centred, self.donors, self.inputs.weights)
        # A sample is its own only donor for each view that it has, so present views need no special case.
        rows, views = np.nonzero(present)
        self.donors[rows, views, 0] = rows
        self.apply()


def trusted_samples(data: Views, settings: Settings, n_clusters: int) -> np.ndarray:
    """A mask of the samples that train as complete ones, without the weight g.

    These are the samples with every view or, if those are too few, all samples with at least two views.
    """
    present, names = data.present, np.array(data.view_names)
    is_complete = present.sum(axis=1) == data.n_views
    needs_complete = settings.scout_epochs or settings.pretrain_epochs
    if is_complete.all() or is_complete.sum() >= (2 if needs_complete else n_clusters):
        return is_complete
    lack = f"Only {is_complete.sum()} of the {len(present)} samples have every view"
    if needs_complete:
        raise ValueError(
            f"{lack}, and these settings pretrain on such samples, which takes at least 2. "
            "preset='default' can train on views that overlap in pairs."
        )
    n_groups, group = connected_components(present.T @ present)
    if n_groups > 1:
        raise ValueError(
            f"{lack}, and no sample links the views {names[group == 0].tolist()} to "
            f"{names[group != 0].tolist()}, so there is no telling which of their clusters go together."
        )
    overlaps = present.sum(axis=1) >= 2
    if overlaps.sum() < 2:
        raise ValueError(f"{lack}, and training needs at least 2 samples that have more than one view.")
    return overlaps
