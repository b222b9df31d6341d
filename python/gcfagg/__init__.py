"""Multi-view clustering with GCFAgg and DSIMVC++."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import compat, datasets, metrics, nn, plots, tl
    from ._compare import compare
    from ._data import Schema
    from ._estimators import DSIMVC, DSIMVCPlusPlus, GCFAgg
    from ._io import Views, load

__all__ = [
    "DSIMVC",
    "DSIMVCPlusPlus",
    "GCFAgg",
    "Schema",
    "Views",
    "compare",
    "compat",
    "datasets",
    "load",
    "metrics",
    "nn",
    "plots",
    "tl",
]

# Names resolve on first use, so that `gcfagg --help` does not wait for torch.
_HOMES = {
    "DSIMVC": "._estimators",
    "DSIMVCPlusPlus": "._estimators",
    "GCFAgg": "._estimators",
    "Schema": "._data",
    "Views": "._io",
    "compare": "._compare",
    "load": "._io",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("gcfagg")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name], __name__), name)
    if name in __all__:
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module 'gcfagg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
