"""All that a fitted DSIMVC++ or DSIMVC holds, as one module whose state is tensors."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..clustering import KMeansHead
from ..devices import upload
from ..inputs import Inputs
from ..preprocessing import Preprocessing
from ..spectral import GraphHead
from .donors import Described, StoredDonors, donor_pool
from .network import IncompleteNetwork, SampleWeight
from .settings import IncompleteSettings

_LEAST_VIEW_WEIGHT = 1e-6  # a view of no weight still speaks for a sample that has no other


class IncompleteModel(nn.Module):
    """Its methods take preprocessed views. A row's result depends on that row alone."""

    def __init__(
        self, widths: Sequence[int], n_clusters: int, settings: IncompleteSettings, *, aggregates: bool
    ) -> None:
        super().__init__()
        self.settings, self.aggregates = settings, aggregates
        self.assignment_width = settings.assignment_width or n_clusters
        self.preprocessing = Preprocessing(widths, settings.scaling, settings.input_width)
        self.network = self.new_network()
        self.weight = SampleWeight(self.assignment_width)
        self.donors = StoredDonors()
        self.head: GraphHead | KMeansHead | None = None  # None: the assignments are the clusters
        if settings.clustering != "assignments":
            self.head = GraphHead(settings.pool_size) if settings.clustering == "graph" else KMeansHead()

    def new_network(self) -> IncompleteNetwork:
        widths = self.preprocessing.output_widths
        return IncompleteNetwork(widths, self.assignment_width, self.settings, aggregates=self.aggregates)

    def embed(self, views: list[Tensor], present: Tensor) -> Tensor:
        """What is clustered."""
        if self.head is None:
            return self._mean_of_views(self.network.per_view(views).assignments, present)
        if self.settings.clustering == "kmeans":
            return self.consensus(views, present)
        features = self.network.features(views, present)
        imputed = self.donors(self.described(features, present), views, self.settings.donors)
        consensus = F.normalize(self._mean_of_views(features.transpose(0, 1), present), dim=1)
        # A mean of donors is short, and so would be near every other sample but for the unit length.
        return torch.cat([consensus, F.normalize(self.preprocessing.joined(imputed), dim=1)], dim=1)

    @torch.no_grad()
    def store_donors(self, inputs: Inputs) -> None:
        rows = donor_pool(inputs.data.present, self.settings.pool_size)
        views, present = inputs[rows], upload(inputs.data.present[rows], inputs.device)
        self.donors.store(self.described(self.network.features(views, present), present), views)

    def described(self, features: Tensor, present: Tensor) -> Described:
        return Described.of(features, present, self.preprocessing.weights)

    def consensus(self, views: list[Tensor], present: Tensor) -> Tensor:
        """Not the block's consensus, which would rest on imputed views."""
        return F.normalize(self._mean_of_views(self.network.per_view(views).features, present), dim=1)

    def view_features(self, views: list[Tensor], present: Tensor) -> Tensor:
        """[n, V, d]"""
        return F.normalize(self.network.features(views, present), dim=2)

    def sample_weights(self, views: list[Tensor], present: Tensor) -> Tensor:
        """g, given imputed views."""
        return self.weight(self.network.per_view(views).assignments)

    def structure(self, views: list[Tensor]) -> Tensor:
        """S among the given rows, with imputed views."""
        return self.network.block.structure(torch.cat(self.network.encode(views), dim=1))

    def probabilities(self, embedding: np.ndarray) -> np.ndarray:
        return embedding.astype(np.float64) if self.head is None else self.head.probabilities(embedding)

    def _mean_of_views(self, values: Tensor, present: Tensor) -> Tensor:
        weights = (present * self.preprocessing.weights.float().clamp(min=_LEAST_VIEW_WEIGHT)).T[:, :, None]
        return (values.where(present.T[:, :, None], 0) * weights).sum(dim=0) / weights.sum(dim=0)
