"""A file as people save it, cut into columns of text. What the columns mean is decided elsewhere."""

# ruff: noqa: B905 - Codabench's default image has Python 3.7, whose zip has no `strict`.
from __future__ import annotations

import math
import sys
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import islice, repeat
from typing import NamedTuple

from .rules import BadOutput

_DELIMITERS = "\t;,"  # in order of preference: a file with semicolons may have decimal commas
_PADDING = " \r\xa0" + _DELIMITERS
_DIGITS = "0123456789"
LARGEST = 1e100  # squares and their sums stay finite


def clean(cell: str) -> str:
    """A cell without the spaces, quotes and brackets that printing puts around it."""
    return cell.strip(" \t\r\xa0\"'[]")


def _plain(text: str) -> bool:
    """float() also takes 1_0 and the digits of other scripts."""
    return text.isascii() and "_" not in text


def is_name(text: str) -> bool:
    """Whether clean text could head a column: a failed prediction or a missing label could not."""
    failures = ("true", "false", "none", "null", "na", "n/a", "#n/a", "<na>")
    if number(text.rpartition(" ")[2]) is not None or (text.startswith("#") and text.endswith(("!", "?"))):
        return False  # a number, perhaps after a word, or a spreadsheet's error
    return text.lower() not in failures and any(map(str.isalpha, text[:80]))


def number(text: str) -> float | None:
    try:
        return float(text) if _plain(text) else None
    except ValueError:
        return None


def canonical(cell: str) -> str:
    """One spelling for each label: 1.0 and "1" are 1, while 007 is text."""
    text = clean(cell)
    value = None if text.isdigit() else number(text)
    if value is None or not abs(value) < 2**53:
        return text
    return str(int(value)) if value.is_integer() else repr(value)


def shown(cell: str) -> str:
    """A cell for a message: short, and harmless in a terminal."""
    text = clean(cell)
    short = text if len(text) <= 40 else text[:37] + "..."
    return (
        "empty" if not text else short if number(short) is not None and short.isprintable() else repr(short)
    )


def distinct(column: Sequence[str]) -> Collection[str]:
    return [digit for digit in _DIGITS if digit in column] if isinstance(column, str) else set(column)


def encode(column: Sequence[str], codes: Mapping[str, int]) -> Sequence[int]:
    """Each cell's code; as bytes where they fit, which can be counted without a loop in Python."""
    if max(codes.values(), default=0) > 255:
        return list(map(codes.__getitem__, column))
    if isinstance(column, str):
        return column.encode().translate(bytes.maketrans("".join(codes).encode(), bytes(codes.values())))
    return bytes(map(codes.__getitem__, column))


class Table(NamedTuple):
    """The first row is held apart, as it may be a header. A column of digits may be one string."""

    data: bytes
    first: list[str]
    rest: list[Sequence[str]]
    sideways: bool = False  # a single line, read as a column

    def columns(self, header: bool) -> list[Sequence[str]]:
        if header:
            return list(self.rest)
        return [
            cell + column
            if isinstance(column, str) and len(cell) == 1 and cell in _DIGITS
            else [cell, *column]
            for cell, column in zip(self.first, self.rest)
        ]

    def place(self, row: int) -> str:
        """Where a row stands in the file, for a message. A header is row 0."""
        lines = _lines(self.data.decode("utf-8-sig"), sys.maxsize)
        filled = (count for count, line in enumerate(lines, 1) if line)
        if self.sideways:
            return f"Value {row + 1} of line {next(filled)}"
        return f"Line {next(islice(filled, row, None))}"

    def fault(self, row: int, cell: str, rule: str, hint: str = "", public_hint: str = "") -> BadOutput:
        place = self.place(row)
        return BadOutput(
            f"{place} is {shown(cell)}; {rule}. {hint}".strip(),
            f"A line is not allowed; {rule}. {public_hint or hint}".strip(),
        )

    def numbers(self, column: Sequence[str], header: bool, low: float, high: float, rule: str) -> list[float]:
        """A column as floats within bounds, or the fault of the first cell that is not one."""
        values = _floats(column, low, high) or _floats(list(map(clean, column)), low, high)
        for row, cell in enumerate(() if values else column):
            if not _floats([clean(cell)], low, high):
                raise self.fault(row + header, cell, rule, "Write a decimal point." if "," in cell else "")
        return values


def _floats(cells: Sequence[str], low: float, high: float) -> list[float]:
    """Nothing, unless every cell is a number within the bounds."""
    try:
        values = list(map(float, cells))
        sound = low <= min(values) and max(values) <= high and not math.isnan(sum(values))
    except ValueError:
        return []
    return values if sound and _plain("".join(cells)) else []


def read_table(data: bytes, most_cells: int = sys.maxsize, one_row: bool = False) -> Table:
    """Blank lines are skipped. A lone line is a column, unless `one_row` is all that is expected."""
    try:
        return _digits(data) or _cells(data, most_cells, one_row)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadOutput(f"Line {line} is not UTF-8 text. Save the file as plain CSV, in UTF-8.") from None


def _digits(data: bytes) -> Table | None:
    """The quick way, for lines that are alike but for one digit, as 1, 1.0 and np.savetxt's are."""
    start = data.find(b"\n") + 1
    line = data[start : data.find(b"\n", start) + 1]
    form = _form(data[:start], line) if start < 80 and 1 < len(line) < 80 else None
    if form is None:
        return None
    first, at, blank = form
    body = bytearray(memoryview(data)[start : len(data.rstrip())])
    body += line[len(line.rstrip()) :]
    digits = body[at :: len(line)]
    body[at :: len(line)] = bytes(len(digits))
    if not digits.isdigit() or body != blank * len(digits):
        return None
    return Table(data, [first], [digits.decode()])


@lru_cache(maxsize=256)
def _form(first: bytes, line: bytes) -> tuple[str, int, bytes] | None:
    """The first cell, where the digit stands, and the line without it; if the slow way reads them so."""
    at = len(line) - len(line.lstrip(b" \"'["))
    sample = [line[:at] + digit.encode() + line[at + 1 :] for digit in _DIGITS]
    try:
        table = _cells(first + b"".join(sample), sys.maxsize, False)
    except (BadOutput, UnicodeDecodeError):
        return None
    if len(table.rest) != 1 or list(map(canonical, table.rest[0])) != list(_DIGITS):
        return None
    # A fraction too small to show beside one digit shows beside 0, so the ten samples settle it.
    return canonical(table.first[0]), at, line[:at] + b"\0" + line[at + 1 :]


def _lines(text: str, most: int) -> list[str]:
    ending = "\n" if "\n" in text else "\r"
    return list(map(str.rstrip, _split(text, ending, most), repeat(_PADDING)))


def _split(text: str, separator: str | None, most: int) -> list[str]:
    parts = text.split(separator, most)
    if len(parts) > most:
        raise BadOutput(
            f"The file has over {most:,} lines or values. Write the predictions and nothing else."
        )
    return parts


def _cells(data: bytes, most: int, one_row: bool) -> Table:
    text = data.decode("utf-8-sig")
    lines = list(filter(None, _lines(text, most)))
    if not lines:
        return Table(data, [], [])
    if text.count("[") == 1 and lines[0].startswith("[") and _spaced(" ".join(lines)):
        lines = [" ".join(lines)]  # numpy wraps a long array that it prints
    top, bottom = ("".join(line.split('"', most)[::2]) for line in (lines[0], lines[-1].lstrip()))
    delimiter = next((mark for mark in _DELIMITERS if mark in top and mark in bottom), ",")
    if delimiter not in bottom and _spaced(bottom):
        _split(text, None, most)
        delimiter, lines = " ", [" ".join(clean(line).split()) for line in lines]
    elif delimiter not in text and '"' not in text:
        return Table(data, lines[:1], [lines[1:]])
    cells = _split(delimiter.join(lines), delimiter, most)
    marks = list(map(str.count, lines, repeat(delimiter)))
    table = Table(data, [], [])
    if '"' in text:
        cells, marks = _unquote(table, lines, delimiter)
    if len(lines) == 1 and not one_row:
        return Table(data, cells[:1], [cells[1:]], sideways=len(cells) > 1)
    width = marks[0] + 1
    if marks.count(marks[0]) != len(marks):
        row = next(row for row, found in enumerate(marks) if found != marks[0])
        raise BadOutput(
            f"{table.place(row)} has {marks[row] + 1} value(s), but {table.place(0).lower()} has {width}. "
            "Give every line the same columns, with no gaps, no title above them and no decimal commas."
        )
    return Table(data, cells[:width], [cells[width + column :: width] for column in range(width)])


def _spaced(line: str) -> bool:
    """Spaces part numbers, but a label of text may hold them."""
    words = clean(line).split(None, 2)[:2]
    return len(words) == 2 and all(number(word) is not None for word in words)


def _unquote(table: Table, lines: list[str], delimiter: str) -> tuple[list[str], list[int]]:
    """All the cells, and the count of delimiters in each line."""
    import csv

    cells: list[str] = []
    marks: list[int] = []
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if reader.line_num > len(marks) + 1:
                raise csv.Error
            cells += row or [""]
            marks.append(len(row[1:]))
    except csv.Error:
        place = table.place(len(marks))
        raise BadOutput(f"{place} is not valid CSV. Close its quotes, and keep it to one line.") from None
    return cells, marks
