import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import gcfagg_ext
from gcfagg import GCFAgg
from gcfagg._estimators import load_model
from gcfagg._store.files import CHECKPOINT, MODEL, FileFormat

SAVED = Path(__file__).parent / "saved"


@pytest.fixture
def model_path(small, views, tmp_path):
    small().fit(views).save(tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def test_a_loaded_model_is_the_one_that_was_saved(small, views, tmp_path):
    model = small(np.arange(2, 5), batch_size=np.int64(32), random_state=np.random.default_rng(0)).fit(views)
    model.save(str(tmp_path / "model"))
    loaded = GCFAgg.load(tmp_path / "model", device="cpu")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    np.testing.assert_array_equal(loaded.predict_proba(views), model.predict_proba(views))
    for name in ("n_clusters_", "cluster_scores_", "history_", "settings_", "seed_", "view_names_"):
        assert getattr(loaded, name) == getattr(model, name)
    np.testing.assert_array_equal(loaded.fit_transform(views), model.embedding_)


@pytest.mark.parametrize("backend", ["auto", "torch"])
@pytest.mark.parametrize("path", sorted(SAVED.glob("*.safetensors")), ids=lambda path: path.stem)
def test_models_saved_by_earlier_releases_predict_as_they_did(path, backend, tmp_path):
    """Once released, these files are never made again."""
    with np.load(path.with_suffix(".npz")) as expected, gcfagg_ext.backend(backend):
        model, views = load_model(path), [expected["view0"], expected["view1"]]
        np.testing.assert_allclose(model.transform(views), expected["embedding"], atol=1e-5)
        np.testing.assert_allclose(model.predict_proba(views), expected["probabilities"], atol=1e-4)
        model.save(tmp_path / "again")
        again = load_model(tmp_path / "again")
        np.testing.assert_array_equal(again.predict_proba(views), model.predict_proba(views))
        np.testing.assert_equal(again.history_, model.history_)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:100],
        lambda data: data[:-1],
        lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
        lambda data: data.replace(b"view1", b"view2"),
        lambda data: pickle.dumps({"weights": [1, 2, 3]}),
    ],
    ids=["empty", "cut header", "cut tensors", "flipped bit", "changed metadata", "pickle"],
)
def test_a_damaged_file_is_refused(model_path, damage):
    model_path.write_bytes(damage(model_path.read_bytes()))
    with pytest.raises(ValueError, match=r"model\.safetensors is damaged"):
        GCFAgg.load(model_path)


def test_other_files_are_refused_for_what_they_are(model_path):
    tensors, document = MODEL.read(model_path)
    for file_format, changes, message in (
        (FileFormat("model", [*MODEL.migrations, None]), {}, "from a newer gcfagg"),
        (CHECKPOINT, {}, "not a gcfagg model, but a gcfagg checkpoint"),
        (MODEL, {"estimator": "Future"}, "does not know.*Future"),
    ):
        file_format.write(model_path, tensors, document | changes)
        with pytest.raises(ValueError, match=message):
            GCFAgg.load(model_path)
    safetensors.torch.save_file({"weight": torch.zeros(1)}, model_path)
    with pytest.raises(ValueError, match="some other safetensors file"):
        GCFAgg.load(model_path)
    with pytest.raises(FileNotFoundError):
        GCFAgg.load(model_path.with_name("absent"))
