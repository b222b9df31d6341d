"""The seed, device, process group and memory budget of one call of `fit`."""

from dataclasses import dataclass
from functools import cached_property

import torch

from .._seeds import derived_seed
from ..nn._types import Group
from .memory import DEFAULT_BUDGET, HOST, dense_structure_bytes


@dataclass(frozen=True, kw_only=True)
class Run:
    seed: int
    device: torch.device = HOST
    group: Group = None  # the ranks that divide each batch; None if each rank takes it whole
    team: Group = None  # all ranks, which share the searches for neighbours and the pass over all rows
    memory_budget: int = DEFAULT_BUDGET
    verbose: bool = False

    @cached_property
    def layer_generator(self) -> torch.Generator:
        """The generator that initialises all layers of this fit, in the order in which they are made."""
        return torch.Generator("cpu").manual_seed(derived_seed(self.seed, "parameters"))

    @property
    def rank(self) -> int:
        return 0 if self.group is None else self.group.rank()

    @property
    def processes(self) -> int:
        return 1 if self.group is None else self.group.size()

    def own_places(self, batch_size: int) -> slice:
        """The positions in a global batch that belong to this rank."""
        return slice(*(batch_size * rank // self.processes for rank in (self.rank, self.rank + 1)))

    def largest_share(self, batch_size: int) -> int:
        return -(-batch_size // self.processes)

    def streams(self, batch_size: int) -> bool:
        """Whether a dense S would exceed the budget. Every rank gets the same answer."""
        return dense_structure_bytes(self.largest_share(batch_size), batch_size) > self.memory_budget
