"""Small files that declare huge arrays are refused before anything of that size is allocated."""

import gzip
import io
import struct
import sys
import zipfile
import zlib
from contextlib import contextmanager

import h5py
import numpy as np
import psutil
import pytest
from scipy import sparse
from scipy.io import savemat

from gcfagg import load
from gcfagg._data import DataError

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")

HUGE = 200_000_000
WRITERS = {}


def case(function):
    WRITERS[function.__name__] = function


@contextmanager
def memory_cap():
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (150 << 20), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def npy_header(shape, descr="<f8"):
    np.lib.format.write_array_header_1_0(
        header := io.BytesIO(), {"shape": shape, "descr": descr, "fortran_order": False}
    )
    return header.getvalue()


def write_npz(path, **members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(f"{name}.npy", content)


def write_mat(path, value, declared, in_place_of=(7, 3), version="5"):
    """A valid file in which one shape has been overwritten."""
    savemat(saved := io.BytesIO(), {"X": value}, format=version)
    old, new = (struct.pack("<ii", *shape) for shape in (in_place_of, declared))
    assert saved.getvalue().count(old) == 1
    content = saved.getvalue().replace(old, new)
    if version == "5":
        packed = zlib.compress(content[128:])
        content = content[:128] + struct.pack("<II", 15, len(packed)) + packed
    path.write_bytes(content)


def cell(item, shape=(1, 1)):
    cells = np.empty(shape, object)
    cells.fill(item)
    return cells


def one_value(shape):
    return sparse.coo_array(([1.0], ([0], [0])), shape=shape)


@case
def sparse_rows_npz(path):
    sparse.save_npz(path, one_value((HUGE, 3)))


@case
def sparse_columns_npz(path):
    sparse.save_npz(path, one_value((3, HUGE)).tocsr())


@case
def dense_npz(path):
    write_npz(path, a=npy_header((HUGE, 3)))


@case
def offset_by_a_negative_size_npz(path):
    write_npz(path, a=npy_header((-HUGE, 3)), b=npy_header((HUGE, 3)))


@case
def no_columns_npy(path):
    path.write_bytes(npy_header((HUGE, 0)))


@case
def empty_strings_npy(path):
    path.write_bytes(npy_header((HUGE,), "<U0"))


@case
def cell_within_a_cell_mat(path):
    write_mat(path, cell(cell(1.0, (7, 3))), (HUGE, 1))


@case
def text_mat(path):
    write_mat(path, np.array(["abc"] * 7), (HUGE, 3))


@case
def sparse_within_a_struct_mat(path):
    write_mat(path, {"view": one_value((7, 3))}, (HUGE, 3))


@case
def version_4_mat(path):
    write_mat(path, np.ones((7, 3)), (HUGE, 3), version="4")


@case
def version_4_sparse_mat(path):
    savemat(path, {"X": one_value((3, HUGE))}, format="4")


@case
def version_73_sparse_mat(path):
    with h5py.File(path, "w") as file:
        file["X/jc"] = [0, 0, 0]
        file["X"].attrs["MATLAB_sparse"] = HUGE


@case
def one_large_chunk_h5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("X", (5, 3), "f8", chunks=(HUGE // 10, 3), maxshape=(None, 3))


@case
def cell_ranger_h5(path):
    with h5py.File(path, "w") as file:
        file["matrix/barcodes"], file["matrix/indptr"], file["matrix/shape"] = [b"A"], [0, 0], [HUGE, 1]


def write_mtx(path, sizes, barcodes=b"A\n"):
    path.write_text(f"%%MatrixMarket matrix coordinate integer general\n{sizes}\n1 1 1\n")
    for name, content in (("barcodes", barcodes), ("features", b"gene\n")):
        path.with_name(f"{path.stem}{name}.tsv.gz").write_bytes(gzip.compress(content))


@case
def cells_mtx(path):
    write_mtx(path, f"1 {HUGE} 1")


@case
def values_mtx(path):
    write_mtx(path, f"1 1 {HUGE}")


@case
def barcodes_mtx(path):
    write_mtx(path, "1 1 1", b"A\n" * 1_000_000)


@pytest.mark.parametrize("name", WRITERS)
def test_refused_under_a_memory_cap(tmp_path, name):
    path = tmp_path / ".".join(name.rsplit("_", 1))
    WRITERS[name](path)
    assert path.stat().st_size < 20_000
    with memory_cap(), pytest.raises(DataError, match=r"is too large.*limit of 10 MiB"):
        load(path, max_bytes="10M")


def test_a_matlab_part_longer_than_its_variable(tmp_path):
    write_mat(tmp_path / "a.mat", np.ones((7, 3)), (9, 8 * HUGE), in_place_of=(9, 7 * 3 * 8))
    with memory_cap(), pytest.raises(DataError, match=r"damaged.*more than its variable holds"):
        load(tmp_path / "a.mat")


def test_the_cap_is_enforced():
    with memory_cap(), pytest.raises(MemoryError):
        np.empty(HUGE)
