import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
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


MIXES = {
    "unequal": [[7, 1, 1, 1], [1, 7, 1, 1], [1, 1, 4, 4]],
    "a main class each": 1 + 6 * np.eye(4),
    "absent classes": [[1, 1, 1, 0], [0, 1, 1, 1], [1, 0, 0, 1]],
    "no class in common": [[1, 1, 0, 0], [0, 0, 1, 1]],
    "many small batches": np.random.default_rng(0).dirichlet(np.ones(4), 30),
}


def mixed(mix, spread, size):
    """Two views of sites with those mixes of classes and shifts of that size, the classes, and the sites."""
    rng, shares = np.random.default_rng(0), np.array(mix) / np.sum(mix, axis=1, keepdims=True)
    sites = np.arange(N) % len(shares)
    classes = (rng.random((N, 1)) > shares.cumsum(axis=1)[sites]).sum(axis=1)
    views = [spread * rng.normal(size=(4, w))[classes] + rng.normal(size=(N, w)) for w in (20, 15)]
    return [x + size * rng.normal(size=(len(shares), x.shape[1]))[sites] for x in views], classes, sites


def agreement_of_kmeans(data, classes):
    preparation = Preparation.fit(data, ["view"] * 2, 64, 0)
    views = [preparation.rows(data, v, slice(None)) * data.present[:, [v]] for v in range(2)]
    found = KMeans(classes.max() + 1, n_init=5, random_state=0).fit_predict(np.hstack(views))
    return adjusted_rand_score(classes, found)


@pytest.mark.parametrize("mix", MIXES)
@pytest.mark.parametrize("spread", [0.6, 1])
def test_sites_that_differ_only_in_their_mix_are_left_alone(mix, spread):
    views, _, sites = mixed(MIXES[mix], spread, size=0)
    found, expected = (Preparation.fit(Views(views, batch=b), ["view"] * 2, 64, 0) for b in (sites, None))
    np.testing.assert_equal(found.arrays(), expected.arrays())


@pytest.mark.parametrize("mix", [name for name in MIXES if name != "no class in common"])
@pytest.mark.parametrize("size", [0.5, 2])
def test_shifts_are_found_despite_unequal_mixes(mix, size):
    views, classes, sites = mixed(MIXES[mix], 1, size)
    assert agreement_of_kmeans(Views(views, batch=sites), classes) > 0.97


def test_a_shift_is_found_where_views_are_missing_and_batches_unknown():
    views, classes, sites = mixed(MIXES["unequal"], 2, size=4)
    views[0][:60] = views[1][60:120] = np.nan
    assert agreement_of_kmeans(Views(views, batch=np.where(np.arange(N) % 10, sites, np.nan)), classes) > 0.97


def test_sites_without_classes_are_aligned():
    views, _, sites = mixed(MIXES["unequal"], 0, size=1)
    assert agreement_of_kmeans(Views(views, batch=sites), sites) < 0.02


def test_what_a_site_adds_to_each_class_is_lessened():
    rng, classes, sites = np.random.default_rng(0), np.arange(1440) % 12, np.arange(1440) // 120
    clean = [2 * rng.normal(size=(12, 12))[classes] + rng.normal(size=(1440, 12)) for _ in range(2)]
    added = 2 * rng.normal(size=(12, 1, 12)) + 0.7 * rng.normal(size=(12, 12, 12))
    views = [view + added[sites, classes] for view in clean]
    assert error(views, clean, sites) < 0.55  # one shift for each site leaves .69


def test_no_stored_vector_is_one_samples():
    views, sites = shifted()[1], np.where(np.arange(N) == 1, "alone", SITES)
    views[0][:2] += [[40], [-40]]
    stored = Preparation.fit(Views(views, batch=sites), ["none"] * 2, None, 0).views[0].batches
    places = np.r_[stored.centres, (stored.centres + stored.shifts).reshape(-1, 12)]
    assert cdist(places, views[0][:2]).min() > 20
    assert cdist(places, views[0]).min() > 0.5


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
    mistaken, amounts = SITES[::-1], np.sqrt(np.arange(N))
    labels = loaded.predict(views, batch=mistaken)
    assert (labels != model.labels_).any()
    means = loaded.profile(views, batch=mistaken, describe=amounts)["mean"].dropna()
    np.testing.assert_allclose(means, [amounts[labels == each].mean() for each in np.unique(labels)])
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
