"""`gcfagg fit`: read, train, write."""

import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gcfagg_ext

from .. import _estimators
from .._data import Views
from .._engine.distributed import (
    default_group,
    from_writer,
    is_writer,
    launched_group,
    lost_rank_as_connection_error,
)
from .._io import load
from . import folder, messages, results
from .arguments import ESTIMATORS, MODEL_OPTIONS
from .reading import input_paths, reading_options
from .summary import summarise


def run(options: Namespace) -> None:
    data = load(options.data, allow_nan="fill_nan" in options, **reading_options(options))
    cluster(data, ", ".join(Path(path).absolute().name for path in options.data), options)


def cluster(data: Views, title: str, options: Namespace) -> None:
    """Train on every process that torchrun started, if it did, and leave the rest to the first."""
    out = options.out
    with gcfagg_ext.backend(options.backend), launched_group(options.device):
        say = messages.printer(quiet=options.quiet or not is_writer())
        name, reason = choose_estimator(data, options.method)
        model = _build_estimator(name, options)
        if out:
            _prepare_folder(options)
        say(*messages.data_lines(data, title), reason)
        with _pointing_to_resume(out):
            seconds = _train(model, data, options, say)
            if not is_writer():
                return
            summary = summarise(model, data, options, seconds)
            say(*messages.outcome_lines(summary))
            if out:
                results.save(model, data, summary, out)
                if not options.no_report:
                    results.save_report(model, data, summary, title, out)
                (out / folder.CHECKPOINT).unlink(missing_ok=True)
                say(f"Wrote {out}: {', '.join(file for file in folder.RESULTS if (out / file).exists())}")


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


def _prepare_folder(options: Namespace) -> None:
    def prepare() -> None:
        inputs = input_paths(options)
        folder.prepare_run(options.out, inputs, overwrite=options.overwrite, resume=options.resume)

    with lost_rank_as_connection_error():
        from_writer(prepare, default_group())


def _train(model: Any, data: Views, options: Namespace, say: Callable[..., None]) -> float:
    checkpoint = options.out / folder.CHECKPOINT if options.out else None
    if checkpoint and options.resume:
        say(f"Resuming from {checkpoint}." if checkpoint.exists() else "No checkpoint yet: starting afresh.")
    started = time.perf_counter()
    model.fit(
        data, checkpoint=checkpoint, resume=options.resume, checkpoint_seconds=options.checkpoint_seconds
    )
    return time.perf_counter() - started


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
