"""Samples with their missing views imputed, and which samples count as complete."""

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor, nn
from torch.nn import functional as F

from ..._data import Views
from ..devices import upload
from ..inputs import Inputs
from ..memory import HOST
from .donors import Described, find_donors, mean_of_donors
from .settings import IncompleteSettings


class Imputation(nn.Module):
    """Each sample's donors, and the running features by which they are found."""

    features: Tensor
    donors: Tensor  # stays on the host, where rows are chosen

    def __init__(self, inputs: Inputs, settings: IncompleteSettings) -> None:
        super().__init__()
        self.settings, self.present = settings, inputs.data.present
        self.view_weights = inputs.preprocessing.weights
        self.register_buffer("features", torch.empty(0, device=inputs.device))
        self.register_buffer("donors", torch.empty(0, dtype=torch.int64, device=HOST))

    def refresh(self, features: np.ndarray) -> None:
        """Average these features, [n, V, d], with the old ones, and find donors anew."""
        new = F.normalize(self.features.new_tensor(features), dim=2)
        self.features = F.normalize(self.features + new, dim=2) if len(self.features) else new
        self.choose_donors(self.features)

    def choose_donors(self, features: Tensor) -> None:
        samples = Described.of(features, upload(self.present, features.device), self.view_weights)
        donors = find_donors(samples, samples, count=self.settings.donors, pool_size=self.settings.pool_size)
        # A sample is the only donor of each view that it has, so that one formula gives every row.
        rows, views = np.nonzero(self.present)
        donors[rows, views, 0] = rows
        self.donors = torch.from_numpy(donors)


class ImputedInputs(Inputs):
    """Gives a missing view's row as the mean of its donors' preprocessed rows, and stores none of them."""

    def __init__(self, inputs: Inputs, settings: IncompleteSettings) -> None:
        super().__init__(inputs.data, inputs.preprocessing, inputs.device)
        self.known = inputs
        self.imputation = Imputation(inputs, settings)

    def view(self, view: int, rows: np.ndarray) -> Tensor:
        if self.data.present[rows, view].all():
            return self.known.view(view, rows)
        donors = self.imputation.donors.numpy()[rows, view]
        return mean_of_donors(self.known.view(view, donors.ravel().clip(min=0)), upload(donors, self.device))


def trusted_samples(data: Views, settings: IncompleteSettings, n_clusters: int) -> np.ndarray:
    """The samples of L(complete). With too few complete ones, all that have two views or more."""
    present, names = data.present, np.array(data.view_names)
    is_complete = present.sum(axis=1) == data.n_views
    needs_complete = settings.scout_epochs or settings.pretrain_epochs
    if is_complete.sum() >= (2 if needs_complete else n_clusters):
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
