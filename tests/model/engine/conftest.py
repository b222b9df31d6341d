import numpy as np
import pytest

from gcfagg._engine.memory import HOST
from gcfagg._estimators.model import unweighted_inputs
from gcfagg._io import as_views
from gcfagg._prepare import Preparation


@pytest.fixture
def inputs_of():
    """Makes the inputs of views that are left as they are."""

    def make(views, present=None, *, hold=True):
        data = as_views(views, present)
        preparation = Preparation.fit(data, ["none"] * data.n_views, None, seed=0)
        inputs = unweighted_inputs(data, preparation, [False] * data.n_views, HOST)
        if hold:
            inputs.hold()
        return inputs

    return make


@pytest.fixture
def three_views():
    return [np.random.default_rng(width).normal(size=(12, width)) for width in (5, 3, 2)]
