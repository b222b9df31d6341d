"""The baselines: the released formulation, and the fastest eager torch that we found."""

import torch
from torch import Tensor
from torch.nn import functional as F

TEMPERATURE = 0.5


def released_sgcl(views: Tensor, consensus: Tensor, S: Tensor) -> Tensor:
    """Per view: a 2n × 2n product, a mask built in a Python loop, a gather, and cross-entropy."""
    n = len(consensus)
    losses = []
    for view in views:
        stacked = torch.cat([view, consensus])
        similarity = stacked @ stacked.T / TEMPERATURE
        weighted = similarity * (1 - S.repeat(2, 2))
        is_negative = torch.ones(2 * n, 2 * n).fill_diagonal_(0)
        for i in range(n):
            is_negative[i, n + i] = 0
            is_negative[n + i, i] = 0
        positives = torch.cat([similarity.diagonal(n), similarity.diagonal(-n)])
        # The release leaves its mask on the host, where a GPU would wait far longer for the indices.
        logits = torch.cat(
            [positives[:, None], weighted[is_negative.bool().to(S.device)].view(2 * n, -1)], dim=1
        )
        losses.append(F.cross_entropy(logits, torch.zeros(2 * n, dtype=torch.long, device=S.device)))
    return torch.stack(losses).sum()


def eager_sgcl(views: Tensor, consensus: Tensor, S: Tensor) -> Tensor:
    """Shares every product that it can, and skips the guard against overflow, which unit rows do not need."""
    weights = _off_diagonal_weights(S) / TEMPERATURE

    def negatives(products: Tensor) -> Tensor:
        return (weights * products).exp().sum(dim=1) - 1  # the diagonal's e^0

    shared = negatives(consensus @ consensus.T)
    losses = []
    for view in views:
        cross, positive = view @ consensus.T, (view * consensus).sum(dim=1) / TEMPERATURE
        from_view = positive.exp() + negatives(view @ view.T) + negatives(cross)
        from_consensus = positive.exp() + shared + negatives(cross.T)
        losses.append((from_view.log() + from_consensus.log()) / 2 - positive)
    return torch.stack(losses).sum(dim=0).mean()


def _off_diagonal_weights(S: Tensor) -> Tensor:
    weights = 1 - S
    weights.diagonal().zero_()
    return weights


def released_spectral(views: Tensor, consensus: Tensor, S: Tensor) -> Tensor:
    """Per view, with the negatives taken as two triangles. The release drops S; here it weights them."""
    n = len(consensus)
    losses = []
    for view in views:
        products = consensus @ view.T
        squares = (1 - S) * products**2
        negatives = (squares.triu(1) + squares.tril(-1)).sum(dim=1) / (n - 1)
        losses.append((negatives - 2 * products.diagonal()).mean())
    return torch.stack(losses).sum()


def eager_spectral(views: Tensor, consensus: Tensor, S: Tensor) -> Tensor:
    n = len(consensus)
    squares = sum((consensus @ view.T).square() for view in views)
    return ((_off_diagonal_weights(S) * squares).sum() / (n - 1) - 2 * (views * consensus).sum()) / n


def released_attention(q: Tensor, k: Tensor, values: Tensor, dropout_p: float) -> tuple[Tensor, Tensor]:
    """The steps that torch's multi-head attention takes when it is asked for its weights."""
    S = F.dropout(torch.softmax((q * q.shape[1] ** -0.5) @ k.T, dim=1), dropout_p)
    return S @ values, S


def eager_attention(q: Tensor, k: Tensor, values: Tensor, dropout_p: float) -> tuple[Tensor, Tensor]:
    S = torch.softmax(torch.addmm(q.new_zeros(()), q, k.T, beta=0, alpha=q.shape[1] ** -0.5), dim=1)
    if S.is_cuda or S.dtype != torch.float32:  # there, torch's own dropout is one fused kernel
        S = F.dropout(S, dropout_p)
    else:
        S = S * ((torch.rand_like(S) >= dropout_p) / (1 - dropout_p))
    return S @ values, S


def scaled_dot_product_attention(q: Tensor, k: Tensor, values: Tensor, dropout_p: float) -> Tensor:
    """With a batch and a head, without which torch would not use its fused kernels."""
    q, k, values = (x[None, None] for x in (q, k, values))
    return F.scaled_dot_product_attention(q, k, values, dropout_p=dropout_p).squeeze((0, 1))
