"""Score with the organiser's program, in a sandbox of its own, and say whose fault a failure is."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, structs

from harness import sandbox
from harness.archive import MB
from harness.datasets import Dataset
from harness.errors import Finding, HarnessError, UsageError
from harness.execution import programs
from harness.execution.data import read_data
from harness.execution.fingerprints import Cache, fingerprint
from harness.execution.job import File, Job, Keep, Setup, Stage, our_fault
from harness.execution.local import Executor
from harness.execution.programs import Platform, Task
from harness.execution.trees import scan
from harness.sandbox.values import GET_BUBBLEWRAP
from harness.scorers import (
    JUNK,
    AnswerKey,
    Metrics,
    Outputs,
    Scored,
    Scorer,
    ScoringContext,
    scores_file,
)
from harness.scorers.columns import Column, with_ranks
from harness.scorers.scores_file import NoScore, facts
from harness.text import markdown_cell
from scoring_program.rules import Score


class Program(Struct, frozen=True, kw_only=True):
    phase: str
    tasks: tuple[Task, ...]
    columns: tuple[Column, ...]
    primary: str | None
    across_tasks: str
    platform: Platform
    limits: sandbox.Limits
    output: str  # the one file that it is given; empty for a folder of results
    is_imported: bool  # its tasks are a bundle's, whose files stay as they are
    takes_code: bool  # a bundle's ingestion runs, and its results say how that ended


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
        columns = [
            (one.key, one.computation, one.of, several and one.order)
            for one in program.columns
        ]
        folders = [
            folder for task in program.tasks for folder in (task.scorer, task.reference)
        ]
        contents = [scan(folder).fingerprint(cache) for folder in folders]
        names = several and [task.name for task in program.tasks]
        manner = self.stored.key, program.across_tasks, program.platform, program.output
        return fingerprint(columns, names, contents, manner)

    def load(self, context: ScoringContext) -> AnswerKey:
        return _LoadedProgram(self.program, self.stored.key, context)

    def check(self, setup: Setup) -> None:
        program = self.program
        for task in program.tasks:
            if (
                not os.path.exists(task.scorer)
                and os.path.basename(task.scorer) == programs.WITHHELD
            ):
                raise UsageError(
                    f"{program.phase} is scored by the organiser's program on hidden files, "
                    "so only the organiser can try it, with harness check."
                )
            for key, folder in task.folders.items():
                if not os.path.isdir(folder):
                    cause = f"The {key} folder of {program.phase} is missing."
                    raise UsageError(f"{cause} Put it at {folder}.")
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
        return [
            Score(
                row[self.ranked_by.key] if self.ranked_by.by_rank else score.value,
                row,
                None,
            )
            for score, row in zip(scores, rows, strict=True)
        ]


class _LoadedProgram(AnswerKey):
    output_bytes = 512 * MB
    trial_notice = "This trial used the hidden data, so keep its log from participants."

    def __init__(self, program: Program, stored: str, context: ScoringContext) -> None:
        self._program, self._stored, self._context = program, stored, context
        self._beside = any(task.ingestion_during_scoring for task in program.tasks)
        self._passed = False  # it has scored an output that is known to be good

    def score(self, outputs: Outputs) -> Scored:
        logs: list[bytes] = []
        crash = self._crash(outputs)
        try:
            note = crash and f"{crash} It was scored all the same, as Codabench would."
            scored = structs.replace(
                self._score(outputs, logs), message=note, public_message=note
            )
        except NoScore as error:
            scored = self._blamed(str(error), crash, outputs)
        except HarnessError as error:
            scored = _ours(str(error))
        return structs.replace(scored, log=b"".join(logs))

    def audit(self, scratch: Path) -> Iterator[Finding]:
        """An example must get a score. The reference data need not, as results may differ in form."""
        good: Outputs = {}
        doubts = []
        for name, sample in self._samples(scratch):
            try:
                yield Finding("ok", f"Handed in, {name} gets {self._value(sample):g}.")
                good = good if isinstance(sample, str) else sample
            except (NoScore, HarnessError) as error:
                doubts.append(f"Handed in, {name} gets no score. {error}")
                if name.startswith("the example"):
                    yield Finding("fault", doubts.pop())
        if not good:
            cause = (
                "The scorer has passed no check, so its failures count as ours. "
                "Name a solution in examples."
            )
            yield Finding(
                "fault" if self._program.output else "warning",
                "\n".join([cause, *doubts]),
            )
        elif not self._beside:
            taken = []
            for name, junk in JUNK.items():
                (scratch / "junk").write_bytes(junk)
                with suppress(NoScore, HarnessError):
                    taken.append(
                        f"{name} ({self._value(dict.fromkeys(good, scratch / 'junk')):g})"
                    )
            text = (
                f"Junk gets a score: {', '.join(taken)}." if taken else "Junk is refused."
            )
            yield Finding("warning" if taken else "ok", text)

    def _value(self, sample: Outputs | str) -> float:
        if isinstance(sample, str):
            raise NoScore(sample)
        score = self._score(sample, []).public
        assert score
        return score.value

    def _score(self, outputs: Outputs, logs: list[bytes]) -> Scored:
        """Raises NoScore, or HarnessError where the program is not to blame."""
        program, rows, pages = self._program, [], []
        for at, task in enumerate(program.tasks):
            with sandbox.scratch() as folder:
                written = self._results(outputs, at)
                if not task.ingestion_during_scoring:
                    written = self._run(task, written, folder, logs)
                status = facts(written).get("exitCode")
                if status != "0":
                    said = (
                        b"".join(logs[-1:])[-600:]
                        .decode(errors="replace")
                        .strip()
                        .splitlines()
                    )
                    raise NoScore(
                        "\n".join([f"The scorer ended with status {status}.", *said[-3:]])
                    )
                rows.append(
                    scores_file.values(
                        written, program.columns, self._stored, program.platform
                    )
                )
                pages.append(scores_file.page(written))
        metrics = _combined(program, rows)
        return Scored(
            "scored",
            public=Score(metrics[self._stored], metrics, None),
            page=b"".join(pages),
        )

    def _samples(self, scratch: Path) -> Iterator[tuple[str, Outputs | str]]:
        """Outputs that ought to get a score, by name, cheapest first; or why an example left none."""
        program, answers = self._program, self._context.dataset.answers
        earlier = self._context.earlier_output()
        if earlier:
            yield "an earlier submission", earlier
        if program.output and answers.is_file() and answers.suffix != ".json":
            (scratch / "labels").write_bytes(read_data(answers))
            yield "the file of labels", {program.output: scratch / "labels"}
        elif not (program.output or self._beside):
            trees = [scan(task.reference) for task in program.tasks]
            if 0 < sum(tree.size for tree in trees) < self.output_bytes:
                files = [(at, tree.paths()) for at, tree in enumerate(trees)]
                named = {
                    f"{at}/{name}": paths[name] for at, paths in files for name in paths
                }
                yield "the reference data", named
        for at, (name, run) in enumerate(self._context.examples.items()):
            yield f"the example {name}", run(scratch / f"example{at}", self.output_bytes)

    def _blamed(self, cause: str, crash: str, outputs: Outputs) -> Scored:
        # A crash of the code explains it, unless the scorer ran beside the code and may have caused that.
        explained = crash and not self._beside
        with sandbox.scratch() as scratch:
            for _, sample in () if self._passed or explained else self._samples(scratch):
                with suppress(NoScore, HarnessError):
                    self._value(sample)
                    self._passed = True
                    break
        names = [name for name in self._results(outputs, 0) if name != "metadata"]
        wrapped = len({name.partition("/")[0] for name in names}) == 1 and "/" in names[0]
        hint = (
            " All its files are in one folder; should they be at the top of the zip?"
            if wrapped
            else ""
        )
        if not (self._passed or explained):
            step = "It has scored no known good output yet. Run harness audit, then harness resume"
            return _ours("\n".join(filter(None, [crash, cause + hint, step])))
        if crash:
            message = f"{crash} See its log.\n{cause}{hint}"
            return Scored(
                "runtime_error", message, f"{crash} Its output got no score.{hint}"
            )
        public = (
            "The scoring program could not score this output. Check it against the rules."
        )
        return Scored("bad_output", cause + hint, public + hint)

    def _crash(self, outputs: Outputs) -> str:
        """Ingestion fails on every result submission, so only a crash on code is worth a word."""
        for at, task in enumerate(
            self._program.tasks if self._program.takes_code else ()
        ):
            found = facts(self._results(outputs, at))
            statuses = [found.get("ingestionExitCode")]
            if not task.ingestion_during_scoring:
                statuses.append(found.get("exitCode"))
            if set(statuses) - {None, "0", "null"} and found.get("code") == "true":
                return "The run ended with an error."
        return ""

    def _results(self, outputs: Outputs, task: int) -> Outputs:
        name = self._program.output
        return (
            {name: next(iter(outputs.values()))} if name else _below(outputs, f"{task}/")
        )

    def _run(
        self, task: Task, results: Outputs, folder: Path, logs: list[bytes]
    ) -> Outputs:
        program = self._program
        process, files = programs.scoring(
            task, program.platform, "scoring", not program.is_imported
        )
        files += [
            File(path, f"scoring/input/res/{name}") for name, path in results.items()
        ]
        stage = Stage(
            name="scorer",
            processes=(process,),
            limits=program.limits,
            failure=None,
            files=tuple(files),
            setting_prefix="scorer_",
            keep=Keep("scoring/output", "scores", ("exitCode",)),
        )
        job = Job(
            zip=None,
            stages=(stage,),
            output_bytes=self.output_bytes,
            setup=self._context.setup,
        )
        outcome = Executor().run(job, folder)
        logs.append(outcome.log)
        if outcome.verdict == "harness_error":
            raise HarnessError(outcome.message.removesuffix(" This cost no attempt."))
        if outcome.verdict:
            raise NoScore(f"The scorer failed. {outcome.message}")
        return _below(outcome.outputs, "scores/")


def _ours(cause: str) -> Scored:
    fault = our_fault(cause)
    return Scored("harness_error", fault.message, fault.public_message)


def _below(files: Outputs, folder: str) -> Outputs:
    return {
        name.removeprefix(folder): path
        for name, path in files.items()
        if name.startswith(folder)
    }


def _combined(program: Program, rows: list[Metrics]) -> Metrics:
    """Each column over all the tasks, and then that of each task."""
    metrics = {}
    for column in program.columns:
        values = [row[column.key] for row in rows if column.key in row]
        if len(values) == len(rows):
            best = column.sign * min(column.sign * value for value in values)
            mean = sum(value / len(rows) for value in values)
            metrics[column.key] = best if program.across_tasks == "best" else mean
    for task, row in zip(program.tasks, rows, strict=True) if len(rows) > 1 else ():
        metrics |= {f"{key} ({task.name})": value for key, value in row.items()}
    return metrics
