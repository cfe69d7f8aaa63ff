"""Write files whole or not at all. The standard library only, for bundle.py."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.errors import UsageError


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def drafted(out: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `out` only if all goes well."""
    if out.exists() and not out.is_file():
        raise UsageError(f"{out} is not a plain file. Give the name of one.")
    out = out.resolve()  # a link stays a link
    out.parent.mkdir(parents=True, exist_ok=True)
    draft = out.with_name(f".{out.name}.{os.getpid()}")
    try:
        draft.touch()
        if out.exists():
            shutil.copymode(out, draft)
        yield draft
        with draft.open("ab") as file:
            os.fsync(file.fileno())
        draft.replace(out)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(out: Path, data: bytes) -> None:
    if out.exists() and not out.is_file():  # such as /dev/stdout
        out.write_bytes(data)
        return
    with drafted(out) as draft:
        draft.write_bytes(data)
