"""DSIMVC's bi-level optimisation: g learns which imputed samples lower the loss of the complete ones."""

from torch import Tensor, nn
from torch.func import functional_call

from .adam import flat_gradient
from .batches import Batch
from .distributed import all_rows
from .objective import Assignment


class _BatchLoss(nn.Module):
    """The loss of a batch as a module, so that `functional_call` can evaluate it with other parameters."""

    def __init__(self, objective: Assignment) -> None:
        super().__init__()
        self.objective, self.network = objective, objective.network

    def forward(self, batch: Batch) -> Tensor:
        return self.objective.batch_loss(self.objective.output(batch))


def loss_after_trial_step(objective: Assignment, complete: Batch, imputed: Batch) -> Tensor:
    """The complete batch's loss after one SGD step on both batches, differentiable in g's parameters."""
    assert objective.weight is not None
    loss_of, group = _BatchLoss(objective), objective.group
    parameters = {name: value for name, value in loss_of.named_parameters() if value.requires_grad}
    values, output = list(parameters.values()), objective.output(imputed)
    weighted = objective.batch_loss(output._replace(weights=objective.weight(output.assignments)))
    # The complete samples' half of the step does not depend on g, so it needs no graph.
    gradient = flat_gradient(loss_of(complete), values)
    gradient = gradient + flat_gradient(weighted, values, create_graph=True)
    if group is not None:
        gradient = all_rows(gradient[None], group).mean(dim=0)
    moves = (objective.network.settings.trial_step * gradient).split([value.numel() for value in values])
    trial = {
        name: value.detach() - move.view_as(value)
        for (name, value), move in zip(parameters.items(), moves, strict=True)
    }
    return functional_call(loss_of, trial, (complete,))
