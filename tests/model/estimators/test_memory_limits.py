import numpy as np
import pytest
from scipy import sparse

import gcfagg_ext
from gcfagg._engine import memory


@pytest.mark.parametrize("loss", ["sgcl", "standard_with_s"])
def test_the_budget_does_not_change_the_default_loss(small, views, loss):
    dense, streamed = (small(loss=loss, memory_budget=budget).fit(views) for budget in (None, 1000))
    assert (dense.streamed_, streamed.streamed_) == (False, True)
    assert streamed.settings_["affinity_floor"] is not None
    np.testing.assert_allclose(streamed.history_["loss"], dense.history_["loss"], rtol=1e-4)


def test_the_budget_chooses_between_dense_and_streamed_s(small, views, monkeypatch):
    streams, structure = [], gcfagg_ext.structure

    def recorded(*arguments, stream, **options):
        streams.append(stream)
        return structure(*arguments, stream=stream, **options)

    monkeypatch.setattr(gcfagg_ext, "structure", recorded)
    needed, models = memory.dense_structure_bytes(90, 90), []
    for budget, expected in ((needed, False), (needed - 1, True)):
        streams.clear()
        models.append(small(preset="paper", batch_size=None, memory_budget=budget).fit(views))
        assert streams[:12] == [expected] * 12
        assert models[-1].streamed_ is expected
    dense, streamed = models
    np.testing.assert_allclose(streamed.history_["loss"], dense.history_["loss"], rtol=1e-5)
    np.testing.assert_allclose(streamed.embedding_, dense.embedding_, atol=1e-3)


@pytest.mark.parametrize(
    ("shape", "options", "cure"),
    [
        (
            (100_000, 2),
            {"batch_size": None, "memory_budget": 2**60},
            "149.0 GiB is for a dense S: lower",
        ),
        ((100_000, 10_000), {"batch_size": None}, "batch of 100,000 samples: lower batch_size"),
        ((10, 2), {"settings": {"hidden_widths": [10**6, 10**6]}}, "use narrower layers"),
    ],
)
def test_what_cannot_fit_is_refused_with_its_size_and_cure(small, monkeypatch, shape, options, cure):
    monkeypatch.setattr(memory, "total_bytes", lambda device: 8 * 2**30)
    view = sparse.eye(*shape, format="csr")
    with pytest.raises(MemoryError, match=f"needs about .* GiB of memory, and the cpu has 8.0 GiB.*{cure}"):
        small(preset="paper", **options).fit([view, view])
