import tracemalloc

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from mudata import MuData
from numpy.testing import assert_array_equal
from scipy import sparse

from gcfagg import Views, _blocks, load
from gcfagg._data import DataError, spool
from gcfagg._data.matrices import dense

pytestmark = pytest.mark.filterwarnings("ignore:Observation names are not unique")


@pytest.fixture
def saved(tmp_path):
    def save(data, name="data"):
        path = tmp_path / f"{name}.{'h5mu' if isinstance(data, MuData) else 'h5ad'}"
        data.write(path)
        return path

    return save


@pytest.fixture(params=["file", "memory"])
def read(request, saved):
    return lambda data: load(saved(data)) if request.param == "file" else Views(data)


def assert_holds(data, v, modality):
    rows = pd.Index(data.sample_ids).get_indexer(modality.obs_names)
    assert_array_equal(dense(data.views[v][rows]), dense(modality.X))
    assert_array_equal(np.flatnonzero(data.present[:, v]), np.sort(rows))
    assert data.column_names[v] == modality.var_names.tolist()


def test_modalities_are_sparse_views(read, rna, prot):
    data = read(MuData({"rna": rna, "prot": prot}))
    assert data.view_names == ["rna", "prot"]
    assert all(map(sparse.issparse, data.views))
    assert_holds(data, 0, rna)
    assert_holds(data, 1, prot)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_matrix, dense])
def test_cells_that_lack_a_modality_have_a_missing_view(read, rna, prot, form):
    rna, prot = rna[10:].copy(), prot[np.random.default_rng(0).permutation(70)].copy()
    prot.X = form(prot.X)
    data = read(MuData({"rna": rna, "prot": prot}))
    assert len(data) == 90
    assert_holds(data, 0, rna)
    assert_holds(data, 1, prot)


def test_rows_follow_obs_and_nothing_is_copied(rna, prot):
    whole = MuData({"rna": rna, "prot": prot[:50].copy()})
    assert np.shares_memory(Views(whole).views[0].data, rna.X.data)
    mosaic = MuData({"prot": prot[40:].copy(), "rna": rna})[::-1]
    assert Views(mosaic).sample_ids.tolist() == mosaic.obs_names.tolist()


def test_files_are_joined_by_cell_name(saved, rna, prot):
    prot = prot[:4:-1].copy()
    data = load([saved(rna, "rna"), saved(prot, "adt")], labels="rna:donor")
    assert data.view_names == ["rna", "adt"]
    assert_holds(data, 1, prot)
    assert_array_equal(data.labels, rna.obs["donor"])
    assert load(saved(rna, "rna").parent).view_names == ["adt", "rna"]


def test_a_table_joins_a_file(saved, tmp_path, rna, prot):
    prot[::-1].to_df().to_csv(tmp_path / "adt.csv")
    assert_holds(load([saved(rna), tmp_path / "adt.csv"]), 1, prot)


def test_objects_are_joined_by_cell_name(saved, rna, prot):
    backed = anndata.read_h5ad(saved(rna), backed="r")
    data = Views({"rna": backed, "prot": prot[:4:-1].to_df()}, batch="donor")
    assert_holds(data, 0, rna)
    assert_holds(data, 1, prot[:4:-1])
    assert_array_equal(data.batch, rna.obs["donor"])
    with pytest.raises(DataError, match="no cell names"):
        Views([rna, prot.X])


def test_a_dataframe_beside_cells_is_typed_as_any_other(rna):
    data = Views({"rna": rna, "notes": rna.obs[["cell_type"]].set_axis(["tissue"], axis=1)[::-1]})
    assert data.column_names[1] == ["tissue=B", "tissue=NK", "tissue=T"]
    assert_array_equal(data.views[1][:, 0], rna.obs["cell_type"] == "B")
    with pytest.raises(DataError, match="named like an id or a label"):
        Views({"rna": rna, "notes": rna.obs[["cell_type"]].set_axis(["label"], axis=1)})


def test_two_donors_are_not_two_views(saved, rna):
    with pytest.raises(DataError, match="two samples, not two views"):
        load([saved(rna[:50].copy(), "a"), saved(rna[45:].copy(), "b")])


def test_proteins_in_obsm(read, rna, prot):
    rna.var["feature_type"] = np.resize(["protein_coding", "lncRNA"], 30)  # which are not modalities
    rna.obsm["X_pca"], rna.obsm["protein_counts"] = np.ones((90, 4)), prot.to_df()
    data = read(rna)
    assert data.view_names == ["X", "protein_counts"]
    assert_holds(data, 1, prot)


def test_feature_types_split_an_anndata(read, rna, prot):
    joined = anndata.concat({"Gene Expression": rna, "Antibody Capture": prot}, axis=1, label="feature_types")
    data = read(joined)
    assert data.view_names == ["Gene Expression", "Antibody Capture"]
    assert_holds(data, 1, prot)


def test_one_modality_is_one_view_and_others_can_be_named(read, saved, rna):
    rna.obsm["spatial"], rna.layers["unspliced"] = np.arange(180.0).reshape(90, 2), 2 * rna.X
    assert read(rna).view_names == ["X"]
    assert_holds(read(rna), 0, rna)
    data = load(saved(rna), views=["unspliced", "spatial"])
    assert_array_equal(dense(data.views[0]), 2 * dense(rna.X))
    assert_array_equal(data.views[1], rna.obsm["spatial"])


def test_layers(saved, rna, prot):
    counts = dense(rna.X)
    rna.raw = rna.copy()
    rna = rna[:, :20].copy()
    rna.layers["counts"], rna.X, prot.layers["clr"] = rna.X, rna.X.log1p(), prot.X / 2
    path = saved(MuData({"rna": rna, "prot": prot}))
    data = load(path, layer="counts")
    assert_array_equal(dense(data.views[0]), counts[:, :20])
    assert_holds(data, 1, prot)
    data = load(path, layer=["rna:raw", "prot:clr"])
    assert_array_equal(dense(data.views[0]), counts)
    assert_array_equal(dense(data.views[1]), dense(prot.X) / 2)
    for wrong in ("count", "prot:counts"):
        with pytest.raises(DataError, match="layers are rna:counts, rna:raw, prot:clr"):
            load(path, layer=wrong)


def test_labels_come_from_obs_by_name_alone(saved, rna, prot):
    rna.obs["leiden"], rna.obs["cluster"] = rna.obs["donor"].astype(str), rna.obs["donor"]
    path = saved(MuData({"rna": rna, "prot": prot}))
    assert_array_equal(load(path).labels, rna.obs["cell_type"])
    assert_array_equal(load(path, labels="donor").labels, rna.obs["donor"])
    assert load(path, labels="none").labels is None
    with pytest.raises(DataError, match=r"columns of obs are.*cell_type"):
        load(path, labels="type")


def test_the_layout_before_anndata_0_7(tmp_path, rna, prot):
    with h5py.File(tmp_path / "old.h5ad", "w") as file:
        matrix = file.create_group("X")
        matrix.attrs.update(h5sparse_format="csr", h5sparse_shape=rna.shape)
        matrix.update(data=rna.X.data, indices=rna.X.indices, indptr=rna.X.indptr)
        rows = zip(rna.obs_names, np.arange(90) % 3, strict=True)
        file["obs"] = np.array(list(rows), [("index", "S8"), ("cell_type", "i1")])
        file["var"] = np.array([(name,) for name in rna.var_names], [("index", "S8")])
        file["obsm"] = np.array([(row,) for row in dense(prot.X)], [("protein_expression", "f4", 6)])
        file["uns/cell_type_categories"] = np.array(["B", "T", "NK"], "S")
    data = load(tmp_path / "old.h5ad")
    assert_holds(data, 0, rna)
    assert_array_equal(data.views[1], dense(prot.X))
    assert_array_equal(data.labels, rna.obs["cell_type"])


def test_real_files(data_folder):
    formats = data_folder / "formats"
    data = load(formats / "rna_atac.h5mu")
    assert (len(data), data.view_names, data.widths) == (1000, ["atac", "rna"], [174, 45])
    data = load(formats / "protein_in_obsm.h5ad")
    assert (len(data), data.widths, data.column_names[1][0]) == (200, [16727, 14], "CD3_TotalSeqB")
    assert load([formats / "rna.h5ad", formats / "rna_atac.h5mu"]).widths == [45, 174, 45]
    data = load(data_folder / "applied/cite_inhouse.h5mu")
    assert (data.widths, len(set(data.labels))) == ([33538, 10], 6)


def test_repeated_cell_names(read, rna, prot):
    rna.obsm["adt"] = dense(prot.X)
    rna.obs_names = ["cell0", *rna.obs_names[:-1]]
    with pytest.raises(DataError, match="duplicate id 'cell0'"):
        read(rna)


def test_damage_is_named(saved, rna, prot):
    path = saved(MuData({"rna": rna, "prot": prot}))
    with h5py.File(path, "r+") as file:
        file["mod/prot/X/indices"][3] = 10**8
    with pytest.raises(DataError, match=r"data\.h5mu is cut off or damaged.*ind"):
        load(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(DataError, match=r"data\.h5mu is cut off"):
        load(path)


def test_only_what_is_used_is_counted_and_read(saved, rna, prot):
    path = saved(MuData({"rna": rna, "prot": prot}))
    with h5py.File(path, "r+") as file:
        file.create_dataset("mod/rna/layers/huge", (10**6, 10**6), "f4", chunks=(10, 10))
        file["mod/rna/layers/elsewhere"] = h5py.ExternalLink("other.h5", "X")
    assert load(path, max_bytes="1M").widths == [30, 6]
    with pytest.raises(DataError, match="too large"):
        load(path, layer="huge")
    with pytest.raises(DataError, match="in another file"):
        load(path, layer="elsewhere")
    with h5py.File(path, "r+") as file:
        file["mod/rna/X"].attrs["shape"] = 90, 2 * 10**9
    with pytest.raises(DataError, match="does not match its 90 cells"):
        load(path)


def test_loading_takes_little_more_than_the_matrix(saved):
    n, per_row = 2000, 1000
    indices = np.tile(np.arange(0, 20 * per_row, 20, dtype=np.int32), n)
    matrix = sparse.csr_matrix((np.ones(n * per_row, np.float32), indices, per_row * np.arange(n + 1)))
    rna = anndata.AnnData(matrix, layers={"other": matrix})
    path = saved(MuData({"rna": rna[5:].copy(), "prot": rna[:, :10].copy()}))
    tracemalloc.start()
    load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.6 * (matrix.data.nbytes + matrix.indices.nbytes)


def test_a_schema_reads_files_of_other_names(saved, rna, prot):
    schema = load([saved(rna, "rna"), saved(prot, "adt")], views="adt,rna").schema
    assert load([saved(rna, "new_rna"), saved(prot, "new_adt")], schema=schema).widths == [30, 6]


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_matrix, dense])
@pytest.mark.parametrize("way", ["h5ad", "backed", "h5mu"])
def test_large_matrices_go_through_memory_maps(saved, monkeypatch, rna, prot, form, way):
    monkeypatch.setattr(spool, "_LARGEST_IN_MEMORY", 500)
    monkeypatch.setattr(_blocks, "_BLOCK_CELLS", 200)
    rna.X = form(rna.X)
    rna.var_names = ["N_unmapped", *rna.var_names[1:]]
    if way == "h5mu":
        rna = rna[:9:-1].copy()
        data = load(saved(MuData({"prot": prot, "rna": rna})))
    else:
        rna.write(path := saved(rna), compression="gzip")
        data = load(path) if way == "h5ad" else Views(anndata.read_h5ad(path, backed="r"))
    assert spool.is_mapped(data.views[-1])
    assert_holds(data, -1, rna[:, 1:])


@pytest.mark.parametrize("column", [7, 30, 2**32 + 7])
def test_a_large_matrix_may_have_wide_indices_but_no_wrong_ones(saved, monkeypatch, rna, column):
    monkeypatch.setattr(spool, "_LARGEST_IN_MEMORY", 500)
    with h5py.File(path := saved(rna), "r+") as file:
        indices = file["X"].pop("indices")[...].astype(np.int64)
        indices[(indices == 7).argmax()] = column
        file["X/indices"] = indices
    if column == 7:
        assert_holds(data := load(path), 0, rna)
        assert spool.is_mapped(data.views[0].indices)
    else:
        with pytest.raises(DataError, match="damaged"):
            load(path)
