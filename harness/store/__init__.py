"""A competition's state: one SQLite database, and the zips by their hashes."""

import fcntl
import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from harness.errors import HarnessError, UsageError
from harness.files import sync
from harness.store.schema import MIGRATIONS

Faults = (OSError, sqlite3.Error, HarnessError)


class Store:
    """Safe to share between threads, and between processes on one machine."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self._local = threading.local()
        self._writing = threading.RLock()  # SQLite's own wait is a coarse sleep
        self._owner: tuple[str, IO[bytes]] | None = None
        self.scored: dict[str, tuple[int, list[Any]]] = {}  # by phase: the last edit read, and the rows
        if not (self.folder / "owners").is_dir():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for name in ("zips", "owners"):
                (self.folder / name).mkdir(mode=0o700, exist_ok=True)
            sync(self.folder.parent)
        version = self._version()
        # Zips are looked for first: another process may be making a new store at this moment.
        if not version and any((self.folder / "zips").iterdir()) and not self._version():
            raise HarnessError(
                f"{self.folder / 'harness.db'} is damaged: it is empty or was missing, but submitted zips "
                "lie beside it. Restore a backup; to start anew, move the whole folder away."
            )
        if version != len(MIGRATIONS):
            self._migrate()

    @property
    def connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "connection"):
            path = self.folder / "harness.db"
            if not path.exists():
                path.touch(0o600)
            connection = sqlite3.connect(path, timeout=600, isolation_level=None)
            connection.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")
            self._local.connection = connection
        return self._local.connection  # type: ignore[no-any-return]

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self.connection.execute(sql, values).fetchall()

    def value(self, sql: str, *values: object) -> Any:
        return next(iter(self.rows(sql, *values)), [None])[0]

    def insert(self, table: str, **values: object) -> int:
        sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks(list(values))})"
        return self.connection.execute(sql, tuple(values.values())).lastrowid or 0

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and on the disk when it ends. One inside another joins the outer."""
        with self._writing:
            if self.connection.in_transaction:
                yield
                return
            self.connection.execute("BEGIN IMMEDIATE")
            with self.connection:
                yield

    def standings_stamp(self) -> list[Any]:
        """Changes with every run, score, decision and nickname, whichever process made it."""
        newest = ", ".join(f"(SELECT max(id) FROM {table})" for table in ("runs", "scores", "decisions"))
        return self.rows(f"SELECT {newest}, group_concat(name || nickname, char(10)) FROM teams")

    def zip(self, digest: str) -> Path:
        return self.folder / "zips" / f"{digest}.zip"

    def intact_zip(self, digest: str) -> Path:
        with self.zip(digest).open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != digest:
                raise HarnessError(f"The stored copy {file.name} is damaged. Submit the zip again")
        return self.zip(digest)

    @contextmanager
    def draft(self) -> Iterator[IO[bytes]]:
        """A file for an arriving zip. It is removed afterwards unless keep() took it."""
        path = self.folder / "owners" / f"{self.owner}.{os.urandom(6).hex()}"
        try:
            with path.open("w+b") as file:
                yield file
        finally:
            path.unlink(missing_ok=True)

    def keep(self, draft: IO[bytes], digest: str) -> None:
        """Replacing an earlier copy also mends one that was damaged."""
        draft.flush()
        os.fsync(draft.fileno())
        os.replace(draft.name, self.zip(digest))
        sync(self.folder / "zips")

    @property
    def owner(self) -> str:
        """Our name on the work that we take. The kernel drops its lock when we die, however we die."""
        with self._writing:
            while self._owner is None:
                path = self.folder / "owners" / os.urandom(8).hex()
                lock = path.open("wb")
                fcntl.flock(lock, fcntl.LOCK_EX)
                if path.exists():  # another process may have swept it before it was locked
                    self._owner = path.name, lock
            return self._owner[0]

    def living_owners(self) -> list[str]:
        """Also sweeps away the locks and drafts of the dead."""
        living = []
        for path in sorted((self.folder / "owners").iterdir()):
            try:
                with open(path.with_suffix(""), "rb") as lock:
                    fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    path.unlink(missing_ok=True)
            except BlockingIOError:
                living.append(path.stem)
            except FileNotFoundError:
                path.unlink(missing_ok=True)
        return living

    def close(self) -> None:
        if self._owner:
            name, lock = self._owner
            (self.folder / "owners" / name).unlink(missing_ok=True)
            lock.close()
            self._owner = None
        self.connection.close()
        del self._local.connection

    def _version(self) -> int:
        return int(self.value("PRAGMA user_version"))

    def _migrate(self) -> None:
        # A change of journal mode does not wait for other processes, so they take turns by this lock.
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            self.rows("PRAGMA journal_mode = WAL")
            with self.transaction():
                if (version := self._version()) > len(MIGRATIONS):
                    raise UsageError(f"{self.folder} was written by a newer harness. Upgrade to open it.")
                for migration in MIGRATIONS[version:]:
                    for statement in migration:
                        self.rows(statement)
                self.rows(f"PRAGMA user_version = {len(MIGRATIONS)}")
        finally:
            os.close(descriptor)


def marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))
