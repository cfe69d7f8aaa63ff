"""Tokens for the server, and the browser sessions opened with them. Only their hashes are kept."""

import hashlib
import os
import time
from typing import NamedTuple

from harness.store import Store

SESSION_SECONDS = 30 * 24 * 3600
_MOST_SESSIONS = 20  # for each token; the oldest gives way


class User(NamedTuple):
    team: str | None  # None for the organiser
    student: str | None = None


ORGANISER = User(None)
# A student's token follows them to another team. With a roster, only those on it have working tokens.
_USERS = """SELECT coalesce(students.team, tokens.team), student
    FROM tokens LEFT JOIN students ON students.id = student
    WHERE (tokens.team IS NULL OR students.id IS NOT NULL OR NOT EXISTS (SELECT 1 FROM students)
        OR student IS NULL AND tokens.team IN (SELECT team FROM students))"""


def new_secret() -> str:
    """Too long to guess, so a plain hash will do and wrong tries need no lock-out."""
    return "hn_" + os.urandom(24).hex()


def issue(store: Store, to: User, secret: str | None = None) -> str:
    return _add(store, to, None, secret)


def user(store: Store, token: str) -> User | None:
    rows = store.rows(f"{_USERS} AND digest = ? AND parent IS NULL", _digest(token))
    return User(*rows[0]) if rows else None


def users(store: Store) -> set[User]:
    return {User(*row) for row in store.rows(_USERS)}


def revoke(store: Store, of: User) -> int:
    """A student's tokens; or a team's with its members'; or the organiser's. Returns how many."""
    column = (
        "student"
        if of.student
        else "coalesce((SELECT team FROM students WHERE id = student), team)"
    )
    with store.transaction():
        sql = f"DELETE FROM tokens WHERE parent IS NULL AND {column} IS ?"
        return store.connection.execute(sql, (of.student or of.team,)).rowcount


def open_session(store: Store, token: str) -> str | None:
    if not user(store, token):  # a stranger's try takes no lock
        return None
    with store.transaction():
        store.rows(
            """DELETE FROM tokens WHERE digest IN
            (SELECT digest FROM tokens WHERE parent = ? ORDER BY made DESC LIMIT -1 OFFSET ?)""",
            _digest(token),
            _MOST_SESSIONS - 1,
        )
        found = user(store, token)
        return _add(store, found, _digest(token)) if found else None


def session_user(store: Store, session: str) -> User | None:
    sql = f"{_USERS} AND digest = ? AND parent IS NOT NULL AND made > ?"
    rows = store.rows(sql, _digest(session), time.time() - SESSION_SECONDS)
    return User(*rows[0]) if rows else None


def close_session(store: Store, session: str) -> None:
    with store.transaction():
        store.rows(
            "DELETE FROM tokens WHERE digest = ? AND parent IS NOT NULL", _digest(session)
        )


def _add(store: Store, to: User, parent: str | None, secret: str | None = None) -> str:
    secret = secret or new_secret()
    with store.transaction():
        store.insert(
            "tokens",
            digest=_digest(secret),
            made=time.time(),
            parent=parent,
            **to._asdict(),
        )
    return secret


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.strip().encode()).hexdigest()
