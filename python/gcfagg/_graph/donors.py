"""The donors of a missing view: the nearest samples that have it. Their mean stands in for it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from .._blocks import dense_blocks
from .labels import membership

NO_DONOR = -1

_LEAST_TRUST = 1e-3  # so that the weights of a batch never sum to 0


class Described(NamedTuple):
    features: Tensor  # [n, V, d], with zeros for missing views
    present: Tensor  # [n, V]

    @classmethod
    def of(cls, features: Tensor, present: Tensor, view_weights: Tensor) -> "Described":
        """Scaled so that each view adds its weight times a cosine to an inner product."""
        scaled = F.normalize(features, dim=2) * view_weights.to(features.dtype).sqrt()[:, None]
        return cls(scaled.where(present[:, :, None], 0), present)

    def take(self, rows: np.ndarray) -> "Described":
        index = torch.as_tensor(rows, device=self.features.device)
        return Described(self.features[index], self.present[index])


def nearest_donors(takers: Described, givers: Described, count: int) -> Tensor:
    """[takers, V, count]: for each missing view, its donors, nearest first. The rest is NO_DONOR.

    Nearness is the inner product of features, summed over the views that both samples have.
    If no donor shares a view with the sample, the features of different views are compared.
    """
    nearness = takers.features.flatten(1) @ givers.features.flatten(1).T
    nearness.masked_fill_(takers.present.float() @ givers.present.float().T == 0, -torch.inf)
    donors = torch.full((*takers.present.shape, count), NO_DONOR, device=nearness.device)
    views_held = givers.present.sum(1, True).clamp(min=1)
    for view in range(donors.shape[1]):
        (rows,), (columns,) = torch.where(~takers.present[:, view]), torch.where(givers.present[:, view])
        if len(rows) and len(columns):
            scores = nearness[rows].index_select(1, columns)
            if (isolated := scores.amax(dim=1) == -torch.inf).any():
                across = takers.features.sum(dim=1) @ (givers.features.sum(1) / views_held).T
                scores[isolated] = across[rows[isolated]][:, columns]
            best = scores.topk(min(count, len(columns)))
            found = columns[best.indices].masked_fill_(best.values == -torch.inf, NO_DONOR)
            donors[rows, view, : found.shape[1]] = found
    return donors


def find_donors(takers: Described, givers: Described, *, count: int, pool_size: int) -> np.ndarray:
    """`nearest_donors` for any number of samples, a block at a time, among a pool of the givers."""
    present = takers.present.cpu().numpy()
    pool_rows = donor_pool(givers.present.cpu().numpy(), pool_size)
    pool, row_of = givers.take(pool_rows), np.append(pool_rows, NO_DONOR)
    donors, incomplete = np.full((*present.shape, count), NO_DONOR), np.flatnonzero(~present.all(axis=1))
    for block in dense_blocks(len(incomplete), len(pool_rows)):
        rows = incomplete[block]
        donors[rows] = row_of[nearest_donors(takers.take(rows), pool, count).cpu().numpy()]
    return donors


def donor_pool(present: np.ndarray, size: int) -> np.ndarray:
    """Up to `size` holders of each view, so that time is linear in n. Those with more views come first."""
    rows = np.random.default_rng(0).permutation(len(present))  # files are often sorted by class
    rows = rows[np.argsort(-present[rows].sum(axis=1), kind="stable")]
    return np.unique(np.concatenate([rows[has_view][:size] for has_view in present[rows].T]))


def mean_of_donors(rows: Tensor, donors: Tensor) -> Tensor:
    """`rows` holds a row for each entry of `donors`, [n, count], and any finite one for NO_DONOR."""
    is_donor = (donors != NO_DONOR).to(rows.dtype)
    shares = is_donor / is_donor.sum(dim=1, keepdim=True).clamp(min=1)
    return (rows.view(*donors.shape, -1) * shares[:, :, None]).sum(dim=1)


def agreement(samples: Described, donors: np.ndarray, weights: Tensor) -> Tensor:
    """How far each sample's imputed views can be trusted, from 0 to 1. It is 1 where there are none.

    Donors must be like the sample in the views that it has, and like each other in the view that they give.
    `donors` is [n, V, count], and `weights` are those that `samples` was scaled by.
    """
    features, present = samples
    total, lacking = features.new_zeros(len(present)), ~present.cpu().numpy()
    for view in range(present.shape[1]):
        takers = np.flatnonzero(lacking[:, view])
        for block in dense_blocks(len(takers), donors.shape[2] * features[0].numel()):
            rows, chosen = (
                torch.as_tensor(index, device=features.device)
                for index in (takers[block], donors[takers[block], view])
            )
            given = features[chosen.flatten()]
            shared = present[chosen.flatten()].to(features.dtype)
            products = (features[rows].flatten(1) * mean_of_donors(given.flatten(1), chosen)).sum(dim=1)
            most = (present[rows] * mean_of_donors(shared, chosen) * weights).sum(dim=1)
            # Donors that share no view with the sample give no evidence either way.
            likeness = torch.where(most > 0, products / most, 0.5).clamp(min=0)
            unity = mean_of_donors(F.normalize(given[:, view]), chosen).square().sum(dim=1)
            total.index_add_(0, rows, likeness * torch.where(weights[view] > 0, unity, 1))
    count = (~present).sum(dim=1)
    return torch.where(count > 0, (total / count).clamp(_LEAST_TRUST, 1), 1)


def padded(views: Sequence[Tensor], present: Tensor) -> Tensor:
    """Views of different widths as features of their own, [n, V, widest], with zeros for missing views."""
    return pad_sequence([view.T for view in views]).permute(2, 1, 0).where(present[:, :, None], 0)


class StoredDonors(NamedTuple):
    """Donors kept in the model, so that a new sample is imputed as the training samples were."""

    features: Tensor
    present: Tensor
    views: Tensor  # prepared, side by side

    @classmethod
    def of(cls, samples: Described, views: Sequence[Tensor], groups: np.ndarray) -> "StoredDonors":
        """The means of the `groups`. One has a view only if several of its members do."""
        sums = membership(groups)
        has = samples.present.cpu().numpy().astype(np.float32)
        counts = sums @ has
        shares = np.where(counts > 1, 1 / counts.clip(min=1), 0).astype(np.float32)

        def means(values: Tensor, v: int) -> Tensor:
            return values.new_tensor(sums @ (values.cpu().numpy() * has[:, [v]]) * shares[:, [v]])

        features = torch.stack([means(each, v) for v, each in enumerate(samples.features.unbind(1))], dim=1)
        lengths = samples.features.norm(dim=2).amax(dim=0)
        return cls(
            F.normalize(features, dim=2) * lengths[:, None],
            samples.present.new_tensor(counts > 1),
            torch.cat([means(view, v) for v, view in enumerate(views)], dim=1),
        )

    def imputed(self, takers: Described, views: Sequence[Tensor], count: int) -> list[Tensor]:
        donors = nearest_donors(takers, Described(self.features, self.present), count)
        stored = self.views.split([view.shape[1] for view in views], dim=1)
        return [
            view.where(takers.present[:, v, None], mean_of_donors(stored[v][donors[:, v]], donors[:, v]))
            for v, view in enumerate(views)
        ]
