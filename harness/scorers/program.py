"""Score with the organiser's program: its columns, its fingerprint and what it needs to run."""

import os
from collections.abc import Sequence

from harness import sandbox
from harness.datasets import Dataset
from harness.errors import UsageError
from harness.execution import programs
from harness.execution.fingerprints import Cache, fingerprint
from harness.execution.job import Setup
from harness.execution.local import Executor
from harness.execution.trees import scan
from harness.sandbox.values import GET_BUBBLEWRAP
from harness.scorers import AnswerKey, Metrics, Scorer, ScoringContext
from harness.scorers.columns import with_ranks
from harness.scorers.program_run import LoadedProgram
from harness.scorers.program_run import Program as Program
from harness.text import markdown_cell
from scoring_program.rules import Score


class ProgramScorer(Scorer):
    allows_trial = False

    def __init__(self, program: Program) -> None:
        self.program = program
        by_key = {column.key: column for column in program.columns}
        self.primary = program.primary or program.columns[0].key
        self.ranked_by = by_key[self.primary]
        # The stored score is the primary column, unless that depends on the other entries.
        self.stored = (
            by_key[self.ranked_by.of[0]] if self.ranked_by.by_rank else self.ranked_by
        )
        self.higher_is_better = self.ranked_by.order == "desc"
        self.is_relative = any(column.by_rank for column in program.columns)
        shown = {key: column for key, column in by_key.items() if not column.hidden}
        self.columns = shown | {
            f"{key} ({task.name})": column
            for task in program.tasks
            for key, column in shown.items()
            if len(program.tasks) > 1 and not column.by_rank
        }

    @property
    def higher_is_picked(self) -> bool:
        return self.stored.order == "desc"

    def describe(self) -> str:
        better = "higher" if self.higher_is_better else "lower"
        return f"{markdown_cell(self.ranked_by.title or self.ranked_by.key)}; {better} is better"

    def fingerprint(self, dataset: Dataset, cache: Cache) -> str:
        program = self.program
        several = len(program.tasks) > 1
        # With one task, neither a column's order nor the task's name can change a score.
        # Stored fingerprints have False in their place.
        columns = [
            (
                column.key,
                column.computation,
                column.of,
                column.order if several else False,
            )
            for column in program.columns
        ]
        names = [task.name for task in program.tasks] if several else False
        contents = [
            scan(folder).fingerprint(cache)
            for task in program.tasks
            for folder in (task.scorer, task.reference)
        ]
        manner = self.stored.key, program.across_tasks, program.platform, program.output
        return fingerprint(columns, names, contents, manner)

    def load(self, context: ScoringContext) -> AnswerKey:
        return LoadedProgram(self.program, self.stored.key, context)

    def check(self, setup: Setup) -> None:
        program = self.program
        for task in program.tasks:
            is_withheld = os.path.basename(task.scorer) == programs.WITHHELD
            if is_withheld and not os.path.exists(task.scorer):
                raise UsageError(
                    f"{program.phase} is scored by the organiser's program on hidden files, "
                    "so only the organiser can try it, with harness check."
                )
            for key, folder in task.folders.items():
                if not os.path.isdir(folder):
                    raise UsageError(
                        f"The {key} folder of {program.phase} is missing. Put it at {folder}."
                    )
            for folder in filter(None, (task.scorer, task.ingestion)):
                programs.own_commands(folder, program.platform)
            if (
                program.platform == "codabench"
                and not sandbox.choose(setup.sandbox).has_private_mounts
            ):
                for file in programs.naming_app(task):
                    raise UsageError(
                        f"{file} names /app, so it needs private mounts. {GET_BUBBLEWRAP}"
                    )
        Executor().prepare(setup)

    def full_marks(self, dataset: Dataset, given: float | None) -> float | None:
        return (given or None) if self.higher_is_better else None

    def visible(self, metrics: Metrics) -> Metrics:
        return {key: metrics[key] for key in self.columns if key in metrics}

    def compare(self, scores: Sequence[Score]) -> Sequence[Score]:
        rows = with_ranks(self.program.columns, [score.metrics for score in scores])
        if self.ranked_by.by_rank:
            return [Score(row[self.ranked_by.key], row, None) for row in rows]
        return [
            Score(score.value, row, None) for score, row in zip(scores, rows, strict=True)
        ]
