"""Score the kept outputs again, without running any submitted code."""

from collections.abc import Iterable

from harness.competition import Phase
from harness.errors import HarnessError
from harness.judge import Judge, preflight
from harness.store import submissions


def rescore(judge: Judge, phases: Iterable[Phase]) -> int:
    """Bring every stale score up to date, or none. Returns how many there were."""
    store, fresh = judge.store, []
    for phase in phases:
        fingerprint, scorer = judge.scorer(phase)
        preflight.check(judge.competition, phase, scorer)
        for id, run in submissions.stale(store, phase.name, fingerprint):
            scored = scorer(submissions.outputs(store, run))
            if scored.verdict == "harness_error":
                raise HarnessError(f"No score was changed. Submission {id}: {scored.message}")
            fresh.append((id, run, fingerprint, scored))
    with store.transaction():
        in_force = dict(store.rows("SELECT id, run FROM submissions"))
        for id, run, fingerprint, scored in fresh:
            if in_force[id] == run:  # or a rerun has ended meanwhile
                submissions.settle(store, id, run, fingerprint, scored)
    return len(fresh)
