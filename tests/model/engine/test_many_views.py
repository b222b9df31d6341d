"""The cost of a fit is linear in the number of views. Parameters and operations are counted, not timed."""

from unittest import mock

import numpy as np
import pytest

from gcfagg import DSIMVCPlusPlus, GCFAgg, datasets
from gcfagg._engine import loop, native
from gcfagg._engine.steppers import stepper
from gcfagg.metrics import ari

METHODS = pytest.mark.parametrize("kind", [GCFAgg, DSIMVCPlusPlus])


def data_for(kind, n_views):
    views, classes = datasets.make_views(90, 3, widths=[12] * n_views, random_state=0)
    rate = 0 if kind is GCFAgg else 0.4
    return datasets.apply_mask(views, datasets.make_mask(90, n_views, rate, random_state=0)), classes


def size_of_a_step(kind, n_views):
    """Its parameters, and the multiplications of its native program."""
    with mock.patch.object(loop, "stepper", side_effect=stepper) as watched:
        kind(3, settings={"steps": 1}, random_state=0, device="cpu").fit(data_for(kind, n_views)[0])
    (step,) = watched.call_args.args
    assert native.covers(step)
    costs = [operation.cost for operation in native.NativeSteps(step).program.operations]
    return np.array([sum(len(optimizer.values) for optimizer in step.optimizers), sum(costs)])


@METHODS
def test_ten_times_the_views_make_a_step_at_most_ten_times_as_large(kind):
    assert (size_of_a_step(kind, 30) <= 10 * size_of_a_step(kind, 3)).all()


@METHODS
def test_a_model_of_many_views_clusters_and_predicts_the_same_when_loaded(kind, tmp_path):
    views, classes = data_for(kind, 7)
    model = kind(3, settings={"steps": 20}, random_state=0, device="cpu").fit(views)
    assert ari(classes, model.labels_) > 0.9
    model.save(tmp_path / "model")
    loaded = kind.load(tmp_path / "model", device="cpu")
    np.testing.assert_array_equal(loaded.transform(views), model.embedding_)
    np.testing.assert_array_equal(loaded.structure(views), model.structure(views))


@METHODS
def test_three_views_get_the_full_block_whatever_the_latent_width(kind):
    def embedding(**settings):
        model = kind(3, settings={"steps": 2, "latent_width": 40, **settings}, random_state=0, device="cpu")
        return model.fit_transform(data_for(kind, 3)[0])

    np.testing.assert_array_equal(embedding(), embedding(block_views=None))
    assert not np.array_equal(embedding(), embedding(block_views=2))
