"""Writes the reference into docs/reference/ from each module's `__all__`, so that it lacks no name."""

import inspect
import re
import shutil
from collections.abc import Iterator
from importlib import import_module
from typing import Any

PACKAGES = ("gcfagg", "gcfagg_ext")
_HOOKS = re.compile(r"extra_repr|set_\w+_request")  # which torch and scikit-learn call, and users do not
_RETURNED_ONLY = {"gcfagg.Schema", "gcfagg_ext.StreamedStructure"}  # their constructors are private


def _members(cls: type) -> list[str]:
    """The methods and documented properties that come from this project, and not from a library's class."""
    names = {name for owner in cls.__mro__ if owner.__module__.startswith(PACKAGES) for name in vars(owner)}
    public = {name: getattr(cls, name) for name in names if not name.startswith("_")}
    return sorted(
        name
        for name, member in public.items()
        if (callable(member) and not _HOOKS.fullmatch(name))
        or (isinstance(member, property) and member.__doc__)
    )


def _entry(name: str, value: Any) -> str:
    if not inspect.isclass(value):
        return f".. autofunction:: {name}\n"
    members = ", ".join(_members(value))
    signature = "()" if name in _RETURNED_ONLY else ""
    return f".. autoclass:: {name}{signature}\n" + (
        f"   :members: {members}\n   :undoc-members:\n" if members else ""
    )


def _summary(names: list[str]) -> str:
    return ".. autosummary::\n   :signatures: none\n\n" + "".join(f"   {name}\n" for name in names)


def _pages(module: str) -> Iterator[tuple[str, list[str]]]:
    """Each page's title and parts. `gcfagg` has a page for each name, and other modules have one each."""
    public = {
        f"{module}.{name}": getattr(import_module(module), name) for name in import_module(module).__all__
    }
    objects = {name: value for name, value in public.items() if not inspect.ismodule(value)}
    if module == "gcfagg":
        yield from ((name, [_entry(name, value)]) for name, value in objects.items())
    else:
        entries = [_entry(name, value) for name, value in objects.items()]
        yield (
            module,
            [
                f".. automodule:: {module}\n",
                _summary([name.removeprefix(f"{module}.") for name in objects]),
                *entries,
            ],
        )
    for name in public:
        if name not in objects:
            yield from _pages(name)


def _write_pages(app: Any) -> None:
    folder = app.srcdir / "docs" / "reference"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    pages = dict(page for package in PACKAGES for page in _pages(package))
    for title, parts in pages.items():
        (folder / f"{title}.rst").write_text("\n".join([f"{title}\n{'=' * len(title)}\n", *parts]), "utf-8")
    app.reference_titles = list(pages)


def _add_index(app: Any, page: str, source: list[str]) -> None:
    if page == "docs/reference":
        links = "".join(f"   reference/{title}\n" for title in app.reference_titles)
        index = f"{_summary(app.reference_titles)}\n.. toctree::\n   :hidden:\n\n{links}"
        source[0] += f"\n```{{eval-rst}}\n{index}```\n"


def setup(app: Any) -> dict[str, bool]:
    app.connect("builder-inited", _write_pages)
    app.connect("source-read", _add_index)
    return {"parallel_read_safe": True}
