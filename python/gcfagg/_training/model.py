"""All that a fitted GCFAgg holds, as one module whose state is tensors."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..nn import GCFAggNetwork
from .clustering import KMeansHead
from .inputs import Inputs
from .preprocessing import Preprocessing
from .randomness import bounded_sample
from .settings import Settings
from .spectral import GraphHead

_INPUT_LENGTH = 0.5  # in the graph's embedding, beside a consensus of length 1


class Anchors(nn.Module):
    """The stored training samples that every sample attends to once the model is fitted."""

    keys: Tensor
    values: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("keys", torch.empty(0, 0))
        self.register_buffer("values", torch.empty(0, 0))

    def store(self, keys: Tensor, values: Tensor) -> None:
        self.keys, self.values = keys.detach().contiguous(), values.detach().contiguous()

    def forward(self) -> tuple[Tensor, Tensor]:
        return self.keys, self.values


class GCFAggModel(nn.Module):
    """Its methods take preprocessed views, and a row's result depends on that row alone."""

    def __init__(self, widths: Sequence[int], settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.preprocessing = Preprocessing(widths, settings.scaling, settings.input_width)
        self.network = GCFAggNetwork(
            self.preprocessing.output_widths,
            None if settings.reconstruction or settings.pretrain_epochs else (),
            hidden_widths=settings.hidden_widths,
            latent_width=settings.latent_width,
            feature_width=settings.feature_width,
            feedforward_width=settings.feedforward_width,
            dropout=settings.dropout,
        )
        self.anchors = Anchors()
        self.head = GraphHead(settings.pool_size) if settings.clustering == "graph" else KMeansHead()

    @torch.no_grad()
    def store_anchors(self, inputs: Inputs, seed: int) -> None:
        rows = bounded_sample(inputs.data.n_samples, self.settings.anchors, seed, "anchors")
        self.anchors.store(*self.network.anchors(self.network.encode(inputs[rows])))

    def embed(self, views: list[Tensor], present: Tensor) -> Tensor:
        """What is clustered."""
        consensus = self.consensus(views, present)
        if self.settings.clustering == "kmeans":
            return consensus
        # The consensus keeps what the views share. The inputs bring back what only some of them know.
        return torch.cat([consensus, _INPUT_LENGTH * self.preprocessing.joined(views)], dim=1)

    @property
    def embedding_width(self) -> int:
        inputs = self.preprocessing.output_widths if self.settings.clustering == "graph" else []
        return self.settings.feature_width + sum(inputs)

    def consensus(self, views: list[Tensor], present: Tensor) -> Tensor:
        if not self.settings.has_consensus:
            return F.normalize(self.view_features(views, present).mean(dim=1), dim=1)
        return self.network.aggregate(self.network.encode(views), anchors=self.anchors())[0]

    def view_features(self, views: list[Tensor], present: Tensor) -> Tensor:
        """[n, V, d]"""
        return self.network.view_features(self.network.encode(views)).transpose(0, 1)

    def structure(self, views: list[Tensor]) -> Tensor:
        """S among the given rows: the one result that does depend on all of them."""
        return self.network.block.structure(torch.cat(self.network.encode(views), dim=1))

    def probabilities(self, embedding: np.ndarray) -> np.ndarray:
        return self.head.probabilities(embedding)
