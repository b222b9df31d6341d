"""Stands in for the module of the CPU kernels, and has an Arm build do each call under an emulator.

It knows no function's arguments. Any integer that points into a tensor is taken for an address: that tensor's
storage is copied to memory that both processes share, and back again after the call.
"""

import ctypes
import mmap
import os
import pickle
import shlex
import subprocess
import threading
import weakref
from functools import partial
from pathlib import Path

import numpy as np
import torch

SHARED_BYTES = 2**30  # of address space
ALIGNMENT = 128  # a copy lies as far past a multiple of this as its original

# Those whose addresses were asked for.
storages = weakref.WeakValueDictionary()


def data_ptr(tensor, original=torch.Tensor.data_ptr):
    storage = tensor.untyped_storage()
    storages[id(storage)] = storage
    return original(tensor)


torch.Tensor.data_ptr = data_ptr


class ArmProcess:
    def __init__(self, command):
        file = os.memfd_create("shared")
        os.ftruncate(file, SHARED_BYTES)
        self.shared = mmap.mmap(file, SHARED_BYTES)
        self.base = ctypes.addressof(ctypes.c_char.from_buffer(self.shared))
        self.process = subprocess.Popen(
            [*command, Path(__file__).with_name("arm_server.py"), str(file)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[file],
        )
        self.arm_base = pickle.load(self.process.stdout)
        self.lock = threading.Lock()

    def call(self, owner, name, *arguments):
        """Calls a method of the table of kernels named `owner`, or with None a function of the module."""
        call = {"owner": owner, "name": name, "arguments": arguments}
        with self.lock:
            spans = [(each.data_ptr(), each.nbytes()) for each in storages.values()]
            offsets = {}
            request = self.translated(call, sorted(spans, key=lambda span: -span[1]), offsets)
            for (start, size), offset in offsets.items():
                ctypes.memmove(self.base + offset, start, size)
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
            outcome, result = pickle.load(self.process.stdout)
            for (start, size), offset in offsets.items():
                ctypes.memmove(start, self.base + offset, size)
        if outcome == "raised":
            raise result
        # An object such as a program holds addresses, so the call stands for it and is repeated at each use.
        return call if outcome == "object" else result

    def translated(self, value, spans, offsets):
        """With the Arm process's addresses. Each storage that is pointed into gets a place in `offsets`."""
        if isinstance(value, dict):
            return value | {"arguments": self.translated(value["arguments"], spans, offsets)}
        if isinstance(value, tuple | list):
            return [self.translated(each, spans, offsets) for each in value]
        if isinstance(value, np.generic):  # that process has no NumPy
            value = value.item()
        if not isinstance(value, int):
            return value
        for start, size in spans:
            if start <= value < start + size:
                if (start, size) not in offsets:
                    end = max((offset + span[1] for span, offset in offsets.items()), default=0)
                    offsets[start, size] = end + (start - end) % ALIGNMENT
                    assert offsets[start, size] + size <= SHARED_BYTES
                return self.arm_base + offsets[start, size] + value - start
        return value


class Kernels:
    def __init__(self, instruction_set):
        self.instruction_set = instruction_set

    def __getattr__(self, name):
        return partial(arm.call, self.instruction_set, name)


arm = ArmProcess(shlex.split(os.environ["GCFAGG_TEST_ARM_PYTHON"]))


def instruction_sets():
    return {"baseline": Kernels("baseline")}


def use_openmp(*addresses):
    """These are of no use to the Arm process, which has loaded its own OpenMP."""


def __getattr__(name):
    if name.startswith("_"):
        raise AttributeError(name)
    return partial(arm.call, None, name)
