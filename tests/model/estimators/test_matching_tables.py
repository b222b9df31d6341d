"""New samples are encoded and matched as the training data was."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import gcfagg
from gcfagg._cli import main
from gcfagg._estimators.layout import Layout

N = 60
CLASSES, rng = np.arange(N) % 2, np.random.default_rng(0)
IDS = pd.Index([f"c{i}" for i in range(N)], name="id")
PROFILE = pd.DataFrame(
    {
        "plan": np.array(["basic", "gold"])[CLASSES],
        "size": np.array(["S", "M", "38"])[np.arange(N) % 3],
        "age": rng.normal(40, 5, N).round(1),
        "joined": pd.to_datetime("2020-01-01") + pd.to_timedelta(1000 * CLASSES + np.arange(N), "D"),
        "remark": [f"ticket {i} about the {'bill' if c else 'router'} again" for i, c in enumerate(CLASSES)],
    },
    IDS,
)
USAGE = pd.DataFrame(rng.normal(size=(N, 3)) + 6 * CLASSES[:, None], IDS, ["day", "night", "data"]).round(3)
QUICK = {"random_state": 0, "settings": {"steps": 2}}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    gcfagg.GCFAgg(2, **QUICK).fit({"profile": PROFILE, "usage": USAGE}).save(path)
    return gcfagg.GCFAgg.load(path)


def features(model, profile):
    return model._matched({"profile": profile, "usage": USAGE.loc[profile.index]}, None).views[0]


@pytest.mark.parametrize("rows", [[2], [5, 8], [1, 0, 3]])
def test_a_few_new_samples_get_the_features_of_fit(model, rows):
    assert_array_equal(features(model, PROFILE.iloc[rows, ::-1]), features(model, PROFILE)[rows])
    data = gcfagg.Views({"profile": PROFILE, "usage": USAGE})
    assert_array_equal(model._matched(data[rows], None).views[0], data.views[0][rows])


def test_matching_twice_changes_nothing(model):
    once = model._matched({"profile": PROFILE[:4], "usage": USAGE[:4]}, None)
    assert_array_equal(model._matched(once, None).views[0], once.views[0])


def test_unseen_categories_and_other_spellings(model):
    new = PROFILE[:3].assign(plan=["platinum", " GOLD", None], size=38, joined="2020-01-02")
    assert features(model, new)[:, [0, 1, 2, 6]].tolist() == [
        [0, 0, 1, 18263],
        [0, 1, 1, 18263],
        [0, 0, 1, 18263],
    ]
    for change, message in (({"age": "old"}, "'old' where a number"), ({"joined": 43831}, "held dates")):
        with pytest.raises(ValueError, match=message):
            features(model, PROFILE.assign(**change))


def test_a_date_is_explained_as_a_date(model):
    table = model.explain({"profile": PROFILE, "usage": USAGE}, clusters=CLASSES, top=None)
    table = table[table.cluster == 0].set_index("feature")
    assert table.loc["joined", "mean_date"] == "2020-01-30"
    assert table.loc["plan=basic", "mean"] == 1


def test_empty_cells_of_tables_are_filled_unless_refused():
    holed = USAGE.copy()
    holed.iloc[3, 1] = np.nan
    with pytest.warns(UserWarning, match="Empty cells filled.*: 1"):
        gcfagg.GCFAgg(2, **QUICK).fit([PROFILE, holed])
    with pytest.raises(ValueError, match="fill_nan"):
        gcfagg.GCFAgg(2, fill_nan=False, **QUICK).fit([PROFILE, holed])


def test_columns_named_by_numbers_are_matched_by_name():
    frames = [pd.DataFrame(USAGE.to_numpy()), pd.DataFrame(USAGE.to_numpy()[:, :2])]
    model = gcfagg.GCFAgg(2, **QUICK).fit(frames)
    for new in (
        [f.iloc[:, ::-1] for f in frames],
        [f.add_prefix("x") for f in frames],
        [f.to_numpy() for f in frames],
    ):
        assert_array_equal(model._matched(new, None).views[0], frames[0])


def test_a_header_that_counts_the_columns_is_matched_by_name(tmp_path):
    def read(order):
        for name in "ab":
            pd.DataFrame(USAGE.to_numpy(), IDS)[order].to_csv(tmp_path / f"{name}.csv")
        return gcfagg.load(tmp_path)

    for fitted, new in (([0, 1, 2], [2, 0, 1]), ([2, 0, 1], [0, 1, 2])):
        assert_array_equal(Layout.of(read(fitted)).match(read(new)).views[0], USAGE.iloc[:, fitted])


def test_a_model_for_missing_views_does_without_a_table(model):
    both = {"profile": PROFILE, "usage": USAGE}
    fitted = gcfagg.DSIMVCPlusPlus(2, **QUICK).fit({"profile": PROFILE[10:], "usage": USAGE})
    masked = fitted.transform(both, present=np.tile([False, True], (N, 1)))
    for new in ({"usage": USAGE}, [USAGE]):
        np.testing.assert_allclose(fitted.transform(new), masked, atol=1e-5)
    with pytest.raises(ValueError, match="which are absent"):
        fitted.predict([USAGE.to_numpy()])
    assert_array_equal(model.predict({"usage": USAGE}), model.predict(both))


def test_the_command_line_reads_new_samples_as_in_fit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    wide = PROFILE.join(USAGE).assign(site=["a", "a", "b", "b"] * 15)
    wide.loc["c7", ["day", "night", "data"]] = np.nan
    wide.to_csv("wide.csv", date_format="%d/%m/%Y")
    reading = ["--groups", "profile=plan,size,age,joined,remark", "usage=day,night,data", "--batch", "site"]
    assert not main(
        ["fit", "wide.csv", *reading, "-k", "2", "--out", "run", "--no-report", "--set", "steps=2", "-q"]
    )
    fitted = pd.read_csv("run/labels.csv", index_col=0).cluster
    for new in (wide.iloc[[2]], wide.iloc[:4][list(USAGE)]):
        new.to_csv("new.csv", date_format="%d/%m/%Y")
        capsys.readouterr()
        assert not main(["predict", "run", "new.csv"])
        found = [line.split(",")[:2] for line in capsys.readouterr().out.splitlines()[1:]]
        assert found == [[sample, str(fitted[sample])] for sample in new.index]
