"""Columns that stay out of the fit, and are profiled in each cluster."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gcfagg as package

N = 120
KINDS = np.arange(N) % 3


@pytest.fixture(scope="module")
def customers():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(8 * np.eye(3, 4)[KINDS]).round(2), columns=list("abcd"))
    table["churn"] = np.where(rng.random(N) < np.take([0.7, 0.3, 0], KINDS), "Yes", "No")
    table["spend"] = rng.normal(100 * (1 + KINDS), 20).round(2)
    table.loc[::7, "churn"], table.loc[::11, "spend"] = None, np.nan
    return table.set_axis(pd.Index([f"c{number}" for number in range(N)], name="id"))


@pytest.fixture(scope="module")
def run(fit, customers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("outcomes")
    customers.to_csv(folder / "churn.csv")  # named like its outcome
    result = fit(folder / "churn.csv", folder / "run", "--describe", "churn", "--describe", "spend")
    assert result.status == 0, result.err
    result.folder, result.model = folder, package.GCFAgg.load(folder / "run/model.safetensors")
    return result


def loaded(path, table, **options):
    table.to_csv(path)
    return package.load(path, **options)


def test_rates_and_means_are_those_of_the_known_cells(run, customers):
    clusters = pd.read_csv(run.folder / "run/labels.csv").cluster.to_numpy()
    found = pd.read_csv(run.folder / "run/outcomes.csv", keep_default_na=False)
    assert found.groupby(["column", "value"]).size().to_dict() == dict.fromkeys(
        [("churn", "No"), ("churn", "Yes"), ("spend", "")], 3
    )
    for row in found.to_dict("records"):
        cells = customers[row["column"]]
        everyone, own = cells.dropna(), cells[clusters == row["cluster"]].dropna()
        if row["value"]:
            everyone, own = everyone == row["value"], own == row["value"]
            low, high = stats.binomtest(own.sum(), len(own)).proportion_ci(method="wilson")
        else:
            low, high = stats.ttest_1samp(own, 0).confidence_interval()
        expected = own.mean(), low, high, own.mean() / everyone.mean(), len(own)
        assert [row[name] for name in ("mean", "low", "high", "lift", "count")] == pytest.approx(expected)
    assert "churn = Yes" in run.out
    assert "Mean spend" in run.out
    assert json.loads((run.folder / "run/run.json").read_text())["scores"] is None


def test_outcomes_play_no_part_in_the_fit(fit, run, customers, tmp_path):
    customers[list("abcd")].to_csv(tmp_path / "churn.csv")
    assert fit(tmp_path / "churn.csv", tmp_path / "run").status == 0
    for name in ("labels.csv", "embedding.npy"):
        assert (tmp_path / "run" / name).read_bytes() == (run.folder / "run" / name).read_bytes()


def test_profile_takes_outcomes_in_any_of_their_forms(run, customers):
    model, features = run.model.rename({0: "Loyal"}), customers[list("abcd")]
    expected = model.profile(package.load(run.folder / "churn.csv", describe=["churn", "spend"]))
    assert set(expected["name"]) == {"Loyal", "1", "2"}
    for found in (
        model.profile(package.load(run.folder / "churn.csv", schema=model.schema_)),
        model.profile(customers),
        model.profile(features, describe=customers[["churn", "spend"]][::-1]),
    ):
        pd.testing.assert_frame_equal(found, expected)
    by_position = model.profile(features.to_numpy(), describe=customers.spend.to_numpy())
    assert by_position["mean"].tolist() == expected["mean"][-3:].tolist()
    with pytest.raises(ValueError, match="no outcome"):
        model.profile(features)


@pytest.mark.parametrize("later", [{"churn": None}, {"spend": "not yet known"}, None])
def test_new_samples_need_no_outcomes(gcfagg, run, customers, tmp_path, later):
    (customers[list("abcd")] if later is None else customers.assign(**later)).to_csv(tmp_path / "new.csv")
    result = gcfagg("predict", run.folder / "run", tmp_path / "new.csv")
    assert result.out == (run.folder / "run/labels.csv").read_text()


def test_predict_profiles_new_samples_if_asked(gcfagg, run, tmp_path):
    data, fitted = run.folder / "churn.csv", run.folder / "run"
    assert "churn = Yes" in gcfagg("predict", fitted, data, "--describe", "churn", "--out", tmp_path).err
    assert (tmp_path / "outcomes.csv").read_text() == (fitted / "outcomes.csv").read_text()
    assert gcfagg("predict", fitted, data, "--out", tmp_path, "--overwrite").status == 0
    assert not (tmp_path / "outcomes.csv").exists()
    (tmp_path / "outcomes.csv").write_text("id,churn\n")
    assert gcfagg("predict", fitted, data, "--out", tmp_path, "--overwrite").status == 0
    assert (tmp_path / "outcomes.csv").read_text() == "id,churn\n"


@pytest.mark.parametrize("how", ["beside the data", "FILE:COLUMN", "FILE"])
def test_a_file_of_outcomes_is_joined_by_id_and_may_lack_samples(customers, tmp_path, how):
    features, later = tmp_path / "features.csv", tmp_path / "later.csv"
    customers[list("abcd")].to_csv(features)
    customers[["spend"]][:20:-1].to_csv(later)
    if how == "beside the data":
        data = package.load([features, later], describe="spend")
    else:
        data = package.load(features, describe=f"{later}:spend" if ":" in how else later)
    assert (data.view_names, data.labels) == (["features"], None)
    np.testing.assert_array_equal(data.outcomes.spend, customers.spend.mask(np.arange(N) <= 20))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["yes", "Yes", "yes", "N", "NA"], ["yes", "yes", "yes", "N", None]),
        (["TRUE", "FALSE", ""], ["TRUE", "FALSE", None]),
        (["none", "Mild", "Mild", "mild", "n/a"], ["none", "Mild", "Mild", "Mild", None]),
        (["$1,200.50", "$3.00", "#DIV/0!"], [1200.5, 3, None]),
        ([1, 2, 5], [1, 2, 5]),
    ],
)
def test_cells_are_read_as_people_write_them(customers, tmp_path, cells, expected):
    table = customers[list("abcd")].assign(result=np.resize(cells, N))
    found = loaded(tmp_path / "data.csv", table, describe="result").outcomes.result[: len(cells)]
    assert [None if pd.isna(cell) else cell for cell in found] == expected


def test_rare_values_are_pooled(customers, tmp_path):
    table = customers[list("abcd")].assign(by=["web"] * (N - 9) + [f"{i}@private.example" for i in range(9)])
    assert set(loaded(tmp_path / "data.csv", table, describe="by").outcomes.by) == {"web", "(other)"}


@pytest.mark.parametrize(("usual", "shown"), [(["web", "shop"], "(other)"), (["web"], "Dr Secret")])
def test_a_lone_rare_value_is_pooled_unless_it_is_one_of_two(customers, tmp_path, usual, shown):
    table = customers[list("abcd")].assign(by=[*np.resize(usual, N - 1), "Dr Secret"])
    assert set(loaded(tmp_path / "data.csv", table, describe="by").outcomes.by) == {*usual, shown}


def test_amounts_that_are_given_as_labels_are_an_outcome(customers, tmp_path):
    data = loaded(tmp_path / "data.csv", customers.drop(columns="churn"), labels="spend")
    assert (data.labels, list(data.outcomes), data.widths) == (None, ["spend"], [4])
    coded = customers[list("abcd")].assign(owner=np.arange(N) // 2 * 1000)  # many classes, which recur
    assert loaded(tmp_path / "data.csv", coded, labels="owner").outcomes is None


def test_a_blank_row_and_an_array_of_outcomes_line_up(tmp_path):
    values = np.random.default_rng(0).normal(size=(30, 4))
    values[3] = np.nan
    np.savez(tmp_path / "data.npz", x=values, age=np.arange(30.0) / 2)
    assert package.load(tmp_path / "data.npz", describe="age").outcomes.age[2:4].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("name", "cells", "message"),
    [
        ("chrun", 1, "names 'chrun', but the data has only a, b, c, d, result"),
        ("result", "2024-05-01", "holds dates"),
        ("result", [f"name {letter}{letter}x{i}" for i, letter in enumerate("abc" * 40)], "nearly every row"),
        ("result", [*range(N - 1), "soon"], "line 121, column 'result' has the text 'soon'"),
    ],
)
def test_what_cannot_be_profiled_is_named(customers, tmp_path, name, cells, message):
    with pytest.raises(ValueError, match=message):
        loaded(tmp_path / "data.csv", customers[list("abcd")].assign(result=cells), describe=name)
