"""Atomic file writes: a reader sees the old contents or the new, never a partial file."""

import glob
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds, and is removed if it fails."""
    target = Path(path)
    # Beside the target, since a rename is atomic only within one file system. The suffix stays,
    # since numpy and matplotlib choose the format by it.
    temporary = target.with_name(f".{target.stem.lstrip('.')}.{secrets.token_hex(4)}.partial{target.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        if error.errno is not None and error.filename in (None, temporary, str(temporary)):
            # Name the file that the user asked for: a full disk's error names none.
            raise OSError(error.errno, error.strerror, str(target)) from error
        raise
    finally:
        if os.path.lexists(temporary):
            temporary.unlink()


def check_writable(path: Path, what: str) -> None:
    """Raise OSError if no file can be made in the path's folder. `what` names the file in the message."""
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise OSError(error.errno, f"Cannot write the {what}: {error.strerror}", str(path)) from error


def remove_leftovers(path: Path) -> None:
    """Remove the temporary files that a process left when it was killed while writing `path`."""
    # The * matches the names from nested `atomic_path` blocks, as when `save` writes into a run folder.
    for leftover in path.parent.glob(f".{glob.escape(path.stem)}.{'[0-9a-f]' * 8}*.partial{path.suffix}"):
        leftover.unlink(missing_ok=True)
