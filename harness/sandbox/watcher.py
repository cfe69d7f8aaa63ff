"""Measure a run's memory and processes from outside, and name the limit that it has passed."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from harness.sandbox.cgroups import Cgroup, counter, read
from harness.sandbox.disk import Disk
from harness.sandbox.values import MB, Limit, Limits

CROWD = 32  # Threads to a core.


def members(groups: Collection[int]) -> Iterator[int]:
    for name in os.listdir("/proc"):
        try:
            if name.isdigit() and os.getpgid(int(name)) in groups:
                yield int(name)
        except OSError:
            continue


def _memory(tasks: Sequence[str], worth_summing: int) -> int:
    """Forks share pages, so their proportional sizes are summed. That is slow, so the largest process
    stands for all while the rest are tiny or the total cannot reach `worth_summing`."""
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
    def __init__(self, limits: Limits, disk: Disk, cgroup: Cgroup | None, own: int) -> None:
        """`own` is how many processes belong to the sandbox itself."""
        self.limits, self.disk, self.cgroup, self.own = limits, disk, cgroup, own
        self.peak = self.looks = 0
        self.demoted = False
        self.oom_kills_before = self._oom_kills()

    def ulimits(self) -> str:
        """Shell commands for the backstops that the kernel enforces between two looks."""
        # The process limit counts all of a user's threads, hence the margin. dash calls it -p.
        most = int(read("/proc/loadavg").split()[3].partition("/")[2]) + self.limits.processes + 4096
        blocks = (self.disk.allowed + MB) // 512
        return f"{{ ulimit -c 0; ulimit -f {blocks}; ulimit -u {most} || ulimit -p {most}; }} 2>/dev/null; "

    def _oom_kills(self) -> int:
        return self.cgroup.oom_kills() if self.cgroup else counter("/proc/vmstat", "oom_kill")

    def oom_killed(self, any_killed: bool) -> bool:
        """Without a cgroup only the machine's count is known, so a process of the run must have died too."""
        return (any_killed or self.cgroup is not None) and self._oom_kills() > self.oom_kills_before

    def look(self, groups: Collection[int]) -> Limit | None:
        if self.cgroup and (limit := self.cgroup.exceeded(self.limits.memory_mb)):
            return limit
        tasks, threads = [], 0
        for pid in members(groups):
            with suppress(OSError, IndexError):
                names = os.listdir(f"/proc/{pid}/task")
                tasks.append(f"/proc/{pid}/task/{names[-1]}")  # A first thread that has exited shows nothing.
                threads += len(names)
            if threads > self.limits.processes + self.own:
                return "processes"
            if threads > CROWD * self.limits.cores and not self.demoted:
                # Were they all to spin, they would leave us too little time to enforce anything.
                self.demoted = True
                for group in groups:
                    with suppress(OSError):
                        os.setpriority(os.PRIO_PGRP, group, 19)
        self.looks += 1
        worth_summing = self.limits.memory_mb * MB if self.looks % 8 else self.peak
        self.peak = max(self.peak, _memory(tasks, worth_summing))
        if not self.cgroup and self.peak > self.limits.memory_mb * MB:
            return "memory"
        return self.disk.look(tasks)

    def last_look(self, largest_process: int) -> Limit | None:
        """A quick run may pass a limit between two looks; its verdict must not depend on that."""
        if self.cgroup and (limit := self.cgroup.exceeded(self.limits.memory_mb)):
            return limit
        if not self.cgroup and largest_process > self.limits.memory_mb * MB:
            return "memory"
        return None
