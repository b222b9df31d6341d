"""What is large goes through temporary memory maps, and must be read as what is small is."""

import errno
import pickle
import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from gcfagg import Views, _blocks, load
from gcfagg._data import DataError, spool
from gcfagg._data.matrices import dense
from gcfagg._data.validation import scanning_in_shares
from gcfagg._io import as_views
from gcfagg._io.formats import parquet

N = 60
VALUES = np.random.default_rng(0).normal(size=(N, 5)).astype(np.float32)
TABLE = pd.DataFrame(
    {
        "flag": np.arange(N) % 3 == 0,
        "small": np.arange(N, dtype=np.int8) // 2,
        "blood.iron": VALUES[:, 0],
        "visits": pd.array([None, *range(100, 99 + N)], "Int64"),
        "plan": pd.Categorical(np.arange(N) % 4),
        "town": np.resize(["Ulm", "Graz", None], N),
        "joined": pd.date_range("2024-01-01", periods=N, tz="UTC"),
        "vector": list(VALUES),
        "ragged": [None if i == 7 else row[: 2 + i % 3] for i, row in enumerate(VALUES)],
        "record": [{"a": i / 7, "b": 1.5} for i in range(N)],
    }
)


@pytest.fixture
def large_from(monkeypatch):
    def set_to(n_bytes):
        monkeypatch.setattr(spool, "_LARGEST_IN_MEMORY", n_bytes)
        monkeypatch.setattr(_blocks, "_BLOCK_CELLS", 35)

    return set_to


@pytest.mark.parametrize("n_bytes", [0, 1500])
@pytest.mark.parametrize("n_parts", [1, 3])
@pytest.mark.parametrize(
    "index", [pd.RangeIndex(N), pd.RangeIndex(5, N + 5, name="id"), pd.Index([f"s{i}" for i in range(N)])]
)
def test_large_parquet_is_read_as_small_parquet_is(tmp_path, large_from, n_bytes, n_parts, index):
    pytest.importorskip("pyarrow")
    for part in range(n_parts):
        rows = slice(part * N // n_parts, (part + 1) * N // n_parts)
        TABLE.set_axis(index)[rows].to_parquet(tmp_path / f"part-{part}.parquet", row_group_size=16)
    expected = load(tmp_path)
    large_from(n_bytes)
    found = load(tmp_path)
    assert spool.is_mapped(found.views[0])
    assert not spool.is_mapped(expected.views[0])
    assert_array_equal(found.views[0], expected.views[0])
    assert_array_equal(found.sample_ids, expected.sample_ids)
    assert (found.column_names, str(found.schema)) == (expected.column_names, str(expected.schema))
    assert_array_equal(found.views[0][:, found.column_names[0].index("vector_3")], VALUES[:, 3])


def test_no_part_is_unpacked_before_all_are_counted(tmp_path, monkeypatch):
    pytest.importorskip("pyarrow")
    for part in range(2):
        pd.DataFrame({"x": np.zeros(1000)}).to_parquet(tmp_path / f"part-{part}.parquet")
    monkeypatch.delattr(parquet._Part, "opened")
    with pytest.raises(DataError, match=r"part-1\.parquet is too large"):
        load(tmp_path, max_bytes=12_000)


@pytest.mark.parametrize("kind", ["npy", "parquet"])
def test_a_large_file_is_never_held_whole(tmp_path, monkeypatch, kind):
    """Although a blank row is left out, and the last rows of whole numbers could be means."""
    values = np.random.default_rng(0).integers(1, 4, (40_000, 50)).astype(float)
    values[5] = np.nan
    if kind == "npy":
        np.save(tmp_path / "a.npy", values)
    else:
        pytest.importorskip("pyarrow")
        pd.DataFrame(values).add_prefix("x").to_parquet(tmp_path / "a.parquet")
    monkeypatch.setattr(spool, "_LARGEST_IN_MEMORY", 2**20)
    monkeypatch.setattr(_blocks, "_BLOCK_CELLS", 2**15)
    tracemalloc.start()
    try:
        data = load(tmp_path)
        assert tracemalloc.get_traced_memory()[1] < values.nbytes / 3
    finally:
        tracemalloc.stop()
    assert_array_equal(data.views[0], np.delete(values, 5, axis=0))


@pytest.mark.parametrize("store", [np.array, sparse.csr_matrix])
def test_many_rows_of_a_map_are_a_map_that_can_be_sent_and_changed(large_from, store):
    large_from(400)
    data = Views([spool.stacked([store(VALUES[:7]), store(VALUES[7:])]), VALUES])
    for rows, is_mapped in ((np.arange(-1, -N, -2), True), ([3, 3], False), (VALUES[:, 0] > -1, True)):
        subset = data[rows]
        assert [spool.is_mapped(view) for view in subset.views] == [is_mapped, False]
        assert_array_equal(dense(subset.views[0]), VALUES[rows])
        subset.views[0] *= 0
    assert_array_equal(dense(pickle.loads(pickle.dumps(data)).views[0]), VALUES)
    with pytest.raises(IndexError):
        data[[0, N]]


def test_a_full_disk_is_named(monkeypatch):
    def write(self, values):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(spool.Spool, "write", write)
    with pytest.raises(DataError, match=r"is full\. Set TMPDIR") as error:
        spool.stacked([VALUES])
    assert tempfile.gettempdir() in str(error.value)


def on_two_ranks(check):
    """What each returns or raises."""
    barrier, sent = Barrier(2, timeout=30), [None, None]

    def run(rank):
        def from_every_rank(value):
            sent[rank] = value
            barrier.wait()
            return sent

        with scanning_in_shares(rank, 2, from_every_rank):
            return check(rank)

    with ThreadPoolExecutor(2) as pool:
        return [each.exception() or each.result() for each in [pool.submit(run, rank) for rank in range(2)]]


@pytest.mark.parametrize("store", [np.array, sparse.csr_matrix])
def test_ranks_read_only_their_share_and_all_learn_the_findings(store):
    view = VALUES.copy()
    view[[2, 50]] = view[29, 1] = view[30, :2] = np.nan

    def check(rank):
        own = np.where((np.arange(N) // 30 == rank)[:, None], view, np.inf)
        return as_views([store(own), VALUES], allow_nan=True)

    for data in on_two_ranks(check):
        assert np.flatnonzero(~data.present[:, 0]).tolist() == [2, 50]
        assert data._nan_cells == [3, 0]
    view[44, 3] = np.inf
    for error in on_two_ranks(lambda rank: as_views([store(view), VALUES], allow_nan=True)):
        assert "row 44 (counting from 0), column 3 is infinite" in str(error)


def test_ranks_with_other_shapes_are_refused():
    for error in on_two_ranks(lambda rank: as_views([VALUES[rank:]])):
        assert "All ranks need the same data" in str(error)
