"""The gradebook: phases and marks by weight. Where a grade could be wrong, there is none."""

import math
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from harness import archive, grids, standings
from harness.competition import Competition
from harness.course import marks
from harness.course.lms import canvas
from harness.errors import Rejected, UsageError
from harness.execution.job import FILLED_THE_DISK
from harness.judge import Judge
from harness.judge.record import PhaseRecord
from harness.store import people, queue, submissions
from harness.store.people import Student
from harness.store.submissions import Submission
from harness.text import some

RERUN = "was made from other inputs or limits than today's. Run harness rerun"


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
    judge: Judge,
    sheet: Path | None,
    out_of: Mapping[str, float],
    *,
    missing_as_zero: bool = False,
) -> Gradebook:
    """A row for each student, and one for each team that has work but nobody on the roster."""
    competition, store = judge.competition, judge.store
    weights = _weights(competition)
    tops = {
        phase.name: phase.scorer.full_marks(phase.dataset, out_of.get(phase.name))
        for phase in competition.phases
    }
    unknown = [
        name
        for name in out_of
        if name not in competition.marks and tops.get(name) != out_of[name]
    ]
    if unknown:
        raise UsageError(
            f"--out-of cannot scale {unknown[0]}. It takes a mark, or your own scorer if higher is better."
        )
    with store.transaction():  # one moment's record, though the server may be running
        work, doubts = {}, []
        for phase in competition.phases:
            record, found = (
                PhaseRecord(judge, phase),
                submissions.find(store, phase=phase.id),
            )
            doubts += _doubts(record, found)
            work[phase.name] = _work(record, found)
        roster = people.students(store)
    strays = sorted(
        {team for teams in work.values() for team in teams} - {one.team for one in roster}
    )
    students = roster + [Student(team, "", team) for team in strays]
    given = marks.Marks(dict(competition.marks))
    if sheet:
        given = marks.read(sheet, competition.marks, out_of, students)

    grades = []
    for at, student in enumerate(students):
        own = {
            name: teams.get(student.team, Work(notes=("no submission",)))
            for name, teams in work.items()
        }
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
            mark = points[name]
            if isinstance(mark, float):
                shares.append((weight, mark / given.out_of[name]))
            elif mark == marks.EXCUSED:
                notes.append(f"{name}: excused")
            else:
                notes.append(
                    f"{name}: no mark" + (", counted as 0" if missing_as_zero else "")
                )
                shares.append((weight, 0 if missing_as_zero else None))
        notes += ["not on the roster"] if 0 < len(roster) <= at else []
        grades.append(
            Grade(student, at < len(roster), own, points, _total(shares), notes)
        )

    notes = [
        f"{name} is marked out of {top:g}." for name, top in given.out_of.items() if sheet
    ]
    for name, top in tops.items():
        if weights[name] and top is None:
            notes.append(
                f"{name} is not known to be scored from 0 to 100 with higher better, so there are no totals. "
                f"Give it weight = 0 and use a mark instead; or, for your own scorer, --out-of {name}=N."
            )
        elif weights[name] and top != 100:
            notes.append(
                f"{name} is not scored from 0 to 100; the total takes it as a share of {top:g}."
            )
    unmarked = [grade.student.id for grade in grades if None in grade.marks.values()]
    groups = {
        "No total for want of a mark (give --marks, or --missing-as-zero)": []
        if missing_as_zero
        else unmarked,
        "No report": [g.student.id for g in grades if _lacks_report(competition, g)],
        "Flagged": [
            g.student.id for g in grades if any(done.flags for done in g.work.values())
        ],
        "Work of nobody on the roster": strays if roster else [],
    }
    notes += [f"{what}: {some(ids)}." for what, ids in groups.items() if ids]
    return Gradebook(competition, tops, grades, notes + doubts)


def _total(shares: list[tuple[float, float | None]]) -> float | None:
    known = [weight * share for weight, share in shares if weight and share is not None]
    weights = [weight for weight, _ in shares if weight]
    return (
        100 * math.fsum(known) / math.fsum(weights)
        if 0 < len(known) == len(weights)
        else None
    )


def _weights(competition: Competition) -> dict[str, float]:
    """If no phase has a weight, they share equally what the marks leave of 100."""
    given = {phase.name: phase.policy.weight for phase in competition.phases}
    rest = 100 - sum(competition.marks.values())
    unset = [name for name, weight in given.items() if weight is None]
    if unset and (len(unset) < len(given) or rest <= 0):
        raise UsageError(
            f"What does {some(unset)} weigh? Set weight, to 0 if it does not count."
        )
    return {
        name: rest / len(given) if weight is None else weight
        for name, weight in given.items()
    }


def _doubts(record: PhaseRecord, found: list[Submission]) -> list[str]:
    """Raise UsageError while a result is not settled. Returns notes on failures that may not stand."""
    found = [one for one in found if record.is_graded(one)]
    waiting = {work.submission for work in queue.waiting(record.store)}
    ours = [one for one in found if one.verdict == "harness_error"]
    resumable = [one for one in ours if not record.over_quota(one.team, one.received)]
    needs = [(one, record.needs(one)) for one in found]
    why = resumable[0].message.rstrip(".") if resumable else ""
    unsettled = {
        "is still queued or running. Wait, or run harness resume": [
            o for o in found if o.id in waiting
        ],
        f"ended in harness_error. Run harness resume once the cause is gone: {why}": resumable,
        RERUN: [one for one, need in needs if need == "rerun"],
        "has a stale score. Run harness rescore": [
            one for one, need in needs if need == "rescore"
        ],
    }
    for cause in filter(unsettled.get, unsettled):
        ids = some(str(one.id) for one in unsettled[cause])
        raise UsageError(f"No grades yet: submission {ids} {cause}.")
    doubts = {
        "ended in harness_error, and is past its team's quota. harness resume says more.": ours,
        f"has no score. {FILLED_THE_DISK} Give that more room, then run harness rerun.": [
            one for one in found if one.message.startswith(FILLED_THE_DISK)
        ],
        "failed under other settings, or an earlier version. harness rerun would try it again.": [
            one for one in found if record.may_do_better(one)
        ],
    }
    return [
        f"Submission {some(str(one.id) for one in own)} {what}"
        for what, own in doubts.items()
        if own
    ]


def graded_entries(record: PhaseRecord) -> dict[str, standings.Entry]:
    """The better of each team's on-time entry and its late one, after the penalty."""
    sign = 1 if record.phase.scorer.higher_is_better else -1
    entries: dict[str, standings.Entry] = {}
    for late in (False, True):
        for entry in standings.board(record, late=late, private=True):
            if sign * entry.score > sign * entries.setdefault(entry.team, entry).score:
                entries[entry.team] = entry
    return entries


def _work(record: PhaseRecord, found: list[Submission]) -> dict[str, Work]:
    entries, handed_in, work = graded_entries(record), defaultdict(list), {}
    for one in sorted(found, key=lambda one: one.received):
        handed_in[one.team].append(one)
    for team, own in handed_in.items():
        kept = [one for one in own if one.verdict != "rejected" or one.report]
        kept = [one for one in reversed(kept) if one.id not in record.rulings.withdrawn]
        reports = ((one, _report(record, one)) for one in kept)
        report = next(((one, name) for one, name in reports if name), None)
        notes = []
        if team not in entries:
            notes.append(
                f"nothing counts (submission {own[-1].id}: {_why(record, own[-1])})"
            )
        days = record.days_late(team, report[0].received) if report else 0
        if days:
            notes.append(f"the report came {days} d late")
        flags = tuple(
            f"submission {one.id}: {flag}"
            for one in own
            for flag in one.flags.splitlines()
        )
        work[team] = Work(entries.get(team), report, tuple(notes), flags)
    return work


def _why(record: PhaseRecord, last: Submission) -> str:
    if last.id in record.rulings.withdrawn:
        return "withdrawn"
    return "too late" if last.verdict == "scored" else last.verdict


def _report(record: PhaseRecord, submission: Submission) -> str | None:
    wanted, path = record.policy.report, record.store.files.zip(submission.zip)
    # The setting may be newer than the zip, and a recorded name may be in another encoding.
    if wanted and not (submission.report and submission.report.isascii()):
        with suppress(Rejected), archive.opened(path, record.phase.caps) as zipped:
            return zipped.report(wanted)
    return wanted and submission.report


def _lacks_report(competition: Competition, grade: Grade) -> bool:
    return any(
        phase.policy.report and not grade.work[phase.name].report
        for phase in competition.phases
    )


def as_csv(book: Gradebook) -> str:
    phases = book.competition.phases
    details = [
        f"{phase.name}_{what}" for phase in phases for what in ("submission", "days_late")
    ]
    header = [
        "id",
        "name",
        "team",
        *(phase.name for phase in phases),
        *book.competition.marks,
        "total",
    ]
    report_column = ["has_report"] if any(phase.policy.report for phase in phases) else []
    zeros, rows = [0 if book.tops[phase.name] else None for phase in phases], []
    for grade in book.grades:
        student, entries = grade.student, [done.entry for done in grade.work.values()]
        row: list[grids.Cell] = [
            student.id if grade.on_roster else "",
            student.name,
            student.team,
        ]
        row += [
            entry.score if entry else zero
            for entry, zero in zip(entries, zeros, strict=True)
        ]
        row += [*grade.marks.values(), grade.total]
        row += [
            cell
            for e in entries
            for cell in ((e.submission, e.days_late) if e else (None, None))
        ]
        row += [
            "no" if _lacks_report(book.competition, grade) else "yes"
            for _ in report_column
        ]
        row += [
            " ".join(flag for done in grade.work.values() for flag in done.flags),
            "; ".join(grade.notes),
        ]
        rows.append([round(cell, 4) if isinstance(cell, float) else cell for cell in row])
    return grids.as_csv([*header, *details, *report_column, "flags", "notes"], rows)


def as_canvas(book: Gradebook, title: str) -> str:
    totals = [(grade.student, grade.total) for grade in book.grades if grade.on_roster]
    if not totals:
        raise UsageError(
            "Canvas needs to know the students. Import its gradebook export: harness roster FILE"
        )
    if all(total is None for _, total in totals):
        raise UsageError(" ".join(["There is no total to give Canvas.", *book.notes]))
    return canvas.gradebook(totals, title)
