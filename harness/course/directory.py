"""Find the student or the team that a name means."""

from collections import defaultdict

from msgspec import Struct

from harness.errors import UsageError
from harness.store import Store, people
from harness.text import nearest


class Sender(Struct, frozen=True):
    team: str
    student: str | None = None
    nickname: str | None = None


class Directory:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.students = people.students(store)
        self.teams = {student.team.casefold(): student.team for student in self.students}
        self._known: dict[str, set[people.Student]] = defaultdict(set)
        for student in self.students:
            username = student.login.partition("@")[0]
            for key in (student.id, student.sis_id, student.login, username):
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
        known = self._known.get(name, set())
        found = (
            {student for student in known if student.id.casefold() == name}
            or known
            or self._known.get("name " + "".join(words))
            or self._known.get("canvas " + name, set())
        )
        if by_word and not found:
            matches = [self._known.get(word, ()) for word in words if len(word) > 2]
            found = set().union(*matches)
        return next(iter(found)) if len(found) == 1 else None

    def sender(
        self, name: str, *, is_student: bool = False, is_public: bool = False
    ) -> Sender:
        """`is_public` says that the name was chosen as a team's, and so is no student's id."""
        name = people.tidy(name)
        if not name:
            raise UsageError("A team needs a name. Give --team.")
        if not self.students:
            name = people.team_named(self._store, name)
            return Sender(name, name if is_student else None, name if is_public else None)
        team = self.teams.get(name.casefold())
        student = self.student(name)
        if student and (is_student or team in (None, student.team)):
            return Sender(student.team, student.id)
        if team and not is_student:
            return Sender(team)
        known = [student.id for student in self.students]
        if not is_student:
            known += self.teams.values()
        raise UsageError(
            f"{name} matches no one student or team on the roster. {nearest(name, known)}"
        )

    def canvas_sender(self, name: str, id: str) -> Sender:
        if not self.students:
            return Sender(f"{name}_{id}")
        student = next(iter(self._known.get("canvas " + id, ())), None)
        if student:
            return Sender(student.team, student.id)
        if any(student.canvas_id for student in self.students):
            raise UsageError(
                f"Nobody on the roster has the Canvas ID {id}. Import a newer roster."
            )
        return self.sender(name, is_student=True)
