import numpy as np
import torch
from scipy import sparse

from gcfagg._estimators import model


def test_large_wide_sparse_and_mapped_views_are_read_a_batch_at_a_time(inputs_of, tmp_path, monkeypatch):
    monkeypatch.setattr(model, "_SMALL_CELLS", 1000)
    dense = np.random.default_rng(0).random((50, 300))
    np.save(tmp_path / "view.npy", dense)
    mapped = np.load(tmp_path / "view.npy", mmap_mode="r")
    inputs = inputs_of([dense, sparse.csr_matrix(dense), mapped, mapped[:, :100]])
    assert [source.matrix is not None for source in inputs.prepared] == [True, False, False, True]
    batch = inputs[np.array([7, 2, 30])].prepared[:3]
    torch.testing.assert_close(batch, [torch.from_numpy(dense[[7, 2, 30]]).float()] * 3)


def test_joined_views_share_a_length_of_1_by_their_weights(inputs_of):
    inputs = inputs_of([np.ones((4, 2)), np.ones((4, 6))])
    inputs.weigh([1, 0.25])
    squares = inputs[np.arange(4)].joined()[0].square()
    torch.testing.assert_close(torch.stack([squares[:2].sum(), squares[2:].sum()]), torch.tensor([0.8, 0.2]))


def test_a_missing_row_is_the_mean_of_its_donors_whether_held_or_not(inputs_of):
    view, present = np.arange(8.0).reshape(4, 2), np.array([[1, 1], [1, 1], [1, 0], [1, 0]], bool)
    donors = np.array([[[0, -1]] * 2, [[1, -1]] * 2, [[2, -1], [0, 1]], [[3, -1], [1, -1]]])
    for hold in (True, False):
        inputs = inputs_of([view, view], present, hold=hold)
        inputs.impute(donors)
        assert inputs[np.arange(4)].prepared[1].tolist() == [[0, 1], [2, 3], [1, 2], [2, 3]]
