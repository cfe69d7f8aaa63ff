"""A weighted sum of the built-in metrics, against a file of labels."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from harness.archive import Archive
from harness.datasets import Dataset
from harness.errors import Finding, UsageError
from harness.execution.data import read_data
from harness.execution.fingerprints import Cache, fingerprint
from harness.scorers import AnswerKey, Outputs, Scored, Scorer, ScoringContext
from harness.scorers.columns import Column
from harness.scorers.leaks import carried_labels
from harness.text import markdown_cell
from scoring_program.rules import METRICS, BadOutput, BadReference, higher_is_better

if TYPE_CHECKING:
    from scoring_program.key import Key

_VERSION = 1  # of scoring_program; raise it when some output would get another score


class MetricScorer(Scorer):
    def __init__(self, weights: Mapping[str, float]) -> None:
        self.weights = weights
        self.higher_is_better = higher_is_better(weights)
        self.columns = {name: Column(key=name) for name in weights}

    def describe(self) -> str:
        terms = [
            f"{weight:g} × {markdown_cell(name)}" for name, weight in self.weights.items()
        ]
        return " + ".join(terms)

    def fingerprint(self, dataset: Dataset, cache: Cache) -> str:
        weights = sorted(self.weights.items())
        return fingerprint(
            _VERSION, weights, dataset.rules[1:], cache.file(dataset.answers)
        )

    def load(self, context: ScoringContext) -> AnswerKey:
        from scoring_program.key import Key

        path = context.dataset.answers
        is_plain = path.is_file() and path.suffix != ".gz"
        rules = context.dataset.rules._replace(weights=self.weights)
        try:
            key = Key(path if is_plain else read_data(path), rules)
            if context.private_rows:
                key = key.with_private(context.private_rows(key))
        except BadReference as error:
            raise UsageError(f"{path}: {error}") from None
        return _Labels(key, context.dataset)

    def full_marks(self, dataset: Dataset, given: float | None) -> float | None:
        weights = {name: weight for name, weight in self.weights.items() if weight}
        are_shares = all(METRICS[name].bounds == (0, 1) for name in weights)
        return (
            math.fsum(weights.values())
            if are_shares and min(weights.values()) > 0
            else None
        )


class _Labels(AnswerKey):
    labels: "Key"

    def __init__(self, key: "Key", dataset: Dataset) -> None:
        self.labels, self._dataset = key, dataset
        self.output_bytes = key.max_bytes

    def score(self, outputs: Outputs) -> Scored:
        (output,) = outputs.values()
        try:
            return Scored("scored", "", "", *self.labels.score(output))
        except BadOutput as error:
            return Scored("bad_output", str(error), error.public)

    def audit(self, scratch: Path) -> Iterator[Finding]:
        score = self.labels.score(self.labels.perfect())[0]
        metrics = {name: METRICS[name] for name in self.labels.rules.weights}
        best = {name: one.bounds[one.higher_is_better] for name, one in metrics.items()}
        short = ", ".join(
            name for name in best if abs(score.metrics[name] - best[name]) > 1e-9
        )
        if short:
            question = "Does the positive class occur?"
            yield Finding("fault", f"Perfect answers fall short in {short}. {question}")
        else:
            yield Finding("ok", f"Perfect answers score {score.value:g}.")
        yield from super().audit(scratch)

    def leaks(self, zipped: Archive) -> list[str]:
        return carried_labels(self.labels, self._dataset, zipped)
