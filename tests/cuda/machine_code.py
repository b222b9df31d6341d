"""Reads what nvcc made, with the programs of requirements.txt."""

import itertools
import os
import re
import subprocess
from importlib.metadata import files


def packaged_file(distribution, ending):
    return next(path.locate() for path in files(distribution) if str(path).endswith(ending))


def cuobjdump(*arguments):
    program = packaged_file("nvidia-cuda-cuobjdump", "bin/cuobjdump")
    environment = os.environ | {
        "NVDISASM_PATH": str(packaged_file("nvidia-cuda-nvdisasm", "bin/nvdisasm").parent)
    }
    return subprocess.check_output([program, *arguments], text=True, env=environment)


def instructions(binary):
    """{(architecture, kernel): its instructions}"""
    kernels = {}
    for line in cuobjdump("--dump-sass", binary).splitlines():
        if match := re.match(r"\s+/\*[0-9a-f]+\*/\s+(.*?)\s*;", line):
            kernels[next(reversed(kernels))].append(match[1])
        elif match := re.match(r"\s*code for (sm_\d+)", line):
            architecture = match[1]
        elif match := re.match(r"\s*Function : (\S+)", line):
            kernels[architecture, match[1]] = []
    return kernels


def _branches(code):
    """(index, target's index) of each direct branch. Every instruction takes 16 bytes."""
    matches = (re.search(r"\bBRA\b.*0x([0-9a-f]+)$", instruction) for instruction in code)
    return [(index, int(match[1], 16) // 16) for index, match in enumerate(matches) if match]


def loops(code):
    """The indices that each backward branch before the kernel's last exit spans. Only rare cases, which jump
    back when done, lie after that exit."""
    end = max(index for index, instruction in enumerate(code) if "EXIT" in instruction)
    return [range(target, index + 1) for index, target in _branches(code) if target <= index < end]


def straight_runs(code):
    """The indices of each run of instructions that no branch enters or leaves midway."""
    cuts = {0, len(code)} | {cut for index, target in _branches(code) for cut in (index + 1, target)}
    return [range(*ends) for ends in itertools.pairwise(sorted(cuts))]
