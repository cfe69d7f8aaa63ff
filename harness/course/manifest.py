"""When, and by whom, each file of a batch was handed in."""

import datetime as dt
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path, PureWindowsPath

import dateutil.parser

from harness.competition import Competition
from harness.course import sheets
from harness.course.inbox import InboxFile
from harness.course.lms import canvas
from harness.errors import UsageError

# dateutil finds a time in almost any text: it fills gaps from today's date, drops a zone such
# as PST, and reads GMT+1 as -01:00. So it is given only a whole date, with a zone beyond doubt.
_WHOLE_DATE = re.compile(
    r"""
    ([a-z]+day \s)?
    ( \d{4} [-/.] \d\d? [-/.] \d\d?
    | (?P<first> \d\d?) (?P<mark> [-/.]) \d\d? (?P=mark) (\d\d){1,2}
    | (?P<day> ([0-2]?\d|3[01]) [-\s])? (jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec) [a-z]*
      (?(day) | \s ([0-2]?\d|3[01])) [-\s] (\d\d){1,2} )
    (?P<clock> [\sT] \d\d? : \d\d? (: \d\d? (\.\d+)?)? (\s? [ap]m)?
      (\s? (Z | UTC | GMT | [+-] \d\d :? \d\d))? )?
    """,
    re.VERBOSE | re.IGNORECASE,
)


def with_manifest(
    competition: Competition, given: list[InboxFile], manifest: Path
) -> list[InboxFile]:
    """A row overrides the command's options. Files that Canvas named need none."""
    sheet = sheets.read(manifest, ("file", "received", "student", "team", "phase"))
    if not (sheet.has("file") and sheet.has("received")):
        raise UsageError(
            f"{manifest} needs the columns file and received; it has {', '.join(sheet.titles)}."
        )
    rows: dict[tuple[str, ...], list[sheets.Row]] = defaultdict(list)
    for row in sheet.rows:
        written = PureWindowsPath(row["file"]).as_posix()  # either kind of slash
        beside = manifest.parent / written
        path = beside.resolve() if ".." in beside.parts else Path(written)
        rows[path.parts].append(row)
    times = _as_iso([row for row in sheet.rows if row["received"]])
    taken: dict[str, Path] = {}
    found = []
    for one in given:
        parts = one.path.absolute().parts
        endings = [one.path.resolve().parts, *(parts[at:] for at in range(len(parts)))]
        own = next((rows[ending] for ending in endings if ending in rows), None)
        if not own:
            if not canvas.parse(one.path.name):
                raise UsageError(
                    f"{manifest} has no row for {one.path}. Add one, or leave the file out."
                )
            found.append(one)
            continue
        row = own[0]
        if any(other.cells != row.cells for other in own):
            raise row.error(f"{row['file']} is listed again further down. Keep one row.")
        other_file = taken.setdefault(row.place, one.path)
        if other_file != one.path:
            raise row.error(
                f"{row['file']} may be {other_file} or {one.path}. Give its folder too."
            )
        student, team = row["student"] or row["id"] or None, row["team"] or None
        owner = (team, student) if student or team else (one.team, one.student)
        received = one.received
        if row["received"]:
            received = _received(competition, row, times[row.place])
        phase = row["phase"] or one.phase
        found.append(InboxFile(one.path, phase, *owner, received, elsewhere=True))
    return found


def _as_iso(rows: list[sheets.Row]) -> dict[str, str]:
    """By each row's place. One date such as 2/15/2026 settles the order for the whole column."""
    month_first = {row.place: _reading(row["received"], day_first=False) for row in rows}
    day_first = {row.place: _reading(row["received"], day_first=True) for row in rows}
    doubtful = [row for row in rows if month_first[row.place] != day_first[row.place]]
    fitting = [
        times
        for times in (month_first, day_first)
        if all(times[row.place] for row in doubtful)
    ]
    if not doubtful or len(fitting) == 1:
        return {row.place: fitting[0][row.place] or row["received"] for row in rows}
    if fitting:
        row = doubtful[0]
        cause = f"may be {month_first[row.place]} or {day_first[row.place]}"
    else:
        row = next(row for row in doubtful if not month_first[row.place])
        cause = "has the day first, and another row the month"
    raise row.error(
        f"{row['received']} {cause}. Format the column as yyyy-mm-dd hh:mm:ss."
    )


def _reading(text: str, day_first: bool) -> str | None:
    """The order matters only where the day and month are numbers before the year. Dots put the day first."""
    parts = _WHOLE_DATE.fullmatch(" ".join(text.replace(",", " ").split()))
    if not parts:
        return None
    day_first = parts["mark"] == "." or (day_first and parts["mark"] is not None)
    with suppress(ValueError):
        moment = dateutil.parser.parse(parts[0], dayfirst=day_first)
        # dateutil swaps a day and a month that do not fit the order that it was asked for.
        first = moment.day if day_first else moment.month
        if not parts["first"] or int(parts["first"]) == first:
            return str(moment if parts["clock"] else moment.date())
    return None


def _received(competition: Competition, row: sheets.Row, time: str) -> float:
    try:
        received = competition.instant(time)
    except UsageError as error:
        raise row.error(str(error)) from None
    deadlines = (phase.policy.deadline for phase in competition.phases)
    by_the_hour = any(
        deadline and deadline.time() != dt.time.max for deadline in deadlines
    )
    if by_the_hour and ":" not in row["received"]:
        raise row.error(
            f"{row['received']} has no time of day, which may decide if it is late. Add it."
        )
    return received
