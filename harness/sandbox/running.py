"""A run from start to end: reserve cores, start the processes, enforce the limits, and say whose fault."""

import os
import resource
import select
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from harness.sandbox import cancelling, cgroups, cores, folders, view
from harness.sandbox.child import Child, in_thread
from harness.sandbox.choice import backend, choose
from harness.sandbox.disk import UNMEASURABLE, Disk
from harness.sandbox.values import (
    GET_BUBBLEWRAP,
    MB,
    Limit,
    Limits,
    Process,
    Result,
    SandboxError,
    Unavailable,
)
from harness.sandbox.watcher import Watcher, members

TICK = 0.04  # Seconds between two looks of the watcher.
RSS_UNIT = 1 if sys.platform == "darwin" else 1024
THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
INHERITED = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")  # Some virtual machines need them to run numpy.


def run(
    sandbox: str, processes: Sequence[Process], limits: Limits, folder: Path, hidden: Sequence[str] = ()
) -> Result:
    """Run the processes together until all have exited or a limit is hit, and every descendant is gone.

    `folder` comes from scratch(). Each process sees the system and its own mounts, but for `hidden` paths.
    """
    check = cancelling.checker(str(folder))
    sandbox = choose(sandbox)
    for mount in (mount for process in processes for mount in process.mounts):
        if sandbox != "bubblewrap" and mount.target not in (None, mount.source):
            raise Unavailable(f"Only bubblewrap can show a folder at {mount.target}. {GET_BUBBLEWRAP}")
    try:
        with cores.reserved(limits.cores, check) as own, ExitStack() as stack:
            limits = replace(limits, cores=len(own))
            children, disk, watcher = _start(stack, sandbox, processes, limits, str(folder), hidden, own)
            started, started_at = time.monotonic(), time.time()
            for child in children:
                child.release()
            limit = _supervise(children, disk, watcher, started + limits.seconds, check)
            seconds = time.monotonic() - started
            if limit == "time" and time.time() - started_at > seconds + 1:
                raise SandboxError("The machine slept during the run. Run it again.")
            return _conclude(sandbox, children, disk, watcher, limit, seconds)
    except (OSError, RuntimeError) as error:  # The second when no thread can be started.
        raise SandboxError(f"The sandbox failed: {error}") from error


def _environment(core_count: int) -> dict[str, str]:
    env = {"PATH": view.PATH, "USER": "sandbox", "LANG": "C.UTF-8"}
    env |= dict.fromkeys(THREAD_COUNTS, str(core_count))
    return env | {name: os.environ[name] for name in INHERITED if name in os.environ}


def _stack_ulimit(limits: Limits) -> str:
    """A shell command that lets the stack grow to the memory limit.

    glibc reserves as much for every thread, and only 2 MB if there is no limit. So the limit is a number,
    small enough that the kernel grants it to each thread that the run may have.
    """
    memory = cores.physical_memory()
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    if address_space == resource.RLIM_INFINITY:
        address_space = 1 << 47
    with suppress(OSError):
        if cgroups.read("/proc/sys/vm/overcommit_memory").strip() == "2":  # Reserving counts as using.
            address_space = min(address_space, memory // 2)
    size = min(limits.memory_mb * MB, memory // 2, address_space // (2 * limits.processes))
    soft, hard = resource.getrlimit(resource.RLIMIT_STACK)
    if hard != resource.RLIM_INFINITY:
        size = min(size, hard)
    if soft == resource.RLIM_INFINITY or size <= soft:
        return ""
    return f"ulimit -S -s {size // 4096 * 4} 2>/dev/null; "


def _start(
    stack: ExitStack,
    sandbox: str,
    processes: Sequence[Process],
    limits: Limits,
    folder: str,
    hidden: Sequence[str],
    own_cores: list[int],
) -> tuple[list[Child], Disk, Watcher | None]:
    """Bring every process to its gate, confined and capped."""
    privates = [f"{folder}/.{os.urandom(4).hex()}" for _ in processes]
    for private in privates:
        os.mkdir(private)
    writable = {os.path.realpath(m.source) for process in processes for m in process.mounts if m.writable}
    tops = [path for path in writable if not any(view.within(path, other) for other in writable - {path})]
    disk = Disk(folder, tops + privates, UNMEASURABLE**2 if sandbox == "none" else limits.disk_mb * MB)
    watcher = cgroup = None
    if sandbox != "none":
        from harness.sandbox import kernel

        kernel.adopt_orphans()
        hidden = view.resolve_hidden([*hidden, folders.root()])
        cgroup = stack.enter_context(cgroups.fresh())
        watcher = Watcher(limits, disk, cgroup, backend(sandbox).OWN_PROCESSES * len(processes))

    def launch(child: Child, process: Process, private: str) -> None:
        if cgroup:
            cgroup.enter()
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, own_cores)
        if sandbox == "none":
            env = {"HOME": private, "TMPDIR": private} | process.env
            child.spawn((), process.argv, cwd=process.cwd, env=env)
        else:
            backend(sandbox).start(child, process, hidden, private, own_cores)

    ulimits = _stack_ulimit(limits) + (watcher.ulimits() if watcher else "")
    children = [Child(limits.log_kb * 1024, ulimits, process.control) for process in processes]
    for child, process, private in zip(children, processes, privates, strict=True):
        stack.callback(child.close)
        env = _environment(len(own_cores)) | process.env
        in_thread(partial(launch, child, replace(process, env=env), private))
    for child in children:
        child.await_ready()
    if cgroup and watcher:
        cgroup.cap(limits.memory_mb, limits.processes + watcher.own, members([c.group for c in children]))
    return children, disk, watcher


def _supervise(
    children: list[Child], disk: Disk, watcher: Watcher | None, deadline: float, check: Callable[[], None]
) -> Limit | None:
    next_look = time.monotonic() + TICK
    while live := [child for child in children if child.running()]:
        check()
        if (now := time.monotonic()) >= deadline:
            return "time"
        if now >= next_look:
            limit = watcher.look([child.group for child in live]) if watcher else disk.look([])
            if limit:
                return limit
            next_look = time.monotonic() + TICK
        poller = select.poll()
        owners = {fd: child for child in live for fd in child.readers}
        for fd in owners:
            poller.register(fd, select.POLLIN)
        wait = min(next_look, deadline) - now if all(child.prompt for child in live) else 0.002
        for fd, _ in poller.poll(wait * 1000):
            if not owners[fd].readers[fd]():
                del owners[fd].readers[fd]
    return None


def _status(sandbox: str, child: Child) -> int:
    status = -signal.SIGKILL if child.status is None else child.status
    # bubblewrap passes a signal on as a shell does.
    return 128 - status if sandbox == "bubblewrap" and 128 < status < 128 + signal.NSIG else int(status)


def _conclude(
    sandbox: str,
    children: list[Child],
    disk: Disk,
    watcher: Watcher | None,
    limit: Limit | None,
    seconds: float,
) -> Result:
    killed = any(
        child.status is not None and _status(sandbox, child) == -signal.SIGKILL for child in children
    )
    for child in children:
        child.finish()
    statuses = tuple(_status(sandbox, child) for child in children)
    control = b"".join(child.control() for child in children)
    disk_limit = disk.last_look()
    peak = max((child.peak_rss for child in children), default=0) * RSS_UNIT
    if watcher:
        # A child's peak starts at its parent's, so only a higher one than ours is surely its own.
        exact = peak > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_UNIT
        last = watcher.last_look(peak if exact else 0)
        limit = limit or last
        if not limit and -signal.SIGXFSZ in statuses:
            limit = "disk"
        if "memory" not in (limit, last) and watcher.oom_killed(killed):
            raise SandboxError("The machine ran out of memory. Free some, or run fewer jobs at once.")
        if not exact:
            peak = min(peak, watcher.cgroup.peak()) if watcher.cgroup else 0
        peak = max(peak, watcher.peak)
    if not disk_limit and limit not in ("disk", "space"):
        disk.raise_if_full()
    logs = tuple(child.log.value() for child in children)
    return Result(statuses, logs, limit or disk_limit, seconds, peak / MB, control)
