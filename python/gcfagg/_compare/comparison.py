"""`compare`: every method on every data set, missing rate and seed."""

from __future__ import annotations

import json
import os
import sys
import uuid
import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import joblib

from .._data import Views
from .._data.errors import MissingExtraError, listing, option
from .._store.atomic import atomic_path
from .methods import METHODS, PEERS, applies, leiden_library
from .results import Results, Row
from .tables import FORMATS, summarise
from .trial import Trial

if TYPE_CHECKING:
    import pandas as pd

RUNS = "runs.jsonl"
_PROGRESS = "{data}, missing {missing_rate:g}, seed {seed}, {method}: ACC {ACC:.3f} in {seconds:.1f} s"


def compare(
    data: Views | Mapping[str, Views],
    methods: Sequence[str] | Mapping[str, Any] | None = None,
    *,
    seeds: int = 5,
    missing_rates: Sequence[float] = (0.0,),
    n_clusters: int | None = None,
    out: str | os.PathLike[str] | None = None,
    verbose: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Benchmark several clustering methods on labelled data, over several seeds.

    For one seed, all methods get the same order of rows and the same mask of missing views.

    Args:
        data: `Views` with labels, or a dict of several by name.
        methods: Names among gcfagg, dsimvc++, dsimvc, sgcl_without_s, standard_with_s, standard, attention_s,
            no_network, k-means, spectral and leiden; by default all. In a dict, a value is such a name or
            an estimator, which is cloned for each seed. GCFAgg is left out where views are missing.
        seeds: How many seeds to run, from 0.
        missing_rates: Shares of the samples to take views from, as `datasets.make_mask` does.
        n_clusters: The number of clusters for the named methods; by default the number of classes.
        out: A folder for every run's scores and for the table as CSV, Markdown and LaTeX. A run that it
            already holds, of the same data and options, is not repeated, unless the options hold objects
            such as your own modules.
        verbose: Print each run as it ends.
        options: Arguments for gcfagg's estimators among the named methods, such as `preset` or `device`.

    Returns:
        A row for each data set, rate and method, with the mean and standard deviation of ACC, NMI, PUR, ARI
        and seconds.

    Examples:
        >>> import gcfagg
        >>> views, classes = gcfagg.datasets.make_views(random_state=0)
        >>> table = gcfagg.compare(gcfagg.Views(views, labels=classes), ["k-means", "spectral"], seeds=2)
        >>> table["method"].tolist()
        ['k-means', 'spectral']
    """
    import pandas as pd

    data_sets = _labelled(data)
    chosen = _methods(methods)
    if seeds < 1:
        raise ValueError(f"{option('seeds')} must be at least 1, not {seeds}.")
    if not len(missing_rates) or not all(0 <= rate <= 1 for rate in missing_rates):
        raise ValueError(f"{option('missing_rates')} are shares from 0 to 1, not {listing(missing_rates)}.")
    if any(missing_rates) and (lone := [name for name, views in data_sets.items() if views.n_views == 1]):
        raise ValueError(f"{lone[0]} has a single view, so {option('missing_rates')} has none to take away.")
    folder = None if out is None else Path(out)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    results = Results(folder and folder / RUNS)
    runs: list[Row] = []
    for (name, views), rate in product(data_sets.items(), dict.fromkeys(map(float, missing_rates))):
        key = {"data": name, "missing_rate": rate}
        runs += _runs(views, key, chosen, seeds, n_clusters, options, results, verbose)
    if not runs:
        raise ValueError(f"Views are missing, and {listing(chosen)} cannot do without. Add dsimvc++.")
    lines = summarise(runs)
    if folder:
        for file, render in FORMATS.items():
            with atomic_path(folder / file) as temporary:
                temporary.write_text(render(lines), "utf-8")
    return pd.DataFrame(lines)


def _labelled(data: Any) -> dict[str, Views]:
    data_sets = (
        {str(name): each for name, each in data.items()} if isinstance(data, Mapping) else {"data": data}
    )
    for name, views in data_sets.items():
        if not isinstance(views, Views):
            raise ValueError("compare takes what load returns, Views(views, labels=...), or a dict of those.")
        if views.labels is None:
            raise ValueError(f"{name} has no labels to score against. Name them with {option('labels')}.")
    return data_sets


def _methods(methods: Sequence[str] | Mapping[str, Any] | None) -> dict[str, Any]:
    names = METHODS if methods is None else [methods] if isinstance(methods, str) else methods
    chosen = dict(names) if isinstance(names, Mapping) else {name: name for name in names}
    for name, method in chosen.items():
        if method not in METHODS and (isinstance(method, str) or name is method):
            raise ValueError(f"There is no method {method!r}. Choose among {listing(METHODS)}.")
    try:
        if "leiden" in chosen.values():
            leiden_library()
    except MissingExtraError as error:
        if methods is not None:
            raise
        warnings.warn(f"Leiden is left out. {error}", stacklevel=3)
        del chosen["leiden"]
    return chosen


def _runs(
    views: Views,
    key: Row,
    methods: dict[str, Any],
    seeds: int,
    n_clusters: int | None,
    options: dict[str, Any],
    results: Results,
    verbose: bool,
) -> Iterator[Row]:
    contents = joblib.hash((views.views, views.present, views.labels, views.batch), coerce_mmap=True)
    is_complete = views.is_complete and not round(key["missing_rate"] * len(views))
    kinds = options.get("scaling", "auto")
    for seed in range(seeds):
        trial = None
        for name, method in methods.items():
            if not applies(method, is_complete=is_complete):
                continue
            asked = kinds if method in list(PEERS) else sorted(options.items())
            setup = _setup_key(contents, n_clusters, method, asked)
            run = key | {"method": str(name), "seed": seed, "setup": setup}
            if not results.where(**run):
                trial = trial or Trial(views, seed, key["missing_rate"], kinds)
                results.add(run | trial.run(method, n_clusters, **options))
                if verbose:
                    print(_PROGRESS.format(**results.rows[-1]), file=sys.stderr, flush=True)
            yield results.where(**run)[0]


def _setup_key(contents: str, n_clusters: int | None, method: Any, options: Any) -> str:
    """The key by which a recorded run is recognised.

    Options that are not plain data, such as a module or a closure, can differ where their repr does not. Such
    a run gets a random key, so it is never taken for another.
    """
    parameters = {} if isinstance(method, str) else method.get_params()
    try:
        json.dumps([parameters, options])
    except (TypeError, ValueError):
        return uuid.uuid4().hex
    described = method if isinstance(method, str) else (type(method), parameters)
    return str(joblib.hash(repr((contents, n_clusters, described, options))))
