"""Migrates files from format 1 to 2. Format 1 named arrays by their attribute paths in its classes."""

import re
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]

# These three list the layers in the order in which format 1's optimizers numbered their parameters.
_BLOCK = {
    "self_attn.in_proj_": "projection",
    "self_attn.out_proj.": "output",
    "linear1.": "expansion",
    "linear2.": "contraction",
    "norm1.": "first_norm",
    "norm2.": "second_norm",
}
_CONTRASTING = ("encoder", "decoder", "block", "view_head", "consensus_head")
_ASSIGNING = ("encoder", "view_head", "block", "consensus_head", "decoder", "sample_weight")
_MOMENTS = {"exp_avg": "first_moment", "exp_avg_sq": "second_moment", "step": "updates"}
_IDENTITY = ("data", "memory_budget", "processes", "estimator", "n_clusters", "random_state")
_HEAD = {"clusters": "count"}


def migrated_model(arrays: Arrays, document: dict[str, Any]) -> tuple[Arrays, dict[str, Any]]:
    renamed, weights = {}, {}
    for name, array in arrays.items():
        part, _, path = name.removeprefix("model.").partition(".")
        if part == "column_means":
            renamed[f"preparation/{path}/column_means"] = array
        elif part == "preprocessing":
            _, view, *_, meaning = path.split(".")
            if meaning == "weight":
                weights[int(view)] = array
            else:
                renamed[f"preparation/{view}/{meaning}"] = array
        elif part == "network":
            renamed[f"network/{_parameter(path)}"] = array
        elif part == "head":
            renamed[f"clusters/{_HEAD.get(path, path)}"] = array
        elif part != "weight" and array.size:  # the network for g is needed only in training
            renamed[f"{part}/{path}"] = array
    renamed["view_weights"] = np.array([weights[view] for view in sorted(weights)])
    return renamed, document


def migrated_checkpoint(arrays: Arrays, document: dict[str, Any]) -> tuple[Arrays, dict[str, Any]]:
    stated = document["identity"]
    contrasts = stated["estimator"] == "GCFAgg"
    renamed: Arrays = {}
    learners: dict[tuple[int, str], list[str]] = {}
    for name, array in arrays.items():
        if name.startswith("state."):
            path = name.removeprefix("state.")
            candidate, owner, path = ("0", "learner", path) if contrasts else path.split(".", 2)
            if owner == "imputation":
                renamed[f"{candidate}/imputation/{path}"] = array
            else:
                parameter = _parameter(path.removeprefix("network."))
                learners.setdefault((int(candidate), owner), []).append(parameter)
                renamed[f"{candidate}/{owner}/value/{parameter}"] = array
    owners = sorted(learners, key=lambda each: (each[0], ("learner", "weight", "scout").index(each[1])))
    for number, (index, owner) in enumerate(owners):
        parts = _CONTRASTING if contrasts else _ASSIGNING
        for place, parameter in enumerate(sorted(learners[index, owner], key=lambda n: _place(n, parts))):
            for old, new in _MOMENTS.items():
                if (moment := arrays.get(f"optimizer.{number}.{place}.{old}")) is not None:
                    renamed[f"{index}/{owner}/{new}/{parameter}"] = moment
    return {f"training/{name}": array for name, array in renamed.items() if array.size}, {
        "identity": {name: stated[name] for name in _IDENTITY},
        "settings": {name: value for name, value in stated.items() if name not in _IDENTITY},
        "inherited": True,
        "step": document["step"],
        "history": document["history"],
    }


def _parameter(path: str) -> str:
    for old, new in _BLOCK.items():
        if path.startswith(f"block.{old}"):
            return f"block/{new}/{path.removeprefix(f'block.{old}')}"
    path = re.sub(r"_head\.(?=weight|bias)", "_heads.features.0.", path)
    part, *middle, layer, kind = path.split(".")
    part = "sample_weight" if part == "layers" else part.removesuffix("s")
    return "/".join([part, *middle, str(int(layer) // 2), kind])  # activations were counted as layers


def _place(name: str, parts: tuple[str, ...]) -> tuple[int, ...]:
    part, *middle, kind = name.split("/")
    words = [*_BLOCK.values(), "features", "assignments"]
    return parts.index(part), *(int(w) if w.isdecimal() else words.index(w) for w in middle), kind == "bias"
