"""Check a competition before students do."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from harness.competition import Competition, Phase, read_data
from harness.errors import HarnessError, UsageError
from harness.judge import preflight
from harness.judge.trial import Training, records
from harness.reports import giveaways
from harness.run import plan, score
from harness.run.own_scorer import ByProgram, NoScore
from scoring_program import METRICS

JUNK = {
    "an empty file": b"",
    "a line of prose": b"no answers here\n",
    "random bytes": bytes(range(255, 0, -1)),
}


class Finding(NamedTuple):
    level: Literal["ok", "warning", "fault"]
    text: str


def audit(competition: Competition, phase: Phase, sandbox: str = "auto") -> Iterator[Finding]:
    try:
        plan.check(phase, sandbox)
        scorer = score.scorer(phase, bench=score.Bench(competition, sandbox))
        preflight.check(competition, phase, scorer)
        if isinstance(scorer, score.ByLabels):
            yield from (Finding("warning", text) for text in giveaways.warnings(phase, scorer.key))
        if isinstance(scorer, score.ByLabels) and phase.accepts != ("predictions",):
            yield from _data(phase, len(scorer.key))
        yield from _program(scorer) if isinstance(scorer, ByProgram) else _marks(phase, scorer)
    except UsageError as error:
        yield Finding("fault", str(error))
    for name in filter(None, (competition.starter, *phase.examples)):
        if not competition.solution(name).is_dir():
            yield Finding("fault", f"The folder {name}, named as the starter or an example, is missing.")


def _data(phase: Phase, labels: int) -> Iterator[Finding]:
    if not phase.inputs or not phase.inputs[-1].endswith((".csv", ".tsv")):
        yield Finding("warning", "The test input is not a table, so its rows were not counted.")
        return
    test_name = phase.inputs[-1]
    test = records(read_data(phase.input(test_name)))
    train, has_header = [], len(test) == labels + 1
    if len(phase.inputs) > 1:
        count = len(Training(phase).key)
        train = records(read_data(phase.input(phase.inputs[0])))
        has_header = len(train) > count
    if len(test) - has_header != labels:
        yield Finding("fault", f"{test_name} has {len(test) - has_header:,} rows for {labels:,} labels.")
        return
    widths = {row.count(b",") for row in train + test if b'"' not in row}
    if len(widths) > 1 and not phase.label_column:
        yield Finding(
            "fault", f"The rows differ in width, from {min(widths) + 1:,} to {max(widths) + 1:,} columns."
        )
        return
    yield Finding(
        "ok", f"The data agree: {max(0, len(train) - has_header):,} training and {labels:,} test rows."
    )
    seen = set(_features(phase, train)[has_header:])
    if both := [at for at, row in enumerate(_features(phase, test)[has_header:], 1) if row in seen]:
        rows = ", ".join(map(str, both[:10])) + ", ..." * (len(both) > 10)
        yield Finding("warning", f"{len(both):,} test row(s) also stand in the training data: {rows}")
    else:
        yield Finding("ok", "No test row stands in the training data.")


def _features(phase: Phase, rows: list[bytes]) -> list[bytes]:
    """Rows without spaces, and without the columns of labels and ids."""
    rows = [row.replace(b" ", b"") for row in rows]
    named = {name.replace(" ", "").encode() for name in (phase.label_column, phase.id_column) if name}
    if not named or not rows:
        return rows
    drop = {at for at, name in enumerate(rows[0].split(b",")) if name.strip(b'"') in named}
    return [b",".join(cell for at, cell in enumerate(row.split(b",")) if at not in drop) for row in rows]


def _marks(phase: Phase, scorer: score.Scorer) -> Iterator[Finding]:
    if (perfect := scorer.perfect()) is not None:
        scored = scorer({phase.output: perfect})
        if scored.public is None:
            yield Finding("fault", f"Perfect answers are not scored: {scored.message}")
        elif scored.message and isinstance(scorer, score.ByCases):
            yield Finding("fault", f"Perfect answers lose points: {scored.message}")
        elif isinstance(scorer, score.ByLabels) and (short := _short_of_best(phase, scored.public.metrics)):
            yield Finding("fault", f"Perfect answers fall short in {short}. Does the positive class occur?")
        else:
            yield Finding("ok", f"Perfect answers score {scored.public.value:g}.")
    if taken := [name for name, junk in JUNK.items() if scorer({phase.output: junk}).public is not None]:
        yield Finding("fault", f"Junk gets a score: {', '.join(taken)}.")
    else:
        yield Finding("ok", "Junk is refused.")


def _program(scorer: ByProgram) -> Iterator[Finding]:
    """An example must get a score. The reference data need not, as results may have another form."""
    phase, good, doubts = scorer.phase, dict[str, bytes](), []
    for name, sample in scorer.samples():
        try:
            if isinstance(sample, str):
                raise NoScore(sample)
            yield Finding("ok", f"Handed in, {name} gets {scorer.value(sample):g}.")
            good = dict(sample)
        except (NoScore, HarnessError) as error:
            doubts.append(f"Handed in, {name} gets no score. {error}")
            if name.startswith("the example"):
                yield Finding("fault", doubts.pop())
    if not good:
        cause = "The scorer has passed no check, so its failures count as ours. Name a solution in examples."
        yield Finding("warning" if phase.keeps_folder else "fault", "\n".join([cause, *doubts]))
    elif not any(task.ingestion_during_scoring for task in phase.tasks):
        taken = []
        for name, junk in JUNK.items():
            with suppress(NoScore, HarnessError):
                taken.append(f"{name} ({scorer.value(dict.fromkeys(good, junk)):g})")
        text = f"Junk gets a score: {', '.join(taken)}." if taken else "Junk is refused."
        yield Finding("warning" if taken else "ok", text)


def _short_of_best(phase: Phase, metrics: dict[str, float]) -> str:
    best = {name: METRICS[name].bounds[METRICS[name].higher_is_better] for name in phase.metrics}
    return ", ".join(name for name, value in best.items() if abs(metrics[name] - value) > 1e-9)
