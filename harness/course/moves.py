"""Say whose entry or score a command has moved."""

from harness import standings
from harness.grids import Cell
from harness.judge import Judge
from harness.judge.record import PhaseRecord
from harness.store import people

Key = tuple[str, str, str]  # a phase, a board, and a team or a student
HEADER = [
    "phase",
    "board",
    "team",
    "old_rank",
    "old_score",
    "rank",
    "score",
    "old_submission",
    "submission",
]


class Moves:
    """Make one before the change. With `by_student`, it follows students from team to team."""

    def __init__(self, judge: Judge, *, by_student: bool = False) -> None:
        self._judge = judge
        self._students = (
            {one.id for one in people.students(judge.store)} if by_student else set()
        )
        self.header = [
            ("student" if self._students and name == "team" else name) for name in HEADER
        ]
        self._before = self._entries()

    def rows(self, *, ranks: bool = False) -> list[list[Cell]]:
        """With `ranks`, also those whom only the others' moves have moved."""
        after, rows = self._entries(), []
        for key in after | self._before:
            old, new = (side.get(key, [None] * 3) for side in (self._before, after))
            if old[1:] != new[1:] or (ranks and old != new):
                rows.append([*key, *old[:2], *new[:2], old[2], new[2]])
        return rows

    def _entries(self) -> dict[Key, list[Cell]]:
        """Each one's rank, score and submission."""
        members: dict[str, list[str]] = {}
        for one in people.students(self._judge.store):
            members.setdefault(one.team, []).extend({one.id} & self._students)
        found: dict[Key, list[Cell]] = {}
        for phase in self._judge.competition.phases:
            record, policy = PhaseRecord(self._judge, phase), phase.policy
            for late in (False, True) if policy.late_days else (False,):
                for private in (False, True) if policy.private_fraction else (False,):
                    board = ("late" if late else "on time") + (
                        ", private" if private else ""
                    )
                    for entry in standings.board(record, late=late, private=private):
                        for who in (
                            members.get(entry.team, [])
                            if self._students
                            else [entry.team]
                        ):
                            found[phase.name, board, who] = [
                                entry.rank,
                                entry.score,
                                entry.submission,
                            ]
        return found
