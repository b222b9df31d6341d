from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from torch import Tensor

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup

Group: TypeAlias = "ProcessGroup | None"
Structure: TypeAlias = Any  # what `gcfagg_ext.structure` returns: a tensor, or a streamed handle


class StepOutput(NamedTuple):
    """What an estimator's network made of one batch, as a loss of your own gets it.

    What a method does not have is None. Under torchrun, n counts this rank's rows.

    Attributes:
        features: The views' features h, [V, n, d]. A single view is drawn twice, so V is then 2.
        consensus: The consensus c, [n, d].
        S: The structure, as `gcfagg_ext.structure` returns it.
        assignments: The views' soft assignments, [V, n, K].
        consensus_assignments: The consensus's soft assignments, [n, K].
        weights: The weights g of a batch of imputed samples, [n].
        latents: Each encoder's output z, [n, latent_width].
        rows: The samples' row numbers in the data, [n]. Some of their views may be a neighbour's.
        group: The process group, to pass to the operations of `gcfagg_ext`.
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
