from torch import Tensor, nn


class TemperedLoss(nn.Module):
    """Holds a temperature: a number, a tensor that moves with the module, or a parameter that is trained."""

    temperature: float | Tensor

    def __init__(self, temperature: float | Tensor) -> None:
        super().__init__()
        if isinstance(temperature, Tensor) and not isinstance(temperature, nn.Parameter):
            self.register_buffer("temperature", temperature)
        else:
            self.temperature = temperature

    def extra_repr(self) -> str:
        return f"temperature={'a tensor' if isinstance(self.temperature, Tensor) else self.temperature}"
