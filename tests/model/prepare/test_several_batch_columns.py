import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import gcfagg
from gcfagg._cli import main
from gcfagg._prepare import Preparation
from gcfagg._prepare.batches import batch_numbers, known_batches

N = 240
rng = np.random.default_rng(0)
CLASSES, SITE, KIT = rng.integers(3, size=(3, N))
BATCHES = pd.DataFrame({"site": np.array(["north", "south", "west"])[SITE], "kit": KIT})
CLEAN = 1.5 * rng.normal(size=(3, 12))[CLASSES] + rng.normal(size=(N, 12))
SHIFTED = CLEAN + 3 * rng.normal(size=(3, 12))[SITE] + 3 * rng.normal(size=(3, 12))[KIT]
TABLE = pd.DataFrame(SHIFTED).add_prefix("x").join(BATCHES)


def error(data):
    left = Preparation.fit(data, ["none"], None, 0).rows(data, 0, slice(None)) - CLEAN
    return (left - left.mean(axis=0)).std()


@pytest.mark.parametrize("batch", [BATCHES, np.c_[SITE, KIT]])
def test_the_shifts_of_all_columns_are_taken_out(batch):
    assert error(gcfagg.Views(SHIFTED, batch=batch)) < 0.25


def test_combinations_of_few_samples_get_the_sum_of_their_columns_shifts():
    donor, day = rng.integers(10, size=(2, N))
    view = CLEAN + rng.normal(size=(10, 12))[donor] + rng.normal(size=(10, 12))[day]
    assert error(gcfagg.Views(view, batch=np.c_[donor, day])) < 0.45


def test_a_model_finds_its_columns_in_new_data(tmp_path):
    model = gcfagg.GCFAgg(3, settings={"steps": 2}, random_state=0).fit(TABLE, batch=["site", "kit"])
    assert adjusted_rand_score(CLASSES, model.labels_) > 0.95
    model.save(tmp_path / "model")
    loaded, features = gcfagg.GCFAgg.load(tmp_path / "model"), TABLE.drop(columns=["site", "kit"])
    np.testing.assert_array_equal(loaded.transform(TABLE), model.embedding_)
    np.testing.assert_array_equal(loaded.transform(gcfagg.Views(TABLE)), model.embedding_)
    np.testing.assert_array_equal(loaded.transform(features, batch=BATCHES.iloc[:, ::-1]), model.embedding_)
    assert (loaded.predict(features) == model.labels_).mean() > 0.95
    with pytest.raises(ValueError, match="batch columns was 2 in fit, but it is 1 here"):
        loaded.predict(features, batch=KIT)
    with pytest.raises(ValueError, match="names 'lot', but no DataFrame has"):
        model.fit(TABLE, batch=["site", "lot"])


def test_the_columns_may_be_in_a_file_of_their_own(tmp_path):
    TABLE.iloc[:, :12].to_csv(tmp_path / "a.csv", index_label="id")
    BATCHES[::-1].to_csv(tmp_path / "runs.csv", index_label="id")
    data = gcfagg.load(tmp_path / "a.csv", batch=[f"{tmp_path / 'runs.csv'}:{name}" for name in BATCHES])
    assert data.batch.tolist() == BATCHES[["kit", "site"]].to_numpy().tolist()
    with pytest.raises(ValueError, match=r"each must be .*runs.csv:COLUMN"):
        gcfagg.load(tmp_path / "a.csv", batch=[f"{tmp_path / 'runs.csv'}:site", "x0"])


def test_the_flag_may_be_repeated(tmp_path):
    table, run, new = (str(tmp_path / name) for name in ("a.csv", "run", "new.csv"))
    TABLE.to_csv(table, index_label="id")
    main(["fit", table, "--batch", "site", "--batch", "kit", "-k", "3", "--out", run, "--no-report", "-q"])
    main(["predict", run, table, "--out", new])
    found = pd.read_csv(tmp_path / "run/labels.csv")
    assert adjusted_rand_score(CLASSES, found.cluster) > 0.95
    pd.testing.assert_series_equal(pd.read_csv(new).confidence, found.confidence)
    read_again = gcfagg.load(table, schema=gcfagg.GCFAgg.load(tmp_path / "run/model.safetensors").schema_)
    assert read_again.batch.tolist() == BATCHES[["kit", "site"]].to_numpy().tolist()


def test_none_is_no_batch_but_the_word_is_one():
    def known(names):
        return known_batches(gcfagg.Views(CLEAN, batch=names * (N // 2)).batch)

    assert known(["None", "drug"]) == [("None",), ("drug",)]
    assert known([None, "drug"]) == known([np.nan, "drug"]) == [("drug",)]


def test_a_batch_is_found_by_its_spelling_or_else_by_its_value():
    known = [("0.50",), ("1.1",), ("1.10",), ("2,00",), ("01",), (str(10**17),)]
    cells = np.array([0.5, "1.10", "1.1", 2, 1, "3.5", 10**17 + 1], object)
    assert batch_numbers(known, cells).tolist() == [0, 2, 1, 3, 4, -1, -1]
    assert batch_numbers(known, cells, is_inherited=True).tolist() == [-1, 2, 1, -1, -1, -1, -1]


@pytest.mark.parametrize("names", [["0.5", "1.0", "2.00"], ["0,5", "1,0", "2,0"], ["X1", "01", "02"]])
def test_a_model_knows_its_batches_in_a_part_of_its_file(tmp_path, names):
    table = TABLE.assign(site=np.array(names)[SITE])
    table.to_csv(tmp_path / "a.csv", index_label="id")
    table[SITE > 0].to_csv(tmp_path / "part.csv", index_label="id")
    data = gcfagg.load(tmp_path / "a.csv", batch="site")
    known, part = known_batches(data.batch), gcfagg.load(tmp_path / "part.csv", schema=data.schema)
    assert batch_numbers(known, part.batch).tolist() == batch_numbers(known, data.batch)[SITE > 0].tolist()
    assert batch_numbers(known, part.batch).min() >= 0


@pytest.mark.parametrize("batch", ["site", ["site", "kit"]])
def test_the_name_of_a_rare_batch_is_not_stored(tmp_path, batch):
    table = TABLE.assign(site=["Dr Secret"] * 2 + TABLE.site.tolist()[2:])
    model = gcfagg.GCFAgg(3, settings={"steps": 2}, random_state=0).fit(table, batch=batch)
    model.save(tmp_path / "model")
    assert b"north" in (stored := (tmp_path / "model").read_bytes())
    assert b"Secret" not in stored
    np.testing.assert_array_equal(gcfagg.GCFAgg.load(tmp_path / "model").transform(table), model.embedding_)


def test_a_stray_name_counts_as_no_batch():
    def prepared(first):
        data = gcfagg.Views(SHIFTED, batch=[first, *BATCHES.site[1:]])
        return Preparation.fit(data, ["view"], 8, 0).rows(data, 0, slice(None))

    np.testing.assert_array_equal(prepared("nroth"), prepared(None))
