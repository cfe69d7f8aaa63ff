"""The gradebook: phases and marks by weight. Where a grade could be wrong, there is none."""

import math
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from harness import archive, formats, standings
from harness.competition import Competition, Phase
from harness.errors import UsageError
from harness.judge import Judge
from harness.judge.rules import Rules
from harness.judge.work import past_quota
from harness.reports import marks
from harness.run import score
from harness.run.job import FILLED_THE_DISK
from harness.store import people, queue, submissions
from harness.store.people import Student
from harness.store.submissions import Submission
from harness.text import some
from scoring_program import METRICS

# Canvas takes a column with one of these in its title for a total of its own, and drops it.
_CANVAS_TOTALS = [
    f"{when} {what}" for when in ("Current", "Final", "Override") for what in ("Score", "Points", "Grade")
]


class Work(Struct, frozen=True):
    """What a team did in a phase. `report` is a submission and the report's name in its zip."""

    entry: standings.Entry | None = None
    report: tuple[Submission, str] | None = None
    notes: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()


class Grade(Struct, frozen=True):
    student: Student
    on_roster: bool
    work: dict[str, Work]
    marks: dict[str, float | str | None]
    total: float | None
    notes: list[str]


class Gradebook(Struct, frozen=True):
    competition: Competition
    tops: dict[str, float | None]  # each phase's full marks
    grades: list[Grade]
    notes: list[str]


def gradebook(
    judge: Judge, sheet: Path | None, out_of: Mapping[str, float], *, missing_as_zero: bool = False
) -> Gradebook:
    """A row for each student, and one for each team that has work but nobody on the roster."""
    competition, store = judge.competition, judge.store
    weights, tops = _weights(competition), {phase.name: _top(phase, out_of) for phase in competition.phases}
    if unknown := [
        name for name in out_of if name not in competition.marks and tops.get(name) != out_of[name]
    ]:
        raise UsageError(
            f"--out-of cannot scale {unknown[0]}. It takes a mark, or your own scorer if higher is better."
        )
    with store.transaction():  # one moment's record, though the server may be running
        _refuse_unsettled(judge)
        work = {phase.name: _work(judge, phase) for phase in competition.phases}
        roster = people.students(store)
    strays = sorted({team for teams in work.values() for team in teams} - {one.team for one in roster})
    students = roster + [Student(team, "", team) for team in strays]
    given = marks.Marks(dict(competition.marks))
    if sheet:
        given = marks.read(sheet, competition.marks, out_of, students)

    grades = []
    for at, student in enumerate(students):
        own = {name: teams.get(student.team, Work(notes=("no submission",))) for name, teams in work.items()}
        notes = [f"{name}: {note}" for name, done in own.items() for note in done.notes]
        shares = []  # each part's weight, and the share of it that was earned, if that is known
        for name, done in own.items():
            top, earned = tops[name], done.entry.score if done.entry else 0
            if top and not 0 <= earned <= top * (1 + 1e-12):
                raise UsageError(
                    f"{student.team} has {earned:g} in {name}, which is out of {top:g}. Check --out-of."
                )
            shares.append((weights[name], top and earned / top))
        points = {name: given.given.get((student.id, name)) for name in competition.marks}
        for name, weight in competition.marks.items():
            if isinstance(mark := points[name], float):
                shares.append((weight, mark / given.out_of[name]))
            elif mark == marks.EXCUSED:
                notes.append(f"{name}: excused")
            else:
                notes.append(f"{name}: no mark" + ", counted as 0" * missing_as_zero)
                shares.append((weight, 0 if missing_as_zero else None))
        notes += ["not on the roster"] * (0 < len(roster) <= at)
        grades.append(Grade(student, at < len(roster), own, points, _total(shares), notes))

    notes = [f"{name} is marked out of {top:g}." for name, top in given.out_of.items() if sheet]
    for name, top in tops.items():
        if weights[name] and top is None:
            notes.append(
                f"{name} is not known to be scored from 0 to 100 with higher better, so there are no totals. "
                f"Give it weight = 0 and use a mark instead; or, for your own scorer, --out-of {name}=N."
            )
        elif weights[name] and top != 100:
            notes.append(f"{name} is not scored from 0 to 100; the total takes it as a share of {top:g}.")
    unmarked = [grade.student.id for grade in grades if None in grade.marks.values()]
    groups = {
        "No total for want of a mark (give --marks, or --missing-as-zero)": unmarked * (not missing_as_zero),
        "No report": [g.student.id for g in grades if _lacks_report(competition, g)],
        "Flagged": [g.student.id for g in grades if any(done.flags for done in g.work.values())],
        "Work of nobody on the roster": strays * bool(roster),
    }
    for one in submissions.find(store):
        if one.verdict == "harness_error" or one.message.startswith(FILLED_THE_DISK):
            notes.append(f"Submission {one.id} of {one.team} has no score. {one.message}")
    notes += [f"{what}: {some(ids)}." for what, ids in groups.items() if ids]
    return Gradebook(competition, tops, grades, notes)


def _total(shares: list[tuple[float, float | None]]) -> float | None:
    known = [weight * share for weight, share in shares if weight and share is not None]
    weights = [weight for weight, _ in shares if weight]
    return 100 * math.fsum(known) / math.fsum(weights) if 0 < len(known) == len(weights) else None


def _weights(competition: Competition) -> dict[str, float]:
    """If no phase has a weight, they share equally what the marks leave of 100."""
    phases, rest = competition.phases, 100 - sum(competition.marks.values())
    unset = [phase.name for phase in phases if phase.weight is None]
    if unset and (len(unset) < len(phases) or rest <= 0):
        raise UsageError(f"What does {some(unset)} weigh? Set weight, to 0 if it does not count.")
    return {phase.name: rest / len(phases) if phase.weight is None else phase.weight for phase in phases}


def _top(phase: Phase, out_of: Mapping[str, float]) -> float | None:
    """Full marks, if the phase's scores run from 0 up to a bound. Only the organiser knows a program's."""
    if phase.scored_tasks:
        return (out_of.get(phase.name) or None) if phase.higher_is_better else None
    if phase.graded_by_cases:
        return score.ByCases(phase).full_marks or None
    weights = {name: weight for name, weight in phase.metrics.items() if weight}
    if all(weight > 0 and METRICS[name].bounds == (0, 1) for name, weight in weights.items()):
        return math.fsum(weights.values())
    return None


def _refuse_unsettled(judge: Judge) -> None:
    store, phases = judge.store, {phase.name: phase for phase in judge.competition.phases}
    withdrawn = {id for phase in phases.values() for id in Rules(judge, phase).rulings.withdrawn}
    found = [one for one in submissions.find(store) if one.verdict != "rejected" and one.id not in withdrawn]
    if lost := sorted({one.phase for one in found} - set(phases)):
        raise UsageError(
            f"There is work in the phase {some(lost)}, which the settings no longer have. "
            "Put it back under that name, with weight = 0 if it does not count."
        )
    waiting = {work.submission for work in queue.waiting(store)}
    current = {name: score.fingerprint(phases[name]) for name in {one.phase for one in found}}
    failed = [one for one in found if one.verdict == "harness_error" and not past_quota(judge, one)]
    why = failed[0].message.rstrip(".") if failed else ""
    unsettled = {
        "is still queued or running. Wait, or run harness resume": [o for o in found if o.id in waiting],
        f"ended in harness_error. Run harness resume once the cause is gone: {why}": failed,
        "has a stale score. Run harness rescore": [
            o for o in found if o.scorer not in (None, current[o.phase])
        ],
    }
    for cause, which in unsettled.items():
        if which:
            raise UsageError(f"No grades yet: submission {some(str(one.id) for one in which)} {cause}.")


def _work(judge: Judge, phase: Phase) -> dict[str, Work]:
    """The better of each team's on-time entry and its late one, after the penalty."""
    rules, sign = Rules(judge, phase), 1 if phase.higher_is_better else -1
    entries: dict[str, standings.Entry] = {}
    for late in (False, True):
        for entry in standings.board(rules, late=late, private=True):
            if sign * entry.score > sign * entries.setdefault(entry.team, entry).score:
                entries[entry.team] = entry
    handed_in = defaultdict(list)
    for one in sorted(submissions.find(judge.store, phase=phase.name), key=lambda one: one.received):
        handed_in[one.team].append(one)
    work = {}
    for team, own in handed_in.items():
        kept = [one for one in own if one.verdict != "rejected" or one.report]
        kept = [one for one in kept if one.id not in rules.rulings.withdrawn]
        report = next(((one, name) for one in reversed(kept) if (name := _report(judge, phase, one))), None)
        notes = (
            [] if team in entries else [f"nothing counts (submission {own[-1].id}: {_why(rules, own[-1])})"]
        )
        if report and (days := rules.days_late(team, report[0].received)):
            notes.append(f"the report came {days} d late")
        flags = tuple(f"submission {one.id}: {flag}" for one in own for flag in one.flags.splitlines())
        work[team] = Work(entries.get(team), report, tuple(notes), flags)
    return work


def _why(rules: Rules, last: Submission) -> str:
    if last.id in rules.rulings.withdrawn:
        return "withdrawn"
    return "too late" if last.verdict == "scored" else last.verdict


def _report(judge: Judge, phase: Phase, submission: Submission) -> str | None:
    # The setting may be newer than the zip, and a recorded name may be in another encoding.
    if phase.report and not (submission.report and submission.report.isascii()):
        with (
            suppress(archive.Rejected),
            archive.opened(judge.store.zip(submission.zip), phase.caps) as zipped,
        ):
            return zipped.report(phase.report)
    return phase.report and submission.report


def _lacks_report(competition: Competition, grade: Grade) -> bool:
    return any(phase.report and not grade.work[phase.name].report for phase in competition.phases)


def as_csv(book: Gradebook) -> str:
    phases = book.competition.phases
    details = [f"{phase.name}_{what}" for phase in phases for what in ("submission", "days_late")]
    header = ["id", "name", "team", *(phase.name for phase in phases), *book.competition.marks, "total"]
    has_reports = any(phase.report for phase in phases)
    zeros, rows = [0 if book.tops[phase.name] else None for phase in phases], []
    for grade in book.grades:
        student, entries = grade.student, [done.entry for done in grade.work.values()]
        row: list[formats.Cell] = [student.id * grade.on_roster, student.name, student.team]
        row += [entry.score if entry else zero for entry, zero in zip(entries, zeros, strict=True)]
        row += [*grade.marks.values(), grade.total]
        row += [cell for e in entries for cell in ((e.submission, e.days_late) if e else (None, None))]
        row += ["no" if _lacks_report(book.competition, grade) else "yes"] * has_reports
        row += [" ".join(flag for done in grade.work.values() for flag in done.flags), "; ".join(grade.notes)]
        rows.append([round(cell, 4) if isinstance(cell, float) else cell for cell in row])
    return formats.as_csv([*header, *details, *["has_report"] * has_reports, "flags", "notes"], rows)


def as_canvas(book: Gradebook, title: str) -> str:
    """One assignment, the total: Canvas would add the parts to it. It reads the columns by position."""
    if not (grades := [grade for grade in book.grades if grade.on_roster]):
        raise UsageError(
            "Canvas needs to know the students. Import its gradebook export: harness roster FILE"
        )
    if all(grade.total is None for grade in grades):
        raise UsageError(" ".join(["There is no total to give Canvas.", *book.notes]))
    if dropped := [word for word in _CANVAS_TOTALS if word in title]:
        raise UsageError(f"Canvas drops a column whose title has {dropped[0]} in it. Give another --title.")
    rows: list[list[formats.Cell]] = [["    Points Possible", "", "", "", "", 100]]
    for grade in grades:
        one = grade.student
        sis_id = one.sis_id if one.canvas_id else one.sis_id or one.id
        total = None if grade.total is None else round(grade.total, 2)
        rows.append([one.name or one.id, one.canvas_id, sis_id, one.login, one.section, total])
    return formats.as_csv(["Student", "ID", "SIS User ID", "SIS Login ID", "Section", title], rows)
