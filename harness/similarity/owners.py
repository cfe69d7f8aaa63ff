"""Whose work is compared, and its source files, read from folders and zips within fixed bounds."""

import codecs
import os
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from harness import archive
from harness.errors import Rejected, UsageError
from harness.files import is_junk
from harness.layout import Caps
from harness.similarity.tokens import language_of

FILE_BYTES = 500_000
ATTEMPT_BYTES = 2_000_000
ATTEMPT_FILES = 1000


class Attempt(Struct, frozen=True):
    files: dict[str, bytes]
    skipped: dict[str, str] = {}  # the reason, by the file's name
    label: str = ""
    received: float | None = None
    phase: str = ""
    # A number for each wrong answer: its row and its class.
    mistakes: NDArray[np.int64] | None = None


class Owner(Struct, frozen=True):
    name: str
    attempts: list[Attempt]  # the earliest first
    nickname: str | None = None  # stands for the name in a page


def read_folder(folder: Path) -> Attempt:
    paths = archive.files_in(folder)
    links = {
        name: "a link, which is not followed"
        for name, path in paths.items()
        if path.is_symlink()
    }
    sizes = {
        name: path.lstat().st_size for name, path in paths.items() if name not in links
    }
    return _read(sizes, lambda name: paths[name].read_bytes(), links)


def read_zip(path: Path, caps: Caps, label: str) -> Attempt:
    try:
        with archive.opened(path, caps) as zipped:
            sizes = {name: info.file_size for name, info in zipped.members.items()}
            return _read(sizes, zipped.read, {})
    except (Rejected, OSError) as error:
        return Attempt({}, {label: _reason(error)})


def subfolders(
    folder: Path, starter: Path | None = None
) -> tuple[list[Owner], dict[str, str]]:
    """An owner for each subfolder, and what else lies there. A zip in a subfolder is one more attempt."""
    owners, skipped = [], {}
    for path in sorted(path for path in folder.iterdir() if not is_junk(path.name)):
        if path.is_symlink():
            skipped[path.name] = "a link, which is not followed"
        elif not path.is_dir():
            skipped[path.name] = "not in an owner's subfolder"
        elif starter and path.samefile(starter):
            skipped[path.name] = "the starter code"
        elif not os.access(path, os.R_OK | os.X_OK):
            skipped[path.name] = "permission denied"
        else:
            loose = read_folder(path)
            attempts = [loose]
            for name in sorted(loose.skipped):
                if name.lower().endswith(".zip") and not (path / name).is_symlink():
                    del loose.skipped[name]
                    attempts.append(
                        structs.replace(read_zip(path / name, Caps(), name), label=name)
                    )
            owners.append(Owner(path.name, attempts))
    if len(owners) < 2:
        raise UsageError(
            f"{folder} has fewer than two subfolders. Put each owner's files in one of their own."
        )
    return owners, skipped


def _read(
    sizes: Mapping[str, int], read: Callable[[str], bytes], skipped: dict[str, str]
) -> Attempt:
    files: dict[str, bytes] = {}
    room = ATTEMPT_BYTES
    # The shallowest first, so that a bundled library does not crowd out the owner's own code.
    for name in sorted(sizes, key=lambda name: (name.count("/"), sizes[name], name)):
        try:
            if not language_of(name):
                skipped[name] = "not Python, C, C++, C# or Java"
            elif sizes[name] > FILE_BYTES:
                skipped[name] = f"over {FILE_BYTES:,} bytes"
            elif sizes[name] > room or len(files) == ATTEMPT_FILES:
                skipped[name] = (
                    f"past the first {ATTEMPT_BYTES:,} bytes or {ATTEMPT_FILES:,} files of source"
                )
            else:
                room -= sizes[name]
                # Only the start tells: a NUL in a comment still compiles, and must not hide a file.
                data = read(name)
                if data.startswith((b"\0", codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                    skipped[name] = "binary or UTF-16; save it as UTF-8"
                elif data.strip():
                    files[name] = data
                else:
                    skipped[name] = "empty"
        except (Rejected, OSError) as error:
            skipped[name] = _reason(error)
    return Attempt(dict(sorted(files.items())), skipped)


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
