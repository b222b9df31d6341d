"""Names that look like numbers or blanks, and must stay apart."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gcfagg import Views, load
from gcfagg._data import DataError
from gcfagg._data.schema import Column, Schema, TableSchema
from gcfagg._io.outcomes import of_frame

N = 30
X = np.random.default_rng(0).normal(size=(N, 2)).round(3)
DOTTED = ["250.1", "250.10", "250.2"]
LONG = [10**17 + i for i in range(3)]


def frame(n=N, **columns):
    own = {name: [cells[i % len(cells)] for i in range(n)] for name, cells in columns.items()}
    return pd.DataFrame({"a": np.resize(X[:, 0], n), "b": np.resize(X[:, 1], n)} | own)


def csv(n=N, **columns):
    return frame(n, **columns).to_csv(index=False)


def as_category(**fields):
    return Schema([TableSchema("t", [Column("code", type="category", **fields)])])


@pytest.mark.parametrize(
    ("heading", "options", "field"),
    [
        ("label", {}, "labels"),
        ("code", {"labels": "last"}, "labels"),
        ("code", {"batch": "t:CODE"}, "batch"),
    ],
)
def test_dotted_labels_and_batches_stay_apart(folder, heading, options, field):
    data = load(folder(t=csv(**{heading: [*DOTTED, "3", "3.0"]})), **options)
    assert getattr(data, field)[:5].tolist() == [*DOTTED, "3", "3"]


def test_codes_keep_their_rows_in_an_untidy_file(folder):
    header, *rows = (f",{line}" for line in csv(site=DOTTED).splitlines())
    text = "\n".join(["Spring trial", header, rows[0], "", ",,,", *rows[1:]])
    assert load(folder(t=text), batch="site").batch.tolist() == DOTTED * 10


def test_a_file_of_dotted_labels(folder):
    assert load(folder(t=csv(), labels="\n".join(DOTTED * 10))).labels.tolist() == DOTTED * 10


def test_na_is_no_label_among_dotted_codes(folder):
    with pytest.raises(DataError, match="has no label for sample '3'"):
        load(folder(t=csv(label=[*DOTTED, "NA"])), labels="label")


def test_a_released_model_keeps_its_names_of_batches(folder):
    schema = Schema(options={"inherited": True, "batch": "site"})
    assert set(load(folder(t=csv(site=["0.50", "1.5"])), schema=schema).batch) == {"0.5", "1.5"}


@pytest.mark.parametrize("name", ["plot", "t:plot", "PLOT", "last"])
@pytest.mark.parametrize(
    "ids",
    [[f"1.{i}" for i in range(1, 31)], [*map(str, range(10_000, 14_000)), "007"]],
    ids=["dots", "zeros"],
)
def test_given_ids_are_kept_as_written(folder, name, ids):
    assert load(folder(t=csv(len(ids), plot=ids)), id_column=name).sample_ids.tolist() == ids


def test_dotted_categories_stay_apart(folder):
    data = load(folder(t=csv(code=["3.1", "3.10", "3", "3.0", "3"])), schema=as_category())
    assert data.column_names[0] == ["a", "b", "code=3", "code=3.1", "code=3.10"]
    assert data.views[0][:4, 2:].argmax(axis=1).tolist() == [1, 2, 0, 0]
    data = load(folder(t=csv(code=["3.1", "3.10", "alpha", "beta", "rc"])))
    assert data.column_names[0][2:4] == ["code=3.1", "code=3.10"]


@pytest.mark.parametrize(
    ("cells", "n_codes"),
    [
        (["0111", "111", "0112"], 3),
        (["1E5", "10E4", "2E3"], 3),
        (["250", "250.0", "250.00"], 2),
        (["3", "3.0", "3,0", "A", "B"], 3),
    ],
)
def test_every_role_tells_the_same_codes_apart(folder, cells, n_codes):
    path = folder(t=csv(code=cells))
    assert len(set(load(path, labels="code").labels)) == n_codes
    assert len(set(load(path, batch="code").batch)) == n_codes
    assert load(path, schema=as_category()).widths == [2 + n_codes]
    assert load(path, describe="code", schema=as_category()).outcomes.code.nunique() == n_codes


@pytest.mark.parametrize("form", ["{}", "{}.0", "{:02}", "{:.2f}", "{:.18e}"])
def test_whole_classes_are_integers_unless_that_merges_them(folder, form):
    assert load(folder(t=csv(label=[form.format(1), form.format(2)]))).labels.tolist() == [1, 2] * 15


def test_a_batch_keeps_its_spelling_for_a_model_that_knows_others(folder):
    assert load(folder(t=csv(site=["01", "02"])), batch="site").batch.tolist() == ["01", "02"] * 15
    assert load(folder(t=csv(site=["1.0", "2"])), batch="site").batch.tolist() == [1, 2] * 15


@pytest.mark.parametrize(
    "spellings", [["0.10", "0,10", "0.1", str(float(np.float32(0.1)))], ["01", "1", "1.0"], ["2,00", "2"]]
)
def test_a_new_spelling_finds_its_level_by_value(folder, spellings):
    path = folder(t=csv(code=[*spellings, "other"]))
    for level in spellings:
        found = load(path, schema=as_category(levels=[level])).views[0][: len(spellings) + 1, 2]
        assert found.tolist() == [1] * len(spellings) + [0]


def test_long_integers_do_not_find_a_level_through_floats(folder):
    data = load(folder(t=csv(code=[f"0{code}" for code in LONG])), schema=as_category(levels=[str(LONG[1])]))
    assert data.views[0][:3, 2].tolist() == [0, 1, 0]


def test_a_released_model_finds_its_levels_as_its_release_did(folder):
    data = load(folder(t=csv(code=["3.10", "3,1", "x"])), schema=as_category(levels=["3.1"], inherited=True))
    assert data.views[0][:3, 2].tolist() == [1, 0, 0]


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("size", [9, 20])
def test_rows_are_not_paired_by_position_against_a_shared_column(folder, size, index):
    plots = [f"{1 + i // size}.{1 + i % size}" for i in range(N)]
    one, other = frame(plot=plots), frame(plot=plots).rename(columns={"a": "c", "b": "d"})
    path = folder(t=one.to_csv(index=index), u=other[::-1].reset_index(drop=True).to_csv(index=index))
    with pytest.raises(DataError, match=r"same values of 'plot' in different orders.*id_column"):
        load(path)
    data = load(path, id_column="plot")
    assert data.sample_ids.tolist() == plots
    assert data.views[0].tolist() == data.views[1].tolist()
    assert len(load(path, id_column="none")) == N
    assert len(load(folder(t=one.to_csv(index=index), u=other.to_csv(index=index)))) == N


def test_given_ids_that_are_whole_floats_join_integers(folder):
    ids = np.arange(N) * 7
    path = folder(t=csv(plot=ids * 1.0), u=csv(plot=ids[::-1]))
    assert load(path, id_column="plot").is_complete


def test_a_stored_number_finds_its_level_by_value(tmp_path):
    frame(code=[2.5, 3.1]).to_parquet(tmp_path / "t.parquet")
    data = load(tmp_path / "t.parquet", schema=as_category(levels=["2.50", "3.1", "3.10"]))
    assert data.views[0][:2, 2:].tolist() == [[1, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize("codes", [LONG, [1, 2**63, 2**63 + 1]])
@pytest.mark.parametrize("suffix", ["csv", "parquet", "npz"])
def test_long_integers_stay_apart_as_labels_and_batches(tmp_path, suffix, codes):
    path, cells = tmp_path / f"t.{suffix}", np.array(codes * 10, np.uint64)
    if suffix == "npz":
        np.savez(path, X=X, label=cells, site=cells)
    else:
        getattr(frame().assign(label=cells, site=cells), f"to_{suffix}")(path, index=False)
    data = load(path, batch="site")
    assert list(map(int, data.labels)) == list(map(int, data.batch)) == codes * 10


def test_long_integers_stay_apart_as_categories(tmp_path):
    expected = [f"code={code}" for code in LONG]
    assert Views(frame(code=LONG).astype({"code": "category"})).column_names[0][2:] == expected
    table = pa.Table.from_pandas(frame().assign(code=pd.array([*LONG * 9, None, None, None])))
    for own in (table, table.replace_schema_metadata()):
        pq.write_table(own, tmp_path / "t.parquet")
        assert load(tmp_path / "t.parquet", schema=as_category()).column_names[0][2:] == expected


def test_an_outcome_of_na_is_blank_with_a_note_unless_it_is_a_level(folder):
    path = folder(t=csv(code=["NA", "EU", "AS"]))
    data = load(path, describe="code")
    assert data.outcomes.code.isna().sum() == 10
    assert "column 'code' counts as blank where it has 'NA'" in " ".join(data.notes)
    data = load(path, describe="code", schema=as_category(levels=["NA"]))
    assert data.outcomes.code.tolist() == ["NA", "EU", "AS"] * 10
    assert not data.notes


def test_na_is_an_outcome_where_blanks_are_stored_as_such():
    found = of_frame(frame(code=["NA", "EU", None]).code, Views([X])).code
    assert found.value_counts().to_dict() == {"NA": 10, "EU": 10}


@pytest.mark.parametrize("ids", [[*range(100, 129), np.nan], [*range(100, 129), np.inf], [*"abc", ""]])
def test_an_empty_id_in_an_array_is_refused(tmp_path, ids):
    np.savez(tmp_path / "t.npz", X=X[: len(ids)], ids=ids)
    with pytest.raises(DataError, match=rf"ids, row {len(ids) - 1} .* id is empty"):
        load(tmp_path / "t.npz")


def test_names_that_are_the_same_as_text_are_refused():
    with pytest.raises(DataError, match="Two views are named '1'"):
        Views({1: X, "1": X})
    with pytest.raises(DataError, match="Two outcomes are named '1'"):
        of_frame(pd.DataFrame(X, columns=[1, "1"]), Views([X]))
