"""Opening times, deadlines, late days and quotas, worked out from the record and the present settings."""

import datetime as dt
import math

from harness.competition import Phase
from harness.judge import Judge
from harness.store import submissions
from harness.store.decisions import Rulings


class Rules:
    def __init__(self, judge: Judge, phase: Phase) -> None:
        self.judge, self.phase = judge, phase
        self.rulings = Rulings(judge.store, phase.name)
        self._due = phase.deadline.timestamp() if phase.deadline else math.inf

    def deadline(self, team: str) -> float:
        """The later of the class's deadline and the team's extension."""
        return max(self._due, self.rulings.extensions.get(team, self._due))

    def days_late(self, team: str, received: float) -> int:
        """By the wall clock, so that a day with a change of the clocks is still one day."""
        if received <= self._due or received <= (deadline := self.deadline(team)):
            return 0
        return max(1, math.ceil((self._local(received) - self._local(deadline)) / dt.timedelta(days=1)))

    def after_penalty(self, score: float, days_late: int) -> float:
        loss = abs(score) * min(1, self.phase.late_penalty * days_late)
        return score - loss if self.phase.higher_is_better else score + loss

    def choices(self, late: bool) -> dict[str, int]:
        """Each team's latest choice among its submissions on one board."""
        found = submissions.many(self.judge.store, self.rulings.choices)
        chosen = [found[id] for id in self.rulings.choices]
        return {one.team: one.id for one in chosen if bool(self.days_late(one.team, one.received)) == late}

    def is_open(self, team: str, when: float) -> bool:
        return self._closed(team, when) is None

    def attempts_left(self, team: str) -> int | None:
        """Waiting work holds an attempt, and gives it back if it fails."""
        if self.phase.max_submissions is None:
            return None
        used = sum(
            cost == "attempt" for cost, _ in submissions.receipts(self.judge.store, self.phase.name, team)
        )
        return max(0, self.phase.max_submissions + self.rulings.extra_attempts.get(team, 0) - used)

    def refusal(self, team: str, received: float) -> str | None:
        """Why the team may not submit at that time, if so."""
        return self._closed(team, received) or self.over_quota(team, received)

    def over_quota(self, team: str, received: float) -> str | None:
        phase, extra = self.phase, self.rulings.extra_attempts.get(team, 0)
        ask = "The organiser can grant more."
        if self.attempts_left(team) == 0:
            return f"All {(phase.max_submissions or 0) + extra} attempts are used (max_submissions). {ask}"
        receipts = submissions.receipts(self.judge.store, phase.name, team)
        if sum(cost == "failure" for cost, _ in receipts) >= phase.max_failures + extra:
            return f"{phase.max_failures + extra} runs have failed (max_failures). Use harness check. {ask}"
        if phase.max_daily is not None:
            day = self._local(received).date()
            if sum(c == "attempt" and self._local(at).date() == day for c, at in receipts) >= phase.max_daily:
                return (
                    f"The {phase.max_daily} attempts for {day} are used (max_daily). Try again the next day."
                )
        return None

    def _closed(self, team: str, when: float) -> str | None:
        phase, clock = self.phase, self.judge.competition.clock
        if phase.opens and when < phase.opens.timestamp():
            return f"{phase.name} opens at {clock(phase.opens.timestamp())}. Submit then."
        if self.days_late(team, when) > phase.late_days:
            late = f", with {phase.late_days} late days" if phase.late_days else ""
            due = clock(self.deadline(team))
            return (
                f"{phase.name} is closed: it was due {due}{late}. The organiser can give an extension, "
                "try a zip with harness check, or record one with submit --received TIME."
            )
        return None

    def _local(self, instant: float) -> dt.datetime:
        return dt.datetime.fromtimestamp(instant, self.judge.competition.zone).replace(tzinfo=None)
