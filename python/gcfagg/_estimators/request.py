"""Turns an estimator's options and the arguments of `fit` into a validated `Job` and its checkpoint."""

import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from .._data import Views
from .._engine import distributed
from .._engine.checkpoint import Snapshot, UnfitCheckpointError, read_snapshot
from .._engine.history import History
from .._engine.identity import agreed_identity, differences
from .._engine.memory import DEFAULT_BUDGET
from .._engine.options import real_number, whole_number
from .._engine.own import OwnLosses
from .._engine.presets import preset
from .._engine.run import Run
from .._engine.settings import Settings
from .._prepare import chosen_scalings
from .encoders import modules_by_view
from .fitting import Job, Saving, check
from .format1 import format1_steps
from .one_pass import check_embedding_file
from .parameters import Counts, by_view, cluster_candidates, draw_seed
from .sampling import fitted_rows, sample_of

_ASSIGNMENT_WIDTH = 10  # fixed, so that one network serves every number of clusters
_LARGEST_LIGHT_BATCH = 1024


def plan(
    estimator: Any,
    data: Views,
    device: torch.device,
    checkpoint: Path | None,
    resume: bool,
    seconds: float,
    embedding_file: Path | None = None,
) -> tuple[Job, Saving | None]:
    run = _new_run(estimator, device)
    start = None
    if checkpoint is not None:
        start = distributed.from_writer(lambda: read_snapshot(checkpoint, resume=resume), run.group)
    settings, stored = preset(estimator._method, estimator.preset, len(data)), None
    if start:
        stored = Settings(method=start.identity["estimator"], **start.settings)
        if estimator.random_state is None:
            run = replace(run, seed=start.identity["random_state"])
        if settings.scaling == "auto" and len(stored.scaling) == data.n_views:
            settings = replace(settings, scaling=stored.scaling)  # "auto" may differ between releases
        if start.inherited and estimator.preset == "default" and stored.method == settings.method:
            settings = stored = format1_steps(stored, len(data))
    candidates = cluster_candidates(estimator.n_clusters, len(data))
    settings = _with_options(settings, estimator, data, candidates)
    encoders = modules_by_view(estimator.encoders, data.view_names)
    rows = fitted_rows(data, settings.sample_size and max(settings.sample_size, *candidates), run.seed)
    sample = sample_of(data, rows)
    job = Job(
        data=sample,
        all_data=data,
        rows=rows,
        settings=replace(settings, scaling=chosen_scalings(sample, settings.scaling)),
        counts=Counts(candidates, isinstance(estimator.n_clusters, str)),
        encoders=encoders,
        losses=OwnLosses.of(estimator.loss, estimator.extra_losses),
        run=run if _shares_steps(settings, encoders) else _alone(run),
        embedding_file=embedding_file,
    )
    if embedding_file is not None:
        distributed.from_writer(lambda: check_embedding_file(embedding_file, data, checkpoint), run.group)
    check(job)
    if checkpoint is None and run.group is None:
        return job, None
    own = {
        "encoders": job.shapes if any(job.shapes) else None,
        "own_losses": list(job.losses.named()) or None,
    }
    identity = agreed_identity(sample, job.settings, run, n_clusters=candidates, **own)
    if checkpoint is None:
        return job, None
    if start is None or stored is None:
        start = Snapshot(identity, job.settings.as_dict(), False, 0, asdict(History()), {})
    elif changes := differences(start.identity | stored.as_dict(), identity | job.settings.as_dict()):
        raise UnfitCheckpointError(
            f"Cannot resume from {checkpoint}: {changes}. Go back to the earlier data and settings, "
            "or remove the checkpoint to start again."
        )
    return job, Saving(checkpoint, real_number("checkpoint_seconds", seconds), start)


def _shares_steps(settings: Settings, encoders: list[Any]) -> bool:
    """Whether ranks divide each batch. A small step ends sooner than they could exchange its rows."""
    is_light = settings.sample_size is not None and (settings.batch_size or math.inf) <= _LARGEST_LIGHT_BATCH
    return not is_light or any(own is not None for own in encoders)


def _alone(run: Run) -> Run:
    return replace(run, group=None, verbose=run.verbose and run.rank == 0)


def _new_run(estimator: Any, device: torch.device) -> Run:
    group = distributed.default_group()
    if group is None and distributed.launched_processes() > 1:
        raise ValueError(
            "This is one of several processes, but they have not joined, so each would train its own "
            "copy. Call torch.distributed.init_process_group before fit, or unset WORLD_SIZE."
        )
    budget = DEFAULT_BUDGET if estimator.memory_budget is None else estimator.memory_budget
    return Run(
        seed=distributed.from_writer(lambda: draw_seed(estimator.random_state), group),
        device=device,
        group=group,
        team=group,
        memory_budget=whole_number("memory_budget", budget, least=0),
        verbose=bool(estimator.verbose),
    )


def _by_position(overrides: Any, data: Views) -> Any:
    """The option `settings`, with each dict by view name converted to a list in the views' order."""
    if not isinstance(overrides, Mapping):
        return overrides
    usual = {"scaling": "auto", "view_weights": None}
    return {
        name: by_view(name, value, data.view_names, usual[name]) if name in usual else value
        for name, value in overrides.items()
    }


def _with_options(base: Settings, estimator: Any, data: Views, candidates: list[int]) -> Settings:
    """Apply to the preset the estimator's options, then its `settings`, and then the derived fields."""
    options: dict[str, Any] = {}
    if not base.imputes:
        options = {"loss": "sgcl" if callable(estimator.loss) else estimator.loss, "form": estimator.form}
    elif not (estimator.loss is None or callable(estimator.loss)):
        raise ValueError(f"loss must be None or a callable, not {estimator.loss!r}.")
    if estimator.batch_size != "auto":
        options["batch_size"] = estimator.batch_size
    if isinstance(names := by_view("scaling", estimator.scaling, data.view_names, "auto"), list | tuple):
        usual = [base.scaling] * len(names) if isinstance(base.scaling, str) else [*base.scaling, *names]
        options["scaling"] = [usual[v] if name == "auto" else name for v, name in enumerate(names)]
    elif names != "auto":
        options["scaling"] = names
    if estimator.view_weights is not None:
        options["view_weights"] = by_view("view_weights", estimator.view_weights, data.view_names)
    settings = replace(base, **options).overridden(_by_position(estimator.settings, data))
    weights = settings.view_weights
    if not isinstance(weights, str) and len(weights) != data.n_views:
        raise ValueError(f"view_weights needs a number for each of the {data.n_views} views, not {weights}.")
    if settings.imputes and candidates == [1]:
        raise ValueError(f"{settings.method} contrasts clusters, so n_clusters must be at least 2.")
    if settings.imputes and settings.clustering != "assignments" and settings.assignment_width is None:
        settings.assignment_width = _ASSIGNMENT_WIDTH
    return replace(settings, sample_size=_sample_size(settings, estimator))


def _sample_size(settings: Settings, estimator: Any) -> int | None:
    """The size of the subsample to fit on, or None if the options need all rows.

    For example, an epoch passes over all rows, and a user's loss may index them.
    """
    needs_all_rows = {
        "epochs": settings.epochs or settings.pretrain_epochs or settings.scout_epochs,
        "your own losses": callable(estimator.loss) or estimator.extra_losses,
        "batch_size=None": settings.batch_size is None,
        f"clustering={settings.clustering!r}": settings.clustering != "graph",
    }
    reason = next((name for name, applies in needs_all_rows.items() if applies), None)
    if reason and (estimator.settings or {}).get("sample_size"):
        raise ValueError(f"A fit with {reason} takes all rows, so leave out sample_size.")
    if reason or settings.sample_size is None:
        return None
    return max(settings.sample_size, settings.batch_size or 0)
