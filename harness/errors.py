"""The ways in which a command stops short, told apart by whose fault it is."""

from typing import Literal, NamedTuple

NOT_SCORED, WRONG_CALL, OUR_FAULT, INTERRUPTED = 1, 2, 3, 130  # exit statuses


class UsageError(Exception):
    """A wrong call, setting or file of the organiser's. The message gives the cause and the next step."""


class HarnessError(Exception):
    """Our fault or the machine's. It costs no attempt and never becomes a score."""


class Rejected(Exception):
    """The submission cannot be taken. The message gives the cause and the way to fix it."""


class Finding(NamedTuple):
    """What an audit says."""

    level: Literal["ok", "warning", "fault"]
    text: str
