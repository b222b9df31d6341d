"""Losses on soft assignments: [n, K] matrices whose rows sum to 1, one for each view."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

TINY = 1e-12  # keeps an empty cluster's column, and its derivatives, finite


class AssignmentContrastLoss(nn.Module):
    """The cluster-level contrastive loss of DSIMVC++ (Yan et al., CVPR 2023, Eq. 2 of the supplement).

    A cluster is represented by its column of soft assignments. The positive of a cluster of the consensus is
    the same cluster in a view, and its negatives are that view's other clusters. Similarity is the cosine,
    and the views' losses are summed.

    Examples:
        >>> import torch
        >>> from gcfagg.nn import AssignmentContrastLoss
        >>> q = torch.eye(2)  # 2 samples, each in its own cluster
        >>> AssignmentContrastLoss()([q], q).round()  # the view agrees with the consensus
        tensor(-1.)
        >>> AssignmentContrastLoss()([q.flip(1)], q).round()  # it swaps the clusters
        tensor(1.)
    """

    def forward(
        self, views: Sequence[Tensor] | Tensor, consensus: Tensor, *, weights: Tensor | None = None
    ) -> Tensor:
        """Compute the loss.

        Args:
            views: Each view's soft assignments, [n, K], or all of them as [V, n, K].
            consensus: The consensus's soft assignments, [n, K].
            weights: Sample weights, [n]. Every mean over the samples becomes a weighted mean.

        Returns:
            A scalar.
        """
        columns = _unit_columns(_stacked([consensus, *views]), weights)
        cosines = columns[0].T @ columns[1:]
        return (_log_sum_of_others(cosines) - cosines.diagonal(dim1=1, dim2=2)).mean(dim=1).sum()


class ClusterBalanceLoss(nn.Module):
    """The entropy regulariser of DSIMVC++ (Eq. 3), which keeps all samples from falling into one cluster.

    It is the negative entropy of the mean soft assignment, summed over the views. Its minimum, −V log K, is
    reached by clusters of equal size.

    Examples:
        >>> import torch
        >>> from gcfagg.nn import ClusterBalanceLoss
        >>> ClusterBalanceLoss()([torch.eye(2)])  # −log 2
        tensor(-0.6931)
    """

    def forward(self, views: Sequence[Tensor] | Tensor, *, weights: Tensor | None = None) -> Tensor:
        """Compute the loss.

        Args:
            views: Each view's soft assignments, [n, K], or all of them as [V, n, K].
            weights: Sample weights, [n]. Every mean over the samples becomes a weighted mean.

        Returns:
            A scalar.
        """
        return _negative_entropy(_stacked(views), weights)


class PairwiseAssignmentLoss(nn.Module):
    """The cluster-level contrastive loss of DSIMVC (Tang and Liu, ICML 2022), with its entropy regulariser.

    A cluster is represented by its column of soft assignments. Its positive is the same cluster in another
    view, and its negatives are the other clusters of its own view. The loss is summed over all pairs of
    views, so it needs at least two.

    Examples:
        >>> import torch
        >>> from gcfagg.nn import PairwiseAssignmentLoss
        >>> views = torch.randn(2, 50, 4).softmax(dim=2)  # 2 views, 50 samples, 4 clusters
        >>> PairwiseAssignmentLoss()(views).shape
        torch.Size([])
    """

    def forward(self, views: Sequence[Tensor] | Tensor, *, weights: Tensor | None = None) -> Tensor:
        """Compute the loss.

        Args:
            views: Each view's soft assignments, [n, K], or all of them as [V, n, K].
            weights: Sample weights, [n]. Every mean over the samples becomes a weighted mean.

        Returns:
            A scalar.
        """
        assignments = _stacked(views)
        n_views, _, n_clusters = assignments.shape
        if n_views < 2:
            raise ValueError(f"pairs need at least 2 views, got {n_views}")
        columns = _unit_columns(assignments, weights)
        positives = torch.einsum("unk,vnk->kuv", columns, columns)
        negatives = _log_sum_of_others(columns.mT @ columns).T[:, :, None]
        cross_entropies = _off_diagonal((negatives - positives).exp().log1p())
        balance = _negative_entropy(assignments, weights) + n_views * math.log(n_clusters)
        return cross_entropies.sum() / (2 * n_clusters) + (n_views - 1) * balance


def _stacked(views: Sequence[Tensor] | Tensor) -> Tensor:
    shapes = sorted({tuple(view.shape) for view in views})
    if len(shapes) != 1 or len(shapes[0]) != 2 or shapes[0][1] < 2:
        raise ValueError(f"assignments must all have one shape [n, K] with K >= 2, got {shapes}")
    stacked = views if isinstance(views, Tensor) else torch.stack(list(views))
    return stacked.to(torch.promote_types(stacked.dtype, torch.float32))


def _shares(assignments: Tensor, weights: Tensor | None) -> Tensor:
    n_samples = assignments.shape[1]
    if weights is None:
        return assignments.new_full((n_samples,), 1 / n_samples)
    if weights.shape != (n_samples,):
        raise ValueError(f"weights must have shape [{n_samples}], got {list(weights.shape)}")
    return (weights / weights.sum()).to(assignments.dtype)


def _negative_entropy(assignments: Tensor, weights: Tensor | None) -> Tensor:
    shares = _shares(assignments, weights) @ assignments
    shares = shares / shares.sum(dim=1, keepdim=True)
    return (shares * (shares + TINY).log()).sum()


def _unit_columns(assignments: Tensor, weights: Tensor | None) -> Tensor:
    """Scale the columns so that their dot products are sample-weighted cosine similarities."""
    scaled = assignments * (_shares(assignments, weights)[:, None] + TINY**2).sqrt()
    return scaled * (scaled.square().sum(dim=1, keepdim=True) + TINY).rsqrt()


def _log_sum_of_others(cosines: Tensor) -> Tensor:
    return _off_diagonal(cosines.exp()).sum(dim=2).log()


def _off_diagonal(matrices: Tensor) -> Tensor:
    return matrices * (1 - torch.eye(matrices.shape[-1], dtype=matrices.dtype, device=matrices.device))
