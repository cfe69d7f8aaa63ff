"""Keep users' text as text, wherever it is shown."""

import re
from collections.abc import Iterable

# Controls, marks that reorder a line, and the surrogates that stand for undecodable file names.
_UNSAFE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: str) -> str:
    """Spell out whatever a terminal would obey. Newlines and tabs stay."""
    if text.isprintable():
        return text
    return re.sub(
        _UNSAFE, lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n")
    )


def one_line(text: str) -> str:
    return printable(text).replace("\n", " ").replace("\t", " ")


def spreadsheet_cell(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    text = one_line(text)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def markdown_cell(text: str) -> str:
    text = one_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # An underscore within a word and a colon before a space mean nothing, and read better bare.
    return re.sub(r"[\\`*\[\]|~$!@#]|:(?! )|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def some(names: Iterable[str], most: int = 8) -> str:
    """The first few names, for a message."""
    names = [name if len(name) <= 80 else name[:77] + "..." for name in names]
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def nearest(word: str, known: Iterable[str]) -> str:
    """The sentence that follows an unknown name."""
    import difflib

    known = list(known)
    close = difflib.get_close_matches(word, known, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from {some(known, 12)}."
