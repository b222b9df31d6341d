"""A new batch's columns are compared with those of fit."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

import gcfagg
from gcfagg._cli import main
from gcfagg._explain import drift

N = 300
CLASSES = np.arange(N) % 3


def customers(seed):
    rng = np.random.default_rng(seed)
    account = {
        "spend": rng.normal(np.array([1500, 4000, 9000])[CLASSES], 200).round(),
        "refunds": rng.lognormal(6, 1.5, N) * (rng.random(N) < 0.4),
        "balance": 1000 * rng.standard_t(2, N),
        "fee": rng.normal(np.array([2, 3000, 3000])[CLASSES], 0.3),
        "plan": np.array(["basic", "gold", "family"])[CLASSES],
        "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(400 * seed + rng.integers(300, size=N), "D"),
        "discount": np.where(CLASSES == 0, np.nan, rng.normal(10, 1, N)),
        "agent": np.where(CLASSES == 1, "", rng.choice(["north", "south"], N)),
    }
    return {"account": pd.DataFrame(account), "usage": pd.DataFrame({"hours": rng.normal(9 * CLASSES, 1)})}


NEXT_YEAR = customers(1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drift")
    model = gcfagg.GCFAgg(3, fill_nan=True, random_state=0, settings={"steps": 5}).fit(customers(0))
    model.save(folder / "model.safetensors")
    return folder


@pytest.fixture
def model(folder):
    return gcfagg.GCFAgg.load(folder / "model.safetensors")


def as_released(model):
    for reference in model._model.references:
        del reference["unknown"], reference["size_exponents"]
    return model


def changed(column, change):
    return NEXT_YEAR | {
        "account": NEXT_YEAR["account"].assign(**{column: change(NEXT_YEAR["account"][column])})
    }


@pytest.mark.parametrize(
    ("column", "change", "a_released_model_tells"),
    [
        ("spend", lambda x: x / 1000, True),
        ("spend", lambda x: x * 100, True),
        ("spend", lambda x: x * 2.2, True),
        ("spend", lambda x: x * 0, True),
        ("spend", lambda x: x.where(np.arange(N) < 180), False),
        ("spend", lambda x: x * np.nan, True),
        ("refunds", lambda x: x / 1000, False),
        ("refunds", lambda x: x * 100, False),
        ("balance", lambda x: x / 100, False),
        ("joined", lambda x: pd.NaT, True),
        ("plan", lambda x: x + " 2.0", True),
        ("plan", lambda x: x.replace("gold", "premium"), True),
        ("plan", lambda x: "", True),
    ],
)
def test_a_column_that_has_drifted_is_named(model, column, change, a_released_model_tells):
    for method in (model.predict, model.assign, model.transform):
        with pytest.warns(UserWarning, match=f"^In view 'account', many [a-z]+ of '{column}' are [^;]*$"):
            method(changed(column, change))
    if a_released_model_tells:
        with pytest.warns(UserWarning, match=f"'{column}'"):
            as_released(model).predict(changed(column, change))


def test_ten_rows_are_enough(model):
    with pytest.warns(UserWarning, match="'spend'"):
        model.predict({name: view[:10] for name, view in changed("spend", lambda x: x / 1000).items()})


def test_a_view_that_is_wholly_empty_is_named(model):
    with pytest.warns(UserWarning, match=r"View 'usage' \('hours'\) is empty"):
        model.predict(NEXT_YEAR | {"usage": NEXT_YEAR["usage"] * np.nan})
    with pytest.warns(UserWarning, match=r"View 'usage' \('hours'\) is empty or absent"):
        model.predict(NEXT_YEAR["account"])


def test_a_model_of_incomplete_data_names_a_view_that_was_not_given_but_expects_empty_rows():
    views = customers(0)
    views["usage"].loc[::5] = np.nan
    model = gcfagg.DSIMVCPlusPlus(3, fill_nan=True, random_state=0, settings={"steps": 5}).fit(views)
    with pytest.warns(UserWarning, match="View 'usage'"):
        model.predict({"account": NEXT_YEAR["account"]})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.predict({name: view[:1] for name, view in views.items()})


def test_usual_batches_raise_no_alarm(model):
    spend = NEXT_YEAR["account"].spend.to_numpy()
    batches = [np.arange(N), spend.argsort()[-20:], *(np.flatnonzero(k == CLASSES) for k in range(3))]
    batches += [np.arange(start, start + size) for size in (1, 3, 8) for start in range(0, 40, 8)]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for rows in batches:
            assert len(model.predict({name: view.iloc[rows] for name, view in NEXT_YEAR.items()})) == len(
                rows
            )
        assert len(as_released(model).predict(NEXT_YEAR)) == N


@pytest.mark.parametrize("load", [datasets.load_wine, datasets.load_breast_cancer, datasets.load_digits])
def test_real_held_out_rows_raise_no_alarm(load):
    table, classes = (part[:600] for part in load(return_X_y=True, as_frame=True))
    model = gcfagg.GCFAgg(3, random_state=0, settings={"steps": 2}).fit(table[::2])
    new = table[1::2]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for batch in (new, new[:1], new[:10], *(part for _, part in new.groupby(classes))):
            assert len(model.predict(batch)) == len(batch)


def test_sparse_counts_may_be_deeper_but_not_logarithms():
    rng = np.random.default_rng(0)
    rates = rng.lognormal(-3, 2, (3, 400))[CLASSES]
    model = gcfagg.GCFAgg(3, scaling="counts", random_state=0, settings={"steps": 5}).fit(rng.poisson(rates))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert len(set(model.predict(rng.poisson(5 * rates[CLASSES == 0])))) == 1
    with pytest.warns(UserWarning, match="where fit had counts"):
        model.predict(np.log1p(rng.poisson(rates)))


def test_shares_may_change_their_unit_together_but_not_alone():
    rng = np.random.default_rng(0)
    shares = [rng.dirichlet(200 * mix) for mix in rng.dirichlet(np.full(6, 9), 3)[CLASSES]]
    table = pd.DataFrame(shares).add_prefix("acid")
    model = gcfagg.GCFAgg(3, scaling="proportions", random_state=0, settings={"steps": 5}).fit(table)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert (model.predict(100 * table) == model.labels_).all()
    for factor in (100, 0.001):
        with pytest.warns(UserWarning, match="many values of 'acid2' are"):
            model.predict(table.assign(acid2=factor * table.acid2))


def test_a_large_batch_is_judged_by_a_sample_from_all_of_it(model):
    late = changed("spend", lambda x: x * 100)
    batch = {
        name: pd.concat([view] * 10 + [late[name]] * 10, ignore_index=True)
        for name, view in NEXT_YEAR.items()
    }
    assert len(drift.judged_rows(gcfagg.Views(batch))) == 2000
    with pytest.warns(UserWarning, match="'spend'"):
        model.predict(batch)


def test_the_command_line_names_the_column_once(folder, capsys):
    for name, view in changed("spend", lambda x: x / 1000).items():
        view.to_csv(folder / f"{name}.csv", index=False)
    assert not main(
        ["predict", *(str(folder / name) for name in ("model.safetensors", "account.csv", "usage.csv"))]
    )
    assert capsys.readouterr().err.count("many values of 'spend'") == 1
