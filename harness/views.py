"""What each audience may see. Every format and route shows these plain values, and nothing else."""

import functools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from msgspec import structs

from harness import standings
from harness.competition import Competition, Phase
from harness.errors import UsageError
from harness.formats import View as View
from harness.judge import Judge
from harness.judge.rules import Rules
from harness.run import score
from harness.run.job import TRY_CHECK
from harness.store import people, submissions
from harness.store.submissions import Submission
from harness.text import printable
from scoring_program import Score

if TYPE_CHECKING:
    from harness.judge.trial import Trial

PLACES = 4
Audience = Literal["organiser", "participant"]


def board(
    judge: Judge,
    phase: Phase,
    audience: Audience,
    *,
    nicknames: bool = False,
    private: bool = False,
    late: bool = False,
    intervals: bool = False,
) -> View:
    """`nicknames` is for an organiser's board that is meant to be published; participants always get them."""
    rules = Rules(judge, phase)
    if private and audience != "organiser" and phase.private_fraction and not rules.rulings.released:
        raise UsageError("The private scores have not been released.")
    private = bool(phase.private_fraction) and (private or rules.rulings.released)
    entries = standings.board(rules, late=late, private=private, every=True)
    found = submissions.many(judge.store, (entry.submission for entry in entries))
    names, current = people.nicknames(judge.store), score.fingerprint(phase) if entries else None
    public = nicknames or audience != "organiser"
    rows = []
    for entry in entries:
        submission = found[entry.submission]
        parts = submission.score(private) or submission.score()
        row = {
            "phase": phase.name,
            "rank": entry.rank,
            "team": names[entry.team] if public else entry.team,
            "score": entry.score,
            "metrics": _visible(phase, entry.metrics or (parts.metrics if parts else {})),
            "submission": entry.submission,
            "received": judge.competition.clock(entry.received),
            "stale": entry.scorer != current,
        }
        if not public:
            row |= {"nickname": names[entry.team], "flags": submission.flags.splitlines()}
        if late:
            row |= {"raw_score": entry.raw_score, "days_late": entry.days_late}
        rows.append(row)
    if intervals and rows:
        _add_intervals(rules, rows, [found[entry.submission] for entry in entries], private)
    if audience != "organiser":
        rows = [_rounded(phase, row) for row in rows]
    kind = ["late"] * late + ["private" if private else "public"] * bool(phase.private_fraction)
    return {
        "competition": judge.competition.title,
        "phase": phase.name,
        "kind": ", ".join(kind),
        "deadline": phase.deadline and judge.competition.clock(phase.deadline.timestamp()),
        "higher_is_better": phase.higher_is_better,
        "columns": [] if phase.graded_by_cases else list(phase.metrics),
        "rows": rows,
    } | _headings(phase)


def _rounded(phase: Phase, view: View) -> View:
    """A score at full precision can spell out dozens of labels, so participants get the digits on show."""
    places = _headings(phase).get("places", {})
    scores = ("score", "raw_score", "private_score", "low", "high")
    view = view | {key: round(view[key], PLACES) for key in scores if view.get(key) is not None}
    metrics = {key: round(value, places.get(key, PLACES)) for key, value in view["metrics"].items()}
    return view | {"metrics": metrics}


def _headings(phase: Phase) -> View:
    """A scoring program's columns, with the title and the decimal places of each."""
    if not phase.scored_tasks:
        return {}
    from harness.standings.columns import visible

    shown = visible(phase)
    titles = {key: key.replace(one.key, one.title or one.key, 1) for key, one in shown.items()}
    places = {key: column.precision for key, column in shown.items()}
    return {"columns": [*shown], "titles": titles, "places": places, "primary": phase.ranked_by.key}


def _visible(phase: Phase, metrics: dict[str, float]) -> dict[str, float]:
    return {key: metrics[key] for key in _headings(phase).get("columns", metrics) if key in metrics}


def _columns(phase: Phase, parts: Score | None, others: Iterable[standings.Entry] = ()) -> View:
    """A program's score as it stands, or would stand, among the other entries."""
    if not (phase.scored_tasks and parts):
        return {}
    from harness.standings.columns import with_ranks

    others = others if any(column.by_rank for column in phase.columns) else ()
    metrics = with_ranks(phase, [parts.metrics, *(entry.metrics for entry in others if entry.metrics)])[0]
    value = metrics[phase.ranked_by.key] if phase.ranked_by.by_rank else parts.value
    return {"score": value, "metrics": _visible(phase, metrics)}


def chart(
    judge: Judge, phase: Phase, audience: Audience, *, private: bool = False, late: bool = False
) -> View:
    """A board to draw: by nickname, with intervals where there are any, and each team's scores in time."""
    try:
        view = board(judge, phase, audience, nicknames=True, private=private, late=late, intervals=True)
    except UsageError:
        view = board(judge, phase, audience, nicknames=True, private=private, late=late)
    rules, names = Rules(judge, phase), people.nicknames(judge.store)
    timeline = [
        (names[team], received, hidden if "private" in view["kind"] and hidden is not None else value)
        for id, team, received, value, hidden, _ in submissions.scored(judge.store, phase.name)
        if id not in rules.rulings.withdrawn and bool(rules.days_late(team, received)) == late
    ]
    if audience != "organiser":
        timeline = [(team, received, round(value, PLACES)) for team, received, value in timeline]
    return view | {"timeline": timeline, "timezone": judge.competition.timezone or "UTC"}


def _add_intervals(rules: Rules, rows: list[View], counted: list[Submission], private: bool) -> None:
    from harness.standings.intervals import intervals

    scorer = rules.judge.scorer(rules.phase)[1]
    if not isinstance(scorer, score.ByLabels):
        raise UsageError(
            f"Intervals resample rows of labels, and {rules.phase.name} is not scored by labels."
        )
    if any(row["stale"] for row in rows):
        raise UsageError("Some scores are stale, so they have no intervals. Run harness rescore.")
    if any(row.get("raw_score", row["score"]) != row["score"] for row in rows):
        raise UsageError("Scores after a late penalty have no intervals. Leave out --late.")
    kept = [data for one in counted for data in submissions.outputs(rules.judge.store, one.run or 0).values()]
    for row, interval in zip(rows, intervals(scorer.key, kept, private=private), strict=True):
        row |= structs.asdict(interval)


def results(
    judge: Judge, found: Sequence[Submission], audience: Audience, *, private: bool = False
) -> list[View]:
    """A participant is given only their own team's submissions; `private` is the organiser's to ask for."""
    competition = judge.competition
    nickname = functools.cache(functools.partial(people.nickname, judge.store))
    phases = {phase.name: Rules(judge, phase) for phase in competition.phases}
    fingerprint = functools.cache(lambda name: score.fingerprint(phases[name].phase))
    attempts_left = functools.cache(lambda name, team: phases[name].attempts_left(team))

    @functools.cache
    def ranked(name: str, late: bool) -> list[standings.Entry]:
        return standings.board(phases[name], late=late, private=phases[name].rulings.released, every=True)

    @functools.cache
    def entries(name: str, late: bool) -> dict[str | int, standings.Entry]:
        """By submission, and each team's best by its name."""
        return {
            key: entry for entry in reversed(ranked(name, late)) for key in (entry.team, entry.submission)
        }

    views = []
    for one in found:
        rules = phases.get(one.phase)  # the settings may have dropped it
        # What a scoring program says may quote the labels.
        has_no_secret = rules and rules.phase.public_inputs and one.verdict != "harness_error"
        has_no_secret = has_no_secret and not (rules and rules.phase.scored_tasks and one.scorer)
        view = _result(competition, one.phase, one.verdict, one.score(), one.seconds, one.memory_mb) | {
            "id": one.id,
            "team": one.team if audience == "organiser" else nickname(one.team),
            "message": one.message if audience == "organiser" or has_no_secret else one.public_message,
            "filename": one.filename,
            "received": competition.clock(one.received),
            "notices": one.notices.splitlines(),
            "sandbox": one.sandbox,
        }
        if audience == "organiser":
            view |= {"nickname": nickname(one.team), "student": one.student, "flags": one.flags.splitlines()}
        if rules:
            days = rules.days_late(one.team, one.received)
            # A receipt must be quick, and waiting work has no rank that is worth working out a board for.
            on_board = {} if one.verdict in ("queued", "running") else entries(one.phase, days > 0)
            entry = on_board.get(one.id) or on_board.get(one.team)
            if rules.phase.scored_tasks and one.scorer:
                others = (other for other in ranked(one.phase, days > 0) if other is not entry)
                view |= _columns(rules.phase, one.score(), others)
            view |= {
                "days_late": days,
                "withdrawn": one.id in rules.rulings.withdrawn,
                "stale": one.scorer is not None and one.scorer != fingerprint(one.phase),
                "attempts_left": attempts_left(one.phase, one.team),
                "rank": entry and entry.rank,
                "teams": len(ranked(one.phase, days > 0)) if on_board else 0,
                "counted": entry and entry.submission,
            }
            if rules.rulings.released or (private and audience == "organiser"):
                hidden = one.score(private=True)
                view["private_score"] = hidden and hidden.value
        if audience != "organiser":
            view = _rounded(rules.phase if rules else competition.phases[0], view)
        views.append(view)
    return views


def details(judge: Judge, submission: Submission, audience: Audience, *, private: bool = False) -> View:
    """A result with its log, for whoever may read what the run printed."""
    view = results(judge, [submission], audience, private=private)[0]
    log, versions = submissions.log(judge.store, submission.run)
    open_books = [phase.name for phase in judge.competition.phases if phase.public_inputs]
    shown = audience == "organiser" or submission.phase in open_books
    if audience == "organiser":
        log = _with_scorer(log, submissions.from_scorer(judge.store, submission.run, submissions.SCORER_LOG))
    page = b""
    with_pages = [phase.name for phase in judge.competition.phases if phase.detailed_results]
    if audience == "organiser" or submission.phase in with_pages:
        page = submissions.from_scorer(judge.store, submission.run, submissions.DETAILED_RESULTS)
    return view | {
        "log": _text(log) if shown else None,
        "versions": versions,
        "detailed_results": page.decode(errors="replace") or None,
    }


def _with_scorer(log: bytes, scorer_log: bytes) -> bytes:
    return b"%s\n--- scorer\n%s" % (log.rstrip(), scorer_log) if scorer_log else log


def trial(competition: Competition, phase: Phase, tried: "Trial") -> View:
    """A participant's trial sees no hidden file, so everything about it may be shown."""
    outcome, scored, notices = tried
    view = _result(competition, phase.name, scored.verdict, scored.public, outcome.seconds, outcome.memory_mb)
    view |= _columns(phase, scored.public)
    return view | {
        "message": scored.message.removesuffix(f" {TRY_CHECK}"),
        "sandbox": outcome.sandbox,
        "log": _text(_with_scorer(outcome.log, scored.log)),
        "notices": notices,
    }


def unrecorded(competition: Competition, phase: Phase, team: str, filename: str, message: str) -> View:
    """For a zip that the store could not take."""
    view = _result(competition, phase.name, "harness_error", None, None, None)
    return view | {"team": team, "filename": filename, "message": message}


def _result(
    competition: Competition,
    phase: str,
    verdict: str,
    parts: Score | None,
    seconds: float | None,
    memory_mb: float | None,
) -> View:
    return {
        "id": None,
        "competition": competition.title,
        "phase": phase,
        "team": None,
        "verdict": verdict,
        "score": parts and parts.value,
        "metrics": parts.metrics if parts else {},
        "confusion": parts and parts.confusion,
        "seconds": round(seconds or 0, 3),
        "memory_mb": round(memory_mb or 0, 1),
    }


def _text(log: bytes) -> str:
    return printable(log.decode(errors="replace"))
