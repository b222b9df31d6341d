"""NT-Xent, CLIP, SupCon and InfoNCE: one cross-entropy, with labels that say which pairs are positive."""

import torch
from torch import Tensor

from . import _checks, _labels, _tracing
from ._backend import use_kernels
from ._dense import dense_losses
from ._distributed import Alone, Group, Shares, shares_of
from ._passes import LossPass, without_autocast
from .formulas import _widened


def nt_xent_loss(
    a: Tensor,
    b: Tensor,
    *,
    temperature: float | Tensor = 0.5,
    normalize: bool = True,
    reduction: str = "mean",
    group: Group = None,
) -> Tensor:
    """NT-Xent, the normalised temperature-scaled cross-entropy of SimCLR (Chen et al., 2020).

    The positive of each of the 2n rows is its sample's other view, and the other 2n − 2 rows are negatives.

    Args:
        a, b: Two views of the same samples, each [n, d].
        temperature: A positive number, or a tensor of one element on the inputs' device, which may need a
            gradient. A tensor's value is never read, so one that is not positive gives NaN.
        normalize: Scale the rows to unit length, so that their dot products are cosine similarities.
        reduction: "mean", or "none" for each row's loss.
        group: A process group. Each rank passes its own rows, the negatives come from all ranks, and
            "mean" is over all ranks' rows.

    Returns:
        The mean loss as a scalar, or the losses of a's rows and then b's, [2n]. Half-precision inputs give
        float32.

    Examples:
        >>> import torch
        >>> from gcfagg_ext import nt_xent_loss
        >>> a = torch.eye(4)  # each row has 1 positive at cosine 1, and 6 negatives at cosine 0
        >>> nt_xent_loss(a, a, temperature=1.0)  # log(1 + 6 / e)
        tensor(1.1654)
        >>> nt_xent_loss(a, a, reduction="none").shape
        torch.Size([8])
    """
    a, b = _features({"a": a, "b": b}, temperature, normalize, reduction)
    _checks.shape("b", b, a.shape, "a")
    with without_autocast(a):
        features = torch.cat([a, b])
    shares = shares_of(features, group)
    labels = shares.gather(_numbered(a, shares.first_row).repeat(2))
    return _loss(
        "within", shares.gather(features), None, labels[None], temperature, shares, features, reduction
    )


def clip_loss(
    a: Tensor,
    b: Tensor,
    *,
    temperature: float | Tensor = 0.07,
    normalize: bool = True,
    reduction: str = "mean",
    group: Group = None,
) -> Tensor:
    """The symmetric cross-entropy of CLIP (Radford et al., 2021).

    Row i of `a` and row i of `b` are a positive pair. The rest of the other matrix are a row's negatives.

    Args:
        a, b: Two modalities of the same samples, each [n, d].
        temperature, normalize, reduction, group: As for `nt_xent_loss`.

    Returns:
        The mean loss as a scalar, or the losses, [n]. A sample's loss is the mean over both directions.

    Examples:
        >>> import torch
        >>> from gcfagg_ext import clip_loss
        >>> images, texts = torch.randn(8, 16), torch.randn(8, 16)
        >>> log_temperature = torch.tensor(-2.66, requires_grad=True)
        >>> clip_loss(images, texts, temperature=log_temperature.exp()).backward()
        >>> log_temperature.grad.shape
        torch.Size([])
    """
    a, b = _features({"a": a, "b": b}, temperature, normalize, reduction)
    _checks.shape("b", b, a.shape, "a")
    shares = shares_of(a, group)
    all_a, all_b = shares.gather(a), shares.gather(b)
    return _loss("both_ways", all_a, all_b, _numbered(all_a)[None], temperature, shares, a, reduction)


def supcon_loss(
    features: Tensor,
    labels: Tensor,
    *,
    temperature: float | Tensor = 0.1,
    normalize: bool = True,
    reduction: str = "mean",
    group: Group = None,
) -> Tensor:
    """The supervised contrastive loss (SupCon), in the form L_out of Khosla et al. (2020).

    Args:
        features: [n, d]. Several views of a sample are several rows, with one label.
        labels: Integers, [n]. A row's positives are the other rows with its label.
        temperature, normalize, reduction, group: As for `nt_xent_loss`.

    Returns:
        The mean over the rows that have a positive, or zero if none has. With `reduction="none"`, the losses,
        [n], which are zero for rows without a positive.

    Examples:
        >>> import torch
        >>> from gcfagg_ext import supcon_loss
        >>> features, labels = torch.eye(3), torch.tensor([7, 7, 9])
        >>> supcon_loss(features, labels, reduction="none")  # the last row has no positive
        tensor([0.6931, 0.6931, 0.0000])
        >>> supcon_loss(features, labels)
        tensor(0.6931)
    """
    (features,) = _features({"features": features}, temperature, normalize, reduction)
    _checks.one_for_each_row("labels", labels, "features", features)
    shares = shares_of(features, group)
    codes = _labels.codes(shares.gather(labels.long()))
    losses = _loss(
        "within", shares.gather(features), None, codes[None], temperature, shares, features, "none"
    )
    if reduction == "none":
        return losses
    return shares.gather(losses).sum() / _labels.count_shared(codes).clamp(min=1)


def info_nce_loss(
    queries: Tensor,
    keys: Tensor,
    targets: Tensor | None = None,
    *,
    temperature: float | Tensor = 0.07,
    query_groups: Tensor | None = None,
    key_groups: Tensor | None = None,
    normalize: bool = True,
    reduction: str = "mean",
    group: Group = None,
) -> Tensor:
    """InfoNCE (van den Oord et al., 2018). Each query has one positive key, and the rest are negatives.

    Args:
        queries: [m, d].
        keys: [n, d]: the positives, and any further negatives, such as a queue.
        targets: Integers, [m]. The positive of query i is `keys[targets[i]]`. None means `keys[i]`.
            A target that is no row of `keys` raises a ValueError, for which a GPU is synchronised. In
            compiled code or a CUDA graph it gives NaN.
        query_groups, key_groups: Integers, [m] and [n]. A key of the query's own group is left out of its
            loss, unless it is the positive.
        temperature, normalize, reduction: As for `nt_xent_loss`.
        group: A process group. Each rank's queries are contrasted with the keys of all ranks, and its
            targets index its own keys. "mean" is over all ranks' queries.

    Returns:
        The mean loss as a scalar, or the losses, [m].

    Examples:
        >>> import torch
        >>> from gcfagg_ext import info_nce_loss
        >>> queries, positives, queue = torch.randn(8, 16), torch.randn(8, 16), torch.randn(100, 16)
        >>> info_nce_loss(queries, torch.cat([positives, queue]), reduction="none").shape
        torch.Size([8])
    """
    queries, keys = _features({"queries": queries, "keys": keys}, temperature, normalize, reduction)
    _checks.shape("keys", keys, (keys.shape[0], queries.shape[1]), "the width of queries")
    if (query_groups is None) != (key_groups is None):
        raise ValueError("query_groups and key_groups must be given together")
    if targets is not None:
        _checks.one_for_each_row("targets", targets, "queries", queries)
        targets, exists = _existing(targets, keys)
        # Where a wrong target cannot raise, it shows as NaN.
        queries = queries * torch.where(exists, 1.0, torch.nan).to(queries.dtype)[:, None]
    elif keys.shape[0] < queries.shape[0]:
        raise ValueError(
            f"there are {queries.shape[0]} queries and only {keys.shape[0]} keys, "
            "so targets must name each query's positive"
        )
    else:
        targets = _numbered(queries)

    shares, key_shares = shares_of(queries, group), shares_of(keys, group)
    all_keys = key_shares.gather(keys)
    tags = torch.cat([_numbered(all_keys), targets + key_shares.first_row])[None]
    if query_groups is not None and key_groups is not None:
        _checks.one_for_each_row("query_groups", query_groups, "queries", queries)
        _checks.one_for_each_row("key_groups", key_groups, "keys", keys)
        groups = _labels.codes(torch.cat([key_shares.gather(key_groups.long()), query_groups.long()]))
        tags = torch.cat([tags, groups[None]])
    return _loss("one_way", queries, all_keys, tags, temperature, shares, queries, reduction)


def _features(named: dict[str, Tensor], temperature: object, normalize: bool, reduction: str) -> list[Tensor]:
    """Checks the arguments that the four losses share. Returns the features in one dtype."""
    for name, x in named.items():
        _checks.tensor(name, x, "rows", "d")
    dtype = _checks.common_dtype(named)
    _checks.temperature(temperature, *next(iter(named.items())))
    _checks.choice("normalize", normalize, (True, False))
    _checks.choice("reduction", reduction, ("mean", "none"))
    # In half precision, unit rows would be rounded a second time.
    return [_unit_rows(_widened(x)) if normalize else x.to(dtype) for x in named.values()]


def _unit_rows(x: Tensor) -> Tensor:
    """Like torch's `normalize`, but without its division, whose backward takes several more passes."""
    return x * x.square().sum(dim=1, keepdim=True).clamp(min=1e-24).rsqrt()


def _numbered(rows: Tensor, first: int = 0) -> Tensor:
    return torch.arange(first, first + rows.shape[0], dtype=torch.int32, device=rows.device)


def _existing(targets: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the targets clamped to the rows of `keys`, and a mask of those that were in range.

    A target out of range raises, except on the meta device and during compilation or CUDA graph capture,
    where values cannot be read.
    """
    if targets.dtype == torch.bool:
        raise TypeError("targets must be row numbers of keys, not booleans")
    targets = targets.long()
    rows = targets.clamp(0, keys.shape[0] - 1)
    exists = rows == targets
    is_recorded = torch.compiler.is_compiling() or (keys.is_cuda and torch.cuda.is_current_stream_capturing())
    if not (is_recorded or keys.is_meta or exists.all()):
        place = int(exists.logical_not().nonzero()[0])
        raise ValueError(
            f"targets must be row numbers of keys, from 0 to {keys.shape[0] - 1}, "
            f"but targets[{place}] is {int(targets[place])}"
        )
    return rows.int(), exists


def _loss(
    kind: str,
    anchors: Tensor,
    others: Tensor | None,
    tags: Tensor,
    temperature: float | Tensor,
    shares: Shares | Alone,
    own: Tensor,
    reduction: str,
) -> Tensor:
    """The loss `kind` (a `LossKind` of csrc/problem.h), with this rank's rows, `own`, as the anchors."""
    if isinstance(temperature, Tensor):
        # The kernels take a number. Rescaled features give the same logits, and autograd finds τ's gradient.
        anchors, others = _widened(anchors), None if others is None else _widened(others)
        factor = temperature.reshape(()).to(anchors.dtype).rsqrt()
        anchors, temperature = anchors * (factor if others is None else factor.square()), 1.0
    views = anchors.new_empty((0, *anchors.shape)) if others is None else others[None]
    first_row = 0 if kind == "one_way" else shares.first_row
    fused_mean = reduction == "mean" and isinstance(shares, Alone)
    plan = LossPass(use_kernels(anchors), kind, float(temperature), first_row, own.shape[0], fused_mean)
    _tracing.prepare()
    losses = (
        dense_losses(views, anchors, tags, tuple(plan)) if plan.native else plan.formula(views, anchors, tags)
    )
    return losses if reduction == "none" or fused_mean else shares.gather(losses).mean()
