import os
import re
import signal
import socket
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from sklearn.base import clone

from gcfagg import DSIMVC, DSIMVCPlusPlus, datasets
from gcfagg._engine.adam import Adam
from gcfagg._engine.devices import resolve_device
from gcfagg._engine.distributed import (
    default_group,
    from_every_rank,
    launched_group,
    lost_rank_as_connection_error,
    rank_device,
)
from gcfagg._engine.inputs import Inputs
from gcfagg._estimators import one_pass
from gcfagg._estimators.model import Model
from gcfagg._graph import neighbours

LOST_RANK = 7
# Dropout draws different numbers on each rank.
NO_DROPOUT = {"dropout": 0, "steps": 3, "pretrain_epochs": 1}


def as_if_launched(rank, ranks, port):
    """Set the variables that torchrun does, for loopback."""
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(ranks))
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), GLOO_SOCKET_IFNAME="lo")
    torch.set_num_threads(1)


def as_rank(rank, ranks, port, work, *arguments):
    as_if_launched(rank, ranks, port)
    try:
        with launched_group("cpu"):
            work(rank, *arguments)
    except ConnectionError:
        raise SystemExit(LOST_RANK) from None


@pytest.fixture
def run_ranks(start_process):
    def run(ranks, *arguments, main=as_rank):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        processes = [start_process(main, rank, ranks, port, *arguments) for rank in range(ranks)]
        for process in processes:
            process.join(timeout=100)  # less than the group's timeout, so a lost rank is noticed without it
        return [process.exitcode for process in processes]

    return run


def before_each_update(action):
    update = Adam.update

    def act_and_update(optimizer, rate):
        action(optimizer)
        update(optimizer, rate)

    return mock.patch.object(Adam, "update", act_and_update)


def gradients_and_losses(model, views):
    gradients = []

    def record(optimizer):
        gradients.append(optimizer.gradient.clone())

    with before_each_update(record), mock.patch("gcfagg._engine.native.covers", return_value=False):
        model.fit(views)
    return gradients, model.history_["loss"]


def compare_with_one_process(rank, models, views, expected, folder):
    for model, one_process in zip(models, expected, strict=True):
        gradients, losses = gradients_and_losses(model, views)
        torch.testing.assert_close((gradients, losses), one_process, rtol=1e-4, atol=2e-6)
        for found, wanted in zip(gradients, one_process[0], strict=True):  # g's are near that tolerance
            assert (found - wanted).norm() <= 0.1 * wanted.norm()
    model.save(folder / f"written-by-{rank}")


@pytest.mark.parametrize("ranks", [2, 3])
def test_unequal_shares_give_one_processs_loss_and_gradients(small, views, tmp_path, run_ranks, ranks):
    options = {"preset": "paper", "batch_size": 47, "settings": NO_DROPOUT}
    models = [
        small(**options),
        small(**options, memory_budget=0),
        small(**options, loss="standard_with_s"),
        small(batch_size=47, settings=NO_DROPOUT),
        small(batch_size=47, settings=NO_DROPOUT, encoders=[torch.nn.Linear(6, 5), None]),
    ]
    expected = [gradients_and_losses(model, views) for model in models]
    assert run_ranks(ranks, compare_with_one_process, models, views, expected, tmp_path) == [0] * ranks
    assert [path.name for path in tmp_path.iterdir()] == ["written-by-0"]


def test_missing_views_give_one_processs_loss_and_gradients(views, tmp_path, run_ranks):
    """The gradients of g are among them, which pass through a trial step on all ranks' rows."""
    holed = datasets.apply_mask(views, datasets.make_mask(90, 2, 0.4, random_state=0))
    settings = {"hidden_widths": [16], "latent_width": 8, "steps": 3, "weight_every": 2, "trial_step": 0.5}
    settings |= {"weight_source": "learned", "sample_size": None}
    options = {"batch_size": 29, "settings": settings, "random_state": 0, "device": "cpu"}
    models = [DSIMVCPlusPlus(3, **options), DSIMVC(3, **options)]
    expected = [gradients_and_losses(model, holed) for model in models]
    assert all(len(gradients) == 5 and gradients[0].any() for gradients, _ in expected)
    assert run_ranks(2, compare_with_one_process, models, holed, expected, tmp_path) == [0, 0]


def fit_until_rank_1_dies(rank, model, views, folder):
    steps = iter(range(100))
    with before_each_update(lambda _: os.kill(os.getpid(), 9) if rank == 1 and next(steps) == 5 else None):
        model.fit(views, checkpoint=folder / f"checkpoint-{rank}", checkpoint_seconds=0)


def resume_and_compare(rank, model, views, folder):
    resumed = model.fit_transform(views, checkpoint=folder / f"checkpoint-{rank}", resume=True)
    np.testing.assert_array_equal(resumed, model.set_params(random_state=model.seed_).fit_transform(views))
    assert all(np.array_equal(resumed, other) for other in from_every_rank(resumed, default_group()))
    with pytest.raises(FileExistsError):
        model.fit(views, checkpoint=folder / f"checkpoint-{rank}")
    with pytest.raises(ValueError, match="on rank 2 the data is not the same"):
        model.fit([views[0] + (rank == 2), views[1]])


def test_a_killed_rank_stops_the_others_and_the_run_resumes(small, views, tmp_path, run_ranks):
    arguments = small(batch_size=47, random_state=None, settings={"sample_size": None}), views, tmp_path
    assert run_ranks(3, fit_until_rank_1_dies, *arguments) == [LOST_RANK, -signal.SIGKILL, LOST_RANK]
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint-0"]
    assert run_ranks(3, resume_and_compare, *arguments) == [0, 0, 0]


def sharing_small_data():
    """So that a few hundred rows are searched and passed over in shares."""
    one_pass._PART_ROWS, neighbours.EXACT_SAMPLES = 100, 100


def fit_a_share(rank, model, views, folder):
    sharing_small_data()
    with (
        mock.patch("gcfagg._engine.distributed.default_group", return_value=None),
        mock.patch.dict(os.environ, WORLD_SIZE="1"),
    ):
        alone = clone(model).fit(views)
    with mock.patch.object(Inputs, "blocks", autospec=True, side_effect=Inputs.blocks) as blocks:
        model.fit(views, checkpoint=folder / "checkpoint", resume=True)
    embedded = [rows for (inputs, _, rows), _ in blocks.call_args_list if len(inputs) == len(views[0])]
    assert [rows.start for rows in embedded] == list(range(100 * rank, 450, 200))
    assert "embedding_" not in vars(model)
    for name in ("labels_", "confidence_", "embedding_"):
        np.testing.assert_array_equal(getattr(model, name), getattr(alone, name))
    model.fit(views, embedding_file=folder / f"{rank}.npy")
    np.testing.assert_array_equal(model.embedding_, alone.embedding_)

    def embed(model, rows, embed=Model.embed):
        return embed(model, rows) * (torch.nan if rank == 1 and model.clusters else 1)

    with mock.patch.object(Model, "embed", embed), pytest.raises(FloatingPointError, match="row 100 "):
        model.fit(views)


def die_in_the_pass(rank, model, views, folder):
    sharing_small_data()
    if rank == 1:
        one_pass.assigned = lambda *_, **__: os.kill(os.getpid(), 9)
    model.fit(views, checkpoint=folder / "checkpoint", embedding_file=folder / "embedding.npy")


def test_ranks_share_the_rows_of_large_data_and_resume_after_one_is_killed(small, tmp_path, run_ranks):
    views = datasets.make_views(450, random_state=0)[0]
    arguments = small(settings={"sample_size": 150}), views, tmp_path
    assert run_ranks(2, die_in_the_pass, *arguments) == [LOST_RANK, -signal.SIGKILL]
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint"]
    assert run_ranks(2, fit_a_share, *arguments) == [0, 0]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0.npy", "checkpoint"]


def as_script(rank, ranks, port, script, folder):
    as_if_launched(rank, ranks, port)
    names = {}
    exec(script, names)
    torch.save([names["loss"].detach(), names["network"].state_dict()], folder / str(rank))


def test_the_manuals_loop_keeps_the_ranks_equal(tmp_path, run_ranks):
    page = (Path(__file__).parents[3] / "docs" / "scaling.md").read_text(encoding="utf-8")
    (script,) = re.findall(r"^```py\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    assert run_ranks(2, script, tmp_path, main=as_script) == [0, 0]
    torch.testing.assert_close(torch.load(tmp_path / "0"), torch.load(tmp_path / "1"))


def test_ranks_never_train_a_copy_each(small, views, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    model = small()
    with pytest.raises(ValueError, match="init_process_group"):
        model.fit(views)


@pytest.mark.parametrize(
    ("name", "local_ranks", "expected"),
    [("auto", 2, "cuda:1"), ("cuda", 2, "cuda:1"), ("cuda:3", 1, "cuda:3"), ("cuda:3", 2, None)],
)
def test_a_launched_process_joins_on_the_gpu_that_it_trains_on(monkeypatch, name, local_ranks, expected):
    current = [0]
    fakes = {"is_available": lambda: True, "device_count": lambda: 4, "current_device": lambda: current[-1]}
    for function, fake in (fakes | {"set_device": lambda device: current.append(device.index)}).items():
        monkeypatch.setattr(torch.cuda, function, fake)
    variables = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": str(local_ranks), "LOCAL_RANK": str(local_ranks - 1)}
    monkeypatch.setattr(os, "environ", variables)
    joins = []
    monkeypatch.setattr(
        torch.distributed,
        "init_process_group",
        lambda backend, timeout: joins.append((backend, dict(variables))),
    )
    monkeypatch.setattr(torch.distributed, "destroy_process_group", lambda: None)
    if expected is None:
        with pytest.raises(ValueError, match="CUDA_VISIBLE_DEVICES"):
            rank_device(name)
        return
    with launched_group(name):
        assert str(resolve_device(name)) == f"cuda:{current[-1]}" == expected
    assert [(backend, seen["TORCH_NCCL_BLOCKING_WAIT"]) for backend, seen in joins] == [("nccl", "1")]


def test_a_timeout_of_nccl_is_a_connection_error():
    with pytest.raises(ConnectionError, match="timed out"), lost_rank_as_connection_error():
        raise torch.distributed.DistBackendError("Work timed out in blocking wait")
