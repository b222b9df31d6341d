"""The step that makes imputation safe: g learns which imputed samples help the complete ones."""

from torch import Tensor
from torch.func import functional_call

from .adam import flat_gradient
from .batches import Batch
from .distributed import all_rows
from .objective import Assignment


def loss_after_trial_step(objective: Assignment, complete: Batch, imputed: Batch) -> Tensor:
    """L(complete) after one gradient step on L, as a differentiable function of g's parameters."""
    assert objective.weight is not None
    network, group = objective.network, objective.group
    parameters = {name: value for name, value in network.named_parameters() if value.requires_grad}
    values, output = list(parameters.values()), objective.output(imputed)
    weighted = objective.batch_loss(output._replace(weights=objective.weight(output.assignments)))
    # The complete samples' half of the step does not depend on g, so it needs no graph.
    gradient = flat_gradient(objective.batch_loss(objective.output(complete)), values)
    gradient = gradient + flat_gradient(weighted, values, create_graph=True)
    if group is not None:
        gradient = all_rows(gradient[None], group).mean(dim=0)
    moves = (network.settings.trial_step * gradient).split([value.numel() for value in values])
    trial = {
        name: value.detach() - move.view_as(value)
        for (name, value), move in zip(parameters.items(), moves, strict=True)
    }
    options = {"stream": objective.stream, "group": group}
    return objective.batch_loss(functional_call(network, trial, (complete,), options))
