"""A checked copy of the state, taken while others write to it."""

import hashlib
import os
import re
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from harness.errors import HarnessError, UsageError
from harness.files import sync
from harness.sandbox.folders import try_lock
from harness.store import Store
from harness.text import some


def write(store: Store, folder: Path) -> int:
    """`folder` appears whole or not at all, and is itself a state. Returns how many submissions it holds."""
    if folder.exists() and any(folder.iterdir()):
        raise UsageError(f"{folder} is not empty. Give each backup a new folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(folder.parent)
    with tempfile.TemporaryDirectory(prefix=".backup-", dir=folder.parent) as scratch:
        lock = try_lock(scratch)
        try:
            count = _copy(store, Path(scratch, "state"))
            os.replace(Path(scratch, "state"), folder)
        finally:
            if lock is not None:
                os.close(lock)
    sync(folder.parent)
    return count


def _remove_abandoned(parent: Path) -> None:
    """A backup that was killed leaves its draft, and no longer holds the lock on it."""
    for draft in parent.glob(".backup-*"):
        with suppress(OSError):
            is_ours = re.fullmatch(r"\.backup-\w{8}", draft.name) and os.listdir(draft) == ["state"]
            if is_ours and (lock := try_lock(str(draft))) is not None:
                shutil.rmtree(draft)
                os.close(lock)


def _copy(store: Store, draft: Path) -> int:
    draft.mkdir(mode=0o700)
    (draft / "zips").mkdir()
    # The database goes first: a zip is stored before its row is, and is never removed.
    with closing(sqlite3.connect(draft / "harness.db")) as copy:
        store.connection.backup(copy)
        (verdict,) = copy.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise HarnessError(f"No backup was made: {store.folder / 'harness.db'} is damaged. {verdict}")
        (count,) = copy.execute("SELECT count(*) FROM submissions").fetchone()
        sql = "SELECT id, zip FROM submissions WHERE verdict != 'rejected' OR report NOT NULL OR run NOT NULL"
        needed = copy.execute(sql).fetchall()
    intact = set()
    for path in (store.folder / "zips").iterdir():
        copied = shutil.copyfile(path, draft / "zips" / path.name)
        sync(copied)
        with copied.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == path.stem:
                intact.add(path.stem)
    if lost := {id: digest for id, digest in needed if digest not in intact}:
        raise HarnessError(
            f"No backup was made: the zip of submission {some(map(str, lost))} is missing or damaged, "
            f"first {store.zip(lost[min(lost)])}. Submit the same zip again, or copy it from an older backup."
        )
    sync(draft / "zips")
    sync(draft)
    return int(count)
