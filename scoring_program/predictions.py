"""A participant's predictions, aligned with the rows of the reference."""

# ruff: noqa: B905 - Codabench's default image has Python 3.7, whose zip has no `strict`.
from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from .reference import NUMBER_RULE, counts_rows, find_column, read_ids
from .rules import BadOutput
from .table import LARGEST, Table, canonical, clean, distinct, encode, is_name, number, read_table, shown


class Predictions(NamedTuple):
    codes: Sequence[int]  # each row's class, as its place in Key.classes; empty for numbers
    columns: Sequence[Sequence[float]]  # probabilities, a column for each class; or one of numbers


class Form(NamedTuple):
    """What a predictions file must hold."""

    needs: str
    rows: int
    codes: dict[str, int]  # each class's place
    positive: int
    id_column: str | None
    label_column: str
    ids: dict[str, int]

    @property
    def width(self) -> int:
        return len(self.codes) if self.needs == "probabilities" else 1


def read_predictions(output: bytes, form: Form) -> Predictions:
    table = read_table(output, (form.width + 4) * form.rows + 2**16, form.rows == 1)
    if not table.first:
        raise _wrong_count(table, form, False, 0)
    id_at = find_column(table.first, form.id_column) if form.id_column else None
    header = id_at is not None if form.id_column else _has_header(table, form)
    columns = table.columns(header)
    names = [canonical(cell) for cell in table.first] if header else [""] * len(columns)
    found = len(columns[0])
    if form.id_column:
        order = _join(table, form, columns.pop(id_at or 0), header)
        del names[id_at or 0]
    elif found == form.rows + 1 and not header and canonical(table.first[0]) == "0":
        raise _wrong_count(table, form, header, found)
    if len(columns) != 1 or form.width != 1:
        columns, names = _value_columns(table, form, columns, names)

    codes: Sequence[int] = b""
    values: list[Sequence[float]] = []
    if form.needs == "labels":
        codes = _labels(table, form, columns[0], header)
    elif form.needs == "numbers":
        values = [table.numbers(columns[0], header, -LARGEST, LARGEST, NUMBER_RULE)]
    else:
        values = _probabilities(table, form, columns, names, header)
        codes = [row.index(max(row)) for row in zip(*values)]
    if found != form.rows:
        raise _wrong_count(table, form, header, found)
    return take(Predictions(codes, values), order) if form.id_column else Predictions(codes, values)


def take(predictions: Predictions, rows: Sequence[int]) -> Predictions:
    def picked(column: Sequence[Any]) -> Sequence[Any]:
        return column and [column[row] for row in rows]

    return Predictions(picked(predictions.codes), list(map(picked, predictions.columns)))


def _has_header(table: Table, form: Form) -> bool:
    if form.needs == "labels" and len(table.first) == 1 and table.first[0] in form.codes:
        return False
    first = [canonical(cell) for cell in table.first]
    if len(first) > 1 and not first[0]:
        return True
    if form.width > 2 and (set(first) == set(form.codes) or first == _unnamed(form.width)):
        return True
    return any(
        is_name(name) and not (form.needs == "labels" and name in form.codes) and cell not in below
        for name, cell, below in zip(first, table.first, table.rest)
    )


def _unnamed(width: int) -> list[str]:
    """The names that pandas gives to columns that have none."""
    return list(map(str, range(width)))


def _wrong_count(table: Table, form: Form, header: bool, found: int) -> BadOutput:
    hint = "Write one for each row of the test input, in its order."
    if header and found == form.rows - 1:
        hint = f"{table.place(0)} is not a prediction, so it was read as a header. {hint}"
    elif found == form.rows + 1 and not header:
        hint = "If the first is the header that pandas writes, pass header=False to to_csv."
    noun = "label" if form.needs == "labels" else "prediction"
    amount = "many" if found > form.rows else "few"
    return BadOutput(
        f"The file has {found} {noun}{'s' * (found != 1)}; {form.rows} are expected. {hint}",
        f"The file has too {amount} {noun}s; {form.rows} are expected. Write one for each test row.",
    )


def _join(table: Table, form: Form, column: Sequence[str], header: bool) -> list[int]:
    """For each row of the reference, the row of the file that has its id."""
    if len(table.first) == 1 or not (header or clean(column[0]) in form.ids):
        raise BadOutput(
            f"{table.place(0)} must be a header that names the column {form.id_column!r}, beside the "
            "predictions. Write each row's id and its prediction."
        )
    rows = read_ids(table, column, header)
    for name, row in rows.items():
        if name not in form.ids:
            place, rule = table.place(row + header), "Copy the ids of the test input as text, zeros and all."
            raise BadOutput(
                f"{place} has the unknown id {shown(name)}. {rule}", f"A line has an unknown id. {rule}"
            )
    missing = [name for name in form.ids if name not in rows]
    if missing:
        counts = f"The file has {len(rows)} of the {form.rows} ids"
        named = ", ".join(map(shown, missing[:5])) + ", ..." * (len(missing) > 5)
        rule = "Write a line for each row of the test input."
        raise BadOutput(
            f"{counts}; it lacks {named}. {rule}", f"The file lacks some of the {form.rows} ids. {rule}"
        )
    return [rows[name] for name in form.ids]


def _value_columns(
    table: Table, form: Form, columns: list[Sequence[str]], names: list[str]
) -> tuple[list[Sequence[str]], list[str]]:
    """Drop what stands beside the predictions. Without ids, only a count of the rows is safe to drop."""
    named = find_column(names, form.label_column) if form.id_column and form.width <= 2 else None
    if named is not None:
        return [columns[named]], [names[named]]
    unnamed_index = form.id_column and not names[0] and any(names)
    if len(columns) > 1 and (len(columns) != form.width or form.width == 2):  # noqa: SIM102
        if unnamed_index or (counts_rows(columns[0]) and not _two_probabilities(form, columns)):
            columns, names = columns[1:], names[1:]
    if len(columns) == form.width or (len(columns), form.width) == (1, 2):
        return columns, names
    wanted = f"a probability for each of the {form.width} classes" if form.width > 1 else "one prediction"
    hint = "beside its id" if form.id_column else "in the order of the test input, with no ids (index=False)"
    raise BadOutput(
        f"{table.place(0)} has {len(table.first)} column(s). Write {wanted} on each line, {hint}, "
        "and no decimal commas."
    )


def _two_probabilities(form: Form, columns: list[Sequence[str]]) -> bool:
    """In a file of one or two rows, certainties such as 0,1 and 1,0 look like a count of the rows."""
    rows = (set(map(canonical, row)) for row in zip(*columns))
    return form.width == len(columns) == 2 and all(row == {"0", "1"} for row in rows)


def _labels(table: Table, form: Form, column: Sequence[str], header: bool) -> Sequence[int]:
    known = form.codes
    codes = {
        cell: known[cell] if cell in known else known.get(canonical(cell), -1) for cell in distinct(column)
    }
    if -1 not in codes.values():
        return encode(column, codes)
    row = next(row for row, cell in enumerate(column) if codes[cell] < 0)
    rule = f"labels are {_listed(form, 'or')}"
    raise table.fault(row + header, column[row], rule, *_hints(canonical(column[row]), form))


def _listed(form: Form, conjunction: str) -> str:
    if len(form.codes) > 20:  # so many could be the answers themselves
        return f"the {len(form.codes)} classes of the task"
    *most, last = map(shown, form.codes)
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def _hints(label: str, form: Form) -> tuple[str, ...]:
    value = number(label)
    if label == "-1" and "0" in form.codes:
        return "Map -1 to 0.", "Map the negative class to 0."
    if label.lower() in ("", "nan", "inf", "-inf", "none", "na", "null"):
        return ("Give every row a label, and look for a division by zero.",)
    if label.lower() in ("true", "false") and "1" in form.codes:
        return ("Convert booleans with int() or astype(int).",)
    if value is not None and not value.is_integer():
        return ("Write the class, not its probability or score.",)
    return ("Write each label just as the training labels spell it.",)


def _probabilities(
    table: Table, form: Form, columns: list[Sequence[str]], names: list[str], header: bool
) -> list[Sequence[float]]:
    rule = "a probability is a number from 0 to 1"
    values: list[Sequence[float]] = [table.numbers(column, header, 0, 1, rule) for column in columns]
    if len(values) == 1:
        code = form.positive if names == _unnamed(1) else form.codes.get(names[0], form.positive)
        values.insert(1 - code, [1 - value for value in values[0]])
        return values
    if set(names) == set(form.codes):
        values = [values[names.index(label)] for label in form.codes]
    elif header and names != _unnamed(form.width):
        raise BadOutput(f"{table.place(0)} is a header, so it must name its columns {_listed(form, 'and')}.")
    slack = min(0.0051 * form.width, 0.1)  # enough for probabilities rounded to two places
    for row, total in enumerate(map(sum, zip(*values))):
        if abs(total - 1) > slack:
            place, rule = table.place(row + header), "Divide each row by its sum."
            raise BadOutput(
                f"{place} adds up to {total:.6g}, not 1. {rule}", f"A line does not add up to 1. {rule}"
            )
    return values
