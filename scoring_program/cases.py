"""Grade what functions returned, case by case.

The expected results are a JSON list. Each entry has a `name`, its `points`, and one of:

- `value`, with an optional absolute `tolerance` for every number in it;
- `sample`, for a random result: the `count` of numbers wanted, and the `mean` and standard `deviation` of one
  such number from the reference solution.

Participants read the feedback, so it never holds an expected or a returned value.
"""

import json
import math
from typing import Any, NamedTuple

from .rules import BadOutput, BadReference, Score

DEFAULT_TOLERANCE = 1e-9
DEVIATIONS = 3
# Three deviations below the reference's is less than zero, so that rule alone would pass a constant list.
LEAST_SPREAD = 0.1
ERROR_LENGTH = 200


class Exact(NamedTuple):
    value: Any
    tolerance: float = DEFAULT_TOLERANCE

    def miss(self, returned: Any) -> str | None:
        return _difference(self.value, returned, self.tolerance)

    def answer(self) -> Any:
        return self.value


class Sample(NamedTuple):
    size: int
    mean: float
    deviation: float

    def miss(self, returned: Any) -> str | None:
        if not isinstance(returned, list) or len(returned) != self.size:
            return "the result is not a list of the right length"
        if not all(map(_is_finite, returned)):
            return "the list holds something other than finite numbers"
        mean = sum(number / self.size for number in returned)
        deviation = math.hypot(*(number - mean for number in returned)) / math.sqrt(
            self.size - 1
        )
        if abs(mean - self.mean) > DEVIATIONS * self.deviation:
            return "the mean is too far from the reference solution's"
        if abs(deviation - self.deviation) > DEVIATIONS * self.deviation:
            return "the numbers vary far more than the reference solution's"
        if deviation < LEAST_SPREAD * self.deviation:
            return (
                "the numbers hardly vary; each must come from a random trial of its own"
            )
        return None

    def answer(self) -> list[float]:
        """Evenly spaced numbers with just this mean and deviation."""
        step = self.deviation / math.sqrt(self.size * (self.size + 1) / 12)
        return [
            self.mean + step * (place - (self.size - 1) / 2) for place in range(self.size)
        ]


class Case(NamedTuple):
    points: float
    rule: Exact | Sample


def grade(expected: bytes, results: bytes) -> tuple[Score, list[str]]:
    """Return the points, in all and for each case, and a line about each case that lost its points."""
    cases = _read_cases(expected)
    try:
        outcomes = json.loads(results)
    except (ValueError, RecursionError):
        outcomes = None
    if not isinstance(outcomes, dict):
        raise BadOutput(
            "The functions' results cannot be read. Return plain numbers, lists or arrays."
        )
    misses = {name: _miss(case, outcomes.get(name)) for name, case in cases.items()}
    points = {name: 0.0 if misses[name] else case.points for name, case in cases.items()}
    feedback = [
        f"{name} (0 of {cases[name].points:g}): {miss}."
        for name, miss in misses.items()
        if miss
    ]
    return Score(math.fsum(points.values()), points, None), feedback


def perfect(expected: bytes) -> bytes:
    """Return results that earn full marks."""
    cases = _read_cases(expected)
    return json.dumps(
        {name: {"value": case.rule.answer()} for name, case in cases.items()}
    ).encode()


def _miss(case: Case, outcome: Any) -> str | None:
    match outcome:
        case {"error": str(error)}:
            text = "".join(
                letter if letter.isprintable() else " " for letter in error[:ERROR_LENGTH]
            )
            return text.strip(" .") or "the call failed"
        case {"value": None} if case.rule.miss(None):
            return "the function returned None; return the result rather than print it"
        case {"value": returned}:
            return case.rule.miss(returned)
    return "the call gave no result"


def _difference(wanted: Any, returned: Any, tolerance: float) -> str | None:
    """Say how the two differ, if they do."""
    if isinstance(wanted, list):
        if not isinstance(returned, list) or len(returned) != len(wanted):
            return "the result has the wrong shape"
        pairs = list(zip(wanted, returned, strict=True))
    elif isinstance(wanted, dict):
        if not isinstance(returned, dict) or returned.keys() != wanted.keys():
            return "the result is not a dictionary with the right keys"
        pairs = [(wanted[key], returned[key]) for key in wanted]
    elif isinstance(returned, list | dict):
        return "the result has the wrong shape"
    elif wanted == returned or (wanted != wanted and returned != returned):
        # NaN is unequal to itself.
        return None
    elif _is_finite(wanted) and not _is_finite(returned):
        return "the result holds something other than a finite number"
    else:
        return (
            None
            if _is_finite(wanted) and abs(wanted - returned) <= tolerance
            else "a value is wrong"
        )
    return next(filter(None, (_difference(*pair, tolerance) for pair in pairs)), None)


def _is_finite(number: Any) -> bool:
    # math.isfinite would raise on an integer too large for a float.
    return isinstance(number, int | float) and abs(number) < 1e308


def _is_amount(number: Any) -> bool:
    return _is_finite(number) and number >= 0


def _read_cases(expected: bytes) -> dict[str, Case]:
    try:
        entries = json.loads(expected)
    except (ValueError, RecursionError) as error:
        raise BadReference(f"The expected results are not valid JSON: {error}.") from None
    if not isinstance(entries, list) or not entries:
        raise BadReference(
            "The expected results must be a list with an entry for each case."
        )
    cases: dict[str, Case] = {}
    for number, entry in enumerate(entries, 1):
        match entry:
            case {"name": str(name)} if name in cases:
                raise BadReference(f"The expected results name the case {name} twice.")
            case {"name": str(name), "points": points, **rule} if _is_amount(points):
                cases[name] = Case(float(points), _read_rule(name, rule))
            case _:
                raise BadReference(
                    f'Expected result {number} needs a "name", and "points" of zero or more.'
                )
    return cases


def _read_rule(name: str, rule: dict[Any, Any]) -> Exact | Sample:
    match rule:
        case {"value": value, **others} if others.keys() <= {"tolerance"}:
            tolerance = others.get("tolerance", DEFAULT_TOLERANCE)
            if _is_amount(tolerance):
                return Exact(value, tolerance)
        case {
            "sample": {
                "count": int(count),
                "mean": mean,
                "deviation": deviation,
                **extra,
            },
            **others,
        }:
            if (
                not extra
                and not others
                and count > 1
                and _is_finite(mean)
                and _is_amount(deviation)
                and deviation
            ):
                return Sample(count, mean, deviation)
    raise BadReference(
        f'The expected result of {name} needs either a "value", perhaps with a "tolerance" of zero or more, '
        'or a "sample" with a "count" of two or more, a "mean", and a "deviation" above zero. '
        "It takes no other keys."
    )
