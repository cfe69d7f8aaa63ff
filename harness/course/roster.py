"""Import a roster. transfers.py moves the work when teams change."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import structs

from harness.course import sheets
from harness.course.transfers import transfer
from harness.errors import UsageError
from harness.store import Store, people
from harness.store.people import Student
from harness.text import some

IDS = ("id", "student", "SIS User ID", "SIS Login ID", "Canvas ID", "email")
_ONE_NICKNAME = "a team has one short nickname, its own"


def listed(sheet: sheets.Sheet) -> Iterator[tuple[sheets.Row, Student]]:
    """What each row says of its student. In Canvas's export, ID is Canvas's own, and Student is the name."""
    is_canvas = (
        sheets.column(sheet.titles[0]) in ("student", "lastname")
        and sheet.has("section")
        and (sheet.has("login") or sheet.points_possible)
    )
    has_id = any(sheet.has(title) for title in IDS if title != "student")
    for row in sheet.rows:
        name = (
            row["name"]
            or (has_id and row["student"])
            or f"{row['first name']} {row['last name']}"
        )
        if is_canvas and sorted(people.words(name)) == ["student", "test"]:
            continue
        id, canvas_id = ("", row["id"]) if is_canvas else (row["id"], row["canvas id"])
        login = row["login"] or row["email"]
        id = id or row["sis id"] or canvas_id or login
        if not id and not has_id:
            id = row["student"]
        if re.fullmatch(r"\d[.,]\d+E\+\d+", id):
            raise row.error(
                f"a spreadsheet has rounded the id {id}. Export it again, with ids as text."
            )
        fields = id, name, row["team"], canvas_id, row["sis id"], login, row["section"]
        yield row, Student(*map(people.tidy, fields))


class Register:
    """Finds the student that a row means, though one sheet may know them by another id than the last."""

    def __init__(self, students: Sequence[Student]) -> None:
        others = {key: one for one in students for key in (one.login, one.sis_id) if key}
        ids = {one.id: one for one in students}
        self._known = {key.casefold(): one for key, one in (others | ids).items()}
        self._canvas = {one.canvas_id: one for one in students if one.canvas_id}
        self._padded = {
            one.id.lstrip("0"): one.id for one in students if one.id.isdigit()
        }

    def find(self, row: sheets.Row, said: Student) -> Student | None:
        if said.canvas_id in self._canvas:
            return self._canvas[said.canvas_id]
        for key in (said.id, said.sis_id, said.login, said.canvas_id):
            one = self._known.get(key.casefold())
            if one and not (one.canvas_id and said.canvas_id):
                return one
        id = self._padded.get(said.id.lstrip("0"), said.id)
        if id != said.id:
            raise row.error(
                f"the id is {said.id}, and the roster has {id}. A spreadsheet may have dropped the zeros; "
                "write the id as the roster does."
            )
        return None


def import_roster(
    store: Store, path: Path, by: str, *, drop_missing: bool = False
) -> list[str]:
    """Add and update, all or nothing. Returns what the organiser should know."""
    sheet = sheets.read(path, (*IDS, "name", "team", "nickname"))
    with store.transaction():
        before = people.students(store)
        found, wishes = _read(sheet, before)
        if not found:
            raise UsageError(f"{path} lists no student.")
        missing = [one for one in before if one.id not in found]
        roster = _with_teams([*found.values(), *([] if drop_missing else missing)])
        old_names = people.nicknames(store)
        people.replace_students(store, roster)
        successor_teams, notes = transfer(store, before, roster, by)
        notes += _name_teams(store, before, roster, wishes, old_names, successor_teams)
    if missing:
        fate = (
            "Dropped"
            if drop_missing
            else "Kept, though not in this file (--drop-missing drops them)"
        )
        notes.append(f"{fate}: {some(one.id for one in missing)}.")
    return notes


def _read(
    sheet: sheets.Sheet, before: Sequence[Student]
) -> tuple[dict[str, Student], dict[str, str]]:
    """The students and their wishes for nicknames, by id. A column that the sheet lacks keeps its value."""
    register, wishes = Register(before), {}
    found: dict[str, Student] = {}
    seen: dict[str, Student] = {}
    for row, said in listed(sheet):
        if not said.id:
            raise row.error(
                "there is no student's id. The sheet needs a column id, filled in every row."
            )
        if _is_remark(row, said):
            raise row.error(
                f"{said.id} looks like a total or a note, not a student's id. Remove the row."
            )
        known = register.find(row, said)
        if known:
            changes = {key: value for key, value in structs.asdict(said).items() if value}
            changes["id"] = known.id
            if sheet.has("team"):  # an empty cell there takes the student out of a team
                changes["team"] = said.team
            said = structs.replace(known, **changes)
        keys = [said.id.casefold()]
        if said.canvas_id:
            keys.append(f"Canvas {said.canvas_id}")
        for key in keys:
            if seen.setdefault(key, said) != said:
                raise row.error(
                    f"the id {key} is also on an earlier row. Give each student one row."
                )
        found[said.id] = said
        if row["nickname"]:
            wishes[said.id] = people.tidy(row["nickname"])
    return found, wishes


def _is_remark(row: sheets.Row, said: Student) -> bool:
    """A list of names alone may stand for the ids, so words are doubted only in a row that lacks the rest."""
    titles, cells = sum(map(bool, row.columns)), sum(map(bool, row.cells))
    is_alone = titles > 1 and cells == 1 and said.id in row.cells
    is_prose = (
        is_alone and said.id != row["student"] and re.search(r"[^\W\d]{2}:? ", said.id)
    )
    return bool(
        is_prose or re.fullmatch(r"(?i)(total|count)s?\b[\W\d]*|#.*\s.*|\W+", said.id)
    )


def _with_teams(roster: Sequence[Student]) -> list[Student]:
    """A student without a team is a team of one, named by their id."""
    spelt = {one.team.casefold(): one.team for one in reversed(roster)}
    for one in roster:
        if not one.team and one.id.casefold() in spelt:
            raise UsageError(
                f"{one.id} is a team, and also a student in no team. Give that student a team."
            )
    return [
        structs.replace(one, team=spelt[one.team.casefold()] if one.team else one.id)
        for one in roster
    ]


def _name_teams(
    store: Store,
    before: Sequence[Student],
    roster: Sequence[Student],
    wishes: dict[str, str],
    old_names: dict[str, str],
    successor_teams: dict[str, set[str]],
) -> list[str]:
    """The sheet's nickname; else the one so far; else the team's name; never one that identifies."""
    secret, was_secret = people.Identities(roster), people.Identities(before)
    # One that identified a student already was allowed by the organiser.
    allowed = {
        team: name
        for team, name in old_names.items()
        if name not in secret or name in was_secret
    }
    kept = {
        team: [name]
        for team, name in allowed.items()
        if team in successor_teams.get(team, [team])
    }
    asked: dict[str, list[str]] = defaultdict(list)
    own_names: dict[str, set[str]] = defaultdict(set)
    for one in roster:
        if one.id in wishes:
            asked[one.team].append(wishes[one.id])
        own_names[one.team].update(people.words(one.name), people.words(one.id))
    options = {}
    for team in [*own_names, *old_names]:
        is_public = (
            team in own_names
            and team not in secret
            and not people.mentions(team, own_names[team])
        )
        options[team] = [wish for wish in asked[team] if wish not in secret]
        options[team] += kept.get(team, [])
        if is_public:
            options[team].append(team)
        options[team] += [
            name for old, name in allowed.items() if team in successor_teams.get(old, ())
        ]
        if team not in own_names and team in allowed:  # in case its merge is undone
            options[team].append(allowed[team])
    # Whoever keeps a nickname picks first, so that a newcomer cannot take it.
    holders = {
        team: own for team, own in options.items() if own and own[:1] == kept.get(team)
    }
    people.share_out(store, holders | options)
    names = people.nicknames(store)
    notes = []
    for team in own_names:
        for wish in dict.fromkeys(asked[team]):
            if wish != names[team]:
                why = "that identifies a student" if wish in secret else _ONE_NICKNAME
                notes.append(f"{team} is shown as {names[team]}, not {wish}: {why}.")
    return notes
