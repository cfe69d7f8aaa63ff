"""Hard caps on memory and processes, where this process may make cgroups."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

from msgspec import Struct

from harness.sandbox import folders
from harness.sandbox.values import MB, Limit

MOUNT = "/sys/fs/cgroup"

_finding = threading.Lock()  # parent() may move this process, which must happen once.


def read(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return file.read().decode(errors="replace")


def counter(path: str, label: str) -> int:
    """The number on the line that starts with `label`, or 0. A run can word other lines."""
    rest = f"\n{read(path)}".partition(f"\n{label}")[2]
    return int(rest.split()[0]) if rest else 0


def _write(path: str, value: object) -> None:
    with open(path, "r+b", buffering=0) as file:
        file.write(str(value).encode())


class Cgroup(Struct, frozen=True):
    """The folders of the two controllers. In version 2 they are the same."""

    memory: str
    pids: str

    @property
    def version(self) -> int:
        return 2 if self.memory == self.pids else 1

    def file(self, in_version_1: str, in_version_2: str) -> str:
        name = in_version_1 if self.version == 1 else in_version_2
        return f"{self.memory}/memory.{name}"

    def enter(self) -> None:
        """Version 1 takes one thread, without the stall of moving a whole process."""
        if self.version == 1:
            _write(f"{self.memory}/tasks", 0)
            _write(f"{self.pids}/tasks", 0)

    def cap(self, memory_mb: int, processes: int, members: Iterable[int]) -> None:
        _write(f"{self.pids}/pids.max", min(processes, 1 << 22))
        if self.version == 2:
            for pid in members:
                _write(f"{self.memory}/cgroup.procs", pid)
        _write(self.file("limit_in_bytes", "max"), memory_mb * MB)
        try:
            # Version 1 caps the sum of memory and swap.
            swap = memory_mb * MB if self.version == 1 else 0
            _write(self.file("memsw.limit_in_bytes", "swap.max"), swap)
        except FileNotFoundError:  # The kernel does not count swap.
            if self.version == 1:
                _write(f"{self.memory}/memory.swappiness", 0)

    def peak(self) -> int:
        with suppress(FileNotFoundError):
            return int(read(self.file("max_usage_in_bytes", "peak")))
        return 0

    def oom_kills(self) -> int:
        """By this cap or by the machine."""
        return counter(self.file("oom_control", "events"), "oom_kill ")

    def exceeded(self, memory_mb: int) -> Limit | None:
        if self.oom_kills():
            if self.version == 2 and counter(f"{self.memory}/memory.events", "oom "):
                return "memory"
            if self.version == 1 and self.peak() >= (memory_mb - 4) * MB:
                return "memory"
        return "processes" if counter(f"{self.pids}/pids.events", "max ") else None


def _delegate(own: str) -> None:
    """Version 2 hands controllers down only from an empty cgroup, so step into a leaf."""
    if not {"memory", "pids"} <= set(read(f"{own}/cgroup.subtree_control").split()):
        offered = {"memory", "pids"} <= set(read(f"{own}/cgroup.controllers").split())
        if not offered or read(f"{own}/cgroup.procs").split() != [str(os.getpid())]:
            raise PermissionError("The cgroup is not ours alone.")
        os.makedirs(f"{own}/harness", exist_ok=True)
        _write(f"{own}/harness/cgroup.procs", os.getpid())
        _write(f"{own}/cgroup.subtree_control", "+memory +pids")


def _own() -> Cgroup:
    paths = dict(
        line.split(":", 2)[1:] for line in read("/proc/self/cgroup").splitlines()
    )
    if "memory" in paths:
        return Cgroup(f"{MOUNT}/memory{paths['memory']}", f"{MOUNT}/pids{paths['pids']}")
    return Cgroup(MOUNT + paths[""], MOUNT + paths[""])


def memory_caps() -> list[int]:
    """Those on this process itself, as in a container or a cluster job."""
    caps = []
    with suppress(OSError, KeyError):
        folder, name = os.path.split(_own().file("limit_in_bytes", "max"))
        while folder.startswith(MOUNT):
            with suppress(OSError, ValueError):
                caps.append(int(read(f"{folder}/{name}")))
            folder = os.path.dirname(folder)
    return caps


@cache
def parent() -> Cgroup | None:
    """This process's own cgroup, if it may make others there."""
    with suppress(OSError, KeyError):
        own = _own()
        if os.access(own.memory, os.W_OK) and os.access(own.pids, os.W_OK):
            if own.version == 2:
                _delegate(own.memory)
            return own
    return None


@contextmanager
def fresh() -> Iterator[Cgroup | None]:
    with _finding:
        own = parent()
    if not own:
        yield None
        return
    with ExitStack() as stack:
        paths = {own.memory, own.pids}
        made = {
            path: stack.enter_context(folders.owned(path, os.rmdir)) for path in paths
        }
        yield Cgroup(made[own.memory], made[own.pids])
