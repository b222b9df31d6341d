"""The circumstances of one call of `fit`."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from ..nn._types import Group
from .checkpoint import Checkpoints
from .memory import DEFAULT_BUDGET, HOST, dense_structure_bytes


@dataclass(frozen=True, kw_only=True)
class Run:
    seed: int
    device: torch.device = HOST
    group: Group = None
    memory_budget: int = DEFAULT_BUDGET
    verbose: bool = False
    checkpoints: Checkpoints | None = None

    @property
    def rank(self) -> int:
        return 0 if self.group is None else self.group.rank()

    @property
    def processes(self) -> int:
        return 1 if self.group is None else self.group.size()

    def own_rows(self, batch: np.ndarray) -> np.ndarray:
        """This rank's part of a global batch."""
        return batch if self.group is None else np.array_split(batch, self.processes)[self.rank]

    def largest_share(self, batch_size: int) -> int:
        return -(-batch_size // self.processes)

    def streams(self, batch_size: int) -> bool:
        """Whether a dense S would pass the budget. Every rank gets the same answer."""
        return dense_structure_bytes(self.largest_share(batch_size), batch_size) > self.memory_budget

    def in_parallel(self, objective: nn.Module) -> nn.Module:
        """The module to call in a step, so that its gradients are averaged over the ranks."""
        if self.group is None:
            return objective
        # Pretraining and the ablations leave parameters unused. The flag also keeps DDP's buckets as they
        # are at the first step, so a resumed run adds gradients in the same order.
        # DDP advises against the flag, on every rank, unless it finds a parameter that is not used.
        objective.register_parameter("never_used", nn.Parameter(torch.zeros(1, device=self.device)))
        return DistributedDataParallel(objective, process_group=self.group, find_unused_parameters=True)
