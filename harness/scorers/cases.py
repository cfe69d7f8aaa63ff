"""The points of the cases that graded functions passed."""

from collections.abc import Iterator
from pathlib import Path

from harness.datasets import Dataset
from harness.datasets.cases import read_cases
from harness.errors import Finding, UsageError
from harness.execution.data import read_data
from harness.execution.fingerprints import Cache, fingerprint
from harness.scorers import AnswerKey, Outputs, Scored, Scorer, ScoringContext
from scoring_program import cases
from scoring_program.rules import BadOutput, BadReference


class CasesScorer(Scorer):
    def describe(self) -> str:
        return "the points of the cases passed"

    def fingerprint(self, dataset: Dataset, cache: Cache) -> str:
        return fingerprint("cases", cache.file(dataset.answers))

    def load(self, context: ScoringContext) -> AnswerKey:
        return _Expected(context.dataset)

    def full_marks(self, dataset: Dataset, given: float | None) -> float | None:
        return _Expected(dataset).best.value or None


class _Expected(AnswerKey):
    def __init__(self, dataset: Dataset) -> None:
        self._expected = read_data(dataset.answers)
        try:
            perfect = cases.perfect(self._expected)
            self.best, self._lost = cases.grade(self._expected, perfect)
            called = [case.name for case in read_cases(dataset)]
            for name in (*called, *self.best.metrics):
                if called.count(name) != 1 or name not in self.best.metrics:
                    raise BadReference(
                        f"The case {name} must be once here and once in cases.json."
                    )
        except BadReference as error:
            raise UsageError(f"{dataset.answers}: {error}") from None
        self.trial_notice = f"A trial runs only the public cases, which are worth {self.best.value:g} points."

    def score(self, outputs: Outputs) -> Scored:
        (output,) = outputs.values()
        try:
            score, feedback = cases.grade(self._expected, output.read_bytes())
        except BadOutput as error:
            return Scored("bad_output", str(error), error.public)
        return Scored("scored", "\n".join(feedback), "\n".join(feedback), score)

    def audit(self, scratch: Path) -> Iterator[Finding]:
        if self._lost:
            yield Finding("fault", f"Perfect answers lose points: {' '.join(self._lost)}")
        else:
            yield Finding("ok", f"Perfect answers score {self.best.value:g}.")
        yield from super().audit(scratch)
