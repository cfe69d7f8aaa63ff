"""The one filter of who sees what. Whoever holds the competition's folder is the organiser."""

from msgspec import Struct

from harness.competition import Phase
from harness.judge.record import PhaseRecord
from harness.scorers import Metrics
from harness.scorers.columns import PLACES
from harness.store.submissions import Submission


class Audience(Struct, frozen=True):
    is_organiser: bool
    # Of teams and students, and their flags; the others get nicknames alone.
    sees_names: bool

    def score(self, value: float, places: int = PLACES) -> float:
        """At full precision a score can spell out dozens of labels, so others get what is on show."""
        return value if self.is_organiser else round(value, places)

    def metrics(self, phase: Phase | None, metrics: Metrics) -> Metrics:
        if not phase:  # its settings are gone, and with them which columns were hidden
            return metrics if self.is_organiser else {}
        columns = phase.scorer.columns
        return {
            key: self.score(value, columns[key].precision if key in columns else PLACES)
            for key, value in phase.scorer.visible(metrics).items()
        }

    def sees_private_scores(self, record: PhaseRecord, asked: bool) -> bool:
        return record.rulings.released or (asked and self.is_organiser)

    def sees_log(self, phase: Phase | None) -> bool:
        """A run can print whatever it has read."""
        return self.is_organiser or bool(phase and phase.dataset.is_public)

    def sees_detailed_results(self, phase: Phase | None) -> bool:
        return self.is_organiser or bool(phase and phase.policy.detailed_results)

    def message(self, phase: Phase | None, one: Submission) -> str:
        """Our faults may name the organiser's files, and the organiser's scorer may quote the labels."""
        from_program = phase and one.scorer and not phase.scorer.allows_trial
        may_leak = (
            from_program or one.verdict == "harness_error" or not self.sees_log(phase)
        )
        return one.public_message if may_leak and not self.is_organiser else one.message


ORGANISER = Audience(is_organiser=True, sees_names=True)
# The organiser, writing for the class.
PUBLISHER = Audience(is_organiser=True, sees_names=False)
PARTICIPANT = Audience(is_organiser=False, sees_names=False)
