"""The user's own encoders and loss terms."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from ..nn import StepOutput

Loss = Callable[[StepOutput], Tensor]

_RESERVED = ("step", "phase", "loss", "reconstruction", "contrastive", "complete", "imputed")


class OwnEncoder(nn.Module):
    """Wraps a user's encoder: restores each sample's shape, and projects the output to the latent width."""

    def __init__(
        self, module: nn.Module, shape: Sequence[int], latent_width: int, weight: float, view_name: str
    ) -> None:
        super().__init__()
        self.module, self.shape = copy.deepcopy(module).float().cpu(), tuple(shape)
        self.gain = weight**0.5
        try:
            with torch.no_grad():
                trial = self.module.eval()(torch.zeros(2, *shape))
        except (RuntimeError, IndexError, TypeError, ValueError) as error:
            raise ValueError(
                f"The encoder of view '{view_name}' fails on a float32 batch of shape {[2, *shape]}: {error}"
            ) from error
        if not isinstance(trial, Tensor) or trial.shape[:1] != (2,):
            found = f"shape {list(trial.shape)}" if isinstance(trial, Tensor) else f"a {type(trial).__name__}"
            raise ValueError(
                f"The encoder of view '{view_name}' must return a tensor with a row for each sample, "
                f"but for 2 samples it gave {found}."
            )
        self.output = nn.Linear(trial[0].numel(), latent_width)

    def forward(self, rows: Tensor) -> Tensor:
        return self.gain * self.output(self.module(rows.view(-1, *self.shape)).reshape(len(rows), -1))


@dataclass
class OwnLosses:
    replacement: Loss | None = None  # replaces the method's own loss
    extra: dict[str, Loss] = field(default_factory=dict)

    @classmethod
    def of(cls, loss: Any, extra: Any) -> "OwnLosses":
        """Check and collect an estimator's options `loss` and `extra_losses`."""
        if not (isinstance(extra, Mapping | None) and all(map(callable, (extra or {}).values()))):
            raise ValueError(f"extra_losses must be a dict from names to callables, not {extra!r}.")
        for name in extra or {}:
            if not isinstance(name, str) or name in _RESERVED:
                raise ValueError(f"An extra loss needs a name other than {_RESERVED}, not {name!r}.")
        return cls(loss if callable(loss) else None, dict(extra or {}))

    def copied_to(self, device: torch.device) -> "OwnLosses":
        """A copy on `device`. Losses that are modules are deep-copied, since training changes them."""
        modules = self.modules()
        copies = copy.deepcopy(nn.ModuleList(modules.values())).float().to(device)
        named = self.named() | dict(zip(modules, copies, strict=True))
        return OwnLosses(named.pop("loss", None), named)

    def named(self) -> dict[str, Loss]:
        return ({} if self.replacement is None else {"loss": self.replacement}) | self.extra

    def modules(self) -> dict[str, nn.Module]:
        return {name: loss for name, loss in self.named().items() if isinstance(loss, nn.Module)}

    def evaluate(self, name: str, output: StepOutput) -> Tensor:
        value = self.named()[name](output)
        if not isinstance(value, Tensor) or value.numel() != 1:
            found = f"shape {list(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"
            raise ValueError(f"The loss '{name}' must return a tensor of one number, but gave {found}.")
        return value.reshape(()).float()
