"""`gcfagg fit`: read, train, write."""

import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import gcfagg_ext

from .. import _estimators
from .._data import Views
from .._engine.checkpoint import UnfitCheckpointError
from .._engine.distributed import (
    default_group,
    from_writer,
    is_writer,
    launched_group,
    lost_rank_as_connection_error,
    reading_together,
)
from . import annotation, folder, messages, results
from .arguments import ESTIMATORS, MODEL_OPTIONS
from .outcome import LARGE, Outcome
from .reading import input_paths, read_for_fit, title_of
from .summary import summarise


def run(options: Namespace) -> None:
    with launched_group(options.device):
        with reading_together():
            data = read_for_fit(options)
        cluster(data, title_of(options.data), options)


def cluster(data: Views, title: str, options: Namespace) -> None:
    """Train and write the results. Under torchrun, all ranks train, and only the first writes."""
    with gcfagg_ext.backend(options.backend), launched_group(options.device), ExitStack() as claims:
        say = messages.printer(quiet=options.quiet or not is_writer())
        name, reason = choose_estimator(data, options.method)
        model = _build_estimator(name, options)
        with lost_rank_as_connection_error():
            from_writer(lambda: prepare_files(data, options, claims), default_group())
            say(*messages.data_lines(data, title), reason)
            from_writer(lambda: _rehearse(model, data, title, options), default_group())
        with _pointing_to_resume(options.out), _embedding_file(data, options.out) as file:
            seconds = _train(model, data, file, options, say)
            if is_writer():
                _conclude(Outcome.of_fit(model, data, title, list(options.warned)), options, seconds, say)


def choose_estimator(data: Views, method: str) -> tuple[str, str]:
    n_incomplete = int((~data.present.all(axis=1)).sum())
    if method == "gcfagg" and n_incomplete:
        raise ValueError(
            f"{n_incomplete:,} samples lack a view, and GCFAgg needs them all: "
            "leave out --method, and DSIMVCPlusPlus will be used"
        )
    if method != "auto":
        return ESTIMATORS[method], f"Using {ESTIMATORS[method]}."
    if n_incomplete:
        return "DSIMVCPlusPlus", f"Using DSIMVCPlusPlus, since {n_incomplete:,} samples have a missing view."
    return "GCFAgg", "Using GCFAgg, since every sample has every view."


def _build_estimator(name: str, options: Namespace) -> Any:
    estimator = getattr(_estimators, name)
    given = {option: getattr(options, option) for option in MODEL_OPTIONS if option in options}
    return estimator(
        options.n_clusters,
        settings=dict(options.settings) or None,
        random_state=options.seed,
        device=options.device,
        verbose=not options.quiet,
        **given,
    )


def prepare_files(data: Views | None, options: Namespace, claims: ExitStack) -> None:
    inputs, out = input_paths(options), options.out
    if options.annotate and data is not None:
        annotation.check(options.annotate, data, options)
    if out:
        claims.enter_context(folder.claimed(out, folder.LABELS, inputs))
    if path := options.annotate:
        claims.enter_context(folder.claimed(path.parent, path.name, []))
        folder.prepare_files(path.parent, [path.name], inputs, overwrite=options.overwrite)
    if out:
        folder.prepare_run(out, inputs, overwrite=options.overwrite, resume=options.resume)


def _rehearse(model: Any, data: Views, title: str, options: Namespace) -> None:
    """Dry-run the output. Only if that succeeds, delete an earlier checkpoint that is not being resumed."""
    results.rehearse(model, data, title, options)
    if options.out and not options.resume:
        (options.out / folder.CHECKPOINT).unlink(missing_ok=True)


def _train(model: Any, data: Views, file: Path | None, options: Namespace, say: Callable[..., None]) -> float:
    checkpoint = options.out / folder.CHECKPOINT if options.out else None
    saving = {
        "checkpoint": checkpoint,
        "checkpoint_seconds": options.checkpoint_seconds,
        "embedding_file": file,
    }
    if checkpoint and options.resume:
        say(f"Resuming from {checkpoint}." if checkpoint.exists() else "No checkpoint yet: starting afresh.")
    started = time.perf_counter()
    try:
        model.fit(data, resume=options.resume, **saving)
    except UnfitCheckpointError as error:
        if not (checkpoint and options.overwrite):
            raise ValueError(f"{error} With --overwrite as well, the run starts again.") from error
        say("The checkpoint is damaged or belongs to another run: starting afresh.")
        with lost_rank_as_connection_error():
            from_writer(checkpoint.unlink, default_group())
        model.fit(data, **saving)
    return time.perf_counter() - started


def _conclude(outcome: Outcome, options: Namespace, seconds: float, say: Callable[..., None]) -> None:
    summary, out = summarise(outcome, options, seconds), options.out
    say(*messages.outcome_lines(outcome, summary))
    results.save(outcome, summary, options, say)
    if out:
        (out / folder.CHECKPOINT).unlink(missing_ok=True)


@contextmanager
def _embedding_file(data: Views, out: Path | None) -> Iterator[Path | None]:
    """Yield a temporary file that keeps a large embedding out of memory, or None if none is needed."""
    file = out / folder.UNFINISHED_EMBEDDING if out and len(data) > LARGE else None
    try:
        yield file
    finally:
        if file and is_writer():
            with suppress(OSError):  # it has been moved into place, or Windows still maps it
                file.unlink()


@contextmanager
def _pointing_to_resume(out: Path | None) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, OSError):
        if out and is_writer() and (out / folder.CHECKPOINT).exists():
            print(
                f"gcfagg: {out} holds a checkpoint; to continue, add --resume to the command", file=sys.stderr
            )
        raise
