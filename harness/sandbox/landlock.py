"""The sandbox that needs no install and no privilege: Landlock for files, seccomp for the rest."""

import os
import stat
import struct
import subprocess
from collections.abc import Sequence

from harness.sandbox import kernel, seccomp, view
from harness.sandbox.broker import Broker
from harness.sandbox.child import Child, in_thread
from harness.sandbox.values import GET_BUBBLEWRAP, Mount, Process, Unavailable

OWN_PROCESSES = 0
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, MAKE_CHAR, MAKE_BLOCK = 1, 2, 4, 8, 1 << 6, 1 << 11
TRUNCATE = 1 << 14
READ = EXECUTE | READ_FILE | READ_DIR
WRITE = (2 * TRUNCATE - 1) & ~(MAKE_CHAR | MAKE_BLOCK)
OF_FILES = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE


def abi() -> int:
    return kernel.call(CREATE_RULESET, None, 0, 1)


def probe() -> str:
    def confine() -> None:
        os.close(_confine([], 0))

    try:
        in_thread(confine)
    except OSError as error:
        raise Unavailable(
            f"Landlock with seccomp does not work here: {error.strerror}. It needs Linux 5.13 or later, "
            "with landlock among the kernel's security modules (the boot option lsm=)."
        ) from error
    return f"version {abi()}"


def _allow(ruleset: int, path: str, rights: int, holes: Sequence[str]) -> None:
    """Landlock has no rule that denies. Above a hole, allow only listing, and allow each other entry."""
    try:
        fd = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except (FileNotFoundError, PermissionError):
        return
    try:
        mode = os.fstat(fd).st_mode
        # A link is judged by where it leads. The right to list /usr would reach /usr/src.
        if not stat.S_ISLNK(mode) and not (holes and path in ("/usr", "/usr/local")):
            here = READ_DIR if holes else rights if stat.S_ISDIR(mode) else rights & OF_FILES
            kernel.call(ADD_RULE, ruleset, 1, struct.pack("=Qi", here, fd), 0)
    finally:
        os.close(fd)
    if holes:
        for entry in os.scandir(path):
            if entry.path not in holes:
                _allow(ruleset, entry.path, rights, [hole for hole in holes if view.within(hole, entry.path)])


def _confine(grants: Sequence[view.Grant], group: int) -> int:
    """Confine this thread for good. Returns the descriptor for the broker."""
    version = abi()
    handled = (1 << {1: 13, 2: 14, 3: 15, 4: 15}.get(version, 16)) - 1
    # seccomp closes TCP, signals and abstract sockets on every version; these are a second wall.
    attributes = struct.pack("QQQ", handled, 3 if version >= 4 else 0, 3 if version >= 6 else 0)
    code = seccomp.program(seccomp.LANDLOCK if version > 1 else seccomp.LANDLOCK_1, group)
    ruleset = kernel.call(CREATE_RULESET, attributes, len(attributes), 0)
    try:
        for device in view.DEVICES:
            _allow(ruleset, device, READ_FILE | WRITE_FILE, ())
        for grant in grants:
            _allow(ruleset, grant.source, (WRITE if grant.writable else READ) & handled, grant.holes)
        kernel.drop_privileges()
        kernel.call(RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)
    return seccomp.install(code)


def start(child: Child, process: Process, hidden: Sequence[str], private: str, cores: Sequence[int]) -> None:
    """Call this in a throw-away thread."""
    os.mkdir(home := f"{private}/home")
    os.mkdir(shm := f"{private}/shm")
    grants = view.grants((Mount(home, writable=True), *process.mounts), hidden)
    writable = [grant.source for grant in grants if grant.writable]
    for grant in grants:
        # Rights only add up, so nothing inside a writable folder can have fewer.
        inside = grant.holes if grant.writable else [grant.source]
        if any(view.within(path, folder) for path in inside for folder in writable):
            raise Unavailable(f"Landlock cannot protect {inside[0]} in a writable folder. {GET_BUBBLEWRAP}")
    # Once confined, nothing may found a process group. So found one now: it lasts until we reap this.
    founder = subprocess.Popen(["/bin/sh", "-c", ""], env={}, process_group=0)
    founder.returncode = 0
    child.group = founder.pid
    listener = child.keep(_confine(grants, child.group))
    child.readers[listener] = Broker(listener, child.group, writable, shm).answer
    child.spawn((), process.argv, cwd=process.cwd, env={"HOME": home, "TMPDIR": home} | process.env)
