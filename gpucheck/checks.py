"""Runs the checks of one stage, without pytest, which the machine may lack."""

import sys
import time
import traceback
from collections.abc import Callable, Iterable

import torch

import gcfagg_ext

Check = tuple[str, Callable[[], object]]


def run_checks(checks: Iterable[Check], device: torch.device) -> None:
    """Runs every check, even after a failure, so that one run finds all faults. Then exits the process."""
    failed = []
    for name, check in checks:
        print(name, end=": ", flush=True)  # first, so that a hang shows where it is
        started = time.perf_counter()
        torch.manual_seed(0)
        try:
            with gcfagg_ext.backend("native"):
                check()
            torch.get_device_module(device).synchronize()
        except Exception:
            print("FAILED", traceback.format_exc(limit=-4), sep="\n")
            failed.append(name)
            torch.get_device_module(device).synchronize()  # raises if the CUDA context has crashed
        else:
            print(f"ok, {time.perf_counter() - started:.2f} s")
    sys.exit(f"{len(failed)} failed: {'; '.join(failed)}" if failed else 0)
