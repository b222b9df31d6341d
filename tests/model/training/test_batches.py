import numpy as np
import torch
from scipy import sparse

from gcfagg._data import as_views
from gcfagg._training.batches import ShuffledBatches
from gcfagg._training.inputs import Inputs
from gcfagg._training.preprocessing import Preprocessing


def test_each_epoch_is_a_new_shuffle_without_its_short_batch():
    batches = ShuffledBatches(np.arange(23), 5, seed=0)
    first, second = (np.concatenate([batches[4 * epoch + i] for i in range(4)]) for epoch in (0, 1))
    assert len(set(first)) == len(set(second)) == len(first) == 20
    assert not np.array_equal(first, second)
    np.testing.assert_array_equal(ShuffledBatches(np.arange(23), 5, seed=0)[5], second[5:10])


def test_a_batch_is_at_most_the_whole_data():
    for size in (None, 100):
        assert sorted(ShuffledBatches(np.arange(23), size, seed=0)[7]) == list(range(23))


def test_sparse_and_mapped_views_are_read_a_batch_at_a_time(tmp_path, monkeypatch):
    dense = np.random.default_rng(0).random((50, 4))
    np.save(tmp_path / "view.npy", dense)
    data = as_views([dense, sparse.csr_matrix(dense), np.load(tmp_path / "view.npy", mmap_mode="r")])
    inputs = Inputs(data, Preprocessing(data.widths, ["none"] * data.n_views), torch.device("cpu"))
    reads, read = [], data._rows

    def recorded(view, index, **options):
        rows = read(view, index, **options)
        reads.append((view, len(rows)))
        return rows

    monkeypatch.setattr(data, "_rows", recorded)
    inputs.keep_on_device()
    batch = inputs[np.array([7, 2, 30])]
    assert reads == [(0, 50), (1, 3), (2, 3)]
    torch.testing.assert_close(batch, [torch.from_numpy(dense[[7, 2, 30]]).float()] * 3)
