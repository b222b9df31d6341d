import numpy as np
import pytest
import torch
from scipy import sparse
from torch.overrides import TorchFunctionMode

from gcfagg import _blocks as blocks
from gcfagg import datasets
from gcfagg._graph.donors import NO_DONOR, Described, find_donors


def described(present):
    features = torch.randn(*present.shape, 5, generator=torch.Generator().manual_seed(0))
    features[~present] = torch.nan
    return Described.of(features, torch.from_numpy(present), torch.ones(present.shape[1]))


@pytest.mark.parametrize("n_views", [2, 4])
def test_donors_are_the_nearest_samples_that_have_the_view(n_views, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_CELLS", 200)
    present = datasets.make_mask(40, n_views, 0.6, random_state=0)
    samples = described(present)
    expected, features = np.full((40, n_views, 3), NO_DONOR), samples.features.numpy()
    for i, view in np.argwhere(~present):
        nearness = {
            j: sum(features[i, u] @ features[j, u] for u in range(n_views) if present[i, u] and present[j, u])
            for j in range(40)
            if present[j, view] and (present[i] & present[j]).any()
        }
        expected[i, view] = sorted(nearness, key=nearness.get, reverse=True)[:3]
    np.testing.assert_array_equal(find_donors(samples, samples, count=3, pool_size=100), expected)


@pytest.mark.parametrize("shares_a_view", [True, False])
def test_the_only_donor_is_found_in_a_crowd_and_past_the_pool(shares_a_view):
    present = np.tile([True, False], (1000, 1))
    present[777] = shares_a_view, True
    samples = described(present)
    donors = find_donors(samples, samples, count=3, pool_size=10)
    assert (np.delete(donors, 777, axis=0)[:, 1] == [777, NO_DONOR, NO_DONOR]).all()


def test_no_tensor_grows_with_the_square_of_the_samples(monkeypatch):
    class Largest(TorchFunctionMode):
        cells = 0

        def __torch_function__(self, function, types, arguments=(), options=None):
            result = function(*arguments, **options or {})
            self.cells = max(self.cells, result.numel() if torch.is_tensor(result) else 0)
            return result

    monkeypatch.setattr(blocks, "_BLOCK_CELLS", 20_000)
    samples = described(datasets.make_mask(1000, 2, 0.9, random_state=0))
    with Largest() as largest:
        find_donors(samples, samples, count=3, pool_size=1000)
    assert 10_000 < largest.cells <= 20_000


def test_imputed_views_are_in_the_original_units(small, learning, views, present):
    views = [1000 + 50 * view for view in views]
    model = small(settings=learning).fit(views, present=present)
    imputed = model.impute([sparse.csr_array(views[0]), *views[1:]], present=present)
    for view, truth, has in zip(imputed, views, present.T, strict=True):
        np.testing.assert_array_equal(view[has], truth[has])
        assert np.std(view[~has] - truth[~has]) < 30  # noise is 20, and a wrong cluster adds 200


def test_new_samples_can_borrow_from_other_data(small, views, holed):
    model = small(settings={"donors": 1}).fit(holed)
    new = [views[0][:2], views[1][:2], np.full((2, 5), np.nan)]
    with pytest.raises(ValueError, match=r"Row 0 lacks the view 'view2'.*donors="):
        model.impute(new)
    after_a_blank_row = [np.vstack([np.full(view.shape[1], np.nan), view]) for view in new]
    with pytest.raises(ValueError, match="Row 1 lacks"):
        model.impute(after_a_blank_row)
    np.testing.assert_array_equal(model.impute(new, donors=views)[2], views[2][:2])
