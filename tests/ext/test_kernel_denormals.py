"""Every processor flushes denormals within the CPU kernels, and only there."""

import pytest
import torch

from gcfagg_ext import structure


def test_a_denormal_probability_is_zero_and_the_callers_arithmetic_is_left_alone(device):
    if device.type != "cpu":
        pytest.skip("only the CPU kernels flush")
    q, k = torch.ones(1, 1), torch.tensor([[0.0], [0], [0], [0], [-80], [-87]])
    S = structure(q, k, scale=1.0)
    expected = torch.softmax(k.T, dim=1)
    assert 0 < expected[0, 5] < torch.finfo().tiny
    assert S[0, 4] > 0
    assert S[0, 5] == 0
