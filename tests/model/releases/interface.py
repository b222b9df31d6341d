"""Describes the public interface of whichever gcfagg is imported.

At a release, keep here the part that its manual shows: python interface.py README.md docs/*.md > COMMIT.json
"""

import argparse
import inspect
import json
import re
import sys
from importlib import import_module
from pathlib import Path

import numpy as np

MODULES = ["gcfagg", "gcfagg_ext"]
PRIVATE_CONSTRUCTORS = ["gcfagg_ext.StreamedStructure"]


def public_objects():
    """Every public module, class, method and function, by its dotted name."""
    found, modules = {}, list(MODULES)
    for module in modules:
        for name in import_module(module).__all__:
            found[f"{module}.{name}"] = value = getattr(import_module(module), name)
            if inspect.ismodule(value):
                modules.append(f"{module}.{name}")
            elif inspect.isclass(value):
                for owner in value.__mro__:
                    if owner.__module__.startswith("gcfagg"):
                        members = [each for each in vars(owner) if not each.startswith("_")]
                        found |= {f"{module}.{name}.{each}": getattr(value, each) for each in members}
    return found


def parameters(value):
    """Each one's name, kind, and default or None."""
    if not callable(value):
        return None
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(value).parameters.values()
    ]


def flags():
    """For each command, each flag's or positional's choices, and whether it is required."""
    parser = import_module("gcfagg._cli.arguments").build_parser()
    (commands,) = (each.choices for each in parser._actions if isinstance(each, argparse._SubParsersAction))
    return {
        command: {
            flag: [action.choices and list(action.choices), action.required]
            for action in subparser._actions
            for flag in action.option_strings or [action.dest]
        }
        for command, subparser in {"": parser, **commands}.items()
    }


def fitted():
    """For each estimator, the keys of `settings` and the attributes and history of a fit."""
    gcfagg, views = import_module("gcfagg"), list(np.random.default_rng(0).normal(size=(2, 30, 4)))
    found = {}
    for name in ("GCFAgg", "DSIMVCPlusPlus", "DSIMVC"):
        model = getattr(gcfagg, name)(2, settings={"steps": 1}, random_state=0, device="cpu").fit(views)
        found[f"{name} settings"] = list(model.settings_)
        found[f"{name} attributes"] = [each for each in vars(model) if not each.startswith("_")]
        found[f"{name} history"] = list(model.history_)
    return found


def shown_in(manual):
    """The names, flags and keys that occur in the manual's code, with the parameters that users can pass."""
    code = " ".join(re.findall(r"(?s)```.*?```|`[^`]+`", manual))
    words = {*re.findall(r"\w+", code), *re.findall(r"--?[a-z][\w-]*", code)}
    words |= {"forward", "fit_predict", "fit_transform"}  # implied by "module" and "scikit-learn estimator"
    words |= {f"--{word.replace('_', '-')}" for word in words}  # the manual lists the options of `load` once

    def shown_parameters(name, value):
        if name in PRIVATE_CONSTRUCTORS or (found := parameters(value)) is None:
            return None
        return [each for each in found if each[1].startswith("POSITIONAL") or each[0] in words]

    return {
        "names": {
            name: shown_parameters(name, value)
            for name, value in public_objects().items()
            if name.rpartition(".")[2] in words and value is not None  # None: only an attribute's default
        },
        "flags": {
            command: {flag: rule for flag, rule in own.items() if flag in words or not flag.startswith("-")}
            for command, own in flags().items()
        },
        "fitted": {name: [key for key in keys if key in words] for name, keys in fitted().items()},
    }


if __name__ == "__main__":
    sections = shown_in("\n".join(Path(page).read_text("utf-8") for page in sys.argv[1:]))
    lines = [
        f' "{section}": {{\n'
        + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in items.items())
        + "\n }"
        for section, items in sections.items()
    ]
    print("{\n" + ",\n".join(lines) + "\n}")
