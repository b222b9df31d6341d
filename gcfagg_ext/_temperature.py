"""SgCL with a tensor temperature τ, on kernels that take the temperature as a number.

⟨a, b⟩ / τ is the dot product of rescaled features, so autograd differentiates τ without reading its value.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from .formulas import _widened

# The printed form subtracts e^(1/T) inside a logarithm. At this T the term is about 1, its minimum, so the
# kernels' logarithm is defined wherever the true one is. `losses_at` then corrects for the difference.
_HIGH_TEMPERATURE = 4096.0

# Maps the views, the consensus and a temperature to the losses of this rank's samples.
Losses = Callable[[Tensor, Tensor, float], Tensor]


def losses_at(
    temperature: Tensor, losses: Losses, views: Tensor, consensus: Tensor, form: str, own: slice
) -> Tensor:
    # Rescaled in half precision, the features would be rounded again, and so would each term of τ's gradient.
    views, consensus = _widened(views), _widened(consensus)
    temperature = temperature.reshape(()).to(views.dtype)
    if form == "symmetric":
        factor = temperature.rsqrt()
        return losses(views * factor, consensus * factor, 1.0)

    factor = temperature.rsqrt() * _HIGH_TEMPERATURE**0.5
    scaled_views, scaled_consensus = views * factor, consensus * factor
    # A view's loss is (log denominator − positive) / 2. The denominators differ, so each view needs a call.
    found = torch.stack([losses(view, scaled_consensus, _HIGH_TEMPERATURE) for view in scaled_views.split(1)])
    log_denominator = 2 * found + (views[:, own] * consensus[own]).sum(dim=2) / temperature
    share_left = (1 / _HIGH_TEMPERATURE - log_denominator).exp() - (1 / temperature - log_denominator).expm1()
    return (found + share_left.log() / 2).sum(dim=0)
