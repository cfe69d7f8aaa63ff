"""Which of a team's submissions counts, and when its private score is shown."""

import time
from collections.abc import Sequence

from harness.competition import Phase
from harness.errors import UsageError
from harness.judge import Judge
from harness.judge.rules import Rules
from harness.store.decisions import Kind, Rulings, decide
from harness.store.submissions import Submission


def open_to(rules: Rules, submission: Submission, now: float) -> list[str]:
    """What a team may decide about an entry by itself. The organiser may decide at any time.

    Nothing once the entry's board takes no more work, or its private scores are known.
    """
    team, rulings = submission.team, rules.rulings
    only_late_work = rules.days_late(team, now) and not rules.days_late(team, submission.received)
    if rulings.released or only_late_work or not rules.is_open(team, now):
        return []
    if submission.verdict != "scored" or submission.id in rulings.withdrawn:
        return []
    chosen = rules.choices(late=rules.days_late(team, submission.received) > 0).get(team)
    may_choose = rules.phase.counts == "chosen" and chosen != submission.id
    return ["choose", "withdraw"] if may_choose else ["withdraw"]


def choose(judge: Judge, submission: Submission, by: str, reason: str = "") -> None:
    phase = judge.competition.phase(submission.phase)
    if phase.counts != "chosen":
        raise UsageError(
            f'In {phase.name} the {phase.counts} entry counts. Choosing needs counts = "chosen".'
        )
    rulings = Rulings(judge.store, phase.name)
    if rulings.released:
        raise UsageError("The private scores are released, so the entries can no longer be chosen.")
    if submission.verdict != "scored" or submission.id in rulings.withdrawn:
        raise UsageError(f"Submission {submission.id} is withdrawn or has no score, so it cannot count.")
    decide(judge.store, by, "choice", phase.name, submission.team, submission.id, reason)


def withdraw(judge: Judge, submission: Submission, by: str, reason: str = "", *, undo: bool = False) -> None:
    """It leaves every board, and gives no attempt back."""
    kind: Kind = "reinstatement" if undo else "withdrawal"
    decide(judge.store, by, kind, submission.phase, submission.team, submission.id, reason)


def release(
    judge: Judge, phases: Sequence[Phase], by: str, reason: str = "", *, early: bool = False
) -> list[str]:
    """Returns the phases that have private rows. Unless `early`, no deadline on those rows may lie ahead."""
    if not (secret := [phase for phase in phases if phase.private_fraction]):
        raise UsageError("There are no private scores to release: private_fraction is not set.")
    answers = {phase.reference for phase in secret}
    for phase in judge.competition.phases:
        rules = Rules(judge, phase)
        late = min(rules.days_late(team, time.time()) for team in ("", *rules.rulings.extensions))
        if phase.deadline and phase.reference in answers and late <= phase.late_days and not early:
            raise UsageError(
                f"{phase.name} still takes work, which could be tuned to the private rows. "
                "Wait for the last extension and late day, or give --early."
            )
    with judge.store.transaction():
        for phase in secret:
            decide(judge.store, by, "release", phase.name, reason=reason)
    return [phase.name for phase in secret]
