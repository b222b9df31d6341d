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
    assert_array_equal(data.views[0].toarray(), COUNTS[:, :6])  # the sample tags show by their names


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


def write_sample(path, cells, counts=COUNTS, names=NAMES, types=TYPES):
    path.parent.mkdir(parents=True, exist_ok=True)
    stored = sparse.csc_matrix(counts.T)
    with h5py.File(path, "w") as file:
        parts = file.create_group("matrix")
        parts.update(data=stored.data, indices=stored.indices, indptr=stored.indptr, shape=stored.shape)
        parts["barcodes"] = np.array(cells, "S")
        parts["features/name"], parts["features/feature_type"] = np.array([names, types], "S")


@pytest.mark.parametrize("second", ["GSM2_filtered_feature_bc_matrix.h5", "GSM2_counts.h5"])
def test_two_samples_in_one_folder_are_both_seen(tmp_path, second):
    write_sample(tmp_path / "GSM1_filtered_feature_bc_matrix.h5", CELLS)
    write_sample(tmp_path / second, [f"T{cell}" for cell in CELLS])
    with pytest.raises(DataError, match=r"GSM1.*GSM2.*two samples, not two views"):
        load(tmp_path)
    (tmp_path / second).write_bytes((tmp_path / second).read_bytes()[:-200] + bytes(200))
    assert load(tmp_path, views="GSM1_filtered_feature_bc_matrix").sample_ids.tolist() == CELLS


def test_two_modalities_in_one_folder_are_both_read(tmp_path):
    write_folder(tmp_path, "GSM1_filtered_feature_bc_matrix_", columns=slice(4))
    write_folder(tmp_path, "GSM2_filtered_feature_bc_matrix_", columns=slice(4, 6))
    assert load(tmp_path).widths == [4, 2]


def test_a_runs_by_products_are_not_read(tmp_path):
    write_h5(tmp_path / "pbmc_filtered_feature_bc_matrix.h5")
    write_h5(tmp_path / "pbmc_raw_feature_bc_matrix.h5")
    (tmp_path / "pbmc_metrics_summary.csv").write_text("Cells,Reads\n12,99\n")
    assert load(tmp_path).widths == [4, 2]


@pytest.mark.parametrize("inner", ["count", "."])
def test_the_outs_of_cellranger_multi(tmp_path, inner):
    (tmp_path / "config.csv").write_text("[gene-expression]\nreference,/genome\n")
    samples = tmp_path / "per_sample_outs"
    (samples / "blood" / inner).mkdir(parents=True)
    write_folder(samples / "blood" / inner / "sample_filtered_feature_bc_matrix")
    assert load(tmp_path).sample_ids.tolist() == CELLS
    others = [f"T{cell}" for cell in CELLS[:5]]
    write_sample(samples / "lung" / inner / "sample_filtered_feature_bc_matrix.h5", others, 2 * COUNTS[:5])
    data = load(tmp_path, batch="sample")
    assert data.sample_ids.tolist() == CELLS + others
    assert data.batch.tolist() == ["blood"] * 12 + ["lung"] * 5
    assert_array_equal(sparse.hstack(data.views).toarray(), np.vstack([COUNTS, 2 * COUNTS[:5]])[:, :6])
    assert load(samples / "lung" / inner).sample_ids.tolist() == others


def test_xeniums_controls_are_no_views(tmp_path):
    controls = [
        "Negative Control Probe",
        "Negative Control Codeword",
        "Unassigned Codeword",
        "Genomic Control",
    ]
    types = ["Gene Expression"] * 3 + [*controls, "Deprecated Codeword"]
    write_sample(tmp_path / "cell_feature_matrix.h5", CELLS, names=list("ABCDEFGH"), types=types)
    (tmp_path / "metrics_summary.csv").write_text("Cells,Transcripts\n12,99\n")
    data = load(tmp_path)
    assert data.column_names == [["A", "B", "C"]]
    assert all(name in data.notes[-1] for name in types[3:])


def test_a_feature_is_kept_by_its_name_beside_a_table(tmp_path):
    write_h5(tmp_path / "counts.h5", "GRCh38")
    (tmp_path / "sizes.csv").write_text("id,area\n" + "".join(f"{cell},2.5\n" for cell in CELLS))
    assert load(tmp_path, keep_columns="CMO301").column_names[0][-2:] == ["CD8_ab", "CMO301"]
    with pytest.raises(DataError, match=r"--keep-columns.*'CMO310'"):
        load(tmp_path, keep_columns="CMO310")
