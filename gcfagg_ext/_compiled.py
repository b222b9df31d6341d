"""Imports a compiled module, or explains why it cannot."""

from importlib import import_module
from pathlib import Path
from typing import Any


def load(name: str) -> tuple[Any, str | None]:
    """Import this package's module `name`. Returns (module, None), or (None, why it is unavailable)."""
    try:
        return import_module(f"{__package__}.{name}"), None
    except ModuleNotFoundError:
        folder = Path(__file__).parent
        record = folder / f"{name}.skipped"  # left by setup.py
        if record.exists():
            return None, f"they were not built, because {record.read_text(encoding='utf-8')}"
        return None, (
            f"they are not in {folder}. If that is a source checkout, it hides any installed copy: "
            "run from another folder, or build in place with `pip install -e .`"
        )
    except ImportError as error:
        return None, f"they failed to load ({error}). Reinstall gcfagg on this machine"
