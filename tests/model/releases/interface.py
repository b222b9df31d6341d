"""Describes the public interface of whichever gcfagg is imported.

At a release, keep its description here: python interface.py > COMMIT.json
"""

import argparse
import inspect
import json
from importlib import import_module

import numpy as np

MODULES = ["gcfagg", "gcfagg_ext"]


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


if __name__ == "__main__":
    sections = {
        "names": {name: parameters(value) for name, value in public_objects().items()},
        "flags": flags(),
        "fitted": fitted(),
    }
    lines = [
        f' "{section}": {{\n'
        + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in items.items())
        + "\n }"
        for section, items in sections.items()
    ]
    print("{\n" + ",\n".join(lines) + "\n}")
