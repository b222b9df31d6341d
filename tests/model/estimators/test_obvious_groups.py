"""Data whose right answer is plain to see."""

import numpy as np
import pytest

from gcfagg import GCFAgg
from gcfagg._prepare.holes import _factor_model
from gcfagg.metrics import ari


def groups(sizes, centres, seed=0):
    classes = np.repeat(range(len(sizes)), sizes)
    return np.random.default_rng(seed).normal(np.asarray(centres)[classes]), classes


@pytest.mark.parametrize("width", [10, 40])
@pytest.mark.parametrize(("sizes", "places"), [((400, 30, 30), (0, 1, 2)), ((400, 10, 10), (0, -1, 1))])
def test_small_distant_groups_are_not_drawn_in_among_a_large_one(sizes, places, width):
    view, classes = groups(sizes, 50 + np.outer(places, np.full(width, 20 / width**0.5)))
    assert ari(classes, GCFAgg(3, random_state=0).fit_predict(view)) > 0.99


def test_a_small_group_beside_one_around_zero_is_no_heavy_tail():
    view, classes = groups((500, 25), [[0] * 4, [15] * 4])
    assert ari(classes, GCFAgg("auto", random_state=0).fit_predict(view)) == 1


def test_auto_finds_three_groups_of_five():
    view, classes = groups((5, 5, 5), 30 * np.eye(3).repeat(2, axis=1))
    assert ari(classes, GCFAgg("auto", random_state=0).fit_predict([view[:, :3], view[:, 3:]])) == 1


def test_a_new_rows_empty_cell_is_filled_from_its_others_although_training_had_none():
    view, _ = groups((100, 100, 100), [[0, 0], [10, 10], [20, 20]])
    model = GCFAgg(3, fill_nan=True, random_state=0).fit(view)
    view[::10, 0] = np.nan
    assert model.predict(view).tolist() == model.labels_.tolist()


def test_the_closed_form_for_complete_rows_is_where_em_ends():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 2)) @ rng.normal(size=(2, 6)) + 0.5 * rng.normal(size=(500, 6))
    with_a_hole = np.vstack([values, [np.nan, *values[0, 1:]]])
    (exact, noise), (by_em, em_noise) = (_factor_model(each, 2, rng) for each in (values, with_a_hole))
    np.testing.assert_allclose(exact @ exact.T, by_em @ by_em.T, atol=0.05)
    assert noise == pytest.approx(em_noise, rel=0.01)
