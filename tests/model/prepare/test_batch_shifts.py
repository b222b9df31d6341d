import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from gcfagg import DSIMVCPlusPlus, GCFAgg, Views
from gcfagg._prepare import Preparation

N = 360
CLASSES = np.arange(N) % 3
SITES = np.array(["north", "south", "west"])[np.arange(N) // 3 % 3]


def shifted(sites=SITES, size=3.0):
    """The views without and with the sites' shifts, which are larger than the classes' differences."""
    rng, numbers = np.random.default_rng(0), np.unique(sites, return_inverse=True)[1]
    clean = [1.5 * rng.normal(size=(3, w))[CLASSES] + rng.normal(size=(N, w)) for w in (12, 7)]
    return clean, [view + size * rng.normal(size=(3, view.shape[1]))[numbers] for view in clean]


def error(views, clean, sites):
    """What is left of the shifts, in units of the noise."""
    data = Views(views, batch=sites)
    left = Preparation.fit(data, ["none"] * 2, None, 0).rows(data, 0, slice(None)) - clean[0]
    return (left - left.mean(axis=0)).std()


def test_a_shift_is_taken_out():
    clean, views = shifted()
    assert error(views, clean, None) > 2
    assert error(views, clean, SITES) < 0.3


@pytest.mark.parametrize("size", [0, 3])
def test_a_site_is_not_moved_for_having_more_of_a_class(size):
    sites = np.where((CLASSES == 0) & (np.arange(N) % 4 > 0), "north", SITES)
    clean, views = shifted(sites, size)
    by_means = np.array([clean[0][sites == site].mean(axis=0) for site in sites]).std(axis=0).mean()
    assert error(views, clean, sites) < min(0.3, 0.7 * by_means)


@pytest.mark.parametrize("estimator", [GCFAgg, DSIMVCPlusPlus])
def test_sites_do_not_become_the_clusters(estimator, tmp_path):
    views = shifted()[1]
    model = estimator(3, settings={"steps": 5}, random_state=0)
    assert adjusted_rand_score(SITES, model.fit_predict(views)) > 0.9
    assert adjusted_rand_score(CLASSES, model.fit_predict(views, batch=SITES)) > 0.97

    model.save(tmp_path / "model")
    loaded = estimator.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.transform(Views(views, batch=SITES)[5:9]), model.embedding_[5:9])
    np.testing.assert_array_equal(loaded.assign(views, batch=SITES).confidence, model.confidence_)
    for batch in (SITES, None, ["unseen"] * N, [np.nan] * N):
        assert (loaded.predict(views, batch=batch) == model.labels_).mean() > 0.98


def test_batches_are_matched_by_name_whatever_their_type():
    views, numbers = shifted()[1], np.unique(SITES, return_inverse=True)[1]
    preparation = Preparation.fit(Views(views, batch=numbers), ["view"] * 2, 8, 0)

    def rows(batch):
        return preparation.rows(Views(views, batch=batch), 0, slice(None))

    np.testing.assert_array_equal(rows(numbers.astype(float)), rows(numbers))
    np.testing.assert_array_equal(rows(numbers.astype(str)), rows(numbers))
    assert not np.allclose(rows(numbers[::-1]), rows(numbers), atol=0.1)


def test_one_batch_changes_nothing_and_ids_are_refused():
    views = shifted()[1]
    one, none = (Preparation.fit(Views(views, batch=b), ["view"] * 2, 8, 0) for b in (np.ones(N), None))
    np.testing.assert_equal(one.arrays(), none.arrays())
    with pytest.raises(ValueError, match="360 different values"):
        Preparation.fit(Views(views, batch=np.arange(N)), ["view"] * 2, 8, 0)


def test_a_checkpoint_knows_its_batches(tmp_path):
    views, model = shifted()[1], GCFAgg(3, settings={"steps": 1}, random_state=0)
    model.fit(views, batch=SITES, checkpoint=tmp_path / "run")
    with pytest.raises(ValueError, match="data is not the same"):
        model.fit(views, checkpoint=tmp_path / "run", resume=True)
