"""Score what a run left, after its last process is gone."""

import functools
import hashlib
from collections.abc import Callable, Collection, Mapping
from typing import Protocol

from msgspec import Struct

from harness.competition import Competition, Phase, read_data
from harness.errors import UsageError
from harness.run.job import Verdict
from scoring_program import BadOutput, BadReference, Key, Score

# Stands for our own scoring program. Change it only when some output would get another score.
_VERSION = bytes.fromhex("74f62219d7216202482fa342e3f3f5318d8a9b2b172d6cf2222c7cf924cb8f39")


class Scored(Struct, frozen=True):
    verdict: Verdict
    message: str = ""
    public_message: str = ""
    public: Score | None = None
    private: Score | None = None
    log: bytes = b""  # of the organiser's program; it may hold labels
    page: bytes = b""  # its detailed results


class Bench(Struct, frozen=True):
    """Where the organiser's program runs, and a way to an output that it has scored before."""

    competition: Competition
    sandbox: str = "auto"
    hidden: tuple[str, ...] = ()
    scored_output: Callable[[], Mapping[str, bytes]] = dict


class Scorer(Protocol):
    output_bytes: int  # the most that an honest run writes

    def __call__(self, outputs: Mapping[str, bytes]) -> Scored: ...

    def perfect(self) -> bytes | None:
        """An output that earns full marks, where one is known."""


class ByLabels:
    def __init__(self, phase: Phase, private: Collection[int] = ()) -> None:
        try:
            self.key = Key(read_data(phase.reference), phase.rules, private)
        except BadReference as error:
            raise UsageError(f"{phase.reference}: {error}") from None
        self.output_bytes = self.key.max_bytes

    def perfect(self) -> bytes:
        return self.key.perfect()

    def __call__(self, outputs: Mapping[str, bytes]) -> Scored:
        (output,) = outputs.values()
        try:
            return Scored("scored", "", "", *self.key.score(output))
        except BadOutput as error:
            return Scored("bad_output", str(error), error.public)


class ByCases:
    output_bytes = 1 << 20  # for each case

    def __init__(self, phase: Phase) -> None:
        from harness.run import plan
        from scoring_program import cases

        self.grade = functools.partial(cases.grade, expected := read_data(phase.reference))
        try:
            self._perfect = cases.perfect(expected)
            best = self.grade(self._perfect)[0]
            self.full_marks, called = best.value, [case.name for case in plan.cases(phase)]
            if odd := [n for n in (*called, *best.metrics) if called.count(n) != 1 or n not in best.metrics]:
                raise BadReference(f"The case {odd[0]} must be once here and once in cases.json.")
        except BadReference as error:
            raise UsageError(f"{phase.reference}: {error}") from None

    def perfect(self) -> bytes:
        return self._perfect

    def __call__(self, outputs: Mapping[str, bytes]) -> Scored:
        (output,) = outputs.values()
        try:
            score, feedback = self.grade(output)
        except BadOutput as error:
            return Scored("bad_output", str(error), error.public)
        return Scored("scored", "\n".join(feedback), "\n".join(feedback), score)


def scorer(phase: Phase, private: Collection[int] = (), bench: Bench | None = None) -> Scorer:
    if phase.scored_tasks:
        from harness.run.own_scorer import ByProgram

        assert bench, "a program needs a bench to run on"
        return ByProgram(phase, bench)
    return ByCases(phase) if phase.graded_by_cases else ByLabels(phase, private)


def fingerprint(phase: Phase) -> str:
    """Changes whenever the same output could get another score: with the answers, the rules or the scorer."""
    if phase.scored_tasks:
        from harness.run import own_scorer

        return own_scorer.fingerprint(phase)
    rules = phase.rules._replace(weights=dict(sorted(phase.metrics.items())))
    digest = hashlib.sha256(_VERSION + repr((rules, float(phase.private_fraction))).encode())
    digest.update(read_data(phase.reference))
    return digest.hexdigest()[:16]
