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


# The cross-entropies, at our default temperatures: each as it is usually written, and as fast as we could
# make it, with shared products and no guard against overflow.


def usual_nt_xent(a: Tensor, b: Tensor) -> Tensor:
    z = F.normalize(torch.cat([a, b]))
    logits = (z / 0.5) @ z.T
    logits.diagonal().fill_(-torch.inf)
    return F.cross_entropy(logits, _numbers(z).roll(len(a)))


def eager_nt_xent(a: Tensor, b: Tensor) -> Tensor:
    a, b = (F.normalize(x) / 0.5**0.5 for x in (a, b))

    def own_negatives(x: Tensor) -> Tensor:
        return (x @ x.T).exp_().sum(dim=1) - x.square().sum(dim=1).exp()

    across = (a @ b.T).exp_()
    from_a, from_b = own_negatives(a) + across.sum(dim=1), own_negatives(b) + across.sum(dim=0)
    return ((from_a.log() + from_b.log()) / 2 - (a * b).sum(dim=1)).mean()


def usual_clip(a: Tensor, b: Tensor) -> Tensor:
    logits = (F.normalize(a) / 0.07) @ F.normalize(b).T
    return (F.cross_entropy(logits, _numbers(a)) + F.cross_entropy(logits.T, _numbers(a))) / 2


def eager_clip(a: Tensor, b: Tensor) -> Tensor:
    a, b = F.normalize(a) / 0.07, F.normalize(b)
    powers = (a @ b.T).exp_()
    return ((powers.sum(dim=1).log() + powers.sum(dim=0).log()) / 2 - (a * b).sum(dim=1)).mean()


def usual_info_nce(queries: Tensor, keys: Tensor) -> Tensor:
    return F.cross_entropy((F.normalize(queries) / 0.07) @ F.normalize(keys).T, _numbers(queries))


def eager_info_nce(queries: Tensor, keys: Tensor) -> Tensor:
    queries, keys = F.normalize(queries) / 0.07, F.normalize(keys)
    return ((queries @ keys.T).exp_().sum(dim=1).log() - (queries * keys).sum(dim=1)).mean()


def usual_supcon(features: Tensor, labels: Tensor) -> Tensor:
    z, is_self = F.normalize(features), torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    positive = (labels[:, None] == labels) & ~is_self
    log_shares = ((z / 0.1) @ z.T).masked_fill(is_self, -torch.inf).log_softmax(dim=1)
    return -(log_shares.where(positive, 0).sum(dim=1) / positive.sum(dim=1)).mean()


def eager_supcon(features: Tensor, labels: Tensor) -> Tensor:
    """For labels below n, each on several rows. The positives come from the classes' sums."""
    z = F.normalize(features) / 0.1**0.5
    logits = z @ z.T
    logits.diagonal().fill_(-torch.inf)
    others = torch.zeros_like(z).index_add(0, labels, z).index_select(0, labels) - z
    counts = torch.zeros_like(labels).index_add(0, labels, torch.ones_like(labels))[labels] - 1
    return (logits.exp_().sum(dim=1).log() - (z * others).sum(dim=1) / counts).mean()


def _numbers(rows: Tensor) -> Tensor:
    return torch.arange(len(rows), device=rows.device)
