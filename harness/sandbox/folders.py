"""Folders that last as long as their owner, whose lock the kernel frees at its death."""

import fcntl
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from harness.sandbox.values import SandboxError

PREFIX = "harness-run-"

# For each live scratch folder, what its runs have added to the disk so far.
added: dict[str, list[int]] = {}


def root() -> str:
    """This user's private folder under the temporary folder."""
    # Not tempfile.gettempdir(), which costs as much as starting a sandbox.
    temporary = os.path.realpath(os.environ.get("TMPDIR") or "/tmp")
    path = os.path.join(temporary, f"harness-{os.geteuid()}")
    with suppress(FileExistsError):
        os.mkdir(path, 0o700)
    found = os.lstat(path)
    if (
        not stat.S_ISDIR(found.st_mode)
        or found.st_uid != os.geteuid()
        or found.st_mode & 0o077
    ):
        raise SandboxError(
            f"{path} is not a private folder of yours. Remove it, or set TMPDIR elsewhere.",
        )
    return path


def try_lock(path: str) -> int | None:
    """A descriptor that holds the lock on `path`, or None if another holds it."""
    fd = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(fd)
        return None
    return fd


@contextmanager
def owned(parent: str, remove: Callable[[str], None]) -> Iterator[str]:
    """A new folder in `parent`, removed afterwards. Those of dead processes go first."""
    for name in os.listdir(parent):
        with suppress(OSError):
            lock = try_lock(f"{parent}/{name}") if name.startswith(PREFIX) else None
            if lock is not None:
                _release(f"{parent}/{name}", lock, remove)
    while True:
        path = f"{parent}/{PREFIX}{os.urandom(6).hex()}"
        os.mkdir(path, 0o700)
        # Until it is locked, another process may take it for a leftover.
        with suppress(FileNotFoundError):
            lock = try_lock(path)
            if lock is not None:
                if os.path.isdir(path):
                    break
                os.close(lock)
    try:
        yield path
    finally:
        _release(path, lock, remove)


def _release(path: str, lock: int, remove: Callable[[str], None]) -> None:
    # A result is worth more than a folder, and the next sweep tries again.
    with suppress(OSError):
        remove(path)
    os.close(lock)


def remove_tree(path: str) -> None:
    """Unlike shutil.rmtree, this copes with folders of mode 000 and with any depth.

    A link is removed, never followed. No live run may be able to write there.
    """
    if not stat.S_ISDIR(os.lstat(path).st_mode):
        os.unlink(path)
        return
    os.chmod(path, 0o700)
    folders = [path]
    for folder in folders:
        for entry in list(os.scandir(folder)):
            if not entry.is_dir(follow_symlinks=False):
                os.unlink(entry.path)
                continue
            inner = entry.path
            os.chmod(inner, 0o700)
            if len(os.fsencode(inner)) > len(path) + 256:
                inner = f"{path}/{os.urandom(8).hex()}"
                os.rename(entry.path, inner)
            folders.append(inner)
    for folder in reversed(folders):
        os.rmdir(folder)


@contextmanager
def scratch() -> Iterator[Path]:
    """A fresh private folder for a run, removed afterwards whatever the run did to it."""
    with ExitStack() as stack:
        try:
            path = stack.enter_context(owned(root(), remove_tree))
        except OSError as error:
            raise SandboxError(
                f"Cannot make a folder for the run: {error}. Check TMPDIR."
            ) from error
        stack.callback(added.pop, path, None)
        yield Path(path)
