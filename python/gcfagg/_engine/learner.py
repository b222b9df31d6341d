"""A model's named tensors together with their optimizers, as a checkpoint saves them."""

from collections.abc import Mapping

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from .._store.files import within
from ..nn._types import Group
from .adam import Adam

_AUTOENCODERS = ("encoder/", "decoder/")


class Learner:
    def __init__(self, tensors: Mapping[str, Tensor], *, pretrains: bool = False) -> None:
        """With `pretrains`, the autoencoders get a separate first optimizer, with its own step count."""
        self.tensors = dict(tensors)
        trained = {name: tensor for name, tensor in tensors.items() if tensor.requires_grad}
        early = {
            name: trained.pop(name) for name in list(trained) if pretrains and name.startswith(_AUTOENCODERS)
        }
        self.optimizers = [Adam(part) for part in (early, trained) if part]

    def share(self, group: Group) -> None:
        """Broadcast rank 0's tensors to all ranks. A user's modules and their buffers may differ by rank."""
        if group is not None:
            for tensor in self.tensors.values():
                dist.broadcast(tensor.detach(), src=0, group=group)

    def state(self) -> dict[str, Tensor]:
        state = within("value", self.tensors)
        for optimizer in self.optimizers:
            state |= optimizer.state()
        return state

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Load what `state` gave."""
        # Format 1 has no moments for a parameter without a gradient, and a lower step count for decoders.
        stored = {name: array for name, array in arrays.items() if not name.startswith("updates/decoder/")}
        state = self.state()
        restore({name: state[name] for name in state if name in stored or name.startswith("value/")}, stored)


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}


@torch.no_grad()
def restore(tensors: Mapping[str, Tensor], arrays: Mapping[str, np.ndarray]) -> None:
    """Fill the tensors from the arrays, which must have the same names and shapes."""
    wanted, found = ({name: list(each.shape) for name, each in side.items()} for side in (tensors, arrays))
    for name in wanted | found:
        if wanted.get(name) != found.get(name):
            raise ValueError(
                f"'{name}' is {found.get(name, 'absent')} in the file, "
                f"but {wanted.get(name, 'absent')} in the network."
            )
    for name, tensor in tensors.items():
        stored = torch.from_numpy(arrays[name])
        if tensor.is_meta:
            torch.utils.swap_tensors(tensor, torch.nn.Parameter(stored))
        else:
            tensor.copy_(stored)
