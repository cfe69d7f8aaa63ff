"""Answer the system calls that Landlock cannot judge, or would refuse to an honest program.

A run can change a path after we have read it. So we act ourselves on what we checked, and let a call go on
only where Landlock still judges it or where its arguments are plain numbers.
"""

import errno
import fcntl
import os
import select
import struct
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from harness.sandbox import kernel, seccomp, view

RECEIVE, SEND, STILL_VALID, ADD_FD = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
AT_FDCWD, AT_SYMLINK_FOLLOW, RENAME_NOREPLACE, RENAME_EXCHANGE = -100, 0x400, 1, 2
SHM = "/dev/shm/"
CALLS = f"{seccomp.SIGNALS} {seccomp.CHMOD} {seccomp.LINKS} {seccomp.RENAMES} truncate open openat"


def _int(word: int) -> int:
    """An argument that the kernel reads as a C int."""
    return (word + 2**31) % 2**32 - 2**31


class Broker:
    def __init__(self, listener: int, group: int, writable: Sequence[str], shm: str) -> None:
        self.listener, self.group, self.writable, self.shm = listener, group, writable, shm

    def answer(self) -> bool:
        poller = select.poll()
        poller.register(self.listener, select.POLLIN)
        if not (events := poller.poll(0)) or not events[0][1] & select.POLLIN:
            return not events  # On a hang-up, receiving would block for ever.
        with suppress(OSError):  # The caller may die at any moment.
            fcntl.ioctl(self.listener, RECEIVE, question := bytearray(80))
            self.id, self.pid, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", question)
            name = next(name for name in CALLS.split() if kernel.number(name) == number)
            try:
                value, error = self._decide(name, arguments), 0
            except OSError as refusal:
                value, error = 0, refusal.errno or errno.EPERM
            except OverflowError:
                value, error = 0, errno.EINVAL
            fcntl.ioctl(self.listener, SEND, struct.pack("QqiI", self.id, value or 0, -error, value is None))
        return True

    def _decide(self, name: str, arguments: list[int]) -> int | None:
        """The call's result, or None to let it go on."""
        if name in seccomp.SIGNALS.split():
            target = _int(arguments[0])
            if target in (0, -self.group) or (target > 0 and os.getpgid(target) == self.group):
                return None
            raise OSError(errno.ESRCH, "")
        if name == "fchmod":
            return self._change(name, f"/proc/{self.pid}/fd/{_int(arguments[0])}", arguments[1])
        if name in ("rename", "link"):
            arguments = [AT_FDCWD, arguments[0], AT_FDCWD, arguments[1], 0]
        if name.startswith(("rename", "link")):
            return self._move(name, arguments)
        folder = arguments.pop(0) if name.endswith("at") else AT_FDCWD
        if name in ("chmod", "fchmodat", "truncate"):
            return self._change(name, self._path(folder, arguments[0]), arguments[1])
        return self._shared_memory(name, arguments)

    def _path(self, folder: int, address: int) -> str:
        """Our name for what the caller names from its descriptor `folder`."""
        base = "cwd" if _int(folder) == AT_FDCWD else f"fd/{_int(folder)}"
        path = self._text(address).replace("/proc/self/", f"/proc/{self.pid}/")  # glibc's lchmod
        return os.path.join(f"/proc/{self.pid}/{base}", path)

    def _move(self, name: str, arguments: list[int]) -> int | None:
        """Rename or link from one of the run's folders to another. Landlock judges all else."""
        linking = name.startswith("link")
        flags = 0 if name == "renameat" else _int(arguments[4])
        old, new = self._private(arguments[1]), self._private(arguments[3])
        if linking and old and new:
            os.link(old, new)
            return 0
        if flags not in ((0, AT_SYMLINK_FOLLOW) if linking else (0, RENAME_NOREPLACE, RENAME_EXCHANGE)):
            return None  # RENAME_WHITEOUT would make a device.
        with ExitStack() as pins:
            try:
                old, new = self._path(*arguments[:2]), self._path(*arguments[2:4])
                if os.path.dirname(old) == os.path.dirname(new):
                    return None
                if flags == AT_SYMLINK_FOLLOW:
                    old = pins.enter_context(view.pinned(old, self.writable))
                else:
                    old = self._pin_folder(pins, old)
                new = self._pin_folder(pins, new)
            except OSError:
                return None
            call = "linkat" if linking else "renameat2"
            return kernel.call(call, AT_FDCWD, os.fsencode(old), AT_FDCWD, os.fsencode(new), flags)

    def _pin_folder(self, pins: ExitStack, path: str) -> str:
        """The same entry by way of its checked folder. Neither call follows a link in the last part."""
        folder = os.path.dirname(path.rstrip("/"))
        return pins.enter_context(view.pinned(folder, self.writable)) + "/" + path[len(folder) :]

    def _text(self, address: int) -> str:
        memory = os.open(f"/proc/{self.pid}/mem", os.O_RDONLY)
        try:
            fcntl.ioctl(self.listener, STILL_VALID, struct.pack("Q", self.id))  # The pid was not reused.
            return os.fsdecode(os.pread(memory, 4096, address).partition(b"\0")[0])
        finally:
            os.close(memory)

    def _change(self, name: str, path: str, value: int) -> int:
        """chmod or truncate, only inside the run's writable mounts."""
        with view.pinned(path, self.writable) as file:
            if name == "truncate":
                os.truncate(file, value)
            else:
                os.chmod(file, value & 0o777)
        return 0

    def _private(self, address: int) -> str | None:
        with suppress(OSError):
            path = self._text(address)
            if path.startswith(SHM) and "/" not in (name := path.removeprefix(SHM)):
                return f"{self.shm}/{name}"
        return None

    def _shared_memory(self, name: str, arguments: list[int]) -> int | None:
        """Semaphores and shared memory are files in /dev/shm, which all runs would share. Give each run
        its own, in a folder that only we can reach and so holds nothing but plain files."""
        if not (path := self._private(arguments[0])):
            return None
        if name.startswith("unlink"):
            os.unlink(path)
        else:
            fd = os.open(path, os.O_RDWR | arguments[1] & (os.O_CREAT | os.O_EXCL | os.O_TRUNC), 0o600)
            try:
                request = bytearray(struct.pack("QIIII", self.id, 0, fd, 0, arguments[1] & os.O_CLOEXEC))
                return int(fcntl.ioctl(self.listener, ADD_FD, request))
            finally:
                os.close(fd)
        return 0
