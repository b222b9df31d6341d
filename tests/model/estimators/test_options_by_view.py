import numpy as np
import pandas as pd
import pytest

from gcfagg import DSIMVCPlusPlus, GCFAgg
from gcfagg._estimators import request

rng = np.random.default_rng(0)
DATA = {"rna": rng.normal(size=(40, 4)), "noise": rng.normal(size=(40, 3))}
QUICK = {"steps": 1}


@pytest.mark.parametrize(("estimator", "kind"), [(GCFAgg, pd.Series), (DSIMVCPlusPlus, dict)])
def test_weights_and_scalings_go_by_name(estimator, kind, tmp_path):
    options = {"view_weights": kind({"noise": 0.5, "rna": 1.0}), "scaling": kind({"noise": "minmax"})}
    estimator(2, settings=QUICK, random_state=0, **options).fit(DATA).save(tmp_path / "model")
    loaded = estimator.load(tmp_path / "model")
    in_settings = estimator(2, settings=QUICK | options, random_state=0).fit(DATA)
    for model in (in_settings, loaded.fit(DATA)):
        assert (model.view_weights_, model.settings_["scaling"]) == ([1, 0.5], ["view", "minmax"])


def test_a_series_without_names_goes_by_position():
    assert GCFAgg(2, settings=QUICK, view_weights=pd.Series([1, 2])).fit(DATA).view_weights_ == [0.5, 1]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"RNA": 1, "noise": 1}, "view_weights names 'RNA', but the views are 'rna', 'noise'"),
        ({"rna": 1}, "view_weights needs a value for each of the views"),
        (pd.Series([1, 2, 3], ["rna", "noise", "rna"]), "repeats a name"),
    ],
)
def test_names_that_do_not_match_the_views_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        GCFAgg(2, view_weights=weights).fit(DATA)


def test_a_resumed_fit_keeps_the_scalings_that_its_release_chose(tmp_path, monkeypatch):
    model = GCFAgg(2, settings=QUICK, random_state=0)
    with monkeypatch.context() as patch:
        patch.setattr(request, "chosen_scalings", lambda *_: ["mixed"] * 2)
        model.fit(DATA, checkpoint=tmp_path / "run")
    assert model.fit(DATA, checkpoint=tmp_path / "run", resume=True).settings_["scaling"] == ["mixed"] * 2
