import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from gcfagg._data import DataError
from gcfagg._io import describe, load

N = 30
rng = np.random.default_rng(0)
A, B, C = (rng.normal(size=(N, d)) for d in (4, 50, 7))
SQUARE = rng.normal(size=(N, N))
Y = rng.permutation(N) % 3
WORDS = np.array(["cat", "horse", "ox"])[Y]
MASK = np.column_stack([np.arange(N) % 3 != 0, np.arange(N) % 3 != 1]).astype(np.uint8)
csc = sparse.csc_matrix


def assert_views(data, *expected):
    assert data.n_views == len(expected)
    for v, view in enumerate(expected):
        assert_array_equal(data._rows(v, slice(None), dtype=float), view)


LAYOUTS = {
    "cell": {"X": [A, B], "Y": Y},
    "samples in columns": {"data": [A.T, B.T], "truelabel": [Y, Y]},
    "mixed orientation": {"hog": A.T, "sift": B, "gnd": Y[:, None]},
    "numbered": {"X10": B, "X2": A, "W": SQUARE, "gt": Y},
    "sparse": {"fea": [csc(A.T), csc(B.T)], "gt": csc(Y[:, None])},
    "struct": {"set": {"X": [A, B], "y": Y}},
    "struct of views": {"set": {"colour": A, "words": B}, "labels": Y},
    "nested cells": {"X": [[A], [B]], "Y": [Y]},
    "cell beside loose copies": {"X": [A, B], "bbc": A, "other": C, "Y": Y},
    "cell beside other cells": {"X": [A, B], "S": [SQUARE, SQUARE], "names": ["a", "b"], "Y": Y},
    "decoys": {"a": A, "b": B, "splits": np.ones((15, 10)), "k": 3, "weight": A[:, 0], "Y": Y},
    "class names": {"X": [A, B], "label_names": ["a", "b", "c", "d"], "Y": Y},
    "labels per view": {"X": [A, B], "y0": np.column_stack([Y, Y])},
    "labels twice": {"X": [A, B], "Y": Y, "gt": Y + 1},
    "one-hot": {"a": A, "b": B, "Y": np.eye(3)[Y]},
    "one-hot in columns": {"X": [A, B], "label": 2 * np.eye(3)[Y].T - 1},
    "labels by their values": {"a": A, "b": B, "species": Y},
    "one-hot by its values": {"a": A, "b": B, "T": np.eye(3)[Y]},
    "X and Y as views": {"X": A, "Y": B, "labels": Y},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_matlab_layouts(mat, layout):
    data = load(mat(**LAYOUTS[layout]))
    assert_views(data, A, B)
    assert_array_equal(data.labels, Y)
    assert data.is_complete
    assert sparse.issparse(data.views[0]) == (layout == "sparse")


@pytest.mark.parametrize("name", ["sample_ids", "ids", "IDs", "barcodes", "filename"])
def test_string_labels_and_ids(mat, name):
    ids = [f"{i:03}" for i in range(N)]
    data = load(mat(X=[A, B], labels=WORDS.tolist(), **{name: ids}))
    assert_array_equal(data.labels, WORDS)
    assert data.sample_ids.tolist() == ids


@pytest.mark.parametrize("labels", [{}, {"Y": Y}])
@pytest.mark.parametrize("shape", [(28, 28, 1), (28, 28), (3, 8, 8)])
def test_images(mat, shape, labels):
    images = np.random.default_rng(1).integers(256, size=(N, *shape), dtype=np.uint8)
    flat = images.reshape(N, -1)
    assert_views(load(mat(X1=images, X2=images[::-1], **labels)), flat, flat[::-1])
    assert_views(load(mat(X1=np.moveaxis(images, 0, -1), X2=A, **labels)), flat, A)


def test_stacked_views(mat):
    assert_views(load(mat(x=np.stack([B, -B]), y=Y)), B, -B)
    assert_views(load(mat(x=np.dstack([B, -B]), y=Y)), B, -B)


def test_an_all_zero_sparse_view(mat):
    assert_views(load(mat(X=[A, csc((N, 9))])), A, np.zeros((N, 9)))


@pytest.mark.filterwarnings("error")
def test_sparse_views_are_of_one_type_with_any_scipy(mat):
    for variables in ({"X": [csc(A), csc(B)]}, {"a": csc(A), "b": csc(B)}):
        data = load(mat(**variables))
        assert_views(data, A, B)
        assert [type(view) for view in data.views] == [sparse.csr_matrix] * 2


def test_a_square_view_follows_the_others(mat):
    assert_views(load(mat(X=[SQUARE.T, A.T])), SQUARE, A)
    assert_views(load(mat(X=[SQUARE, A])), SQUARE, A)
    assert_views(load(mat(X=[SQUARE.T, A.T, SQUARE]), views="X{3},X{1}"), SQUARE.T, SQUARE)


def test_equal_shapes_without_labels(mat):
    assert_views(load(mat(X=[A, -A])), A, -A)
    path = mat(X=[B.T, -B.T])
    with pytest.raises(DataError, match=r"50 samples or 30.*samples_in= \(--samples-in\)"):
        load(path)
    assert_views(load(path, samples_in="columns"), B, -B)
    assert_views(load(path, widths=[50, 50]), B, -B)


@pytest.mark.parametrize("n", [1, 2, 4])
def test_a_few_new_samples(mat, n):
    a, b = A[:n], B[:n]
    assert_views(load(mat(X=[a, b])), a, b)
    assert_views(load(mat(colour=a, words=b, Y=Y[:n])), a, b)
    assert_views(load(mat(X1=a.T, X2=b.T), widths=[4, 50]), a, b)
    assert_views(load(mat(X=[a.T, -a.T, b.T]), widths=[4, 4, 50]), a, -a, b)


def test_one_new_sample_of_counts(mat, folder):
    a, b = np.array([0, 1, 0, 0, 2, 1, 0, 0]), np.array([1, 0, 0, 0, 0, 0])
    assert_views(load(mat(title=a, words=b), widths=[8, 6]), [a], [b])
    assert_views(load(mat(X=[a, b]), widths=[8, 6]), [a], [b])
    path = folder(a=a, b=b)
    assert_views(load([path / "a.npy", path / "b.npy"], widths=[8, 6]), [a], [b])


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"Y": Y}, "no view"),
        ({"X": [A, B[1:]], "Y": Y}, "unequal row counts"),
        ({"X": [A, A[1:]], "Y": Y}, "unequal row counts"),
        ({"X": [A, A[1:]]}, "unequal row counts.*--samples-in"),
        ({"X1": A, "X2": B, "X3": C[:9], "Y": Y}, "unequal row counts.*'X3' has 9"),
        ({"a": A, "b": B, "c": C[1:], "Y": Y}, "unequal row counts.*'c' has 29"),
        ({"X": [A, B], "Y": Y[1:]}, "29 labels for 30 samples"),
        ({"X": [A, B], "Y": Y, "gt": Y[::-1]}, r"labels: Y, gt.*labels= \(--labels\)"),
        ({"X": [B, np.where(MASK[:, :1], B, np.nan)]}, "30 samples or 50.*--samples-in"),
        ({"p": [A, B], "q": [A, C]}, r"p \(cell of 2\), q .*views= \(--views\)"),
        ({"X1": A, "X2": B, "V1": A, "V2": C}, "X1, X2.*--views"),
        ({"X": [A, B, Y[:, None]]}, r"X\{3\} .*labels or a view"),
        ({"X": [A, B], "ind": MASK, "mask": MASK[::-1]}, r"ind, mask.*mask= \(--mask\)"),
        ({"X": [A, B], "mask": 1 - MASK}, "no view.*1 for present"),
        ({"folds": [MASK, MASK[::-1]]}, "only a mask"),
        ({"runs": [MASK, MASK[::-1]]}, "only a mask"),
    ],
)
def test_faults_and_ambiguities_are_explained(mat, variables, message):
    with pytest.raises(DataError, match=message):
        load(mat(**variables))


def test_options_settle_them(mat):
    path = mat(a=A, b=B, c=C, Y=Y, gt=Y[::-1])
    data = load(path, views=["c", "A"], labels="gt")
    assert_views(data, C, A)
    assert data.view_names == ["c", "a"]
    assert_array_equal(data.labels, Y[::-1])
    assert_views(load(path, labels="none"), A, B, C)
    with pytest.raises(DataError, match=r"names 'd', but .*a \(30 x 4\)"):
        load(path, views="a,d")
    with pytest.raises(DataError, match="one class per sample"):
        load(path, labels="c")
    data = load(mat(X=[A, B, Y[:, None]]), labels="X{3}")
    assert_views(data, A, B)
    assert_array_equal(data.labels, Y)


@pytest.mark.parametrize(
    "mask",
    [
        {"ind": MASK},
        {"mask": MASK.T},
        {"missing": 1 - MASK},
        {"MissingStatus": MASK},
        {"G": MASK},
        {"index": [np.flatnonzero(column) + 1 for column in MASK.T]},
        {"observed": list(MASK.T)},
    ],
    ids=lambda mask: next(iter(mask)),
)
def test_masks_of_zero_filled_views(mat, mask):
    data = load(mat(a=A * MASK[:, :1], b=B * MASK[:, 1:], Y=Y, **mask))
    assert_array_equal(data.present, MASK)


def test_nan_rows_win_over_a_mask_that_was_not_asked_for(mat):
    holed = A.copy()
    holed[2] = np.nan
    path = mat(X=[holed.T, B.T], Y=Y, mask=MASK)
    assert np.argwhere(~load(path).present).tolist() == [[2, 0]]
    assert_array_equal(load(path, mask="mask").present, MASK & ~np.isnan([holed[:, 0], B[:, 0]]).T)


def test_a_mask_follows_the_chosen_views(mat):
    path = mat(a=A, b=B, c=C, ind=np.column_stack([MASK, np.ones(N)]))
    assert_array_equal(load(path, views="b,a").present, MASK[:, ::-1])
    assert load(path, mask="none").is_complete


def test_folds(mat):
    path, folds = mat(X=[A, B], Y=Y), mat("splits.mat", folds=[MASK, MASK[::-1]])
    assert_array_equal(load(path, mask=folds, fold=2).present, MASK[::-1])
    assert_array_equal(load(path, mask=f"{folds}:folds{{1}}").present, MASK)
    assert_array_equal(load([path, folds], fold=1).present, MASK)
    for fold in (None, 0, 3):
        with pytest.raises(DataError, match=r"1 to 2, with fold= \(--fold\)"):
            load(path, mask=folds, fold=fold)
    assert "only a mask" in describe(folds)
    together = load(mat(X=[A, B], Y=Y, folds=[MASK, MASK[::-1]]))
    assert together.is_complete
    assert "--mask" in together.notes[0]


def test_one_matlab_file_per_view(mat):
    data = load([mat("a.mat", X=A, Y=Y), mat("b.mat", X=B.T, Y=Y)])
    assert_views(data, A, B)
    assert_array_equal(data.labels, Y)


def test_npz(tmp_path):
    path = tmp_path / "data.npz"
    np.savez(path, n_views=2, view_1=B, view_0=A, labels=WORDS)
    assert_views(load(path), A, B)
    assert_array_equal(load(path).labels, WORDS)
    np.savez_compressed(path, A, B, Y)
    assert_views(load(path), A, B)
    assert_array_equal(load(path).labels, Y)


def test_a_folder_of_arrays(folder):
    path = folder(view2=A, view10=B.T, labels=Y, mask=np.column_stack([MASK, MASK[:, 0]]))
    sparse.save_npz(path / "words.npz", csc(C))
    (path / "README.md").write_text("About")
    (path / "._view2.npy").write_text("macOS")
    data = load(path, mask="none")
    assert_views(data, A, B, C)
    assert data.view_names == ["view2", "view10", "words"]
    assert isinstance(data.views[0], np.memmap)
    assert_array_equal(data.labels, Y)
    assert_array_equal(load(path).present[:, :2], MASK)


def test_a_file_given_as_a_view_is_never_dropped(folder):
    with pytest.raises(DataError, match=r"unequal row counts.*'c' has 9"):
        load(folder(a=A, b=B, c=C[:9]))


def test_the_summary(mat):
    path = mat(V1=A.T, V2=csc(B), ind=MASK, Y=Y, seed=np.ones((5, 2)))
    assert describe(path).splitlines() == [
        "30 samples, 2 views",
        "",
        "View  Features  Stored as               Samples in  Missing",
        "V1    4         4 x 30 float64          columns     10",
        "V2    50        30 x 50 sparse float64  rows        10",
        "",
        "Labels:         3 classes of 10 samples, from Y",
        "Missing views:  20 of 30 samples lack a view, by the mask ind",
        "Sample ids:     none; rows are matched by position",
        "Ignored:        seed (5 x 2)",
        "Note: ind is applied as the mask of missing views.",
    ]


def test_large_sparse_views_stay_sparse(mat):
    counts = sparse.eye(20_000, 5_000, format="csc")
    path = mat(samples=[counts, counts.T], Y=np.arange(20_000) % 2)
    tracemalloc.start()
    data = load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert data.widths == [5_000, 5_000]
    assert peak < 20e6  # a dense view is 800 MB


def test_stacks_for_training_and_testing(mat):
    path = mat(x_train=np.stack([B, -B]), y_train=Y, x_test=np.stack([B[:9], -B[:9]]), y_test=Y[:9])
    with pytest.raises(DataError, match=r"Several arrays.*--views"):
        load(path)
    data = load(path, views="x_test")
    assert_views(data, B[:9], -B[:9])
    assert_array_equal(data.labels, Y[:9])


def test_samples_in_columns_without_labels(mat):
    first, second = np.ones((200, 60)), np.ones((70, 60))
    assert load(mat(X=[first, second])).widths == [200, 70]
    with pytest.raises(DataError, match="unequal row counts"):
        load(mat(X=[first[:, :5], second[:, :5]]))


def test_a_label_file_of_another_length(folder):
    with pytest.raises(DataError, match="9 labels for 30 samples"):
        load(folder(a=A, b=B, labels=Y[:9]))
