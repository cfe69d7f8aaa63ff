"""Runs a small program in a chosen setting. Called in a worker process, which may be another user's."""

import contextlib
import ctypes
import os
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from harness import sandbox
from harness.sandbox import Limits, Mount, Process, bubblewrap, cgroups, landlock

ORDINARY_USER = 65534
PR_SET_DUMPABLE, PR_SET_PTRACER = 4, 0x59616D61
python = os.path.realpath(sys.executable)
prefixes = (Mount(sys.prefix), Mount(sys.base_prefix))


class Setting(NamedTuple):
    sandbox: str
    abi: int | None = None
    cgroups: bool = True

    def __str__(self):
        return self.sandbox + (f"-abi{self.abi}" if self.abi else "") + ("" if self.cgroups else "-watched")


NONE, BUBBLEWRAP, LANDLOCK = Setting("none"), Setting("bubblewrap"), Setting("landlock")
SANDBOXES = [BUBBLEWRAP, LANDLOCK]
EVERY_VERSION = [*SANDBOXES, Setting("landlock", 1), Setting("landlock", 4)]
EVERY_CAP = [*SANDBOXES, Setting("bubblewrap", cgroups=False), Setting("landlock", 1, cgroups=False)]


def become(user):
    """The checkout and this Python may be closed to another user, so import first and use the system's."""
    global python, prefixes
    from tests.sandbox import breaches  # noqa: F401

    assert bubblewrap
    if user != os.geteuid():
        os.chdir("/")
        os.setgroups([])
        os.setgid(user)
        os.setuid(user)
        os.environ["TMPDIR"] = "/tmp"
        python, prefixes = "/usr/bin/python3", ()
    # Let the unconfined programs trace this worker, so that it is the sandbox that stops the others.
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(-1), 0, 0, 0)


@contextlib.contextmanager
def forced(setting):
    with contextlib.ExitStack() as stack:
        if setting.abi:
            version = min(setting.abi, landlock.abi())
            stack.enter_context(mock.patch.object(landlock, "abi", lambda: version))
        if not setting.cgroups:
            stack.enter_context(mock.patch.object(cgroups, "parent", lambda: None))
        yield


def process(folder, program, mounts=(), name="work"):
    """`program` is Python source, or a command."""
    (work := Path(folder, name)).mkdir(exist_ok=True)
    argv = (python, "-ISu", "-c", program) if isinstance(program, str) else program
    return Process(argv, str(work), mounts=(*prefixes, Mount(str(work), writable=True), *mounts))


def run(setting, program, mounts=(), hidden=(), **limits):
    with forced(setting), sandbox.scratch() as folder:
        limits = Limits(**{"seconds": 30} | limits)
        return sandbox.run(setting.sandbox, [process(folder, program, mounts)], limits, folder, hidden)


def living(marker):
    """The processes that have this marker in their command line."""
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if marker.encode() in Path(f"/proc/{name}/cmdline").read_bytes():
                found.append(int(name))
    return found


def leave_a_mess():
    mess = """import os
os.symlink({0!r}, 'link'); os.mkfifo('fifo'); top = os.getcwd()
for _ in range(1200): os.mkdir('deep'); os.chdir('deep'); os.chmod('..', 0o100)
os.chmod('.', 0); os.chmod(top, 0)"""
    with sandbox.scratch() as outside:
        (outside / "kept").touch()
        with sandbox.scratch() as folder:
            mode = folder.stat().st_mode & 0o777
            result = sandbox.run("none", [process(folder, mess.format(str(outside)))], Limits(), folder)
        return mode, result.statuses, folder.exists(), os.listdir(outside)


def close_the_folder_and_run_again(setting):
    closer = "import os\nwhile True: os.chmod(os.getcwd(), 0)"
    with sandbox.scratch() as folder:
        for program, seconds in (closer, 0.2), (("true",), 30):
            result = sandbox.run(setting.sandbox, [process(folder, program)], Limits(seconds), folder)
    return result.statuses
