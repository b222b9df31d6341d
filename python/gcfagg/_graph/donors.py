"""kNN imputation: a missing view becomes the mean of its donors, the nearest samples that have the view."""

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
        """Scales the features so that each view adds its weight times a cosine to an inner product."""
        scaled = F.normalize(features, dim=2) * view_weights.to(features.dtype).sqrt()[:, None]
        return cls(scaled.where(present[:, :, None], 0), present)

    def take(self, rows: np.ndarray) -> "Described":
        index = torch.as_tensor(rows, device=self.features.device)
        return Described(self.features[index], self.present[index])


def nearest_donors(takers: Described, givers: Described, count: int) -> Tensor:
    """The rows of `givers` that impute each missing view of `takers`: [takers, V, count], nearest first.

    Unused entries are NO_DONOR. Nearness is the inner product of features, summed over the shared views.
    If no donor shares a view with the sample, the features of different views are compared.
    """
    nearness = takers.features.flatten(1) @ givers.features.flatten(1).T
    nearness.masked_fill_(takers.present.float() @ givers.present.float().T == 0, -torch.inf)
    donors = torch.full((*takers.present.shape, count), NO_DONOR, device=nearness.device)
    sums = takers.features.sum(dim=1)
    means = givers.features.sum(dim=1) / givers.present.sum(dim=1, keepdim=True).clamp(min=1)
    for view in range(donors.shape[1]):
        (rows,), (columns,) = torch.where(~takers.present[:, view]), torch.where(givers.present[:, view])
        if len(rows) and len(columns):
            scores = nearness[rows].index_select(1, columns)
            if (isolated := scores.amax(dim=1) == -torch.inf).any():
                scores[isolated] = (sums @ means.T)[rows[isolated]][:, columns]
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
    """Picks up to `size` samples that have each view, preferring those with more views.

    The limit keeps the time of the search for donors linear in n.
    """
    rows = np.random.default_rng(0).permutation(len(present))  # files are often sorted by class
    rows = rows[np.argsort(-present[rows].sum(axis=1), kind="stable")]
    return np.unique(np.concatenate([rows[has_view][:size] for has_view in present[rows].T]))


def mean_of_donors(rows: Tensor, donors: Tensor) -> Tensor:
    """Averages over each sample's donors, which are [n, count].

    `rows` holds one row for each entry of `donors`. Those for NO_DONOR are ignored, but must be finite.
    """
    is_donor = (donors != NO_DONOR).to(rows.dtype)
    shares = is_donor / is_donor.sum(dim=1, keepdim=True).clamp(min=1)
    return (rows.view(*donors.shape, -1) * shares[:, :, None]).sum(dim=1)


def agreement(samples: Described, donors: np.ndarray, weights: Tensor) -> Tensor:
    """How far each sample's imputed views can be trusted, from 0 to 1. A complete sample gets 1.

    Donors must be like the sample in the views that it has, and like each other in the view that they give.
    `donors` is [n, V, count], and `weights` are those that `samples` was scaled by.
    """
    features, present = samples
    total, lacking = features.new_zeros(len(present)), ~present.cpu().numpy()
    directions = F.normalize(features, dim=2)
    all_takers, all_views = np.nonzero(lacking)
    for block in dense_blocks(len(all_takers), donors.shape[2] * features.shape[2]):
        takers, views = all_takers[block], all_views[block]
        rows, view, chosen = (
            torch.as_tensor(index, device=features.device) for index in (takers, views, donors[takers, views])
        )
        similarities = _similarities(samples, weights, takers, donors[takers, views])
        products, most = mean_of_donors(similarities, chosen).unbind(dim=1)
        # Donors that share no view with the sample give no evidence either way.
        likeness = torch.where(most > 0, products / most, 0.5).clamp(min=0)
        unity = mean_of_donors(directions[chosen, view[:, None]], chosen).square().sum(dim=1)
        scores = features.new_zeros(takers[-1] - takers[0] + 1, present.shape[1])
        # Not index_add_, whose order of summation varies on a GPU.
        scores[rows - int(takers[0]), view] = likeness * torch.where(weights[view] > 0, unity, 1)
        total[takers[0] : takers[-1] + 1] += scores.sum(dim=1)
    count = (~present).sum(dim=1)
    return torch.where(count > 0, (total / count).clamp(_LEAST_TRUST, 1), 1)


def _similarities(samples: Described, weights: Tensor, takers: np.ndarray, donors: np.ndarray) -> Tensor:
    """[takers, count, 2]: the inner product with each donor, and the most that their shared views allow.

    A sample has much the same donors for all its missing views. Computing each pair once keeps the cost
    linear in the number of views.
    """
    features, present = samples.features.flatten(1), samples.present
    pairs, places = np.unique(takers[:, None] * len(present) + donors.clip(min=0), return_inverse=True)
    ends = torch.as_tensor(np.array(np.divmod(pairs, len(present))), device=features.device)
    found = features.new_empty(len(pairs), 2)
    for block in dense_blocks(len(pairs), features.shape[1]):
        taker, donor = ends[:, block]
        found[block, 0] = features.index_select(0, taker).mul_(features.index_select(0, donor)).sum(dim=1)
        found[block, 1] = (present[taker] & present[donor]).to(found.dtype) @ weights.to(found.dtype)
    return found[torch.as_tensor(places.reshape(donors.shape), device=features.device)]


def padded(views: Sequence[Tensor], present: Tensor) -> Tensor:
    """Stacks views of different widths into [n, V, widest], with zeros as padding and for missing views."""
    return pad_sequence([view.T for view in views]).permute(2, 1, 0).where(present[:, :, None], 0)


class StoredDonors(NamedTuple):
    """Donors kept in the model, so that a new sample is imputed as the training samples were."""

    features: Tensor
    present: Tensor
    views: Tensor  # the prepared views, concatenated

    @classmethod
    def of(cls, samples: Described, views: Sequence[Tensor], groups: np.ndarray) -> "StoredDonors":
        """Stores each group's mean as a donor, which has a view only if at least two of its members do."""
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
