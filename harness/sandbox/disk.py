"""Measure what a run writes, and tell a disk that it filled from one that others filled."""

import os
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from harness.sandbox import folders, view
from harness.sandbox.values import MB, Limit, SandboxError

BLOCK = 4096
UNMEASURABLE = 1 << 62
FILES_A_LOOK = 4000  # So that a run with very many files does not delay the other limits.


def _size(found: os.stat_result) -> int:
    return max(found.st_size, found.st_blocks * 512, BLOCK)


def _entries(
    folder: str, mode: int, tops: Sequence[str], anchors: list[int]
) -> list[str]:
    """List a folder, though it is closed to us or deeper than a path can reach."""
    if mode & 0o500 != 0o500:
        with view.pinned(folder, tops) as name:
            os.chmod(name, mode & 0o777 | 0o500)
    if len(folder) > 900 and len(anchors) < 64:
        anchors.append(os.open(folder, view.O_PATH))
        folder = f"/proc/self/fd/{anchors[-1]}"
    return [f"{folder}/{name}" for name in os.listdir(folder)]


def _sizes(tops: Sequence[str]) -> Iterator[int]:
    """The size of each entry. What cannot be measured counts as past any limit."""
    paths, linked = list(tops), set()
    anchors: list[int] = []
    try:
        while paths:
            path = paths.pop()
            try:
                found = os.lstat(path)
                if stat.S_ISDIR(found.st_mode):
                    paths += _entries(path, found.st_mode, tops, anchors)
                yield BLOCK if found.st_ino in linked else _size(found)
                if found.st_nlink > 1:
                    linked.add(found.st_ino)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                yield UNMEASURABLE
    finally:
        for anchor in anchors:
            os.close(anchor)


def _deleted_but_open(tasks: Sequence[str]) -> list[int]:
    sizes = {}
    for task in tasks:
        with suppress(OSError):
            for fd in os.listdir(f"{task}/fd"):
                with suppress(OSError):
                    found = os.stat(f"{task}/fd/{fd}")
                    if found.st_nlink == 0 and stat.S_ISREG(found.st_mode):
                        sizes[found.st_dev, found.st_ino] = _size(found)
    return list(sizes.values())


def _usage(sizes: Sequence[int]) -> tuple[int, int]:
    """Bytes, and files at a block each, so that one rule serves for both."""
    return sum(sizes), len(sizes) * BLOCK


class Disk:
    def __init__(self, folder: str, writable: Sequence[str], limit: int | None) -> None:
        """`limit` is how many bytes the run may add to its `writable` folders."""
        self.folder, self.writable = folder, writable
        # The root outlasts whatever an unconfined run does to its folder.
        self.root = os.path.dirname(folder)
        self.sizes = [size for size in _sizes(writable) if size < UNMEASURABLE]
        self.used_at_start, self.free_at_start = _usage(self.sizes), self._free()
        self.allowed = sum(self.sizes) + (limit or 0)
        self.capped = limit is not None
        # The stages of one job share a folder, and could fill the disk a little at a time.
        self.added_before = self.added = folders.added.get(folder, [0, 0])
        self.walk = _sizes(writable)
        self.walked: list[int] = []

    def _free(self) -> tuple[int, int]:
        """In the units of _usage(). Some file systems have no fixed number of files."""
        disk = os.statvfs(self.root)
        files = disk.f_favail * BLOCK if disk.f_files else UNMEASURABLE
        return disk.f_bavail * disk.f_frsize, files

    def _exceeded(self, sizes: Sequence[int]) -> Limit | None:
        amounts = zip(self.added_before, _usage(sizes), self.used_at_start, strict=True)
        self.added = [before + used - at_start for before, used, at_start in amounts]
        if self.capped and sum(sizes) > self.allowed:
            return "disk"
        for kind, free in enumerate(self._free()):
            room = self.free_at_start[kind] + self.added_before[kind]
            reserve = max(MB, min(room // 16, 64 * MB))  # For the runs beside this one.
            if free < reserve and self.added[kind] >= max(MB, room // 4):
                return "space"
        return None

    def look(self, tasks: Sequence[str]) -> Limit | None:
        """`tasks` are the folders in /proc of the run's processes."""
        step = list(islice(self.walk, FILES_A_LOOK))
        self.walked += step
        if len(step) < FILES_A_LOOK:
            self.sizes, self.walked = self.walked, []
            self.walk = _sizes(self.writable)
        known = max(self.sizes, self.walked, key=sum)
        return self._exceeded(known + _deleted_but_open(tasks))

    def last_look(self, limit: Limit | None) -> Limit | None:
        """The run's limit, given the one seen so far. Raises if others filled the disk.

        The walk also opens the folders that the run closed, where its next stage starts.
        """
        exceeded = self._exceeded(list(_sizes(self.writable)))
        folders.added[self.folder] = self.added
        if exceeded or limit in ("disk", "space"):
            return limit or exceeded
        # The kernel is slow to free deleted files that were in transit on a run's sockets.
        for _ in range(10):
            space, files = self._free()
            if space >= MB and files:
                return limit
            time.sleep(0.01)
        raise SandboxError(
            f"The disk that holds {self.root} is full. Free some, or set TMPDIR."
        )
