"""What organisers and teams decided. None is ever struck out; the latest of a kind holds."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Literal

from msgspec import Struct, structs

from harness.store import Store
from harness.store.people import tidy

Kind = Literal[
    "extension", "attempts", "choice", "withdrawal", "reinstatement", "release", "nickname", "move"
]


class Decision(Struct, frozen=True):
    """`value` is a new deadline, a number of attempts, or a submission's id."""

    made: float
    by: str
    kind: Kind
    phase: str
    team: str
    value: float
    reason: str


class Rulings:
    """The sum of one phase's decisions."""

    def __init__(self, store: Store, phase: str) -> None:
        self.extensions: dict[str, float] = {}
        self.extra_attempts: dict[str, int] = {}
        self.choices: list[int] = []  # of submissions, oldest first
        self.withdrawn: set[int] = set()
        self.released = False
        for decision in decisions(store, phase):
            team, value = decision.team, decision.value
            match decision.kind:
                case "extension":
                    self.extensions[team] = value
                case "attempts":
                    self.extra_attempts[team] = self.extra_attempts.get(team, 0) + int(value)
                case "choice":
                    self.choices.append(int(value))
                case "withdrawal":
                    self.withdrawn.add(int(value))
                case "reinstatement":
                    self.withdrawn.discard(int(value))
                case "release":
                    self.released = True


def decide(
    store: Store, by: str, kind: Kind, phase: str, team: str = "", value: float = 0, reason: str = ""
) -> None:
    with store.transaction():
        store.insert(
            "decisions",
            made=time.time(),
            by=by,
            kind=kind,
            phase=phase,
            team=team,
            value=value,
            reason=tidy(reason),
        )


def decisions(store: Store, phase: str | None = None) -> list[Decision]:
    """Oldest first: one phase's, or all. Nicknames and moves belong to no phase."""
    where, values = ("", []) if phase is None else ("WHERE phase = ?", [phase])
    sql = f"SELECT {', '.join(Decision.__struct_fields__)} FROM decisions {where} ORDER BY id"
    return [Decision(*row) for row in store.rows(sql, *values)]


def hand_over(store: Store, heirs: Mapping[str, Collection[str]]) -> None:
    """Each team's decisions pass to its heirs. Where teams merge, the later extension holds."""
    extensions: dict[tuple[str, str], dict[str, Decision]] = defaultdict(dict)
    rewritten = []
    for decision in decisions(store):
        for heir in heirs.get(decision.team, [decision.team]):
            rewritten.append(structs.replace(decision, team=heir))
            if decision.kind == "extension":
                extensions[decision.phase, heir][decision.team] = rewritten[-1]
    for merged in extensions.values():
        if len(merged) > 1:
            rewritten.append(max(merged.values(), key=lambda decision: decision.value))
    with store.transaction():
        store.rows("DELETE FROM decisions")
        for decision in rewritten:
            store.insert("decisions", **structs.asdict(decision))
