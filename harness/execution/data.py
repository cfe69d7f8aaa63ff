"""The organiser's data files, each of which may be kept as NAME.gz."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.errors import UsageError


def stored(path: Path) -> Path:
    packed = path.with_name(path.name + ".gz")
    return packed if not path.exists() and packed.exists() else path


@contextmanager
def open_data(path: Path | str, *, unpack: bool = True) -> Iterator[Any]:
    try:
        with open(path, "rb") as file:
            if unpack and str(path).endswith(".gz"):
                import gzip

                yield gzip.GzipFile(fileobj=file)
            else:
                yield file
    except (OSError, EOFError, zlib.error) as error:
        if getattr(error, "errno", None) and not getattr(error, "filename", None):
            raise  # such as a full disk where it is copied to
        cause = getattr(error, "strerror", None) or error
        raise UsageError(
            f"The competition's file {path} cannot be read: {cause}."
        ) from None


def read_data(path: Path) -> bytes:
    with open_data(path) as file:
        return bytes(file.read())
