"""Score the kept outputs again, without running any submitted code."""

from collections.abc import Iterable

from harness.competition import Phase
from harness.errors import HarnessError, UsageError
from harness.judge import Judge
from harness.judge.record import PhaseRecord
from harness.store import submissions


def rescore(judge: Judge, phases: Iterable[Phase]) -> tuple[int, list[int]]:
    """Bring every stale score up to date, or none.

    Returns how many there were, and the submissions that need a rerun instead.
    """
    store = judge.store
    fresh, outdated = [], []
    for phase in phases:
        judge.check(phase)
        record = PhaseRecord(judge, phase)
        scorer, key = judge.key(phase)
        stale = []
        for one in submissions.find(store, phase=phase.id):
            need = record.needs(one)
            if need == "rescore":
                stale.append(one)
            elif need == "rerun" and record.is_graded(one):
                outdated.append(one.id)
        outputs = submissions.outputs(store, (one.run for one in stale))
        for one, scored in zip(stale, map(key.score, outputs.values()), strict=True):
            if scored.verdict == "harness_error":
                raise HarnessError(
                    f"No score was changed. Submission {one.id}: {scored.message}"
                )
            if key.labels and one.is_scored_upload and scored.verdict != "scored":
                if record.is_graded(one):
                    raise UsageError(
                        f"No score was changed. The predictions of submission {one.id} "
                        f"do not fit the new answers. {scored.message}\nPut the answers "
                        f"back, withdraw it, or let it fail with harness rerun {one.id}."
                    )
                continue
            fresh.append((one.id, one.run or 0, scorer, scored))
    with store.transaction():
        # A rerun may have ended meanwhile.
        in_force = dict(store.rows("SELECT id, run FROM submissions"))
        submissions.settle(
            store, [result for result in fresh if in_force[result[0]] == result[1]]
        )
    return len(fresh), outdated
