"""An estimate of the memory that training takes, made before any of it is allocated."""

from collections.abc import Sequence

from torch import nn

from .memory import HOST, dense_structure_bytes, require_memory
from .run import Run

_COPIES_OF_A_PARAMETER = 4  # itself, its gradient, and Adam's two moments
_BYTES_PER_INPUT_CELL = 16  # dense in float64, and again when scaled
_BYTES_PER_FITTED_VALUE = 40  # PCA holds several float64 copies of each principal axis


def require_training_memory(
    network: nn.Module,
    widths: Sequence[int],
    prepared: Sequence[int],
    run: Run,
    *,
    batch_size: int,
    result_bytes: int,
) -> None:
    """Raise MemoryError if the run cannot fit. `network` may be on the meta device."""
    rows = run.largest_share(batch_size)
    parameters = sum(parameter.numel() for parameter in network.parameters())
    outputs = sum(layer.out_features for layer in network.modules() if isinstance(layer, nn.Linear))
    axes = sum(width * (kept if kept < width else 1) for width, kept in zip(widths, prepared, strict=True))
    needs = {
        f"a network of {parameters:,} parameters: use narrower layers, or views with fewer columns": (
            4 * _COPIES_OF_A_PARAMETER * parameters
        ),
        f"a batch of {batch_size:,} samples: lower batch_size": (
            rows * (_BYTES_PER_INPUT_CELL * sum(prepared) + 4 * outputs)
        ),
    }
    if not run.streams(batch_size):
        needs["a dense S: lower memory_budget, so that S is streamed"] = dense_structure_bytes(
            rows, batch_size
        )
    results = {
        "the views' principal axes: use views with fewer columns": axes * _BYTES_PER_FITTED_VALUE,
        "every sample's embedding: fit on fewer samples, and predict the rest in parts": result_bytes,
    }
    if run.device == HOST:
        require_memory(HOST, needs | results)
    else:
        require_memory(run.device, needs)
        require_memory(HOST, results)
