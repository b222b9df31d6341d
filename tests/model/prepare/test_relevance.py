import numpy as np
import pandas as pd
import pytest

from gcfagg import GCFAgg, Views
from gcfagg._prepare.relevance import column_weights

N = 600


def weights_of(frame):
    data = Views([frame])
    return pd.Series(column_weights(data, np.arange(len(frame)), [0], {})[0], data.column_names[0])


def unrelated(rng):
    return {
        "coin": rng.choice(["heads", "tails"], N),
        "plan": rng.choice(list("abc"), N),
        "stars": rng.integers(1, 6, N),
    }


def test_only_discrete_columns_that_agree_with_no_other_lose_their_weight():
    rng, kind = np.random.default_rng(0), np.arange(N) % 2
    real = {"age": rng.normal(4 * kind), "member": kind, "gaps": rng.normal(9 * rng.integers(2, size=N))}
    weights = weights_of(pd.DataFrame(real | unrelated(rng)))
    np.testing.assert_allclose(weights[list(real)], 1)
    assert not weights.drop(list(real)).any()


def test_many_flags_that_share_a_faint_signal_all_count():
    rng, kind = np.random.default_rng(0), np.arange(300) % 2
    flags = rng.random((300, 60)) < 0.5 + 0.14 * np.outer(2 * kind - 1, rng.choice([-1, 1], 60))
    assert weights_of(pd.DataFrame(flags * 1).add_prefix("q")).min() > 0.15


def test_a_flag_that_agrees_only_with_a_wide_view_counts():
    rng, kind = np.random.default_rng(0), np.arange(N) % 2
    data = Views([np.column_stack([kind, rng.integers(2, size=N)]), rng.normal(size=(N, 1))])
    found = column_weights(data, np.arange(N), [0], {1: rng.normal(3 * kind)[:, None]})[0]
    assert found.tolist() == [1, 0]


@pytest.mark.parametrize("measurements", [0, 1, 3])
def test_unrelated_flags_are_no_structure_even_beside_one_cloud(measurements):
    rng = np.random.default_rng(1)
    cloud = pd.DataFrame(rng.normal(rng.normal(size=(N, 1)), size=(N, measurements))).add_prefix("x")
    with pytest.warns(UserWarning, match="No sign of groups"):
        model = GCFAgg(3, settings={"steps": 0}, random_state=0).fit(cloud.assign(**unrelated(rng)))
    assert len(set(model.labels_)) == 3


@pytest.mark.parametrize("odd", [-99, -9999, 999, 777])
def test_a_code_or_a_typing_error_does_not_make_a_flag_a_measurement(odd):
    rng, kind = np.random.default_rng(0), np.arange(N) % 2
    table = pd.DataFrame({"age": rng.normal(4 * kind), "member": kind, "coin": rng.integers(2, size=N)})
    table.loc[:3, ["member", "coin"]] = odd
    assert weights_of(table).tolist() == pytest.approx([1, 1, 0], abs=0.05)


@pytest.mark.parametrize("n_cities", [2, 6, 30])
def test_a_column_that_restates_another_is_no_witness_for_it(n_cities):
    rng, kind = np.random.default_rng(0), np.arange(N) % 2
    city = rng.integers(n_cities, size=N)
    places = {"city": [f"c{each}" for each in city], "country": np.array(["x", "y"])[city % 2]}
    real = {"age": rng.normal(4 * kind), "member": kind, "plan": np.array(["a", "b"])[kind]}
    weights = weights_of(pd.DataFrame(real | places))
    assert not weights.filter(regex="^c").any()
    assert weights.filter(regex="^[^c]").min() > 0.9


def test_columns_that_restate_each_other_count_if_nothing_else_agrees():
    rng, kind = np.random.default_rng(0), np.arange(N) % 2
    weights = weights_of(pd.DataFrame({"member": kind, "active": 1 - kind} | unrelated(rng)))
    assert weights[weights > 0].index.tolist() == ["member", "active"]
