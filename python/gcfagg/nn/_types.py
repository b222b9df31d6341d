from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from torch import Tensor

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup

Group: TypeAlias = "ProcessGroup | None"
Structure: TypeAlias = Any  # what `gcfagg_ext.structure` returns: a tensor, or a streamed handle


class StepOutput(NamedTuple):
    """The network's outputs for one training batch, which an estimator passes to a loss of your own.

    Fields that the method does not compute are None. Under torchrun, n counts this rank's rows.

    Attributes:
        features: The views' features h, [V, n, d]. A single view is drawn twice, so V is then 2.
        consensus: The consensus c, [n, d].
        S: The pair weights of the loss, [n, n], or a handle to them if they are streamed.
        assignments: The views' soft assignments, [V, n, K].
        consensus_assignments: The consensus's soft assignments, [n, K].
        weights: The weights g of a batch of imputed samples, [n].
        latents: Each encoder's output z, [n, latent_width].
        rows: The samples' row numbers in the data, [n]. Augmentation may have replaced some views.
        group: The process group, to pass to the operations of `gcfagg_ext`.

    Examples:
        >>> import torch
        >>> from gcfagg.nn import StepOutput
        >>> def disagreement(out):  # for GCFAgg(extra_losses={"disagreement": disagreement})
        ...     return (out.features[0] - out.features[1]).square().mean()
        >>> disagreement(StepOutput(features=torch.ones(2, 50, 16)))
        tensor(0.)
    """

    features: Tensor
    consensus: Tensor | None = None
    S: Structure = None
    assignments: Tensor | None = None
    consensus_assignments: Tensor | None = None
    weights: Tensor | None = None
    latents: list[Tensor] | None = None
    rows: Tensor | None = None
    group: Group = None
