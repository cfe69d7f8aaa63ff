"""Submissions, their runs and their scores."""

import time
from collections.abc import Iterable
from operator import itemgetter
from typing import Literal

import msgspec
from msgspec import Struct

from harness.errors import UsageError
from harness.run.job import Outcome, Verdict
from harness.run.score import Scored
from harness.store import Store
from scoring_program import Score

Cost = Literal["attempt", "failure", "nothing"]
# What a scoring program left is kept beside the run's outputs, under names that no output can have.
SCORER_LOG, DETAILED_RESULTS = "/scorer.log", "/detailed_results.html"
_SCORE = msgspec.json.Decoder(Score | None)


class Submission(Struct, frozen=True):
    """A submission with the run and the score in force. `notices` and `flags` hold one to a line."""

    id: int
    phase: str
    team: str
    student: str | None
    filename: str
    zip: str
    received: float
    notices: str
    flags: str  # for the organiser alone
    report: str | None  # its name in the zip
    cost: Cost
    verdict: Verdict
    message: str
    public_message: str
    run: int | None = None
    seconds: float | None = None
    memory_mb: float | None = None
    sandbox: str | None = None
    scorer: str | None = None
    public_json: str | None = None
    private_json: str | None = None

    def score(self, private: bool = False) -> Score | None:
        return _SCORE.decode((self.private_json if private else self.public_json) or "null")


_SELECT = """
    SELECT s.id, phase, team, student, filename, zip, received, notices, flags, report, cost, s.verdict,
        s.message, public_message, s.run, seconds, memory_mb, sandbox, scorer, public, private
    FROM submissions s LEFT JOIN runs ON runs.id = s.run LEFT JOIN scores ON scores.id = s.score"""


def find(store: Store, **equal: object) -> list[Submission]:
    """In the order of their ids. A column given as None is not filtered on."""
    equal = {column: value for column, value in equal.items() if value is not None}
    where = " AND ".join(["1", *(f"s.{column} = ?" for column in equal)])
    return [Submission(*row) for row in store.rows(f"{_SELECT} WHERE {where} ORDER BY s.id", *equal.values())]


def latest(store: Store, team: str | None, before: float, most: int) -> list[Submission]:
    """Newest first, of one team or of all."""
    where = "team = coalesce(?, team) AND s.id < ? ORDER BY s.id DESC LIMIT ?"
    return [Submission(*row) for row in store.rows(f"{_SELECT} WHERE {where}", team, before, most)]


def many(store: Store, ids: Iterable[int]) -> dict[int, Submission]:
    listed = msgspec.json.encode(list(ids)).decode()
    rows = store.rows(f"{_SELECT} WHERE s.id IN (SELECT value FROM json_each(?))", listed)
    return {row[0]: Submission(*row) for row in rows}


def get(store: Store, id: int) -> Submission:
    if found := many(store, [id]).get(id):
        return found
    raise UsageError(f"There is no submission {id}. harness history lists them.")


def add(store: Store, submission: Submission, sent: float | None = None) -> int:
    columns = Submission.__struct_fields__[1 : Submission.__struct_fields__.index("run")]
    return store.insert(
        "submissions", recorded=time.time(), sent=sent, **{key: getattr(submission, key) for key in columns}
    )


def add_repeat(store: Store, id: int, received: float, sent: float | None) -> None:
    store.rows("INSERT OR IGNORE INTO repeats VALUES (?, ?, ?)", id, received, sent)


def arrivals(store: Store, phase: str, team: str | None = None) -> list[tuple[int, float, float | None]]:
    """The id, `received` and `sent` of each accepted upload, repeats too, in the order of sending."""
    return store.rows(
        """SELECT id, times.received, times.sent FROM submissions JOIN (
            SELECT id AS submission, received, sent FROM submissions UNION ALL SELECT * FROM repeats
        ) AS times ON submission = id
        WHERE phase = ?1 AND team = coalesce(?2, team) AND verdict != 'rejected'
        ORDER BY coalesce(times.sent, times.received), id""",
        phase,
        team,
    )


def update(store: Store, id: int, **values: object) -> None:
    columns = ", ".join(f"{column} = ?" for column in values)
    sql = f"UPDATE submissions SET {columns}, edit = (SELECT max(edit) + 1 FROM submissions) WHERE id = ?"
    store.rows(sql, *values.values(), id)


def add_run(store: Store, id: int, outcome: Outcome) -> int:
    kept = ("verdict", "message", "seconds", "memory_mb", "sandbox", "versions", "log")
    run = store.insert(
        "runs", submission=id, finished=time.time(), **{key: getattr(outcome, key) for key in kept}
    )
    for name, data in outcome.outputs.items():
        store.insert("outputs", run=run, name=name, data=data)
    return run


def settle(store: Store, id: int, run: int, scorer: str | None, scored: Scored) -> None:
    """Put a run and its score in force. `scorer` is None where no output reached the scorer."""
    score = scorer and store.insert(
        "scores",
        run=run,
        scorer=scorer,
        value=scored.public and scored.public.value,
        private_value=scored.private and scored.private.value,
        public=msgspec.json.encode(scored.public).decode(),
        private=msgspec.json.encode(scored.private).decode(),
    )
    store.rows("DELETE FROM outputs WHERE run = ? AND name IN (?, ?)", run, SCORER_LOG, DETAILED_RESULTS)
    for name, data in ((SCORER_LOG, scored.log), (DETAILED_RESULTS, scored.page)):
        if data:
            store.insert("outputs", run=run, name=name, data=data)
    messages = {"message": scored.message, "public_message": scored.public_message}
    update(store, id, run=run, score=score, verdict=scored.verdict, **messages)


def outputs(store: Store, run: int) -> dict[str, bytes]:
    return dict(store.rows("SELECT name, data FROM outputs WHERE run = ? AND name NOT LIKE '/%'", run))


def from_scorer(store: Store, run: int | None, name: str) -> bytes:
    return store.value("SELECT data FROM outputs WHERE run = ? AND name = ?", run, name) or b""


def scored_output(store: Store, phase: str) -> dict[str, bytes]:
    """That of the phase's latest submission with a score, if there is one."""
    sql = "SELECT max(run) FROM submissions WHERE phase = ? AND verdict = 'scored'"
    return outputs(store, store.value(sql, phase))


def log(store: Store, run: int | None) -> tuple[bytes, str]:
    """A run's log, and the versions of its environment."""
    rows = store.rows("SELECT log, versions FROM runs WHERE id = ?", run)
    return rows[0] if rows else (b"", "")


def receipts(store: Store, phase: str, team: str) -> list[tuple[Cost, float]]:
    return store.rows("SELECT cost, received FROM submissions WHERE phase = ? AND team = ?", phase, team)


def scored(store: Store, phase: str) -> list[tuple[int, str, float, float, float | None, str]]:
    """Id, team, time, public score, private score and scorer: no more than a board needs of every row."""
    seen, rows = store.scored.get(phase, (-1, []))
    newest = store.value("SELECT max(edit) FROM submissions") or 0  # first, so that no edit is missed
    if changed := store.rows(
        """SELECT s.id, team, received, value, private_value, CASE verdict WHEN 'scored' THEN scorer END
        FROM submissions s LEFT JOIN scores ON scores.id = s.score WHERE +phase = ? AND edit > ?""",
        phase,
        seen,
    ):
        ids = {row[0] for row in changed}
        rows = [row for row in rows if row[0] not in ids] + [row for row in changed if row[-1]]
        rows.sort(key=itemgetter(2, 0))
    if not store.connection.in_transaction:  # which may yet be undone
        store.scored[phase] = newest, rows
    return rows[:]


def stale(store: Store, phase: str, scorer: str) -> list[tuple[int, int]]:
    """The id and run of each submission whose output was last scored by another scorer."""
    return store.rows(
        """SELECT s.id, s.run FROM submissions s JOIN scores ON scores.id = s.score
        WHERE phase = ? AND scorer != ? ORDER BY s.id""",
        phase,
        scorer,
    )
