"""Puts the emulated CUDA module, behind the real gcfagg_ext/_cuda.py, in the place of the CPU's kernels."""

import contextlib
import ctypes
import importlib.util
from types import SimpleNamespace
from unittest import mock

import torch

from gcfagg_ext import _backend, _cuda

STREAM = 0x5EED


class Device(ctypes.Structure):
    """emulator::Device."""

    _fields_ = (
        ("multiprocessors", ctypes.c_int),
        ("shared_bytes_limit", ctypes.c_int),
        ("load_error", ctypes.c_int),
        ("reverse_blocks", ctypes.c_int),
        ("skip_blocks", ctypes.c_int),
        ("launches", ctypes.c_int64),
        ("bank_conflicts", ctypes.c_int64),
        ("tensor_instructions", ctypes.c_int64),
        ("blocks", ctypes.c_int64 * 8),
        ("stream", ctypes.c_void_p),
    )


class _TorchWithCard:
    """What _cuda.py sees as torch."""

    def __init__(self):
        self.cuda = SimpleNamespace(
            device=lambda device: contextlib.nullcontext(),
            current_stream=lambda device: SimpleNamespace(cuda_stream=STREAM),
            is_available=lambda: True,
            is_current_stream_capturing=lambda: False,
            get_device_capability=lambda device: (9, 0),
        )

    def __getattr__(self, name):
        return getattr(torch, name)


@contextlib.contextmanager
def emulated(path):
    """Yields the emulated card: an H100's multiprocessors, and the least shared memory of any target."""
    spec = importlib.util.spec_from_file_location("_cuda_kernels", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    device = Device.in_dll(ctypes.CDLL(str(path)), "emulated_device")
    ctypes.pointer(device)[0] = Device(multiprocessors=132, shared_bytes_limit=99 * 1024)

    passed_self_check = {torch.device("cpu"): None}
    replacements = {"module": module, "torch": _TorchWithCard(), "_verdicts": passed_self_check}
    with mock.patch.multiple(_cuda, **replacements), mock.patch.dict(_backend.DEVICES, cpu=_cuda):
        yield device
    assert device.bank_conflicts == 0
