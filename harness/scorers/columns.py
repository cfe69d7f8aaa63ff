"""The columns of a board, and those that are computed of others."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct

from harness.errors import UsageError

Key = Annotated[str, Meta(min_length=1)]
PLACES = 4


class Column(
    Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, omit_defaults=True
):
    """A key of the scores file, or a computation over the columns named in `of`."""

    key: Key
    title: str = ""
    order: Literal["desc", "asc"] = "desc"
    precision: Annotated[int, Meta(ge=0, le=15)] = PLACES
    hidden: bool = False
    computation: (
        Literal["avg", "sum", "min", "max", "mean_rank", "reciprocal_rank"] | None
    ) = None
    of: tuple[Key, ...] = ()
    weights: tuple[Annotated[float, Meta(ge=-1e9, le=1e9)], ...] = ()

    @property
    def sign(self) -> int:
        """Values times this sort the best first."""
        return -1 if self.order == "desc" else 1

    @property
    def by_rank(self) -> bool:
        """Such a column changes when others submit, so it is never stored."""
        return self.computation in ("mean_rank", "reciprocal_rank")


def check(columns: Sequence[Column], primary: str | None) -> None:
    keys = [column.key for column in columns]
    known = {column.key for column in columns if not column.computation}
    if primary and primary not in keys:
        raise UsageError(f"primary is {primary}, which is no column's key.")
    for column in columns:
        fits = column.computation == "mean_rank" and len(column.weights) == len(column.of)
        faults = {
            "is listed twice.": keys.count(column.key) > 1,
            "needs computation and of together.": bool(column.computation)
            != bool(column.of),
            "can be computed only of the scorer's columns, or earlier ones.": set(
                column.of
            )
            - known,
            "takes weights only for mean_rank, one for each column.": column.weights
            and not fits,
        }
        for fault in filter(faults.get, faults):
            raise UsageError(f"the column {column.key} {fault}")
        if not column.by_rank:
            known.add(column.key)


def with_ranks(
    columns: Sequence[Column], rows: Sequence[Mapping[str, float]]
) -> list[dict[str, float]]:
    """Add the columns that compare the rows. Ranks are dense, and a missing value comes last."""
    signs = {column.key: column.sign for column in columns}
    filled = [dict(row) for row in rows]
    for column in (column for column in columns if column.by_rank):
        ranks = []
        for key in column.of:
            values = [
                round(signs[key] * row[key], 12) if key in row else None for row in rows
            ]
            ordered = sorted({value for value in values if value is not None})
            places = {value: place for place, value in enumerate([*ordered, None], 1)}
            ranks.append([places[value] for value in values])
        for row, own in zip(filled, zip(*ranks, strict=True), strict=True):
            terms = (
                [1 / rank for rank in own]
                if column.computation == "reciprocal_rank"
                else own
            )
            weighted = sum(
                weight * rank for weight, rank in zip(column.weights, own, strict=False)
            )
            row[column.key] = round(
                weighted if column.weights else sum(terms) / len(own), 12
            )
    return filled
