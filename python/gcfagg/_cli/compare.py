"""`gcfagg compare`."""

from argparse import Namespace
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

import gcfagg_ext

from .._compare import compare
from .._compare.comparison import RUNS
from .._compare.tables import FORMATS, summarise
from .._data import DataError, Views
from .._io import load
from .arguments import MODEL_OPTIONS
from .messages import printer
from .reading import reading_options
from .rehearsal import rehearse_writing


def run(options: Namespace) -> None:
    data_sets, say = _data_sets(options), printer(quiet=options.quiet)
    for name, data in data_sets.items():
        say(f"Read {name}: {len(data):,} samples, {data.n_views} view(s).", *data.notes)
    _rehearse(options.out, data_sets)
    with gcfagg_ext.backend(options.backend):
        compare(
            data_sets,
            options.methods and [name for text in options.methods for name in text.split(",") if name],
            seeds=options.seeds,
            missing_rates=options.missing_rates,
            n_clusters=options.n_clusters,
            out=options.out,
            verbose=not options.quiet,
            device=options.device,
            settings=dict(options.settings) or None,
            **{name: getattr(options, name) for name in MODEL_OPTIONS if name in options},
        )
    say("", (options.out / "comparison.md").read_text("utf-8"), f"Wrote {options.out}: {', '.join(FORMATS)}")


def _rehearse(out: Path, names: Iterable[str]) -> None:
    """Check that the results can be written: write tables of dummy scores, and open runs.jsonl to append."""
    run = dict.fromkeys(("missing_rate", "ACC", "NMI", "PUR", "ARI", "seconds"), 0.0)
    lines = summarise(run | {"data": name, "method": "gcfagg"} for name in names)
    new_folders = [folder for folder in (out, *out.parents) if not folder.exists()]
    out.mkdir(parents=True, exist_ok=True)
    try:
        texts = {out / file: render(lines) for file, render in FORMATS.items()}
        rehearse_writing(
            {path: partial(Path.write_text, data=text, encoding="utf-8") for path, text in texts.items()}
        )
        if (out / RUNS).exists():
            (out / RUNS).open("a").close()
    finally:
        with suppress(OSError):  # a comparison that refuses its options leaves no folder behind
            for folder in new_folders:
                folder.rmdir()


def _data_sets(options: Namespace) -> dict[str, Views]:
    """Load each path as a data set. If none has several views, load them as the views of one data set."""
    paths, given = options.data, reading_options(options)
    names = [Path(path).absolute().stem for path in paths]
    found, failures = dict[str, Views](), []
    for name, path in zip(names if len(set(names)) == len(names) else paths, paths, strict=True):
        try:
            found[name] = load(path, allow_nan=True, **given)
        except DataError as error:
            failures.append(error if len(paths) == 1 else DataError(f"{path}: {error}"))
    if len(paths) > 1 and all(data.n_views == 1 for data in found.values()):
        return {"+".join(names): load(paths, allow_nan=True, **given)}
    if failures:
        raise failures[0]
    return found
