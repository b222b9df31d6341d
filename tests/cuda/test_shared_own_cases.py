"""A learned temperature and the user's own pair weights, on the CUDA kernels."""

from test_pair_weights import test_any_weights  # noqa: F401
from test_temperature import (  # noqa: F401
    test_half_precision_features_are_not_rounded_again,
    test_the_value_and_every_gradient,
)
