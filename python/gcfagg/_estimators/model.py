"""The fitted state of any estimator, and the stages that embed a sample and assign it to a cluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from .._blocks import dense_blocks
from .._data import Views
from .._engine.devices import working_on
from .._engine.inputs import Inputs, Read, Rows, Source
from .._engine.network import Network
from .._engine.own import OwnEncoder
from .._engine.settings import Settings
from .._explain import Reference
from .._graph.clusters import Clusters, Edit
from .._graph.donors import Described, StoredDonors, donor_pool
from .._graph.grouping import FEWEST_MEMBERS, groups_of_points
from .._graph.kmeans import Centres
from .._graph.labels import group_means
from .._graph.neighbours import LEAST_VIEW_WEIGHT
from .._prepare import Preparation
from .._seeds import bounded_sample
from . import absent_features, absent_views

_INPUT_LENGTH = 0.5  # the views' typical norm in the embedding, beside a consensus of norm 1
# A sparse or memory-mapped view is made dense as a whole only if it is narrow, or small.
_NARROW_COLUMNS, _SMALL_CELLS = 256, 2**24


class Anchors(NamedTuple):
    """The stored keys and values that every sample attends to after training, in place of a batch."""

    keys: Tensor
    values: Tensor


@dataclass
class Model:
    """A fitted model. Its methods that take `Rows` treat each row independently, except for `structure`."""

    preparation: Preparation
    view_weights: np.ndarray
    network: Network
    device: torch.device
    anchors: Anchors | None = None
    donors: StoredDonors | None = None
    clusters: Clusters | Centres | None = None  # None: the network's assignments are the clusters
    references: Sequence[Reference] = ()  # for novelty, one for each view; format 1 has none
    merges: Edit | None = None  # all merges in one edit. Unused by `Clusters`, which keeps its own edits
    names: dict[int, str] = field(default_factory=dict)  # of the clusters that the user has named

    @property
    def settings(self) -> Settings:
        return self.network.settings

    def inputs(self, data: Views) -> Inputs:
        as_given = [isinstance(encoder, OwnEncoder) for encoder in self.network.encoders]
        inputs = unweighted_inputs(
            data, absent_features.adapted(self.preparation, data), as_given, self.device
        )
        inputs.weigh(self.view_weights)
        return inputs

    @torch.no_grad()
    def remember(self, inputs: Inputs, seed: int) -> None:
        """Store what `embed` needs of the training samples: the attention anchors, or the imputation donors.

        With clustering="graph" these are means of groups of samples. Otherwise anchors are single samples.
        """
        settings = self.settings
        if not settings.imputes:
            self.anchors = self._anchors(inputs, seed)
        elif settings.clustering == "graph":
            rows = inputs[donor_pool(inputs.present, settings.pool_size)]
            samples = self.described(rows)
            groups = groups_of_points(F.normalize(samples.features.sum(dim=1)), len(samples.present))
            self.donors = StoredDonors.of(samples, rows.prepared, groups)

    def embed(self, rows: Rows) -> Tensor:
        """The embedding that is clustered."""
        if self.settings.clustering == "assignments":
            return _mean_of_views(self.network.per_view(rows.encoded)[1].transpose(0, 1), rows)
        if self.settings.clustering == "kmeans":
            return self.consensus(rows)
        # The consensus keeps what the views share. The appended views restore what is specific to each.
        length = self.settings.consensus_length
        if self.donors is None:
            embedding = torch.cat([length * self.consensus(rows), _INPUT_LENGTH * rows.joined()], dim=1)
            if rows.present.all() or not isinstance(self.clusters, Clusters):
                return embedding
            present = rows.present.cpu().numpy()
            return absent_views.completed(embedding, present, self.preparation.widths, self.clusters)
        features = self.network.features(rows.encoded, rows.present)
        takers = Described.of(features, rows.present, rows.weights)
        imputed = rows._replace(prepared=self.donors.imputed(takers, rows.prepared, self.settings.donors))
        scale, views = self.settings.views_length, imputed.joined()
        views = F.normalize(views) if scale is None else scale * views
        return torch.cat([length * F.normalize(_mean_of_views(features, rows)), views], dim=1)

    def consensus(self, rows: Rows) -> Tensor:
        if self.settings.imputes:  # the block's consensus would depend on imputed views
            return F.normalize(_mean_of_views(self.network.features(rows.encoded, rows.present), rows))
        if not self.settings.has_consensus:
            return F.normalize(self.view_features(rows).mean(dim=1))
        consensus = self.network.aggregate(self.network.encode(rows.encoded), anchors=self.anchors)[0]
        if rows.present.all():
            return consensus
        # The block needs every view. Incomplete samples get the mean of their h, which training pulls to c.
        of_views = F.normalize(_mean_of_views(self.view_features(rows), rows))
        return consensus.where(rows.present.all(dim=1, keepdim=True), of_views)

    def view_features(self, rows: Rows) -> Tensor:
        """The view features h at unit length, [n, V, d], with zeros for missing views."""
        return F.normalize(self.network.features(rows.encoded, rows.present), dim=2)

    def described(self, rows: Rows) -> Described:
        return Described.of(self.network.features(rows.encoded, rows.present), rows.present, rows.weights)

    def structure(self, rows: Rows) -> Tensor:
        """The block's attention matrix S among the given rows."""
        return self.network.block.structure(self._z(rows))

    def probabilities(self, embedding: np.ndarray | Tensor, present: np.ndarray | None = None) -> np.ndarray:
        """Cluster probabilities, [n, K]. `present` marks each sample's views; None means that it has all."""
        with working_on(self.device):
            return np.concatenate([each.cpu().numpy() for _, each in self._probabilities(embedding, present)])

    def as_fitted(self) -> Model | None:
        """The model with its clusters as they were fitted, or None if they have not been edited or recut."""
        clusters = self.clusters
        if isinstance(clusters, Clusters) and (clusters.edits or clusters.level is not clusters.fitted):
            return replace(self, clusters=Clusters(clusters.prototypes, clusters.fitted, clusters.fitted))
        return None if self.merges is None else replace(self, merges=None)

    def assign(
        self, embedding: np.ndarray | Tensor, present: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Labels and confidences, without holding n x K probabilities."""
        labels, confidence = np.empty(len(embedding), np.int64), np.empty(len(embedding))
        with working_on(self.device):
            for rows, probabilities in self._probabilities(embedding, present):
                confidence[rows], labels[rows] = (each.cpu().numpy() for each in probabilities.max(dim=1))
        return labels, confidence

    def _probabilities(
        self, embedding: np.ndarray | Tensor, present: np.ndarray | None
    ) -> Iterator[tuple[slice, Tensor]]:
        clusters = self.clusters
        for rows in dense_blocks(*embedding.shape):
            block = embedding[rows]
            block = block if isinstance(block, Tensor) else torch.tensor(block, device=self.device)
            found = block.double() if clusters is None else clusters.probabilities(block)
            if present is not None and isinstance(clusters, Clusters) and not self.settings.imputes:
                found = absent_views.doubted(found, block, present[rows], self.preparation.widths, clusters)
            yield rows, found if self.merges is None else self.merges.of_odds(found.log()).softmax(dim=1)

    def _anchors(self, inputs: Inputs, seed: int) -> Anchors:
        count, is_averaged = self.settings.anchors, self.settings.clustering == "graph"
        drawn = bounded_sample(len(inputs), FEWEST_MEMBERS * count if is_averaged else count, seed, "anchors")
        z = self._z(inputs[drawn])
        anchors = self.network.block.keys_and_values(z)
        if not is_averaged:
            return Anchors(*(each.contiguous() for each in anchors))
        groups, weights = groups_of_points(z, count), np.ones(len(z))
        return Anchors(*(z.new_tensor(group_means(each.cpu().numpy(), groups, weights)) for each in anchors))

    def _z(self, rows: Rows) -> Tensor:
        return torch.cat(self.network.encode(rows.encoded), dim=1)


def unweighted_inputs(
    data: Views, preparation: Preparation, as_given: list[bool], device: torch.device
) -> Inputs:
    """`as_given` marks the views that have an encoder of the user's own."""

    def source(view: int, width: int, read: Read) -> Source:
        is_dense = type(data.views[view]) is np.ndarray
        is_compact = is_dense or width <= _NARROW_COLUMNS or len(data) * width <= _SMALL_CELLS
        return Source(read, (len(data), width), device, is_compact=is_compact)

    prepared = [
        source(v, width, partial(preparation.tensor, data, v, device=device))
        for v, width in enumerate(preparation.widths)
    ]
    encoded = [
        source(v, data.widths[v], partial(filled_rows, data, preparation, v, np.float32))
        if own
        else prepared[v]
        for v, own in enumerate(as_given)
    ]
    return Inputs(prepared, encoded, data.present)


def filled_rows(
    data: Views, preparation: Preparation, view: int, dtype: type | np.dtype, rows: slice | np.ndarray
) -> np.ndarray:
    """Dense rows in the data's original units, with the training mean of the column in each NaN cell."""
    block = data._rows(view, rows, dtype=dtype)
    if data._nan_cells[view]:
        np.copyto(block, preparation.views[view].column_means, where=np.isnan(block), casting="same_kind")
    return block


def _mean_of_views(values: Tensor, rows: Rows) -> Tensor:
    """The mean of `values`, [n, V, d], over the views that each sample has, weighted by the view weights."""
    weights = (rows.present * rows.weights.clamp(min=LEAST_VIEW_WEIGHT))[:, :, None]
    return (values.where(rows.present[:, :, None], 0) * weights).sum(dim=1) / weights.sum(dim=1)
