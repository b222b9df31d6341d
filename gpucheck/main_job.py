"""An end-to-end check of the command line: fit and save on the device, then predict with only a CPU."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import gcfagg
from gcfagg._cli import main as command_line

from .checks import run_checks

_JOBS = ("demo", "missing views")
_LEAST_ACCURACY = 0.6  # a working fit is well above this, and chance is near 0.1
_LEAST_AGREEMENT = 0.99  # rounding may move a sample that lies between two clusters


def _gcfagg(command: str, device: str, out: Path, *words: object) -> np.ndarray:
    """Runs one command, and returns the clusters that it wrote."""
    options = [*words, "--out", out, "--device", device, "--backend", "native", "--traceback"]
    assert command_line([command, *map(str, options)]) == 0
    return pd.read_csv(out / "labels.csv").iloc[:, 1].to_numpy()


def _predicted(folder: Path, device: str, out: str) -> np.ndarray:
    return _gcfagg("predict", device, folder / out, folder / "run/model.safetensors", folder / "data.npz")


def _fit(job: str, device: str, folder: Path) -> None:
    views, classes = gcfagg.datasets.load_digit_views()
    present = gcfagg.datasets.make_mask(len(classes), len(views), 0 if job == "demo" else 0.5, random_state=0)
    views = [np.where(present[:, [v]], view, np.nan) for v, view in enumerate(views)]
    folder.mkdir()
    np.savez(folder / "data.npz", pixels=views[0], edges=views[1], profiles=views[2])

    command, *data = (
        ["demo"] if job == "demo" else ["fit", str(folder / "data.npz"), "-k", "10", "--no-report"]
    )
    accuracy = gcfagg.metrics.accuracy(classes, _gcfagg(command, device, folder / "run", *data))
    print(f"ACC {accuracy:.4f}")
    assert accuracy >= _LEAST_ACCURACY, f"ACC is only {accuracy:.3f}"
    np.save(folder / "on the device.npy", _predicted(folder, device, "on the device"))


def _predict(job: str, device: str, folder: Path) -> None:
    agreement = np.mean(_predicted(folder, "cpu", "on the CPU") == np.load(folder / "on the device.npy"))
    assert agreement >= _LEAST_AGREEMENT, f"the CPU and {device} agree on only {agreement:.1%} of the samples"


def main(device: str, part: str, scratch: str) -> None:
    work = {"fit": _fit, "predict": _predict}[part]
    checks = [(f"{part}, {job}", partial(work, job, device, Path(scratch, job))) for job in _JOBS]
    run_checks(checks, torch.device(device if part == "fit" else "cpu"))


if __name__ == "__main__":
    main(*sys.argv[1:])
