"""The dry run of the output: checks before a long job that its files can be written, and keeps none."""

import errno
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .._store.atomic import atomic_path
from .folder import Writers


class _RehearsedError(Exception):
    """Makes `atomic_path` discard its file."""


def rehearse_writing(writers: Writers) -> None:
    """Write all files under temporary names beside their targets, and then delete them.

    They all exist at the same time, so a lack of disk space is detected too.
    """
    with suppress(_RehearsedError), ExitStack() as temporaries:
        for target, write in writers.items():
            with _naming(target):
                write(temporaries.enter_context(atomic_path(target)))
                _check_can_be_replaced(target)
        raise _RehearsedError


def check_room(folder: Path, size: int) -> None:
    """Raise unless `size` bytes are free. This covers files that are too large for a dry run."""
    if size > (free := shutil.disk_usage(folder).free):
        lack = f"the results need about {size / 2**20:,.0f} MiB, and {free / 2**20:,.0f} MiB are free"
        raise OSError(errno.ENOSPC, lack, str(folder))


def _check_can_be_replaced(path: Path) -> None:
    """Rename the file and back. Whatever blocks replacing it (owner, mount, open handle) blocks this too."""
    if path.is_dir():
        raise FileExistsError(f"{path} is a folder, so it cannot be replaced: choose another --out")
    if not path.exists():
        return
    aside = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        path.rename(aside)
    finally:
        if aside.exists():  # also after Ctrl-C
            aside.rename(path)


@contextmanager
def _naming(target: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, MemoryError):
        raise  # `atomic_path` names the file
    except Exception as error:  # the libraries that write files raise many exception types
        raise ValueError(f"{target} cannot be written ({type(error).__name__}: {error})") from error
