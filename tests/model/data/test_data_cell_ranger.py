import gzip
import io
import sys

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import mmwrite

from gcfagg import load
from gcfagg._data import DataError

COUNTS = np.random.default_rng(0).poisson(2, (12, 8)).astype(np.int32)
CELLS = [f"AAAC{letter}-1" for letter in "ABCDEFGHIJKL"]
NAMES = ["TBCE", "CD4", "TBCE", "MYC", "CD4_ab", "CD8_ab", "CMO301", "CMO302"]
TYPES = ["Gene Expression"] * 4 + ["Antibody Capture"] * 2 + ["Multiplexing Capture"] * 2


def write_h5(path, group="matrix"):
    stored = sparse.csc_matrix(COUNTS.T)
    with h5py.File(path, "w") as file:
        parts = file.create_group(group)
        parts.update(data=stored.data, indices=stored.indices.astype(np.int64), indptr=stored.indptr)
        parts.update(shape=stored.shape, barcodes=np.array(CELLS, "S"))
        if group == "matrix":
            parts["features/name"], parts["features/feature_type"] = np.array([NAMES, TYPES], "S")
        else:
            parts["gene_names"] = np.array(NAMES, "S")
    return path


def write_folder(folder, prefix="", gz=".gz", columns=slice(None), features="features.tsv", line_end="\n"):
    folder.mkdir(exist_ok=True)
    mmwrite(matrix := io.BytesIO(), sparse.coo_matrix(COUNTS[:, columns].T))
    rows = [f"ENS{j}\t{name}\t{kind}" for j, (name, kind) in enumerate(zip(NAMES, TYPES, strict=True))]
    lists = {"barcodes.tsv": CELLS, features: rows[columns]}
    contents = {name: "".join(line + line_end for line in lines).encode() for name, lines in lists.items()}
    for name, content in (contents | {"matrix.mtx": matrix.getvalue()}).items():
        (folder / f"{prefix}{name}{gz}").write_bytes(gzip.compress(content) if gz else content)
    return folder


@pytest.mark.parametrize(
    "write",
    [
        lambda folder: write_h5(folder / "counts.h5"),
        write_folder,
        lambda folder: write_folder(folder, "GSM1_", gz="", line_end="\r\n"),
        lambda folder: write_folder(folder) / "matrix.mtx.gz",
        lambda folder: list(write_folder(folder, gz="").iterdir()),
        lambda outs: (
            [write_h5(outs / f"{kind}_feature_bc_matrix.h5") for kind in ("raw", "filtered")] and outs
        ),
    ],
    ids=["h5", "folder", "geo", "matrix alone", "all three", "outs"],
)
def test_feature_types_are_views(tmp_path, write):
    data = load(write(tmp_path))
    assert data.view_names == ["Gene Expression", "Antibody Capture"]
    assert data.column_names == [["TBCE", "CD4", "TBCE-1", "MYC"], ["CD4_ab", "CD8_ab"]]
    assert data.sample_ids.tolist() == CELLS
    assert_array_equal(sparse.hstack(data.views).toarray(), COUNTS[:, :6])
    assert any("Not used" in note and "Multiplexing Capture" in note for note in data.notes)


@pytest.mark.parametrize("name", ["Multiplexing Capture", "multiplexing\N{NO-BREAK SPACE}capture"])
def test_sample_tags_are_a_view_when_named(tmp_path, name):
    data = load(write_folder(tmp_path), views=[name, "Gene Expression"])
    assert_array_equal(data.views[0].toarray(), COUNTS[:, 6:])


def test_a_matrix_for_each_modality(tmp_path):
    write_folder(tmp_path, "rna_", columns=slice(4), features="genes.tsv")
    data = load(write_folder(tmp_path, "adt.", columns=slice(4, 6)))
    assert (data.view_names, data.widths) == (["adt", "rna"], [2, 4])


def test_version_2_has_one_modality(tmp_path):
    data = load(write_h5(tmp_path / "counts.h5", "GRCh38"))
    assert data.view_names == ["Gene Expression"]
    assert_array_equal(data.views[0].toarray(), COUNTS)


def test_the_two_real_formats_agree(data_folder):
    data = load([data_folder / "formats/10x_v3.h5", data_folder / "formats/10x_v3_mtx"])
    assert (len(data), data.widths, data.view_names) == (1107, [507, 507], ["10x_v3", "10x_v3_mtx"])
    assert data.views[0].nnz == 23866
    assert (data.views[0] != data.views[1]).nnz == 0
    assert data.column_names[0] == data.column_names[1]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("matrix.mtx.gz", lambda content: content[:-40], r"matrix\.mtx\.gz is cut off"),
        ("matrix.mtx.gz", lambda content: gzip.compress(gzip.decompress(content)[:-40]), "is cut off"),
        ("features.tsv.gz", lambda content: content[:-9], r"features\.tsv\.gz is cut off"),
        ("barcodes.tsv.gz", lambda _: gzip.compress(b"A\nB\n"), r"x 12 cells, .*barcodes\.tsv\.gz lists 2"),
        ("features.tsv.gz", lambda _: gzip.compress(b"ENS1,CD4,Peaks\n" * 8), "separated by tabs"),
        ("features.tsv.gz", lambda _: gzip.compress(b"a\tb\tPeaks\na\tb\t\n" * 4), "types are 'Peaks', ''"),
        ("barcodes.tsv.gz", None, r"needs barcodes\.tsv"),
    ],
)
def test_damaged_folders(tmp_path, name, change, message):
    path = write_folder(tmp_path) / name
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(DataError, match=message):
        load(tmp_path)


def test_without_anndata_the_error_is_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "anndata", None)
    with h5py.File(tmp_path / "cells.h5ad", "w") as file:
        file.attrs["encoding-type"] = "anndata"
    with pytest.raises(ImportError, match=r'pip install "gcfagg\[single-cell\]"'):
        load(tmp_path / "cells.h5ad")
