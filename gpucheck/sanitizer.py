"""Reading compute-sanitizer's output. Its exit status is the same for a refusal and for a finding."""

import re

_REFUSAL = re.compile(
    r"(?m)^=+ (?:\w+: )?("
    r"Device not supported"
    r"|GPU debugging features are disabled"
    r"|Failed to initialize \w+ debugger interface"
    r"|Detected an unsupported driver version)"
)
# The first line of a finding, or a frame in one of our kernels.
_FINDING = re.compile(
    r"(?m)^=+ (?:.*(?:Invalid __|Race reported|hazard detected|Barrier error)| +(?:at|in) .*gcfagg::)"
)


def refusal(output: str) -> str | None:
    """Why the sanitizer refused to attach to the device, as in some containers and under WSL, or None."""
    refused = _REFUSAL.search(output)
    return f"compute-sanitizer refused: {refused[1]}" if refused and not _FINDING.search(output) else None
