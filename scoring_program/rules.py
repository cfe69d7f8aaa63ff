"""What the organiser decides, and the two ways in which scoring can fail."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple


class Rules(NamedTuple):
    weights: Mapping[str, float] = {"accuracy": 50, "f1": 50}
    positive: str = "1"
    id_column: str | None = None
    label_column: str | None = None
    classes: tuple[str, ...] = ()  # allowed beyond those in the reference


class BadOutput(Exception):
    """The participant's fault.

    `public` holds nothing that the file's author could choose, not even a count: it could be hidden input.
    """

    def __init__(self, message: str, public: str | None = None) -> None:
        super().__init__(message)
        self.public = (
            public or "The predictions cannot be read. Write them in the form that the rules ask for."
        )


class BadReference(Exception):
    """The organiser's labels or rules are wrong."""
