import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.model_selection import cross_val_predict

from gcfagg import Views, load
from gcfagg._data import DataError
from gcfagg._io import as_views

A = np.arange(18.0).reshape(6, 3)
IDS = list("abcdef")


@pytest.mark.parametrize("rows", [slice(1, 5, 2), [4, 1, 1], np.arange(6) % 2 == 1, -1, pd.Series([1, 0])])
def test_indexing_takes_rows_of_everything(rows):
    holed = A.copy()
    holed[1, 0], holed[4] = np.nan, np.nan
    data = Views([pd.DataFrame(holed, IDS), sparse.csr_matrix(A)], labels=range(6), batch=list("uvwxyz"))
    taken, part = np.atleast_1d(np.arange(6)[rows]), data[rows]
    assert len(part) == len(taken)
    assert_array_equal(part.views[0], holed[taken])
    assert_array_equal(part.views[1].toarray(), A[taken])
    assert_array_equal(part.present[:, 0], taken != 4)
    assert_array_equal(part.labels, taken)
    assert part.batch.tolist() == ["uvwxyz"[row] for row in taken]
    assert part.sample_ids.tolist() == [IDS[row] for row in taken]
    assert part._nan_cells == [np.sum(taken == 1), 0]


def test_cross_validation_splits_samples():
    class FirstColumn(BaseEstimator):
        def fit(self, views, y=None):
            assert len(views) == 4
            return self

        def predict(self, views):
            return views.views[0][:, 0]

    assert_array_equal(cross_val_predict(FirstColumn(), Views([A, A, A]), cv=3), A[:, 0])


def test_a_series_is_matched_by_id():
    data = Views([pd.DataFrame(A, IDS), A], batch=pd.Series(range(6), IDS[::-1]))
    assert data.batch.tolist() == [5, 4, 3, 2, 1, 0]
    with pytest.raises(DataError, match="one value for each of the 6 samples"):
        Views([A, A], batch=[1, 2])


def test_what_could_mean_views_is_refused():
    for use in (list, lambda data: data["view0"], lambda data: data[:, 0]):
        with pytest.raises(TypeError, match=r"\.views"):
            use(Views([A, A]))


def test_a_change_after_checking_is_seen():
    data = Views([A.copy(), A])
    data.views[0][2, 1] = np.inf
    with pytest.raises(DataError, match="infinite"):
        as_views(data)


def test_load_and_indexing_give_the_public_class(folder):
    data = load(folder(a=np.eye(4)))
    assert isinstance(data, Views)
    assert isinstance(data[:2], Views)
