import numpy as np
import pandas as pd
import sklearn
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from gcfagg import Views


def test_cross_validation_splits_samples(small, views, classes):
    order = np.random.default_rng(0).permutation(90)
    search = GridSearchCV(
        small(), {"n_clusters": [2, 3]}, scoring="adjusted_rand_score", cv=2, error_score="raise"
    )
    assert search.fit(Views(views)[order], classes[order]).best_params_ == {"n_clusters": 3}


def test_pandas_output_is_indexed_by_sample_id(small, views):
    frames = [pd.DataFrame(view, index=[f"s{i}" for i in range(90)]) for view in views]
    model = clone(make_pipeline(small()).set_output(transform="pandas"))[0]
    table = model.fit_transform(frames)
    assert table.index.equals(frames[0].index)
    assert table.columns.tolist() == model.get_feature_names_out().tolist()
    np.testing.assert_array_equal(table, model.embedding_)
    pd.testing.assert_frame_equal(model.transform(views=[frame[5:8] for frame in frames]), table[5:8])
    assert isinstance(model.predict_proba(frames), np.ndarray)


def test_the_global_choice_of_output_changes_nothing(small, views):
    with sklearn.config_context(transform_output="pandas"):
        embedding = small(settings={"input_width": 3}).fit_transform(views)
    assert isinstance(embedding, np.ndarray)
    np.testing.assert_array_equal(embedding, small(settings={"input_width": 3}).fit_transform(views))
