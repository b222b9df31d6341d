"""Run by an Arm Python, beside the Arm build of the kernels. It does the calls that arm_bridge.py sends."""

import ctypes
import mmap
import os
import pickle
import platform
import sys

import _cpu_kernels

THREADS = 3


def evaluated(value):
    if isinstance(value, dict):
        owner = _cpu_kernels.instruction_sets()[value["owner"]] if value["owner"] else _cpu_kernels
        return getattr(owner, value["name"])(*evaluated(value["arguments"]))
    return tuple(map(evaluated, value)) if isinstance(value, list) else value


def answer(request):
    try:
        result = evaluated(request)
    except Exception as error:
        return "raised", error
    return ("object", None) if type(result).__module__ == _cpu_kernels.__name__ else ("value", result)


def send(message):
    os.write(sys.stdout.fileno(), pickle.dumps(message))


assert platform.machine() == "aarch64"
openmp = ctypes.CDLL("libgomp.so.1")
openmp.omp_set_num_threads(THREADS)
entry_points = (openmp.GOMP_parallel, openmp.omp_get_thread_num, openmp.omp_get_num_threads)
_cpu_kernels.use_openmp(*(ctypes.cast(each, ctypes.c_void_p).value for each in entry_points))

shared = mmap.mmap(int(sys.argv[1]), 0)
send(ctypes.addressof(ctypes.c_char.from_buffer(shared)))
while sys.stdin.buffer.peek(1):
    send(answer(pickle.load(sys.stdin.buffer)))
