"""The tables of the corpus. A set's figure is its mean over the seeds."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from corpus_accuracy import CHECKING

from .accuracy import best_in_bold, results, shown
from .markdown import table

Set = dict[str, Any]
COMMON_PEERS = ("k-means", "spectral", "Leiden")  # which run on every set
_NOTABLE = 0.02


def parts() -> dict[str, list[Set]]:
    sets = results("corpus").rows
    unseen = [each for each in sets if each["data"] in CHECKING]
    return {"held-out": unseen, "development": [each for each in sets if each not in unseen], "all": sets}


def mean(each: Set, field: str) -> float:
    return float(np.mean([run[field] for run in each["runs"]]))


def peers(each: Set) -> dict[str, float]:
    return {name: score for name, score in each["peers"].items() if score is not None}


def of_peer(name: str, each: Set) -> float:
    return peers(each)[name]


def gain(each: Set, part: str) -> float:
    return float(np.mean([run["told"] - run["without"][part] for run in each["runs"] if "without" in run]))


def over(sets: Iterable[Set], measure: Callable[[Set], Any]) -> float:
    return float(np.mean([np.mean(measure(each)) for each in sets]))


def summary_table() -> str:
    scores: dict[str, Callable[[Set], Any]] = {
        "gcfagg, told k": lambda each: mean(each, "told"),
        "gcfagg, left to choose k": lambda each: mean(each, "auto"),
        "gcfagg without its network, told k": lambda each: mean(each, "told") - gain(each, "the network"),
        **{f"PCA + {name}": partial(of_peer, name) for name in COMMON_PEERS},
        "Each set's best peer, in hindsight": lambda each: max(peers(each).values()),
    }
    shares: dict[str, Callable[[Set], Any]] = {
        "Fits whose chosen k is within 30% of the classes": lambda each: [
            abs(run["chosen"] - each["classes"]) <= 0.3 * each["classes"] for run in each["runs"]
        ],
        "Pairs of seeds that agree at ARI 0.8": lambda each: [pair["ARI"] >= 0.8 for pair in each["pairs"]],
    }
    groups = parts()
    rows = [[name, *(shown(over(sets, how)) for sets in groups.values())] for name, how in scores.items()]
    rows += [[name, *(f"{over(sets, how):.0%}" for sets in groups.values())] for name, how in shares.items()]
    return table(["Mean ARI", *(f"{name.capitalize()} ({len(sets)})" for name, sets in groups.items())], rows)


def peers_table() -> str:
    sets, rows = parts()["all"], []
    for name in dict.fromkeys(name for each in sets for name in peers(each)):
        pairs = np.array([(mean(each, "told"), each["peers"][name]) for each in sets if name in peers(each)])
        leads = pairs[:, 0] - pairs[:, 1]
        counts = [np.sum(sign * leads > _NOTABLE) for sign in (1, -1)]
        rows.append([name, len(pairs), *best_in_bold(pairs.mean(axis=0)), *counts])
    return table(["Peer", "Sets", "gcfagg", "The peer", "gcfagg ahead", "gcfagg behind"], rows)


def sets_table() -> str:
    def row(each: Set) -> list[Any]:
        name, score = max(peers(each).items(), key=lambda peer: peer[1])
        ours, theirs = best_in_bold([mean(each, "told"), score], 2)
        seeds = " ".join(shown(run["told"], 2) for run in each["runs"])
        chosen = " ".join(str(run["chosen"]) for run in each["runs"])
        title = each["data"] + (" †" if each["data"] in CHECKING else "")
        return [title, each["kind"], ours, seeds, f"{theirs} {name}", each["classes"], chosen]

    header = ["Set", "Kind", "ARI", "By seed", "Best peer", "Classes", "Chosen k"]
    return table(header, map(row, parts()["all"]))


def ablation_table() -> str:
    groups, rows = parts(), []
    for part in groups["all"][0]["runs"][0]["without"]:
        gains = np.array([gain(each, part) for each in groups["all"]])
        error = gains.std(ddof=1) / len(gains) ** 0.5
        unseen = np.mean([gain(each, part) for each in groups["held-out"]])
        cells = [f"{shown(gains.mean())} ± {shown(error)}", shown(unseen)]
        rows.append([part[0].upper() + part[1:], *cells, *(np.sum(s * gains > _NOTABLE) for s in (1, -1))])
    return table(["Part", "Gain in ARI", "On held-out sets", "Sets helped", "Sets hurt"], rows)


def trust_table() -> str:
    rows = []
    for said, found, title in (
        ("stability", "jaccard", "`stability_`, and the clusters' Jaccard index with another seed's"),
        ("confidence", "same_cluster", "`confidence_`, and the share of samples that keep their cluster"),
    ):
        by_set = [[(pair[said], pair[found]) for pair in each["pairs"]] for each in parts()["all"]]
        pairs = np.mean(by_set, axis=1)
        rows.append([title, *(shown(x, 2) for x in (*pairs.mean(axis=0), np.corrcoef(pairs.T)[0, 1]))])
    return table(["", "Predicted", "Found", "Correlation over the sets"], rows)


def tables() -> dict[str, str]:
    return {
        "corpus": summary_table(),
        "corpus_peers": peers_table(),
        "ablation": ablation_table(),
        "trust": trust_table(),
        "corpus_sets": sets_table(),
    }


def readme_tables() -> dict[str, str]:
    def row(title: str, sets: list[Set]) -> list[str]:
        scores = [over(sets, lambda each: mean(each, "told"))]
        scores += [over(sets, partial(of_peer, name)) for name in COMMON_PEERS]
        best = over(sets, lambda each: max(peers(each).values()))
        return [f"{len(sets)} sets {title}", *best_in_bold(scores), shown(best)]

    rows = [
        row("held out from the design", parts()["held-out"]),
        row("used in the design", parts()["development"]),
    ]
    header = ["Mean ARI", "gcfagg", *(f"PCA + {name}" for name in COMMON_PEERS), "Best of 11, in hindsight"]
    return {"peers": table(header, rows)}
