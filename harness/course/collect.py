"""Everyone's counted zip and report in one folder, for marking."""

import datetime as dt
import re
import shutil
from collections import defaultdict
from pathlib import Path

from harness import archive, grids
from harness.competition.dates import zone_named
from harness.course.grades import Grade, Gradebook
from harness.errors import Rejected, UsageError
from harness.judge import Judge
from harness.store import submissions

_HEADER = (
    "file",
    "received",
    "team",
    "phase",
    "members",
    "submission",
    "report",
    "report_from",
)


def collect(judge: Judge, book: Gradebook, folder: Path) -> None:
    """A subfolder for each team with work, and manifest.csv, which is written last."""
    if folder.exists() and any(folder.iterdir()):
        raise UsageError(
            f"{folder} is not empty, and old files could pass for the counted ones. Name a new one."
        )
    folder.mkdir(parents=True, exist_ok=True)
    store, phases = judge.store, judge.competition.phases
    teams: dict[str, list[Grade]] = defaultdict(list)
    for grade in book.grades:
        teams[grade.student.team].append(grade)
    rows: list[list[grids.Cell]] = []
    stems = _file_names([phase.name for phase in phases])
    for team, home in _file_names(list(teams)).items():
        members = " ".join(grade.student.id for grade in teams[team] if grade.on_roster)
        for phase in phases:
            work, stem = teams[team][0].work[phase.name], f"{home}/{stems[phase.name]}"
            file = received = id = report = source = None
            if work.entry or work.report:
                (folder / home).mkdir(exist_ok=True)
            if work.entry:
                file, id = f"{stem}.zip", work.entry.submission
                received = dt.datetime.fromtimestamp(
                    work.entry.received, zone_named(judge.competition.timezone)
                ).isoformat()
                shutil.copyfile(
                    store.files.intact_zip(submissions.get(store, id).zip), folder / file
                )
            if work.report:
                carrier, name = work.report
                report = f"{stem}.report{Path(phase.policy.report or '').suffix}"
                source = f"{name} in submission {carrier.id}"
                with archive.opened(
                    store.files.intact_zip(carrier.zip), phase.caps
                ) as zipped:
                    try:
                        (folder / report).write_bytes(zipped.read(name))
                    except Rejected as error:
                        report, source = None, f"submission {carrier.id}: {error}"
            rows.append([file, received, team, phase.name, members, id, report, source])
    (folder / "manifest.csv").write_text(grids.as_csv(_HEADER, rows), "utf-8")


def _file_names(names: list[str]) -> dict[str, str]:
    """Harmless as paths, and apart even on a disk that ignores letter case."""
    found = {}
    taken: set[str] = set()
    for name in names:
        safe = re.sub(r"[^\w-]+", "_", name).strip("_-")[:50] or "team"
        while safe.casefold() in taken:
            safe += f"-{len(taken)}"
        taken.add(safe.casefold())
        found[name] = safe
    return found
