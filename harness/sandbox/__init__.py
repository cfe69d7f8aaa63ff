"""Run programs that nobody has read. docs/containment.md lists the promises and their mechanisms."""

from harness.sandbox.cancelling import cancel
from harness.sandbox.choice import choose, survey
from harness.sandbox.cores import capacity
from harness.sandbox.folders import remove_tree, scratch
from harness.sandbox.running import run
from harness.sandbox.values import Cancelled, Limits, Mount, Process, Result, SandboxError, Unavailable

__all__ = [
    "Cancelled",
    "Limits",
    "Mount",
    "Process",
    "Result",
    "SandboxError",
    "Unavailable",
    "cancel",
    "capacity",
    "choose",
    "remove_tree",
    "run",
    "scratch",
    "survey",
]
