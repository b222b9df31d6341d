"""The command line. Each command's module is imported on demand, so that `--help` is fast."""

import errno
import gc
import io
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from importlib import import_module

from .arguments import build_parser

__all__ = ["main"]

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. Without `argv`, run as the main program, on `sys.argv`."""
    options = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the console cannot show must not stop a run
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            options.warned = []  # for the report
            warnings.showwarning = partial(_show_warning, options.warned)
            with _lasting_objects() if argv is None else nullcontext():
                command = import_module(f".{options.command}", __name__)
            command.run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("gcfagg: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as under `| head`
        _discard_output()
        return 141
    except Exception as error:
        if options.traceback or not _user_can_mend(error):
            raise
        if isinstance(error, OSError) and error.errno in _NO_ROOM and not error.filename:
            error.filename = "standard output"  # errors from our own output files carry a file name
            _discard_output()
        print(f"gcfagg: error: {explained(error)}", file=sys.stderr)
        return 1
    return 0


@contextmanager
def _lasting_objects() -> Iterator[None]:
    """Keep the garbage collector from scanning the objects that imports create, both now and at exit.

    With torch and scikit-learn, those scans take over a quarter of the start-up and shutdown time.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _discard_output() -> None:
    """Redirect stdout to the null device, so that Python's flush at exit does not fail again."""
    with suppress(io.UnsupportedOperation):
        descriptor = sys.stdout.fileno()
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def _user_can_mend(error: Exception) -> bool:
    if isinstance(error, RuntimeError):  # a full or crashed GPU, or --backend native without kernels
        of_the_gpu = type(error).__name__ in ("OutOfMemoryError", "DeadContextError")
        return of_the_gpu or str(error).startswith("backend('native')")
    return isinstance(error, ValueError | OSError | MemoryError | FloatingPointError)


def explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return str(error) or type(error).__name__


def _show_warning(shown: list[str], message: Warning | str, *where: object, **more: object) -> None:
    if str(message) in shown:
        return
    shown.append(str(message))
    print(f"gcfagg: warning: {message}", file=sys.stderr)
