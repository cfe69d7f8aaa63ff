"""The organiser's labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .metrics import needs
from .rules import BadOutput, BadReference, Rules
from .table import LARGEST, Table, canonical, clean, distinct, is_name, number, read_table, shown

_USUAL_HEADERS = {
    "y",
    "label",
    "labels",
    "target",
    "class",
    "category",
    "ytest",
    "ytrain",
    "y_test",
    "y_train",
}
NUMBER_RULE = "it must be a number from -1e100 to 1e100"


class Reference(NamedTuple):
    cells: Sequence[str]
    spellings: dict[str, str]  # the label that each distinct cell stands for; empty for numbers
    numbers: list[float]
    ids: dict[str, int]  # each id's row
    label_column: str

    def labels(self) -> list[str]:
        if self.numbers:
            return list(map(canonical, self.cells))
        return list(map(self.spellings.__getitem__, self.cells))


def read_labels(data: bytes, rules: Rules = Rules()) -> list[str]:  # noqa: B008
    """The labels in a file as people save it, one for each row, in canonical text."""
    return read_reference(data, rules).labels()


def read_reference(data: bytes, rules: Rules) -> Reference:
    try:
        return _read(read_table(data), rules)
    except BadOutput as error:
        raise BadReference(str(error)) from None


def find_column(names: Sequence[str], name: str | None) -> int | None:
    folded = [clean(each).casefold() for each in names]
    return folded.index(name.casefold()) if name and folded.count(name.casefold()) == 1 else None


def counts_rows(column: Sequence[str]) -> bool:
    """Whether a column only numbers the rows in order, as pandas' index does."""
    start = canonical(column[0]) if column else "0"
    if not (start.isascii() and start.isdigit() and len(start) < 18):
        return False
    expected = list(map(str, range(int(start), int(start) + len(column))))
    return column == expected or list(map(canonical, column)) == expected


def read_ids(table: Table, column: Sequence[str], header: bool) -> dict[str, int]:
    rows: dict[str, int] = {}
    for row, cell in enumerate(column):
        earlier = rows.setdefault(clean(cell), row)
        if earlier != row:
            start = f"{table.place(row + header)} repeats the id"
            end = f"of {table.place(earlier + header).lower()}. Give each id once."
            raise BadOutput(f"{start} {shown(cell)} {end}", "An id is repeated. Give each id once.")
    return rows


def _read(table: Table, rules: Rules) -> Reference:
    if not table.first:
        raise BadReference("The file holds no labels.")
    declared = {canonical(label) for label in rules.classes}
    id_at, label_at = (find_column(table.first, name) for name in (rules.id_column, rules.label_column))
    if rules.id_column and id_at is None:
        raise BadReference(f"{table.place(0)} must be a header that names {rules.id_column!r} once.")
    header = id_at is not None or label_at is not None or _has_header(table, declared)
    columns = table.columns(header)
    if label_at is None:
        label_at = _label_column(table, columns, header, id_at, rules)
    cells, name = columns[label_at], clean(table.first[label_at]) if header else "label"
    if not cells:
        raise BadReference(f"{table.place(0)} is a header, and no labels follow it.")
    ids = {} if id_at is None else read_ids(table, columns[id_at], header)
    if needs(rules.weights) == "numbers":
        return Reference(cells, {}, table.numbers(cells, header, -LARGEST, LARGEST, NUMBER_RULE), ids, name)
    spellings = {cell: canonical(cell) for cell in distinct(cells)}
    _check_classes(table, cells, header, spellings, declared)
    return Reference(cells, spellings, [], ids, name)


def _has_header(table: Table, declared: set[str]) -> bool:
    first = canonical(table.first[0])
    if len(table.first) > 1:
        return number(first) is None
    below = set(map(canonical, distinct(table.rest[0])))
    if first in declared or first in below:
        return False
    words = [label for label in below if number(label) is None]
    if first.lower().lstrip("# ") in _USUAL_HEADERS and below not in ({"n"}, {"N"}):
        return True
    if not below or len(words) < len(below):
        return bool(below) and is_name(first)
    raise BadReference(
        f"{table.place(0)} is {shown(first)}, which no other line is. If it is a header, delete it or "
        "name it as label_column; if it is a label, put the header 'label' above it or list it in classes."
    )


def _label_column(
    table: Table, columns: list[Sequence[str]], header: bool, id_at: int | None, rules: Rules
) -> int:
    left = [at for at in range(len(columns)) if at != id_at]
    # An unnamed index may be in any order, as after a split: the order of the rows is what counts.
    if len(left) == 2 and left[0] == 0 and (not clean(table.first[0]) or counts_rows(columns[0])):
        del left[0]
    if rules.label_column and header:
        raise BadReference(f"{table.place(0)} is a header, and must name {rules.label_column!r} once.")
    if len(left) != 1:
        raise BadReference(
            f"{table.place(0)} has {len(columns)} column(s). Keep the labels alone, with no decimal commas, "
            "or give a header and set label_column, and id_column if rows have ids."
        )
    return left[0]


def _check_classes(
    table: Table, cells: Sequence[str], header: bool, spellings: dict[str, str], declared: set[str]
) -> None:
    """A gap, a fraction or a word among numbers is a slip, unless the rules list it as a class."""
    values = {cell: number(label) for cell, label in spellings.items()}
    words = {cell for cell, value in values.items() if value is None}
    stray_words = 0 < len(words) < len(values) and 2 * sum(map(words.__contains__, cells)) < len(cells)
    faults = {}
    for cell, label in spellings.items():
        value = values[cell]
        if not label or (label.lower() == "nan" and label not in declared):
            faults[cell] = "every row needs a label"
        elif value is None and stray_words and label not in declared:
            faults[cell] = "most labels are numbers. Mend it, or list it in classes"
        elif value is not None and not value.is_integer() and label not in declared:
            faults[cell] = "classes are whole numbers or words. List it in classes, or score by rmse or mae"
    if faults:
        row = next(row for row, cell in enumerate(cells) if cell in faults)
        raise table.fault(row + header, cells[row], faults[cells[row]])
