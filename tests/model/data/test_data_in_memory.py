import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from gcfagg import _blocks
from gcfagg._data import DataError
from gcfagg._io import as_views

A = np.arange(18.0).reshape(6, 3)
B = np.arange(12.0).reshape(6, 2) / 4
ALL = slice(None)
storage = pytest.mark.parametrize("store", [np.array, sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix])


def changed(view, where, value):
    view = view.copy()
    view[where] = value
    return view


@pytest.fixture(autouse=True)
def _blocks_of_two_rows(monkeypatch, request):
    if "large" not in request.node.name:
        monkeypatch.setattr(_blocks, "_BLOCK_CELLS", 6)


@storage
def test_a_row_of_nan_is_missing_and_a_row_of_zeros_is_not(store):
    data = as_views([store(changed(changed(A, 4, np.nan), 1, 0)), B])
    assert np.argwhere(~data.present).tolist() == [[4, 0]]
    assert_array_equal(data._rows(0, ALL), changed(A, [1, 4], 0))


@storage
@pytest.mark.parametrize("junk", [np.inf, [np.nan, 1, -np.inf], 1e300, 7])
@pytest.mark.filterwarnings("error")
def test_what_a_masked_row_holds_never_matters(store, junk):
    present = changed(np.ones((6, 2), int), (3, 0), 0)
    data = as_views([store(changed(A, 3, junk)), B], present)
    assert_array_equal(data.present, present)
    assert data._nan_cells == [0, 0]
    assert_array_equal(data._rows(0, np.array([3, 5])), [[0, 0, 0], A[5]])


@storage
def test_scattered_nan_is_refused_or_counted(store):
    views = [B, store(changed(changed(A, ([3, 5], [2, 0]), np.nan), 0, np.nan))]
    with pytest.raises(DataError, match=r"'view1', row 3 .*column 2 .*partly NaN.*--fill-nan"):
        as_views(views)
    assert as_views(views, allow_nan=True)._nan_cells == [0, 2]


@storage
def test_infinity_is_refused_even_where_nan_is_allowed(store):
    with pytest.raises(DataError, match=r"'view0', row 5 .*column 1 is infinite"):
        as_views([store(changed(A, (5, 1), -np.inf)), B], allow_nan=True)


@pytest.mark.parametrize(
    ("views", "present", "message"),
    [
        ([], None, "no view"),
        ("data.mat", None, "gcfagg.load"),
        (A.tolist(), None, "samples x features"),
        ([A, B[:5]], None, "unequal row counts: 'view0' has 6, 'view1' has 5"),
        ([A[:0], B[:0]], None, "empty"),
        ([A, B * 1j], None, "real numbers"),
        ([A, [["x"]] * 6], None, "not a matrix of numbers"),
        ([A, B], changed(np.zeros((6, 2)), (0, 1), 1), "no view, the first in row 1 .* inverted"),
        ([A, B], np.ones((2, 6)), "6 x 2, but it is 2 x 6"),
        ([A, B], np.full((6, 2), 2), "True and False"),
    ],
)
def test_bad_input_is_explained(views, present, message):
    with pytest.raises(DataError, match=message):
        as_views(views, present)


def test_other_containers_and_types():
    assert as_views(np.stack([A, A])).widths == [3, 3]
    assert as_views([np.zeros((6, 4, 4, 1), np.uint8), B > 1, A.tolist()]).widths == [16, 2, 3]
    assert not as_views([np.ma.masked_less(A, 3), B]).present[0, 0]
    assert_array_equal(as_views([A.astype(">f2"), B])._rows(0, ALL), A)
    named = as_views({"image": A, "text": B})
    assert (named.view_names, named._has_view_names) == (["image", "text"], True)
    assert not as_views([A, B])._has_view_names


def test_tensors():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(A, requires_grad=True)
    data = as_views([tensor, tensor.bfloat16(), tensor.to_sparse()], torch.ones(6, 3, dtype=torch.bool))
    assert sparse.issparse(data.views[2])
    for v in range(3):
        assert_array_equal(data._rows(v, ALL), A)


def test_checking_again_adds_the_mask_and_leaves_the_original_alone():
    first = as_views([changed(A, 0, np.nan), B])
    second = as_views(first, changed(np.ones((6, 2), bool), (1, 1), False))
    assert np.argwhere(~second.present).tolist() == [[0, 0], [1, 1]]
    assert first.present.sum() == 11


def test_large_views_are_not_copied(tmp_path):
    mapped = np.lib.format.open_memmap(tmp_path / "view.npy", "w+", np.float32, (40_000, 25, 20))
    mapped[-1] = np.nan
    wide = sparse.eye(40_000, 1_000_000, format="csr")
    tracemalloc.start()
    data = as_views([mapped, wide])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < mapped.nbytes / 10
    assert isinstance(data.views[0], np.memmap)
    assert data.views[1] is wide
    assert np.argwhere(~data.present).tolist() == [[39_999, 0]]


def test_frames_are_aligned_by_index():
    first = pd.DataFrame({"p": [1, 2, 3]}, index=["007", "b", "c"])
    second = pd.DataFrame({"q": [40.0, 30, 10], "r": pd.array([4, 3, 1], "Int64")}, index=["d", "c", "007"])
    present = pd.DataFrame(True, index=["d", "c", "b", "007"], columns=["second", "first"])
    present.loc["c", "first"] = False
    data = as_views({"first": first, "second": second}, present)
    assert data.sample_ids.tolist() == ["007", "b", "c", "d"]
    assert data.column_names == [["p"], ["q", "r"]]
    assert data.present.tolist() == [[True, True], [True, False], [False, True], [False, True]]
    assert data._rows(1, ALL).tolist() == [[10, 1], [0, 0], [30, 3], [40, 4]]


def test_a_shuffled_frame_is_matched_to_one_with_the_default_index():
    data = as_views([pd.DataFrame(A), pd.DataFrame(B).iloc[[4, 2, 0, 1, 5, 3]]])
    assert_array_equal(data.views[1], B)
    assert data.column_names == [["0", "1", "2"], ["0", "1"]]


def test_a_sparse_frame_stays_sparse():
    frame = pd.DataFrame(A).astype(pd.SparseDtype(float, 0))
    assert_array_equal(as_views([frame, B]).views[0].toarray(), A)


def test_an_id_that_a_sparse_frame_lacks_is_a_missing_view():
    frame = pd.DataFrame(A, index=list("abcdef")).astype(pd.SparseDtype(float, 0))
    data = as_views([pd.DataFrame(B, index=frame.index), frame.iloc[:0:-1]])
    assert np.argwhere(~data.present).tolist() == [[0, 1]]
    assert_array_equal(data._rows(1, ALL), changed(A, 0, 0))


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (pd.DataFrame(B, index=list("abcdea")), "duplicate id 'a'"),
        (pd.DataFrame(B, index=list("uvwxyz")), "shares no sample id"),
        (pd.DataFrame(B, index=list("abcdeF")), "'f' in one view and 'F' in another"),
        (pd.DataFrame(B, index=[*"abcde", None]), "no id"),
        (
            pd.DataFrame({"q": [1, 2, "high", 4, 5, 6]}, index=list("abcdef")),
            "'q' .* in row c, has the text 'high'",
        ),
        (pd.DataFrame({"q": B[:, 0], "Label": 1}, index=list("abcdef")), "'Label' .* id or a label"),
        (pd.DataFrame({"q": B[:, 0], "mouse_id": 1}, index=list("abcdef")), "'mouse_id' .* id or a label"),
        (pd.DataFrame({"q": 1j}, index=list("abcdef")), "not real numbers"),
    ],
)
def test_bad_frames_are_explained(other, message):
    with pytest.raises(DataError, match=message):
        as_views([pd.DataFrame(A, index=list("abcdef")), other])


def test_frames_that_cannot_be_matched():
    with pytest.raises(DataError, match="unequal row counts"):
        as_views([pd.DataFrame(A), pd.DataFrame(B[1:])])
    with pytest.raises(DataError, match="every view as a DataFrame"):
        as_views([pd.DataFrame(A), pd.DataFrame(B)[::-1], B])


def test_importing_needs_no_slow_library():
    code = "import sys, gcfagg._data; print(sorted({'torch', 'pandas', 'h5py'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
