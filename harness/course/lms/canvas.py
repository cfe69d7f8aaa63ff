"""Canvas: the names in its bulk download, and its gradebook import."""

import re
from collections.abc import Sequence

from harness.errors import UsageError
from harness.grids import Cell, as_csv
from harness.store.people import Student

# Canvas's names vouch for being on time, and ada_2026_02_05.zip or ada_20260205_2310_hw.zip must not.
_DATED = (
    r"20\d\d_\d\d?_\d|\d\d?_\d\d?_(?:20)?\d\d(?!\d)|20\d\d[01]\d[0-3]\d_(?:\d\d){2,3}_"
)
# <name>_[LATE_]<Canvas id>_<attachment id>_<original name>
_CANVAS = (
    rf"(?P<name>[^_]+?)_(?P<late>(?i:LATE)_)?(?!{_DATED})(?P<id>\d+)_\d+_(?P<original>.+)"
)
_REPEAT = r"(?:-\d{1,2}|-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?=\.\w+$)"
# Canvas takes a column with one of these in its title for a total of its own, and drops it.
_TOTALS = r"(Current|Final|Override) (Score|Points|Grade)"


def parse(filename: str) -> re.Match[str] | None:
    return re.fullmatch(_CANVAS, filename)


def own_name(download: re.Match[str]) -> str:
    """As the student called the file."""
    return re.sub(_REPEAT, "", download["original"])


def gradebook(totals: Sequence[tuple[Student, float | None]], title: str) -> str:
    """One assignment, the total: Canvas would add the parts to it. It reads the columns by position."""
    dropped = re.search(_TOTALS, title)
    if dropped:
        raise UsageError(
            f"Canvas drops a column whose title has {dropped[0]} in it. Give another --title."
        )
    rows: list[list[Cell]] = [["    Points Possible", "", "", "", "", 100]]
    for one, total in totals:
        sis_id = one.sis_id if one.canvas_id else one.sis_id or one.id
        points = None if total is None else round(total, 2)
        rows.append(
            [one.name or one.id, one.canvas_id, sis_id, one.login, one.section, points]
        )
    return as_csv(
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", title], rows
    )
