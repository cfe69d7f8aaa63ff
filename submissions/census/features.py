"""Load any CSV file, and turn its columns into numbers."""

import csv
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Row = list[str]

MISSING = ("?", "", "NA", "N/A", "n/a", "#N/A", "NaN", "nan")
MOST_VALUES = 50  # A column of names or ids would otherwise need a feature for each row.


def read_csv(path: str) -> tuple[Row, list[Row]]:
    """Return the header and the rows."""
    with open(path, encoding="utf-8-sig", newline="") as file:
        lines = csv.reader(file, skipinitialspace=True)
        table = list(filter(any, ([field.strip() for field in line] for line in lines)))
    if len(table) < 2:
        raise ValueError(f"{path}: there must be a header and at least one row")
    header, *rows = table
    for number, row in enumerate(rows, 1):
        if len(row) != len(header):
            raise ValueError(
                f"{path}: row {number} has {len(row)} fields, but the header has {len(header)}"
            )
    return header, rows


def as_number(field: str) -> float:
    """Return NaN for anything but a finite number."""
    try:
        number = float(field)
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan


class Numeric(NamedTuple):
    """Numbers, scaled so that the training rows span [0, 1]. The mean stands in for a missing one."""

    name: str
    low: float
    span: float
    mean: float

    def names(self) -> list[str]:
        return [self.name]

    def encode(self, fields: Sequence[str]) -> Array:
        numbers = np.nan_to_num([as_number(field) for field in fields], nan=self.mean)
        return np.reshape((numbers - self.low) / self.span, (-1, 1))


class Text(NamedTuple):
    """A column of text, one-hot encoded. "Missing" is a value like any other; rare values share a feature."""

    name: str
    values: list[str]

    def names(self) -> list[str]:
        return [f"{self.name}={value}" for value in [*self.values, "(other)"]]

    def encode(self, fields: Sequence[str]) -> Array:
        place = {value: index for index, value in enumerate(self.values)}
        return np.eye(len(place) + 1)[[place.get(field, len(place)) for field in fields]]


def learn_column(name: str, fields: Sequence[str]) -> Numeric | Text:
    """A column is numeric if every field that is not missing is a number."""
    counts = Counter(fields)
    present = [field for field in counts if field not in MISSING]
    numbers = np.array([as_number(field) for field in present])
    if not present or np.isnan(numbers).any():
        return Text(name, [value for value, _ in counts.most_common(MOST_VALUES)])
    mean = np.average(numbers, weights=[counts[field] for field in present])
    return Numeric(name, numbers.min(), np.ptp(numbers) or 1.0, float(mean))


def learn_columns(names: Row, rows: list[Row]) -> list[Numeric | Text]:
    return [
        learn_column(name, [row[index] for row in rows])
        for index, name in enumerate(names)
    ]


def encode(columns: list[Numeric | Text], rows: list[Row]) -> Array:
    """Return one row of features for each row, using only what learn_columns saw."""
    return np.hstack(
        [
            column.encode([row[index] for row in rows])
            for index, column in enumerate(columns)
        ]
    )
