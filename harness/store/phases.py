"""Each phase has an id in the store. Its name, its aliases and its earlier names lead to that id."""

import os

from msgspec import structs

from harness import layout
from harness.competition import Competition, Phase
from harness.errors import UsageError
from harness.store import Store

Names = dict[str, list[str]]  # by id; the present one is last


def bind(store: Store, competition: Competition) -> Competition:
    """The competition with its phases' ids. Work that the settings have lost sight of is an error."""
    known = last_names(store)
    ids = {name: id for id, name in known.items()}
    if sorted(known.values()) != sorted(competition.spellings):
        with store.transaction():
            ids = _match(store, competition)
    phases = [structs.replace(phase, id=ids[phase.name]) for phase in competition.phases]
    return structs.replace(competition, phases=tuple(phases))


def last_names(store: Store) -> dict[str, str]:
    """The last name of every phase, retired ones too, by its id."""
    return {id: own[-1] for id, own in _known(store).items()}


def _known(store: Store) -> Names:
    return {
        id: names.split("\n") for id, names in store.rows("SELECT id, names FROM phases")
    }


def _match(store: Store, competition: Competition) -> dict[str, str]:
    sql = """SELECT EXISTS (SELECT 1 FROM submissions WHERE phase = ?1 AND verdict != 'rejected')
        OR EXISTS (SELECT 1 FROM submissions WHERE phase = ?1 AND (report NOT NULL OR run NOT NULL))
        OR EXISTS (SELECT 1 FROM decisions WHERE phase = ?1)"""
    known = _known(store)
    worked = {id for id in known if store.value(sql, id)}
    free, ids = dict(known), {}
    # A present name decides before an earlier one, which a new phase may have taken.
    for which in (slice(-1, None), slice(None)):
        for phase in (phase for phase in competition.phases if phase.name not in ids):
            spellings = {name.casefold() for name in (phase.name, *phase.aliases)}
            found = [
                id
                for id in free
                if spellings & {name.casefold() for name in free[id][which]}
            ]
            found = [id for id in found if id in worked] or found[:1]
            if found:
                ids[phase.name] = found[0]
                _join(store, phase, found, [free.pop(id)[-1] for id in found])
    retired = {name.casefold() for name in competition.retired}
    for id in worked.intersection(free):
        name = free[id][-1]
        if name.casefold() not in retired:
            raise UsageError(
                f"There is work in the phase {name}, which {layout.SETTINGS} no longer has. If it was "
                f'renamed, add aliases = ["{name}"] to the new one. To retire it, put '
                f'retired = ["{name}"] at the top of the file: its work is then kept, but not counted.'
            )
    for phase in competition.phases:
        id = ids.setdefault(
            phase.name, phase.name if phase.name not in known else os.urandom(8).hex()
        )
        names = [*(name for name in known.get(id, []) if name != phase.name), phase.name]
        if names != known.get(id):
            sql = "INSERT INTO phases VALUES (?1, ?2, NULL, 1) ON CONFLICT (id) DO UPDATE SET names = ?2"
            store.rows(sql, id, "\n".join(names))
    return ids


def _join(store: Store, phase: Phase, ids: list[str], names: list[str]) -> None:
    """Format 1 knew a phase by its name alone, so one that was renamed has work under both."""
    for id, name in zip(ids[1:], names[1:], strict=True):
        if store.value("SELECT max(adopted) FROM phases WHERE id IN (?, ?)", ids[0], id):
            raise UsageError(
                f"{names[0]} and {name} each have work of their own, so both cannot be names of "
                f"{phase.name}. Take one out of its aliases, and list it in retired or as a phase."
            )
        store.rows("UPDATE submissions SET phase = ? WHERE phase = ?", ids[0], id)
        store.rows("UPDATE decisions SET phase = ? WHERE phase = ?", ids[0], id)
        store.rows("DELETE FROM phases WHERE id = ?", id)
