import errno
import os
import shutil
import signal
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

from gcfagg import DSIMVC, Views
from gcfagg._engine.steppers import stepper
from gcfagg._estimators import load_model
from gcfagg._store.files import CHECKPOINT

SAVED = Path(__file__).parent / "saved"


@pytest.fixture
def checkpoint(tmp_path):
    return tmp_path / "checkpoint.safetensors"


@pytest.fixture
def make(small):
    """Four steps of pretraining and twelve of training, with dropout and several batches an epoch."""
    return lambda **options: small(batch_size=40, settings={"pretrain_epochs": 2}, **options)


def saved_step(checkpoint):
    return CHECKPOINT.read(checkpoint)[1]["step"]


def before_update(step, action):
    """Run `action` once the loop has asked for that step. Steps are then taken one at a time."""
    steps = iter(range(1, 10**6))

    def watched_stepper(each):
        take = stepper(each)

        def act_and_take(most):
            if next(steps) == step:
                action()
            return take(1)

        return act_and_take

    return mock.patch("gcfagg._engine.loop.stepper", watched_stepper)


def assert_same_run(resumed, unbroken):
    np.testing.assert_array_equal(resumed.embedding_, unbroken.embedding_)
    np.testing.assert_array_equal(resumed.labels_, unbroken.labels_)
    np.testing.assert_equal(resumed.history_, unbroken.history_)


@pytest.mark.parametrize("step", [3, 4, 9, 16])
def test_ctrl_c_saves_the_step_and_resumes_bit_for_bit(make, views, checkpoint, step, ordinary_ctrl_c):
    with before_update(step, lambda: signal.raise_signal(signal.SIGINT)), pytest.raises(KeyboardInterrupt):
        make(random_state=None).fit(views, checkpoint=checkpoint)
    assert saved_step(checkpoint) == step
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    with before_update(16 - step + 1, lambda: pytest.fail("finished steps were run again")):
        resumed = make(random_state=None).fit(views, checkpoint=checkpoint, resume=True)
    assert_same_run(resumed, make(random_state=resumed.seed_).fit(views))


@pytest.fixture
def ordinary_ctrl_c():
    """A test run started in the background inherits an ignored SIGINT."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


def fit_until_killed(model, views, checkpoint, threads):
    torch.set_num_threads(threads)
    with before_update(8, lambda: os.kill(os.getpid(), signal.SIGKILL)):
        model.fit(views, checkpoint=checkpoint, checkpoint_seconds=0)


def test_a_killed_run_resumes_bit_for_bit(make, views, checkpoint, start_process):
    process = start_process(fit_until_killed, make(), views, checkpoint, torch.get_num_threads())
    process.join()
    assert (process.exitcode, saved_step(checkpoint)) == (-signal.SIGKILL, 7)
    assert_same_run(make().fit(views, checkpoint=checkpoint, resume=True), make().fit(views))


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.checkpoint")), ids=lambda path: path.stem)
def test_checkpoints_of_earlier_releases_resume(path, checkpoint):
    """Each stopped midway through a fit to the views beside it. Once released, none is made again."""
    shutil.copy(path, checkpoint)
    stored = CHECKPOINT.read(checkpoint)[1]
    model = load_model(path.with_suffix(".safetensors"), device="cpu")
    with np.load(path.with_suffix(".npz")) as data:
        model.fit([data["view0"], data["view1"]], checkpoint=checkpoint, resume=True)
    earlier = [entry["loss"] for entry in stored["history"]["entries"]]
    assert model.history_["loss"][: len(earlier)] == earlier != []
    assert saved_step(checkpoint) == model.history_["step"][-1] > stored["step"]


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.checkpoint")), ids=lambda path: path.stem)
def test_an_earlier_checkpoint_gives_its_state_and_settings_to_the_new_run(path, checkpoint):
    shutil.copy(path, checkpoint)
    arrays, stored = CHECKPOINT.read(path)
    model = load_model(path.with_suffix(".safetensors"), device="cpu")
    with np.load(path.with_suffix(".npz")) as data:
        views = [data["view0"], data["view1"]]

    def save_and_stop(phases, run, diagnose, checkpoints):
        checkpoints.write(*checkpoints.start)
        raise ZeroDivisionError

    with mock.patch("gcfagg._estimators.fitting.train", save_and_stop), pytest.raises(ZeroDivisionError):
        model.fit(views, checkpoint=checkpoint, resume=True)
    again = CHECKPOINT.read(checkpoint)[0]
    assert any("first_moment" in name for name in arrays)
    for name, array in arrays.items():
        assert "updates/decoder" in name or np.array_equal(again[name], array), name

    model.fit(views, checkpoint=checkpoint, resume=True)  # now from format 2
    assert {name: model.settings_[name] for name in stored["settings"]} == stored["settings"]
    with pytest.raises(ValueError, match="neighbours changed"):
        model.set_params(settings=model.settings | {"neighbours": 3}).fit(
            views, checkpoint=checkpoint, resume=True
        )


@pytest.mark.parametrize("name", ["gcfagg-default-format1", "dsimvcplusplus-default-format1"])
def test_the_network_of_a_format_1_checkpoint_gets_the_inputs_that_it_was_trained_on(name, checkpoint):
    """The file holds the first complete rows as that release prepared them."""
    shutil.copy(SAVED / f"{name}.checkpoint", checkpoint)
    with np.load(SAVED / f"{name}.npz") as file, np.load(SAVED / "inputs-of-checkpoints.npz") as released:
        data, expected = Views([file["view0"], file["view1"]]), released[name]
    model = load_model(SAVED / f"{name}.safetensors", device="cpu").fit(
        data, checkpoint=checkpoint, resume=True
    )
    rows = model._model.inputs(data)[np.flatnonzero(data.present.all(axis=1))[:8]]
    np.testing.assert_allclose(torch.cat(rows.encoded, dim=1), expected, atol=1e-4)


def test_a_full_disk_leaves_the_last_good_checkpoint(make, views, checkpoint, monkeypatch):
    def write_half(path, contents):
        with path.open("wb") as file:
            file.write(contents[: len(contents) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with (
        before_update(7, lambda: monkeypatch.setattr(Path, "write_bytes", write_half)),
        pytest.raises(OSError, match=r"No space left.*checkpoint\.safetensors"),
    ):
        make().fit(views, checkpoint=checkpoint, checkpoint_seconds=0)
    monkeypatch.undo()
    assert (list(checkpoint.parent.iterdir()), saved_step(checkpoint)) == ([checkpoint], 6)
    assert_same_run(make().fit(views, checkpoint=checkpoint, resume=True), make().fit(views))


def test_a_diverged_step_is_not_saved(small, views, checkpoint):
    with pytest.raises(FloatingPointError, match="step 2"):
        small(settings={"learning_rate": 1e20}).fit(views, checkpoint=checkpoint, checkpoint_seconds=0)
    assert saved_step(checkpoint) == 1


def test_resuming_refuses_changed_data_or_settings(small, views, checkpoint):
    small().fit(views, checkpoint=checkpoint, resume=True)  # with no file yet, this starts afresh
    saved = checkpoint.read_bytes()
    for model, message in (
        (small(4), r"n_clusters changed from \[3\] to \[4\]"),
        (small(random_state=1), "random_state changed from 0 to 1"),
        (small(settings={"temperature": 3}), "temperature changed"),
    ):
        with pytest.raises(ValueError, match=message):
            model.fit(views, checkpoint=checkpoint, resume=True)
    with pytest.raises(FileExistsError, match="resume=True"):
        small().fit(views, checkpoint=checkpoint)
    views[1][89, 3] += 1e-9
    with pytest.raises(ValueError, match="the data is not the same"):
        small().fit(views, checkpoint=checkpoint, resume=True)
    assert checkpoint.read_bytes() == saved


def test_a_useless_checkpoint_path_is_found_before_training(small, views, tmp_path):
    with before_update(1, lambda: pytest.fail("training began")):
        with pytest.raises(OSError, match="Cannot write the checkpoint"):
            small().fit(views, checkpoint=tmp_path / "absent" / "checkpoint")
        with pytest.raises(ValueError, match="needs checkpoint="):
            small().fit(views, resume=True)


def test_an_earlier_checkpoint_keeps_the_view_weights_that_it_was_trained_with(checkpoint):
    """The last view has groups of its own, which a new fit would not mute."""
    shutil.copy(SAVED / "muted-view/format1.checkpoint", checkpoint)
    with np.load(SAVED / "muted-view/format1.npz") as data:
        model = DSIMVC(3).fit([data[f"view{v}"] for v in range(3)], checkpoint=checkpoint, resume=True)
        assert data["weights"][2] < 0.5
        np.testing.assert_allclose(model.view_weights_, data["weights"], atol=1e-4)
        np.testing.assert_allclose(
            model.consensus([data[f"view{v}"] for v in range(3)]), data["consensus"], atol=1e-4
        )
