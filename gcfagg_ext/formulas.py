"""The operations in plain torch, to read, or to start a variant from.

The fallback runs these formulas, and the kernels are tested against them. They hold n × n
values, check no argument, and work with all of torch's transforms.
"""

import math

import torch
from torch import Tensor

__all__ = ["affinity", "cross_entropies", "sgcl_losses", "spectral_sgcl_losses", "structure"]

_ALL = slice(None)


def structure(q: Tensor, k: Tensor, *, scale: float | Tensor | None = None) -> Tensor:
    """The attention weights S, before dropout.

    Args:
        q: The queries, [m, D].
        k: The keys, [n, D].
        scale: The factor of the dot products. None means 1/√D.

    Returns:
        `softmax(scale * q @ k.T)`, [m, n], in float32 for half-precision inputs.

    Examples:
        >>> import torch
        >>> from gcfagg_ext import formulas
        >>> formulas.structure(torch.zeros(1, 8), torch.randn(4, 8))
        tensor([[0.2500, 0.2500, 0.2500, 0.2500]])
    """
    return torch.softmax(
        _widened(q) @ _widened(k).T * (q.shape[1] ** -0.5 if scale is None else scale), dim=1
    )


def affinity(rows: Tensor, columns: Tensor, *, floor: float = 0.0) -> Tensor:
    """Pair weights from thresholded dot products.

    Args:
        rows: The factors of S's rows, [m, r].
        columns: The factors of its columns, [n, r].
        floor: Products up to this give 0, and a product of 1 gives 1.

    Returns:
        max(0, rows @ columns.T − floor) / (1 − floor), [m, n], in float32 for half-precision inputs.

    Examples:
        >>> import torch
        >>> from gcfagg_ext import formulas
        >>> factors = torch.tensor([[1.0, 0.0], [0.8, 0.6], [0.0, 1.0]])
        >>> formulas.affinity(factors[:1], factors, floor=0.5)
        tensor([[1.0000, 0.6000, 0.0000]])
    """
    return (_widened(rows) @ _widened(columns).T - floor).relu() / (1 - floor)


def cross_entropies(
    queries: Tensor,
    keys: Tensor,
    positive: Tensor,
    left_out: Tensor | None = None,
    *,
    temperature: float | Tensor = 1.0,
) -> Tensor:
    """The loss of each query in NT-Xent, CLIP, SupCon and InfoNCE, which differ only in the two masks.

    Args:
        queries: [m, d].
        keys: [n, d].
        positive: Booleans, [m, n]: the pairs that should be alike.
        left_out: Booleans, [m, n]: the pairs that count neither as positives nor as negatives.
        temperature: Divides every product.

    Returns:
        The losses, [m]: the mean of −log softmax over each query's positives, or zero if it has none.

    Examples:
        >>> import torch
        >>> from gcfagg_ext import formulas
        >>> x = torch.eye(2)
        >>> formulas.cross_entropies(x, x, positive=torch.eye(2, dtype=torch.bool))  # log(1 + 1 / e)
        tensor([0.3133, 0.3133])
    """
    logits = _widened(queries) @ _widened(keys).T / temperature
    if left_out is not None:
        # Finite, so that a row with nothing left in it still has derivatives.
        logits, positive = logits.masked_fill(left_out, torch.finfo(logits.dtype).min), positive & ~left_out
    return (-logits.log_softmax(dim=1)).where(positive, 0).sum(dim=1) / positive.sum(dim=1).clamp(min=1)


def sgcl_losses(
    views: Tensor,
    consensus: Tensor,
    S: Tensor | None = None,
    *,
    temperature: float | Tensor = 0.5,
    form: str = "symmetric",
    rows: slice = _ALL,
) -> Tensor:
    """The structure-guided contrastive loss of each sample, summed over the views.

    Args:
        views: The views' features, [V, n, d].
        consensus: The consensus, [n, d].
        S: The product of samples i and j is weighted by 1 − S[i, j]. None means zero.
        temperature: Divides every product.
        form: "symmetric", as in the authors' code, or "printed", as in their paper.
        rows: The samples to give losses for, each against all n. S holds only those rows.

    Returns:
        One loss for each of `rows`, by default [n]. Their mean is `gcfagg_ext.sgcl_loss`.

    Examples:
        >>> import torch
        >>> from gcfagg_ext import formulas
        >>> views, consensus = torch.randn(3, 8, 16), torch.randn(8, 16)
        >>> losses = formulas.sgcl_losses(views, consensus)
        >>> losses.shape
        torch.Size([8])
        >>> hardest_half = losses.topk(4).values.mean()
    """
    h, c = _widened(views), _widened(consensus)
    own_h, own_c, is_self = h[:, rows], c[rows], _is_self(c, rows)
    positive = (own_h * own_c).sum(dim=2) / temperature

    if form == "printed":
        weight = (1.0 if S is None else 1 - _widened(S)) / temperature
        log_sum = torch.logsumexp(weight * (own_c @ h.mT), dim=2)
        log_denominator = log_sum + torch.log(-torch.expm1(1 / temperature - log_sum))
        return (log_denominator - positive).sum(dim=0) / 2
    if form != "symmetric":
        raise ValueError(f"form must be 'symmetric' or 'printed', not {form!r}")

    weight = _weight_of_negatives(S, is_self) / temperature

    def log_negatives(a: Tensor, b: Tensor) -> Tensor:
        return torch.logsumexp((weight * (a @ b.mT)).masked_fill(is_self, -math.inf), dim=-1)

    def cross_entropy(first: Tensor, second: Tensor) -> Tensor:
        # Not logaddexp, whose second derivative is NaN when its arguments are far apart.
        return torch.stack(torch.broadcast_tensors(positive, first, second)).logsumexp(dim=0) - positive

    from_view = cross_entropy(log_negatives(own_h, h), log_negatives(own_h, c))
    from_consensus = cross_entropy(log_negatives(own_c, c), log_negatives(own_c, h))
    return (from_view + from_consensus).sum(dim=0) / 2


def spectral_sgcl_losses(
    views: Tensor, consensus: Tensor, S: Tensor | None = None, *, rows: slice = _ALL
) -> Tensor:
    """DSIMVC++'s spectral loss of each sample, summed over the views.

    `views`, `consensus`, `S` and `rows` are those of `sgcl_losses`.

    Returns:
        One loss for each of `rows`, by default [n]. Their mean is `gcfagg_ext.spectral_sgcl_loss`.

    Examples:
        >>> import torch
        >>> from gcfagg_ext import formulas
        >>> consensus = torch.eye(4)  # orthogonal samples, on which the one view agrees
        >>> formulas.spectral_sgcl_losses(consensus[None], consensus)
        tensor([-2., -2., -2., -2.])
    """
    h, c = _widened(views), _widened(consensus)
    own_h, own_c, is_self = h[:, rows], c[rows], _is_self(c, rows)
    positive = (own_h * own_c).sum(dim=2)
    squares = _weight_of_negatives(S, is_self) * (own_c @ h.mT).square()
    negative = squares.masked_fill(is_self, 0).sum(dim=2) / (c.shape[0] - 1)
    return (negative - 2 * positive).sum(dim=0)


def _widened(x: Tensor) -> Tensor:
    """Promotes half precision to float32, and leaves wider dtypes unchanged."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _is_self(samples: Tensor, rows: slice) -> Tensor:
    index = torch.arange(samples.shape[0], device=samples.device)
    return index[rows, None] == index


def _weight_of_negatives(S: Tensor | None, is_self: Tensor) -> Tensor | float:
    return 1.0 if S is None else 1 - _widened(S.masked_fill(is_self, 0))
