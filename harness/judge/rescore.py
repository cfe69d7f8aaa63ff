"""Score the kept outputs again, without running any submitted code."""

from collections.abc import Iterable

from harness.competition import Phase
from harness.errors import HarnessError
from harness.judge import Judge
from harness.judge.record import PhaseRecord
from harness.store import submissions


def rescore(judge: Judge, phases: Iterable[Phase]) -> tuple[int, list[int]]:
    """Bring every stale score up to date, or none.

    Returns how many there were, and the submissions that need a rerun instead.
    """
    store, fresh, outdated = judge.store, [], []
    for phase in phases:
        record = PhaseRecord(judge, phase)
        judge.check(phase)
        scorer, key = judge.key(phase)
        for one in submissions.find(store, phase=phase.id):
            need = record.needs(one)
            if need == "rescore":
                scored = key.score(submissions.outputs(store, one.run))
                if scored.verdict == "harness_error":
                    raise HarnessError(f"No score was changed. Submission {one.id}: {scored.message}")
                fresh.append((one.id, one.run or 0, scorer, scored))
            elif need and record.is_graded(one):
                outdated.append(one.id)
    with store.transaction():
        in_force = dict(store.rows("SELECT id, run FROM submissions"))
        for id, run, scorer, scored in fresh:
            if in_force[id] == run:  # or a rerun has ended meanwhile
                submissions.settle(store, id, run, scorer, scored)
    return len(fresh), outdated
