"""Every public function and class has an example, which runs on its own and prints what it says."""

import doctest
import inspect
from importlib import import_module

import pytest
from matplotlib import pyplot

NEEDS_ANNDATA = "gcfagg.tl"  # so tests/single_cell runs its examples
PLOTS_PREAMBLE = "import numpy as np; from gcfagg.plots import *"  # as docs/reference.md says


def exported(module):
    """The public modules, classes and functions, by their dotted names."""
    found = {module: import_module(module)}
    for name in found[module].__all__:
        value = getattr(found[module], name)
        found |= exported(f"{module}.{name}") if inspect.ismodule(value) else {f"{module}.{name}": value}
    return found


def docstrings(objects):
    """Theirs, and those of the classes' own public members. A text that several share is listed once."""
    names = {}
    for name, value in objects.items():
        names.setdefault(value.__doc__, name)
        for owner in value.__mro__ if inspect.isclass(value) else ():
            if owner.__module__.startswith("gcfagg"):
                for member in vars(owner):
                    if not member.startswith("_"):
                        names.setdefault(getattr(value, member).__doc__, f"{name}.{member}")
    return {name: text for text, name in names.items() if text}


PUBLIC = exported("gcfagg") | exported("gcfagg_ext")
EXAMPLES = {
    name: text
    for name, text in docstrings(PUBLIC).items()
    if ">>> " in text and not name.startswith(NEEDS_ANNDATA)
}


def test_every_public_function_and_class_has_an_example():
    callables = {name: value for name, value in PUBLIC.items() if not inspect.ismodule(value)}
    missing = [name for name, value in callables.items() if ">>> " not in (value.__doc__ or "")]
    assert not missing, f"no example in {', '.join(missing)}"


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_prints_what_it_says(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    namespace = {"__name__": "example"}
    if name.startswith("gcfagg.plots"):
        exec(PLOTS_PREAMBLE, namespace)
    example = doctest.DocTestParser().get_doctest(EXAMPLES[name], namespace, name, None, 0)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    report = []
    failed = runner.run(example, out=report.append).failed
    pyplot.close("all")
    assert not failed, "".join(report)
