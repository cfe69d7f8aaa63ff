"""Run programs that nobody has read. docs/containment.md lists the promises."""

from harness.sandbox.choice import choose, survey
from harness.sandbox.cores import capacity
from harness.sandbox.folders import remove_tree, scratch
from harness.sandbox.interface import Sandbox
from harness.sandbox.running import run
from harness.sandbox.values import (
    Cancelled,
    Limit,
    Limits,
    Mount,
    Process,
    Result,
    SandboxError,
    Unavailable,
)

__all__ = [
    "Cancelled",
    "Limit",
    "Limits",
    "Mount",
    "Process",
    "Result",
    "Sandbox",
    "SandboxError",
    "Unavailable",
    "capacity",
    "choose",
    "remove_tree",
    "run",
    "scratch",
    "survey",
]
