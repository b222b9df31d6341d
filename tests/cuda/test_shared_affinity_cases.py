"""The CPU kernels' cases for an S that is computed inside each tile, on the CUDA kernels."""

from test_kernel_affinity import *  # noqa: F403
from test_kernel_affinity import _no_panels  # noqa: F401  (a star skips this fixture)
