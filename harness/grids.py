"""Rows of cells as aligned text, CSV or JSON."""

import io
import unicodedata
from collections.abc import Sequence

import msgspec

from harness.text import one_line, spreadsheet_cell

Cell = str | int | float | None


class Rounded(float):
    """A value whose column says how many decimal places to show."""

    places: int


def number(value: Cell) -> str:
    if isinstance(value, float):
        return f"{value:.{value.places if isinstance(value, Rounded) else 4}f}"
    return "" if value is None else str(value)


def table(header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> str:
    """Aligned columns: numbers to the right, text to the left."""
    right = [
        any(isinstance(row[at], int | float) for row in rows) for at in range(len(header))
    ]
    cells = [[one_line(number(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        gaps = [
            " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)
        ]
        padded = (
            gap + cell if flush else cell + gap
            for cell, gap, flush in zip(row, gaps, right, strict=True)
        )
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c)
        for c in text
    )


def as_csv(header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> str:
    import csv

    out = io.StringIO()
    safe = (
        [spreadsheet_cell(cell) if isinstance(cell, str) else cell for cell in row]
        for row in (header, *rows)
    )
    csv.writer(out, lineterminator="\n").writerows(safe)
    return out.getvalue()


def as_json(value: object) -> str:
    """JSON leaves some of a terminal's controls as they are, so those are escaped too."""
    text = msgspec.json.encode(value).decode()
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else _escape(c) for c in text)
    )


def _escape(character: str) -> str:
    units = character.encode("utf-16-be").hex()
    return "".join(f"\\u{units[at : at + 4]}" for at in range(0, len(units), 4))


def as_json_lines(values: Sequence[object]) -> str:
    return "".join(as_json(value) + "\n" for value in values)
