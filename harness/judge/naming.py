"""Whose work a file is, and for which phase. A wrong guess spends an attempt, so doubt is an error."""

import io
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO

from msgspec import Struct, structs

from harness import archive, layout
from harness.competition import Competition, Phase
from harness.errors import UsageError
from harness.judge import Judge
from harness.judge.intake import Handin
from harness.judge.rules import Rules
from harness.store import Store, people
from harness.text import nearest, some

_ARCHIVES = (".zip", ".rar", ".7z", ".tar", ".gz", ".tgz")
# Canvas's names vouch for being on time, and ada_2026_02_05.zip or ada_20260205_2310_hw.zip must not.
_DATED = r"20\d\d_\d\d?_\d|\d\d?_\d\d?_(?:20)?\d\d(?!\d)|20\d\d[01]\d[0-3]\d_(?:\d\d){2,3}_"
# <name>_[LATE_]<Canvas id>_<attachment id>_<original name>
_CANVAS = rf"(?P<name>[^_]+?)_(?P<late>(?i:LATE)_)?(?!{_DATED})(?P<id>\d+)_\d+_(?P<original>.+)"
_REPEAT = r"(?:-\d{1,2}|-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?=\.\w+$)"


class Given(Struct, frozen=True):
    """What the organiser said of a file, by options or in a manifest."""

    path: Path
    phase: str | None = None
    team: str | None = None
    student: str | None = None
    received: float | None = None
    elsewhere: bool = False  # it was handed in before now, even if it comes alone


class Arrival(Struct, frozen=True):
    """One zip, or loose files (by their names in the zip) that make one submission."""

    handin: Handin
    path: Path
    loose: dict[str, Path] = {}

    def open(self) -> IO[bytes]:
        return packed(self.loose) if self.loose else self.path.open("rb")


class Owner(Struct, frozen=True):
    team: str
    student: str | None = None
    nickname: str | None = None


class Roster:
    def __init__(self, store: Store) -> None:
        self.students = people.students(store)
        self.teams = {student.team.casefold(): student.team for student in self.students}
        self._known: dict[str, set[people.Student]] = defaultdict(set)
        for student in self.students:
            for key in (student.id, student.sis_id, student.login, student.login.partition("@")[0]):
                self._known[key.casefold()].add(student)
            words = people.words(student.name)
            for turn in range(len(words)):  # "Lovelace, Ada" is also "ada lovelace"
                self._known["name " + "".join(words[turn:] + words[:turn])].add(student)
            if student.canvas_id:
                self._known["canvas " + student.canvas_id].add(student)
        self._known.pop("", None)

    def student(self, name: str, *, by_word: bool = True) -> people.Student | None:
        """By id, login or full name; else by the one id or login that is a word of `name`."""
        name = people.tidy(name).casefold()
        words = people.words(name)
        found = (
            {student for student in self._known.get(name, ()) if student.id.casefold() == name}
            or self._known.get(name)
            or self._known.get("name " + "".join(words))
            or self._known.get("canvas " + name)
            or {one for word in words if by_word and len(word) > 2 for one in self._known.get(word, ())}
        )
        return next(iter(found)) if len(found) == 1 else None

    def owner(self, name: str, *, is_student: bool = False, is_public: bool = False) -> Owner:
        """`is_public` says that the name was chosen as a team's, and so is no student's id."""
        name = people.tidy(name)
        if not name:
            raise UsageError("A team needs a name. Give --team.")
        if not self.students:
            return Owner(name, name if is_student else None, name if is_public else None)
        team, student = self.teams.get(name.casefold()), self.student(name)
        if student and (is_student or team in (None, student.team)):
            return Owner(student.team, student.id)
        if team and not is_student:
            return Owner(team)
        known = [student.id for student in self.students] + ([] if is_student else list(self.teams.values()))
        raise UsageError(f"{name} matches no one student or team on the roster. {nearest(name, known)}")

    def canvas_owner(self, name: str, id: str) -> Owner:
        if not self.students:
            return Owner(f"{name}_{id}")
        student = next(iter(self._known.get("canvas " + id, ())), None)
        if student is None and any(student.canvas_id for student in self.students):
            raise UsageError(f"Nobody on the roster has the Canvas ID {id}. Import a newer roster.")
        return Owner(student.team, student.id) if student else self.owner(name, is_student=True)


def from_canvas(filename: str) -> re.Match[str] | None:
    return re.fullmatch(_CANVAS, filename)


def is_loose(filename: str) -> bool:
    return not filename.lower().endswith(_ARCHIVES)


def packed(files: dict[str, Path] | dict[str, bytes]) -> IO[bytes]:
    archive.pack(files, out := io.BytesIO())
    out.seek(0)
    return out


def phase_for(
    competition: Competition,
    filename: str,
    named: str | None,
    is_open: Callable[[Phase], bool] = lambda _: True,
) -> Phase | None:
    """The phase that was named; else the one in the file's name; else the only open one."""
    if named:
        return competition.phase(named)
    found = [
        competition.phase(name) for name in layout.split_name(Path(filename).stem, competition.spellings)[0]
    ]
    if not found:
        found = list(
            competition.phases if len(competition.phases) == 1 else filter(is_open, competition.phases)
        )
    return found[0] if len(found) == 1 else None


def arrivals(judge: Judge, files: Sequence[Given], ask: Callable[[Path], str]) -> list[Arrival]:
    """Name every file's team and phase, before any is accepted. `ask` is called for a phase in doubt."""
    roster, now = Roster(judge.store), time.time()
    rules = {phase.name: Rules(judge, phase) for phase in judge.competition.phases}
    found: list[Arrival] = []
    guessed: dict[tuple[str, str], Path] = {}
    bundles: dict[tuple[str, str], Arrival] = {}
    canvases = [from_canvas(given.path.name) for given in files]
    names = _names_from_files(judge.competition, [given.path for given in files])
    for given, canvas, name in zip(files, canvases, names, strict=True):
        path, received = given.path, given.received
        if given.student or given.team:
            owner = roster.owner(
                given.student or str(given.team), is_student=bool(given.student), is_public=not given.student
            )
        else:
            try:
                owner = roster.canvas_owner(canvas["name"], canvas["id"]) if canvas else roster.owner(name)
            except UsageError as error:
                raise UsageError(
                    f"{path}: {error} Or say whose it is, with --student or --manifest."
                ) from None
        phase = _phase(judge, rules, canvas["original"] if canvas else path.name, given, owner.team, ask)
        dated = received is not None
        if canvas and not canvas["late"] and not dated:
            received = min(now, phase.deadline.timestamp() if phase.deadline else now)
        handin = Handin(phase, owner.team, path.name, owner.student, owner.nickname, received, dated=dated)
        key = phase.name, owner.team
        if is_loose(path.name):
            if key not in bundles:
                found.append(bundles.setdefault(key, Arrival(handin, path)))
            inner = re.sub(_REPEAT, "", canvas["original"]) if canvas else path.name
            if (other := bundles[key].loose.setdefault(inner, path)) != path:
                raise UsageError(f"{other} and {path} would both be {inner} of {owner.team}. Give one.")
            continue
        if not (given.student or given.team or canvas) and (other := guessed.setdefault(key, path)) != path:
            raise UsageError(
                f"{other} and {path} would both count for the team {owner.team}. "
                "Rename them, or submit them apart with --team."
            )
        found.append(Arrival(handin, path))
    # A batch comes from elsewhere, and the time of import is not its time. Nor does it tell who was first.
    if len(found) > 1 or any(canvases) or any(given.elsewhere for given in files):
        for at, one in enumerate(found):
            if not one.handin.dated:
                handin = structs.replace(one.handin, received=one.handin.received or now, undated=True)
                found[at] = structs.replace(one, handin=handin)
    # Quotas are spent in the order of arrival, not in that of the files' names.
    return sorted(found, key=lambda arrival: arrival.handin.received or now)


def _phase(
    judge: Judge, rules: dict[str, Rules], filename: str, given: Given, team: str, ask: Callable[[Path], str]
) -> Phase:
    when = given.received or time.time()
    phase = phase_for(judge.competition, filename, given.phase, lambda p: rules[p.name].is_open(team, when))
    return phase or judge.competition.phase(ask(given.path))


def _names_from_files(competition: Competition, paths: Sequence[Path]) -> list[str]:
    """A zip's name without the phase's; else, or where several folders hold that name, its folder's."""
    holders = Counter(path.name for path in set(paths))
    names = []
    for path in paths:
        stem = re.sub(r" ?\(\d+\)$", "", path.stem)  # a browser's mark on a second download
        rest = layout.split_name(stem, competition.spellings)[1]
        by_folder = not rest or holders[path.name] > 1 or is_loose(path.name)
        names.append(path.absolute().parent.resolve().name if by_folder else rest)
    return names


def in_doubt(competition: Competition, filename: str) -> UsageError:
    return UsageError(f"Which phase is {filename} for? Give --phase: {some(competition.spellings)}.")
