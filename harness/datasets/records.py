"""A table's rows as they are written, so that a trial's files have the form of the real ones."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

from harness.execution.data import open_data

csv.field_size_limit(1 << 30)


def lines(path: Path) -> Iterator[str]:
    """As Latin-1, which keeps any bytes as they are."""
    with open_data(path) as file:
        yield from io.TextIOWrapper(file, "latin-1", newline="")


def delimiter(path: Path) -> str:
    return max(",;\t", key=next(lines(path), "").count)


def records(path: Path) -> Iterator[str]:
    """Without blank lines. A quoted cell may span lines."""
    source, mark = lines(path), delimiter(path)

    def continued(taken: list[str]) -> Iterator[str]:
        yield taken[0]
        for line in source:
            taken.append(line)
            yield line

    for line in source:
        taken = [line]
        if '"' in line and not line.startswith("{"):  # JSON has quotes of its own
            next(csv.reader(continued(taken), delimiter=mark, skipinitialspace=True))
        if line.strip():
            yield "".join(taken).rstrip("\r\n")
