import numpy as np
import pytest
import torch

from gcfagg._graph.evidence import evidence


def evidence_of(views, present=None):
    present = np.ones((len(views[0]), len(views)), bool) if present is None else present
    return evidence([torch.from_numpy(view).float() for view in views], torch.from_numpy(present), seed=0)


@pytest.mark.parametrize("missing_share", [0, 0.3])
def test_only_a_view_without_groups_that_agrees_with_no_other_is_muted(missing_share):
    rng, rows = np.random.default_rng(0), np.arange(900)
    clear, faint, noise = (rng.normal(gap * np.eye(3)[rows % 3]) for gap in (6, 2, 0))
    private = rng.normal(4 * np.eye(2)[rows % 2])
    present = np.ones((900, 4), bool)
    present[:, 1:] = rng.random((900, 3)) >= missing_share
    found = evidence_of([clear + 9, faint, noise, private], present)
    np.testing.assert_allclose(found.view_weights, [1, 1, 0, 1], atol=0.1)
    assert found.has_structure
    assert evidence_of([clear, noise], present[:, :2]).view_weights == [1, 0.25]


@pytest.mark.parametrize("kind", ["normal", "uniform", "lognormal", "exponential"])
@pytest.mark.parametrize(("samples", "widths"), [(40, (30, 60)), (300, (2, 1)), (1000, (3, 20))])
def test_noise_has_no_structure(kind, samples, widths):
    draw = getattr(np.random.default_rng(0), kind)
    found = evidence_of([draw(size=(samples, width)) for width in widths])
    assert not found.has_structure


def test_views_that_agree_have_structure_only_if_they_are_more_than_one_cloud():
    rng = np.random.default_rng(0)

    def views_of(shared):
        return [shared @ rng.normal(size=(6, 15)) + rng.normal(size=(800, 15)) for _ in range(2)]

    cloud = rng.normal(size=(800, 6))
    assert not evidence_of(views_of(cloud)).has_structure
    assert evidence_of(views_of(cloud + 4 * np.eye(6)[np.arange(800) % 6])).has_structure


def test_a_single_view_has_structure_if_its_columns_agree_and_are_more_than_one_cloud():
    rng = np.random.default_rng(0)
    cloud, mixing = rng.normal(size=(400, 6)), rng.normal(size=(6, 15))
    groups = cloud + 3.5 * np.eye(6)[np.arange(400) % 6]
    assert evidence_of([groups @ mixing + rng.normal(size=(400, 15))]).has_structure
    assert not evidence_of([cloud @ mixing + rng.normal(size=(400, 15))]).has_structure
    for draw in (rng.normal, rng.uniform, rng.lognormal, rng.exponential):
        assert not any(evidence_of([draw(size=(400, width))]).has_structure for width in (1, 2, 20))
