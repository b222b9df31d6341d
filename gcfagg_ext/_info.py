"""Describes the installation."""

import torch

from . import _backend, _cpu, _cuda, _threads


def _choice_on(device: torch.device) -> str:
    if _backend.chosen() == "torch":
        return "torch (chosen by backend('torch'))"
    try:
        reason = _backend.obstacle(device, torch.float32)
    except _cuda.DeadContextError as error:
        return f"none ({error})"
    return f"torch ({reason})" if reason else "native"


def info() -> dict[str, str]:
    """Report which kernels were built, and which backend each device uses, as `gcfagg info` does.

    Returns:
        Facts by name, as text for people. The wording may change.

    Examples:
        >>> from gcfagg_ext import backend, info
        >>> with backend("torch"):
        ...     info()["CPU backend"]
        "torch (chosen by backend('torch'))"
    """
    facts = {"torch": torch.__version__, "CPU backend": _choice_on(torch.device("cpu"))}
    if _cpu.module:
        facts["CPU kernels built"] = ", ".join(_cpu.module.instruction_sets())
        facts["CPU kernels chosen"] = str(_cpu.instruction_set)
        facts["CPU threads"] = (
            str(torch.get_num_threads()) if _threads.available else "1 (this torch has no OpenMP)"
        )
    facts["CUDA kernels built"] = "yes" if _cuda.module else f"no: {_cuda.obstacle(torch.device('cuda'))}"
    for index in range(torch.cuda.device_count()):
        name = f"cuda:{index} ({torch.cuda.get_device_name(index)})"
        facts[f"{name} backend"] = _choice_on(torch.device("cuda", index))
    if not torch.cuda.device_count():
        facts["CUDA devices"] = "none that torch can see"
    return facts
