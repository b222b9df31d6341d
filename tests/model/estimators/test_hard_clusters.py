"""Data on which a contrastive loss, or a graph, readily goes wrong."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from gcfagg import GCFAgg


def groups(sizes, spread):
    rng = np.random.default_rng(1)
    classes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return [rng.normal(rng.normal(0, spread, (len(sizes), width))[classes]) for width in (18, 14)], classes


def fitted(views, n_clusters, **options):
    return GCFAgg(n_clusters, random_state=0, device="cpu", **options).fit(views)


def test_classes_forty_times_smaller_than_the_largest_are_kept():
    views, classes = groups([400, 110, 45, 20, 10], spread=1.5)
    assert adjusted_rand_score(classes, fitted(views, 5).labels_) == 1


def test_what_only_one_view_knows_is_kept_and_a_view_of_noise_is_muted():
    rng, classes = np.random.default_rng(1), np.arange(600) % 4
    coarse = rng.normal(rng.normal(0, 1.2, (2, 20))[classes // 2])
    parity = rng.normal(4 * np.eye(2)[classes % 2])
    model = fitted([coarse, coarse + rng.normal(size=(600, 20)), parity, rng.normal(size=(600, 3))], 4)
    assert adjusted_rand_score(classes, model.labels_) > 0.97
    np.testing.assert_allclose(model.sample_view_weights_.sum(axis=1), 1, rtol=1e-5)
    assert model.sample_view_weights_[:, 3].max() < 0.02 < model.sample_view_weights_[:, 2].mean()


def test_repeated_rows_do_not_become_clusters():
    views, classes = groups([100] * 4, spread=0.6)
    alone = adjusted_rand_score(classes, fitted(views, 4).labels_)
    rows = np.r_[:400, np.arange(480) % 8]
    labels = fitted([view[rows] for view in views], 4).labels_
    np.testing.assert_array_equal(labels, labels[rows])
    assert adjusted_rand_score(classes, labels[:400]) > alone - 0.04


@pytest.mark.parametrize("clustering", ["graph", "kmeans"])
def test_empty_clusters_are_warned_of(small, views, clustering):
    with pytest.warns(UserWarning, match="Only 3 of the 6 clusters"):
        model = small(6, settings={"clustering": clustering}).fit(
            [view[::30].repeat(20, 0) for view in views]
        )
    assert sorted(model.stability_) == [0, 0, 0, 1, 1, 1]


def test_noise_is_warned_of_and_a_saved_model_remembers(small, tmp_path):
    draws = (np.random.default_rng(seed).lognormal(size=(2, 200, 10)) for seed in range(10))
    with pytest.warns(UserWarning, match="No sign of groups"):
        models = [small(2).fit(list(views)) for views in draws]
    assert sum(each.has_structure_ for each in models) <= 1  # about one draw in 25 has a valley by chance
    model = models[-1]
    model.save(tmp_path / "model")
    loaded = GCFAgg.load(tmp_path / "model")
    assert model.has_structure_ is loaded.has_structure_ is False
    np.testing.assert_array_equal(loaded.stability_, model.stability_)


def test_auto_keeps_every_candidate(small, views, classes):
    model = small("auto").fit(views)
    assert (model.n_clusters_, model.has_structure_) == (3, True)
    assert list(model.candidate_labels_) == list(model.cluster_scores_) == list(range(2, 10))
    np.testing.assert_array_equal(model.candidate_labels_[3], model.predict(views))
    assert adjusted_rand_score(classes, model.labels_) == 1


def test_without_steps_the_untrained_network_is_left_out(small, views):
    model = small(settings={"steps": 0}).fit(views)
    assert not model.embedding_[:, :8].any()


def test_the_s_of_the_loss_spares_a_samples_own_class_and_no_other(small, views, classes):
    seen = []

    def look(output):
        seen.append((output.S, classes[output.rows.numpy()]))
        return 0 * output.consensus.sum()

    small(settings={"steps": 1}, extra_losses={"look": look}).fit(views)
    S, drawn = seen[0]
    is_same = drawn[:, None] == drawn
    assert not S.requires_grad
    assert S.numpy()[is_same].mean() > 0.4
    assert not S.numpy()[~is_same].any()


def test_large_cell_types_are_not_cut_up_at_the_cost_of_small_ones(data_folder):
    """The spectral proposal does that, and scores about 0.5."""
    with np.load(data_folder / "applied/multiome_pbmc10k.npz") as file:
        views, types = [file["view0"], file["view1"]], file["labels"]
    labels = GCFAgg(len(np.unique(types)), random_state=0).fit_predict(views)
    assert adjusted_rand_score(types, labels) > 0.75
