"""Fingerprints come from contents, never from paths. They are cached by size and time."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from harness.execution.data import open_data
from harness.files import write_whole

# A file changed so lately could change again within the same tick.
_SETTLED_NS = 100_000_000


def fingerprint(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def stamp(changed_ns: int, *facts: object) -> str:
    """Stands for files as long as none of them is touched. Empty if one has only just been."""
    return (
        fingerprint(changed_ns, facts)
        if abs(time.time_ns() - changed_ns) > _SETTLED_NS
        else ""
    )


def content_hash(path: Path | str, *, unpack: bool = False) -> str:
    with open_data(path, unpack=unpack) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Cache:
    """Small results of slow work, kept in memory and, with a folder, between commands."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._known: dict[str, str] = {}

    def get(self, key: str, compute: Callable[[], str]) -> str:
        """An empty key is never cached."""
        if not key:
            return compute()
        if key not in self._known and self._folder:
            with suppress(OSError):
                self._known[key] = (self._folder / key).read_text()
        if key not in self._known:
            self._known[key] = compute()
            with suppress(OSError):
                if self._folder:
                    write_whole(self._folder / key, self._known[key].encode())
        return self._known[key]

    def file(self, path: Path) -> str:
        """Of a data file's contents, however it is named or packed. Empty if there is none."""
        if not path.is_file():
            return ""
        info = path.stat()
        key = stamp(info.st_ctime_ns, info.st_ino, info.st_size)
        return self.get(key, lambda: content_hash(path, unpack=path.suffix == ".gz"))
