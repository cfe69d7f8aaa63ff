"""The formulas. Most are a mean of ratios or of losses, so that they can be exact or be resampled."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from .blocks import in_parallel, slices
from .cells import Array


class Counts(NamedTuple):
    """Rows by class. An entry is an integer, or an array of many resampled counts."""

    hits: list[Any]
    actual: list[Any]
    predicted: list[Any]
    positive: int


def _f1(c: Counts, code: int) -> tuple[Any, Any]:
    return 2 * c.hits[code], c.actual[code] + c.predicted[code]


def _log_losses(truth: Array, probabilities: Array) -> Array:
    # Rounded rows need not add up to 1, and a row that adds up to more must gain nothing by it.
    totals = np.add(*_split_sum(probabilities.T.copy()))
    shares = probabilities[np.arange(len(truth)), truth] / totals
    return np.asarray(-np.log(shares.clip(np.finfo(float).eps)))  # as scikit-learn clips


# The mean of those ratios whose denominator is not 0, and 0 if there is none.
RATIOS: dict[str, Callable[[Counts], Iterable[tuple[Any, Any]]]] = {
    "accuracy": lambda c: [(sum(c.hits), sum(c.actual))],
    "precision": lambda c: [(c.hits[c.positive], c.predicted[c.positive])],
    "recall": lambda c: [(c.hits[c.positive], c.actual[c.positive])],
    "f1": lambda c: [_f1(c, c.positive)],
    "macro_f1": lambda c: [_f1(c, code) for code in range(len(c.hits))],
    "balanced_accuracy": lambda c: zip(c.hits, c.actual, strict=True),
}
# The mean of a loss for each row, to a power.
LOSSES: dict[str, tuple[Callable[[Array, Array], Array], float]] = {
    "log_loss": (_log_losses, 1),
    "rmse": (lambda truth, values: (truth - values[:, 0]) ** 2, 0.5),
    "mae": (lambda truth, values: abs(truth - values[:, 0]), 1),
}


def measure(name: str, counts: Counts, truth: Array, values: Array) -> tuple[int, int]:
    """A metric as an exact fraction: rounding only once makes equal scores equal floats."""
    if name in RATIOS:
        return _mean(RATIOS[name](counts))
    if name in LOSSES:
        losses, power = LOSSES[name]
        sums = in_parallel(
            lambda part: _split_sum(losses(truth[part], values[part])), slices(len(truth))
        )
        total = math.fsum(half for halves in sums for half in halves)
        return float((total / len(truth)) ** power).as_integer_ratio()
    classes = ranked_classes(counts.actual, counts.positive)
    return _mean(_roc_auc(truth == code, values[:, code]) for code in classes)


def ranked_classes(sizes: list[int], positive: int) -> list[int]:
    """The classes that ROC AUC sets against the rest, in turn."""
    return (
        [positive]
        if len(sizes) == 2
        else [code for code, size in enumerate(sizes) if size]
    )


def _roc_auc(members: Array, scores: Array) -> tuple[int, int]:
    """Of the pairs of a member and another row, 2 for each that the member wins and 1 for a tie."""

    def ordered(side: Array) -> Array:
        picked: Array = scores[side]
        picked.sort()
        return picked

    own, others = in_parallel(ordered, [members, ~members])

    def wins(part: slice) -> int:
        return int(
            others.searchsorted(own[part]).sum()
            + others.searchsorted(own[part], "right").sum()
        )

    return sum(in_parallel(wins, slices(len(own)))), 2 * len(own) * len(others)


def _split_sum(values: Array) -> tuple[Any, Any]:
    """The sum along the first axis in two parts, so precise that the order of the terms does not show."""
    # Rounded to the precision of a number above their total, the terms add up exactly.
    above = 2.0 ** math.frexp(2 * len(values) * abs(values).max())[1]
    rounded = (values + above) - above
    return rounded.sum(axis=0), (values - rounded).sum(axis=0)


def _mean(ratios: Iterable[tuple[int, int]]) -> tuple[int, int]:
    top, bottom, terms = 0, 1, 0
    for numerator, denominator in ratios:
        if denominator:
            shared = math.gcd(bottom, denominator)
            top = top * (denominator // shared) + numerator * (bottom // shared)
            bottom *= denominator // shared
            terms += 1
    return top, bottom * (terms or 1)
