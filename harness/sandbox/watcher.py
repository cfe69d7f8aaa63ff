"""Measure a run's memory and processes from outside, and name the limit it passed."""

import os
import resource
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from harness.sandbox.cgroups import Cgroup, counter, read
from harness.sandbox.values import MB, Limit, Limits, SandboxError

CROWD = 32  # Threads to a core.


def members(groups: Collection[int]) -> Iterator[int]:
    for name in os.listdir("/proc"):
        with suppress(OSError):
            if name.isdigit() and os.getpgid(int(name)) in groups:
                yield int(name)


def _memory(tasks: Sequence[str], worth_summing: int) -> int:
    """Forks share pages, so their proportional sizes are summed.

    That is slow, so the largest process stands for all while the rest are tiny or the
    total cannot reach `worth_summing`.
    """
    sizes = {}
    for task in tasks:
        with suppress(OSError):
            sizes[task] = counter(f"{task}/status", "VmRSS:") * 1024
    largest = max(sizes.values(), default=0)
    if sum(sizes.values()) <= max(worth_summing, largest + 8 * MB):
        return largest
    for task in list(sizes):
        try:
            sizes[task] = counter(f"{task}/smaps_rollup", "Pss:") * 1024
        except PermissionError:
            continue
        except OSError:
            del sizes[task]
    return sum(sizes.values())


class Watcher:
    def __init__(self, limits: Limits, cgroup: Cgroup | None) -> None:
        """`limits.processes` includes the sandbox's own."""
        self.limits, self.cgroup = limits, cgroup
        self.tasks: list[str] = []  # A folder in /proc for each process last seen.
        self.peak = self.looks = 0
        self.demoted = False
        self.oom_kills_before = self._oom_kills()

    def ulimits(self, file_size: int) -> str:
        """Shell commands for the backstops that the kernel enforces between two looks."""
        # The process limit counts all of a user's threads, hence the margin.
        on_machine = int(read("/proc/loadavg").split()[3].partition("/")[2])
        most = on_machine + self.limits.processes + 4096
        return (
            f"ulimit -c 0; ulimit -f {(file_size + MB) // 512}; "
            f"ulimit -u {most} || ulimit -p {most}; "  # dash calls it -p.
        )

    def _oom_kills(self) -> int:
        if self.cgroup:
            return self.cgroup.oom_kills()
        return counter("/proc/vmstat", "oom_kill ")

    def _exceeded(self) -> Limit | None:
        if self.cgroup:
            return self.cgroup.exceeded(self.limits.memory_mb)
        return "memory" if self.peak > self.limits.memory_mb * MB else None

    def look(self, groups: Collection[int]) -> Limit | None:
        self.tasks, threads = [], 0
        for pid in members(groups):
            with suppress(OSError, IndexError):
                names = os.listdir(f"/proc/{pid}/task")
                # A first thread that has exited shows nothing.
                self.tasks.append(f"/proc/{pid}/task/{names[-1]}")
                threads += len(names)
            if threads > self.limits.processes:
                return "processes"
            if threads > CROWD * self.limits.cores and not self.demoted:
                # Were they all to spin, they would leave us no time to enforce anything.
                self.demoted = True
                for group in groups:
                    with suppress(OSError):
                        os.setpriority(os.PRIO_PGRP, group, 19)
        self.looks += 1
        worth_summing = self.limits.memory_mb * MB if self.looks % 8 else self.peak
        self.peak = max(self.peak, _memory(self.tasks, worth_summing))
        return self._exceeded()

    def last_look(
        self, limit: Limit | None, largest_rss: int, killed: bool
    ) -> Limit | None:
        """The run's limit, given the one seen so far. Raises if the machine lacked memory.

        A quick run may pass a limit between two looks; its verdict must not depend on that.
        `killed` says whether one of its programs died of a SIGKILL that was not ours.
        """
        # A child's peak starts at its parent's, so only one above ours is surely its own.
        if largest_rss <= resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024:
            largest_rss = min(largest_rss, self.cgroup.peak()) if self.cgroup else 0
        self.peak = max(self.peak, largest_rss)
        exceeded = self._exceeded()
        # Without a cgroup only the machine's count is known, so the run must have died too.
        oom_killed = (killed or self.cgroup) and self._oom_kills() > self.oom_kills_before
        if oom_killed and "memory" not in (limit, exceeded):
            raise SandboxError(
                "The machine ran out of memory. Free some, or run fewer jobs at once.",
            )
        return limit or exceeded
