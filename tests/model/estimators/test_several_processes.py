import os
import re
import signal
import socket
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

from gcfagg._training.adam import Adam
from gcfagg._training.distributed import default_group, from_every_rank, launched_group

LOST_RANK = 7
# Dropout and masking draw different numbers on each rank.
NO_NOISE = {"dropout": 0, "input_noise": 0, "steps": 3, "pretrain_epochs": 1}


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
    update = Adam.step

    def act_and_update(optimizer):
        action(optimizer)
        update(optimizer)

    return mock.patch.object(Adam, "step", act_and_update)


def gradients_and_losses(model, views):
    gradients = []

    def record(optimizer):
        used = [each.grad.flatten() for each in optimizer.parameters if each.grad is not None]
        gradients.append(torch.cat(used).numpy())

    with before_each_update(record):
        model.fit(views)
    return gradients, model.history_["loss"]


def compare_with_one_process(rank, models, views, expected, folder):
    for model, one_process in zip(models, expected, strict=True):
        torch.testing.assert_close(gradients_and_losses(model, views), one_process, rtol=1e-4, atol=2e-6)
    model.save(folder / f"written-by-{rank}")


@pytest.mark.parametrize("ranks", [2, 3])
def test_unequal_shares_give_one_processs_loss_and_gradients(small, views, tmp_path, run_ranks, ranks):
    options = {"preset": "paper", "batch_size": 47, "settings": NO_NOISE}
    models = [
        small(**options),
        small(**options, memory_budget=0),
        small(**options, loss="standard_with_s"),
        small(batch_size=47, settings=NO_NOISE),
    ]
    expected = [gradients_and_losses(model, views) for model in models]
    assert run_ranks(ranks, compare_with_one_process, models, views, expected, tmp_path) == [0] * ranks
    assert [path.name for path in tmp_path.iterdir()] == ["written-by-0"]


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
    arguments = small(batch_size=47, random_state=None), views, tmp_path
    assert run_ranks(3, fit_until_rank_1_dies, *arguments) == [LOST_RANK, -signal.SIGKILL, LOST_RANK]
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint-0"]
    assert run_ranks(3, resume_and_compare, *arguments) == [0, 0, 0]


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
    monkeypatch.setattr(type(model), "_trains_in_parallel", False)
    with pytest.raises(ValueError, match="cannot train in several processes"):
        model.fit(views)
