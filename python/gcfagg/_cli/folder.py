"""The files of a run, and the checks that keep earlier work safe."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import filelock
import numpy as np

from .._blocks import dense_blocks
from .._data import Views
from .._estimators.one_pass import in_file
from .._store.atomic import atomic_path, remove_leftovers

LABELS = "labels.csv"
CLUSTERS = "clusters.csv"
EXPLANATION = "explanation.csv"
OUTCOMES = "outcomes.csv"
CANDIDATES = "candidates.csv"
EMBEDDING = "embedding.npy"
MODEL = "model.safetensors"
SUMMARY = "run.json"
REPORT = "report.html"
CHECKPOINT = "checkpoint.safetensors"
UNFINISHED_EMBEDDING = ".embedding.00000000.partial.npy"  # matches the pattern of `remove_leftovers`
RESULTS = (LABELS, CLUSTERS, EXPLANATION, OUTCOMES, CANDIDATES, EMBEDDING, MODEL, SUMMARY, REPORT)

Writers = dict[Path, Callable[[Path], object]]  # for each target, a function that writes to a given path


@contextmanager
def claimed(folder: Path, name: str, inputs: Sequence[Path]) -> Iterator[None]:
    """Create the folder, and lock `name` in it against other runs. A killed process releases the lock."""
    _refuse_input(folder, inputs)
    path = folder / f".{name}.lock"
    lock = filelock.FileLock(path, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"probe")
        lock.acquire()
    except filelock.Timeout:
        raise FileExistsError(
            f"another run is writing {folder / name}: wait for it, or choose another path"
        ) from None
    except OSError as error:
        reason = "it is a file" if folder.is_file() else error.strerror
        raise OSError(f"cannot write to the folder {folder}: {reason}") from error
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes it on release instead
            path.unlink()
        lock.release()


def prepare_run(folder: Path, inputs: Sequence[Path], *, overwrite: bool, resume: bool) -> None:
    """Check before training that the results will replace no file without the user's consent."""
    checkpoint = folder / CHECKPOINT
    interrupted = checkpoint.exists()
    if interrupted and not (resume or overwrite):
        raise FileExistsError(
            f"{folder} holds an interrupted run: add --resume to continue it, or --overwrite to start again"
        )
    if resume and not (interrupted or overwrite) and (folder / LABELS).exists():
        raise FileExistsError(
            f"{folder} holds a finished run, and no checkpoint to resume: "
            "add --overwrite to replace it, or choose another --out"
        )
    # A run that left a checkpoint was allowed to replace these files when it started.
    prepare_files(folder, RESULTS, inputs, overwrite=overwrite or interrupted)
    remove_leftovers(checkpoint)


def prepare_files(folder: Path, names: Sequence[str], inputs: Sequence[Path], *, overwrite: bool) -> None:
    earlier = [folder / name for name in names if (folder / name).exists()]
    for path in earlier:
        _refuse_input(path, inputs)
    for path in earlier:
        if not path.is_file():
            raise FileExistsError(
                f"{path} is not a plain file, so it cannot be replaced: choose another path"
            )
    if earlier and not overwrite:
        raise FileExistsError(
            f"{earlier[0]} already exists: add --overwrite to replace it, or choose another path"
        )
    for name in names:
        remove_leftovers(folder / name)


def _refuse_input(path: Path, inputs: Sequence[Path]) -> None:
    if path.exists() and any(path.samefile(source) for source in inputs):
        raise ValueError(f"{path} is an input, and results must not mix with it: choose another path")


def write_together(writers: Writers) -> None:
    """Replace no file until all are written, so that a full disk does not leave a mixture of two runs."""
    with ExitStack() as renames:
        for path, write in writers.items():
            write(renames.enter_context(atomic_path(path)))


def replace_run(folder: Path, writers: Writers, kept: Sequence[str] = ()) -> None:
    """Write a run's files, and remove those of an earlier run that they do not replace."""
    write_together(writers)
    for path in {folder / name for name in RESULTS if name not in kept} - set(writers):
        path.unlink(missing_ok=True)


def held(folder: Path) -> str:
    return ", ".join(name for name in RESULTS if (folder / name).exists())


def save_with_blank_rows(path: Path, unpadded: Path, data: Views) -> None:
    """Copy the embedding in `unpadded` to `path` in blocks, adding the blank rows. The paths may be equal."""
    embedding = np.load(unpadded, mmap_mode="r")
    with in_file(path, data, embedding.shape[1]) as write:
        for rows in dense_blocks(*embedding.shape):
            write(rows, embedding[rows])
        del embedding  # Windows cannot replace a memory-mapped file


def save_array(path: Path, array: np.ndarray) -> None:
    """`np.save` through Python's `write`, because numpy's C writer does not report a full disk as such."""
    with path.open("wb") as file:
        only_writes: Any = SimpleNamespace(write=file.write)
        np.save(only_writes, array)
