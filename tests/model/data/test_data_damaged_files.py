import gzip
import pickle
import tracemalloc
import zipfile

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from gcfagg._data import DataError
from gcfagg._io import load, parse_size

A, B = np.random.default_rng(0).normal(size=(2, 40, 5))
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 12\n"


class Trap:
    """Creates a file if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("suffix", ["mat", "npz", "npy", "csv"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (POINTER, "Git LFS pointer"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (pickle.dumps([1, 2]), "pickled"),
        (gzip.compress(b"\x93NUMPY"), "Unpack it"),
    ],
    ids=["empty", "lfs", "html", "pickle", "gzip"],
)
def test_files_that_are_not_data(tmp_path, suffix, content, message):
    path = tmp_path / f"data.{suffix}"
    path.write_bytes(content)
    with pytest.raises(DataError, match=rf"data\.{suffix} .*{message}"):
        load(path)


def test_nothing_is_unpickled(tmp_path):
    trap = np.array([Trap(tmp_path / "ran")])
    np.save(tmp_path / "a.npy", trap)
    np.savez(tmp_path / "b.npz", view_0=A, view_1=B, extra=trap)
    (tmp_path / "c.pkl").write_bytes(pickle.dumps(trap[0], protocol=0))
    for name in ("a.npy", "b.npz", "c.pkl"):
        with pytest.raises(DataError, match="pickled"):
            load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def assert_every_cut_is_refused(path):
    whole = path.read_bytes()
    for length in (1, 7, 60, 127, 128, 130, 200, len(whole) // 3, len(whole) - 30, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(DataError, match=r"cut off|empty"):
            load(path)


def test_cut_off_matlab_files(mat):
    assert_every_cut_is_refused(mat(X=[A, B], Y=np.arange(40) % 2))


def test_cut_off_numpy_files(tmp_path):
    np.save(tmp_path / "a.npy", A)
    np.savez(tmp_path / "b.npz", A, B)
    assert_every_cut_is_refused(tmp_path / "a.npy")
    assert_every_cut_is_refused(tmp_path / "b.npz")


def test_stray_bytes_after_the_last_variable(mat):
    path = mat(X=[A, B])
    path.write_bytes(path.read_bytes() + b"\x10=Z~" * 50)
    assert_array_equal(load(path).views[1], B)


def assert_refused_unread(path):
    load(path)  # within the default limit
    tracemalloc.start()
    with pytest.raises(DataError, match=r"limit of 1 MiB.*max_bytes= \(--max-bytes\)"):
        load(path, max_bytes="1M")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500_000


def test_the_size_limit_sees_inside_matlab_cells(mat):
    assert_refused_unread(mat(X=[np.zeros((5000, 20)), np.zeros((5000, 25))]))


def test_the_size_limit_sees_inside_npz(tmp_path):
    np.savez_compressed(tmp_path / "data.npz", np.zeros((5000, 20)), np.zeros((5000, 25)))
    assert_refused_unread(tmp_path / "data.npz")


def test_the_default_size_limit(tmp_path):
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file.create_dataset("X", (10**6, 10**6), "f8", chunks=(10, 10))
    with pytest.raises(DataError, match=r"7\.276 TiB .* limit of 4 GiB"):
        load(tmp_path / "data.h5")


def test_sizes():
    assert [parse_size(size) for size in (7, "2k", "1.5 GiB", 1e3)] == [7, 2048, 3 << 29, 1000]
    with pytest.raises(DataError, match="not a size"):
        parse_size("-1")


def test_wrong_paths(tmp_path):
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "absent.mat")
    with pytest.raises(DataError, match="no data file"):
        load(tmp_path)
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as book:
        book.writestr("mimetype", "")
        book.writestr("content.xml", "")
    with pytest.raises(DataError, match=r"Save spreadsheets as \.xlsx"):
        load(tmp_path / "book.ods")
    with pytest.raises(DataError, match="given twice"):
        load([tmp_path / "book.ods"] * 2)


def test_the_size_limit_counts_the_rows_of_sparse_views(mat):
    with pytest.raises(DataError, match="too large"):
        load(mat(X=[sparse.csc_matrix((2**30, 3))] * 2))
