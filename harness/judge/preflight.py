"""Find a fault in the organiser's data before a student's code meets it, and is blamed for it."""

import csv
import functools
import gzip
import os
import re
import zlib
from pathlib import Path
from typing import NamedTuple

from harness.competition import Competition, Phase, read_data
from harness.errors import UsageError
from harness.run.hashes import file_hash
from harness.run.score import ByLabels, Scorer
from scoring_program import BadReference, Rules, read_labels

_ROW_FILES = (".csv", ".tsv", ".txt", ".jsonl")


class Shape(NamedTuple):
    """A file may or may not mean its quotes and its blank lines, so its rows are counted in each way."""

    counts: tuple[int, int, int]  # records, lines that are not blank, and all lines
    first: frozenset[str]  # the cells of its first line
    widths: frozenset[int]  # of the later lines, if they hold only numbers


def check(competition: Competition, phase: Phase, scorer: Scorer) -> None:
    _check_private_rows(competition, phase)
    paths = [phase.input(name) for name in phase.inputs]
    is_rows = all(name.endswith(_ROW_FILES) for name in phase.inputs) and all(map(Path.is_file, paths))
    runs_code = phase.accepts != ("predictions",)
    if isinstance(scorer, ByLabels) and runs_code and is_rows and 1 <= len(paths) <= 3:
        stamps = tuple(os.stat(path).st_ctime_ns for path in paths)
        if fault := _row_fault(tuple(paths), stamps, len(scorer.key), phase.id_column, phase.label_column):
            raise UsageError(f"{fault} Fix the data of {phase.name}; no student's code has run on it.")


def _check_private_rows(competition: Competition, phase: Phase) -> None:
    for other in competition.phases:
        if other.private_fraction == phase.private_fraction or other.label_column != phase.label_column:
            continue
        both = other.reference.is_file() and phase.reference.is_file()
        if both and file_hash(other.reference) == file_hash(phase.reference):
            raise UsageError(
                f"{phase.name} and {other.name} have the same answers but another private_fraction, so the "
                "scores of one would tell of the other's private rows. Give both the same private_fraction."
            )


@functools.cache
def _row_fault(
    paths: tuple[Path, ...], stamps: object, answers: int, id_column: str | None, label_column: str | None
) -> str | None:
    """Inputs need not have a row for each label. But if one part has, so must the other."""
    test = _shape(paths[-1])
    if len(paths) == 1:
        rows = max(test.counts) - (id_column in test.first)
        return f"{paths[-1].name} has {rows:,} rows for {answers:,} labels." if rows < answers else None
    train = _shape(paths[0])
    try:
        rules = Rules({"rmse": 1}, label_column=label_column)
        labels = len(read_labels(read_data(paths[-2]), rules))
    except BadReference:
        try:
            labels = len(read_labels(read_data(paths[-2]), Rules({"accuracy": 1}, label_column=label_column)))
        except BadReference:
            return None
    ways = [way for way, count in enumerate(train.counts) if count - labels in (0, 1)]
    if not ways:
        fits = len(paths) == 3 and test.counts[0] - answers in (0, 1)
        return f"{paths[0].name} has {train.counts[0]:,} rows for {labels:,} labels." if fits else None
    header = train.counts[ways[0]] > labels and bool(train.first & test.first)
    if all(test.counts[way] - header != answers for way in ways):
        return f"{paths[-1].name} has {test.counts[ways[0]] - header:,} rows for {answers:,} labels."
    widths = train.widths | test.widths
    is_matrix = len(paths) == 3 and not id_column and 1 in (len(train.widths), len(test.widths))
    if is_matrix and train.widths and test.widths and len(widths) > 1:
        return f"The rows differ in width, from {min(widths):,} to {max(widths):,} columns."
    return None


def _shape(path: Path) -> Shape:
    def opened():  # type: ignore[no-untyped-def]
        return (gzip.open if path.suffix == ".gz" else open)(
            path, "rt", encoding="utf-8-sig", errors="replace"
        )

    filled = last = 0
    first, widths, quoted = "", set(), False
    try:
        with opened() as file:  # type: ignore[no-untyped-call]
            for number, line in enumerate(file, 1):
                if line.strip():
                    filled, last = filled + 1, number
                    quoted = quoted or '"' in line
                    if first:
                        widths.add(line.count(",") + 1 if re.match(r"[-+\d.eE, ]+$", line[:200]) else 0)
                    first = first or line
        records = filled
        if quoted:
            csv.field_size_limit(1 << 30)
            delimiter = max(",;\t", key=first.count)
            with opened() as file:  # type: ignore[no-untyped-call]
                records = sum(map(bool, csv.reader(file, delimiter=delimiter, skipinitialspace=True)))
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"The competition's file {path} cannot be read: {error}.") from None
    cells = frozenset(cell.strip(' "\n') for cell in re.split("[,;\t]", first))
    return Shape((records, filled, last), cells, frozenset(() if 0 in widths else widths))
