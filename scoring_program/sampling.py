"""A seeded share of the rows, the same on every machine."""

from collections.abc import Hashable, Iterable
from random import Random

from .rules import as_written


def stratified_sample(
    strata: Iterable[Hashable], fraction: float, seed: int | str
) -> list[int]:
    """A share of the rows, sorted. Each stratum gives its own share, to within one row."""
    if not 0 <= fraction <= 1:
        raise ValueError(f"The fraction is {fraction}; it must be from 0 to 1.")
    # Of Random's methods, only random() is promised to give the same on every version of Python.
    draw = Random(str(seed)).random
    groups: dict[Hashable, list[int]] = {}
    for row, stratum in sorted(enumerate(strata), key=lambda _: draw()):
        groups.setdefault(stratum, []).append(row)
    top, bottom = as_written(fraction)
    members = sorted(groups.values(), key=lambda rows: -(len(rows) * top % bottom))
    shares = [len(rows) * top // bottom for rows in members]
    spare = (2 * sum(map(len, members)) * top + bottom) // (2 * bottom) - sum(shares)
    return sorted(
        row
        for at, rows in enumerate(members)
        for row in rows[: shares[at] + (at < spare)]
    )
