"""The public operations: each checks its arguments, gathers across ranks if asked, and picks a backend."""

from collections.abc import Sequence
from typing import Literal, overload

import torch
from torch import Tensor

from . import _checks, _tracing
from ._backend import use_kernels
from ._dense import dense_losses, dense_structure
from ._distributed import Group, Shares, gather_rows
from ._passes import LossPass, StructurePass, without_autocast
from ._streamed import StreamedStructure
from ._temperature import losses_at

AnyStructure = Tensor | StreamedStructure


@overload
def structure(
    q: Tensor,
    k: Tensor,
    *,
    scale: float | None = ...,
    dropout_p: float = ...,
    stream: Literal[False] = ...,
    group: Group = ...,
    seed: Tensor | None = ...,
) -> Tensor: ...
@overload
def structure(
    q: Tensor,
    k: Tensor,
    *,
    scale: float | None = ...,
    dropout_p: float = ...,
    stream: Literal[True],
    group: Group = ...,
    seed: Tensor | None = ...,
) -> StreamedStructure: ...
@overload
def structure(
    q: Tensor,
    k: Tensor,
    *,
    scale: float | None = ...,
    dropout_p: float = ...,
    stream: bool,
    group: Group = ...,
    seed: Tensor | None = ...,
) -> AnyStructure: ...
def structure(
    q: Tensor,
    k: Tensor,
    *,
    scale: float | None = None,
    dropout_p: float = 0.0,
    stream: bool = False,
    group: Group = None,
    seed: Tensor | None = None,
) -> AnyStructure:
    """GCFAgg's global structure S: the attention weights `dropout(softmax(scale * q @ k.T))`.

    These are the weights of scaled dot-product attention (Vaswani et al., 2017), taken between samples.

    Args:
        q: The queries, [m, D].
        k: The keys, [n, D].
        scale: The factor of the dot products. None means 1/√D.
        dropout_p: The probability of dropping an entry.
        stream: Return a handle, from which S is recomputed in blocks of rows and never stored whole.
        group: A process group. Each rank passes its rows of q and k, and gets its rows of S against all of k.
        seed: One int64 on the inputs' device, which fixes the dropout mask. None draws one from torch's
            generator. Ranks that pass the same seed get the mask of one process.

    Returns:
        S, [m, n], or its `StreamedStructure`.

    Examples:
        >>> import torch
        >>> from gcfagg_ext import structure
        >>> q, k = torch.randn(8, 16), torch.randn(8, 16)
        >>> S = structure(q, k)
        >>> torch.allclose(S.sum(dim=1), torch.ones(8))
        True
        >>> structure(q, k, dropout_p=0.1, stream=True)
        StreamedStructure(shape=(8, 8), dtype=torch.float32, device=cpu)
    """
    _checks.tensor("q", q, "m", "D")
    _checks.tensor("k", k, "n", "D")
    _checks.shape("k", k, (k.shape[0], q.shape[1]), "the width of q")
    dtype = _checks.common_dtype({"q": q, "k": k})
    scale = q.shape[1] ** -0.5 if scale is None else _checks.number("scale", scale)
    dropout_p = _checks.number("dropout_p", dropout_p)
    if not 0 <= dropout_p < 1:
        raise ValueError(f"dropout_p must be at least 0 and below 1, not {dropout_p}")
    if seed is not None:
        _checks.seed(seed, q.device)

    # A handle keeps copies, so that it stays the same S if q or k is later changed in place.
    q, k = q.to(dtype, copy=bool(stream)), k.to(dtype, copy=bool(stream))
    first_row = 0
    if group is not None:
        k = gather_rows(k, group)
        first_row = Shares(q, group).first_row if dropout_p else 0
    plan = StructurePass(use_kernels(q), scale, dropout_p, first_row)
    if not dropout_p:
        seed = None
    elif seed is None:
        seed = torch.randint(2**62, (1,), device=q.device)
    else:
        seed = seed.reshape(1).clone()  # the caller may advance it before the backward pass
    if stream:
        return StreamedStructure(q, k, seed, plan)
    _tracing.prepare()
    with without_autocast(q):
        return dense_structure(q, k, seed, tuple(plan)) if plan.native else plan.formula(q, k, seed)


def aggregate(S: AnyStructure, values: Tensor, *, group: Group = None) -> Tensor:
    """The product `S @ values`, for a dense or a streamed S.

    Args:
        S: A tensor, [m, n], or a `StreamedStructure`.
        values: The rows to aggregate, [n, width].
        group: A process group. Each rank passes its own rows of S and of `values`.

    Returns:
        The product, [m, width].

    Examples:
        >>> import torch
        >>> from gcfagg_ext import aggregate, structure
        >>> q, k, values = torch.randn(8, 16), torch.randn(8, 16), torch.randn(8, 4)
        >>> aggregate(structure(q, k, stream=True), values).shape
        torch.Size([8, 4])
    """
    _checks.structure(S)
    _checks.tensor("values", values, "n", "width")
    _checks.common_dtype({"S": S, "values": values})
    if group is not None:
        values = gather_rows(values, group)
    _checks.shape("values", values, (S.shape[1], values.shape[1]), "the columns of S")
    if isinstance(S, Tensor):
        return S @ values  # a wide plain product, where torch's own libraries are at their peak
    _tracing.prepare()
    with without_autocast(values):
        return S._aggregate(values.to(S.dtype))


def sgcl_loss(
    views: Tensor | Sequence[Tensor],
    consensus: Tensor,
    S: AnyStructure | None = None,
    *,
    temperature: float | Tensor = 0.5,
    form: str = "symmetric",
    reduction: str = "mean",
    group: Group = None,
) -> Tensor:
    """The structure-guided contrastive loss (SgCL) of GCFAgg (Yan et al., 2023), summed over the views.

    It is NT-Xent between each view and the consensus, in which similar samples repel each other less.

    Args:
        views: A sequence of [n, d] tensors, or one of [V, n, d]. Rows are used as given, not normalised.
        consensus: The features that all views share, [n, d].
        S: Any pair weights, [n, n], or a `StreamedStructure`. The dot product of samples i and j is
            multiplied by 1 − S[i, j]. None means zero.
        temperature: A positive number, or a tensor of one element on the inputs' device, which may need a
            gradient. A tensor's value is never read, so one that is not positive gives NaN.
        form: "symmetric", as in the authors' code, or "printed", as in their paper, which is NaN where its
            denominator is negative.
        reduction: "mean", or "none" for each sample's loss.
        group: A process group. Each rank passes its own rows, and "mean" is over all ranks' samples.

    Returns:
        The mean loss as a scalar, or the losses, [n]. Half-precision inputs give float32.

    Examples:
        >>> import torch
        >>> from gcfagg_ext import sgcl_loss, structure
        >>> from torch.nn.functional import normalize
        >>> views = normalize(torch.randn(3, 8, 16), dim=2).requires_grad_()
        >>> consensus = normalize(views.mean(dim=0))
        >>> S = structure(consensus, consensus)
        >>> sgcl_loss(views, consensus, S, reduction="none").shape
        torch.Size([8])
        >>> sgcl_loss(views, consensus, S).backward()
        >>> views.grad.shape
        torch.Size([3, 8, 16])
    """
    _checks.choice("form", form, ("symmetric", "printed"))
    return _loss(views, consensus, S, form, temperature, reduction, group)


def spectral_sgcl_loss(
    views: Tensor | Sequence[Tensor],
    consensus: Tensor,
    S: AnyStructure | None = None,
    *,
    reduction: str = "mean",
    group: Group = None,
) -> Tensor:
    """The spectral contrastive loss (HaoChen et al., 2021) as DSIMVC++ weights it, summed over the views.

    Args:
        views: A sequence of [n, d] tensors, or one of [V, n, d]. Rows are used as given, not normalised.
        consensus: The features that all views share, [n, d].
        S: Any pair weights, [n, n], or a `StreamedStructure`. The squared dot product of samples i and j is
            multiplied by 1 − S[i, j]. None means zero.
        reduction, group: As for `sgcl_loss`.

    Returns:
        The mean loss as a scalar, or the losses, [n]. Half-precision inputs give float32.

    Examples:
        >>> import torch
        >>> from gcfagg_ext import spectral_sgcl_loss
        >>> consensus = torch.eye(4)  # orthogonal samples, on which both views agree
        >>> spectral_sgcl_loss([consensus, consensus], consensus)
        tensor(-4.)
    """
    return _loss(views, consensus, S, "spectral", 1.0, reduction, group)


def _checked_features(
    views: Tensor | Sequence[Tensor], consensus: Tensor, S: AnyStructure | None
) -> tuple[Tensor, Tensor]:
    """The views as one tensor, and the consensus, in one dtype."""
    _checks.tensor("consensus", consensus, "n", "d")
    named: dict[str, AnyStructure] = {"consensus": consensus}
    if isinstance(views, Tensor):
        _checks.tensor("views", views, "V", "n", "d")
        _checks.shape("views", views, (views.shape[0], *consensus.shape), "consensus")
        named["views"] = views
    elif isinstance(views, Sequence):
        if len(views) == 0:
            raise ValueError("views must hold at least one view")
        for index, view in enumerate(views):
            _checks.tensor(f"views[{index}]", view, "n", "d")
            _checks.shape(f"views[{index}]", view, consensus.shape, "consensus")
            named[f"views[{index}]"] = view
    else:
        raise TypeError(f"views must be a tensor or a sequence of tensors, not {type(views).__name__}")
    dtype = _checks.common_dtype(named)
    if S is not None:
        _checks.structure(S)
        _checks.common_dtype({"consensus": consensus, "S": S})
    if not isinstance(views, Tensor):
        with without_autocast(consensus):
            views = torch.stack([_as(dtype, view) for view in views])
    return _as(dtype, views), _as(dtype, consensus)


def _as(dtype: torch.dtype, x: Tensor) -> Tensor:
    return x if x.dtype == dtype else x.to(dtype)  # the test is much faster than a no-op `to`


def _loss(
    views: Tensor | Sequence[Tensor],
    consensus: Tensor,
    S: AnyStructure | None,
    kind: str,
    temperature: float | Tensor,
    reduction: str,
    group: Group,
) -> Tensor:
    _checks.choice("reduction", reduction, ("mean", "none"))
    views, consensus = _checked_features(views, consensus, S)
    temperature = _checks.temperature(temperature, "consensus", consensus)
    rows = consensus.shape[0]
    shares = None if group is None else Shares(views.transpose(0, 1), group)
    if shares is not None:
        with without_autocast(consensus):
            by_sample = torch.cat([views, consensus[None]]).transpose(0, 1)
            features = shares.gather(by_sample).transpose(0, 1).contiguous()
        views, consensus = features[:-1], features[-1]
    samples = consensus.shape[0]
    if samples < 2:
        raise ValueError("consensus and views must have at least 2 rows, or there is nothing to contrast")
    if S is not None:
        _checks.shape("S", S, (rows, samples), "the number of samples")

    # Taking the mean inside the operation saves an autograd node, which is noticeable on a small batch.
    fused_mean = reduction == "mean" and shares is None and not isinstance(temperature, Tensor)
    first_row, native = 0 if shares is None else shares.first_row, use_kernels(consensus)
    _tracing.prepare()

    def at_a_number(views: Tensor, consensus: Tensor, temperature: float) -> Tensor:
        plan = LossPass(native, kind, temperature, first_row, rows, fused_mean)
        if isinstance(S, StreamedStructure):
            with without_autocast(consensus):
                return S._losses(views, consensus, plan)
        return dense_losses(views, consensus, S, tuple(plan)) if native else plan.formula(views, consensus, S)

    if isinstance(temperature, Tensor):
        losses = losses_at(
            temperature, at_a_number, views, consensus, kind, slice(first_row, first_row + rows)
        )
    else:
        losses = at_a_number(views, consensus, temperature)
    if reduction == "none" or fused_mean:
        return losses
    return (losses if shares is None else shares.gather(losses)).mean()
