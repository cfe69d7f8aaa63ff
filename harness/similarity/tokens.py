"""One token stream for Python, C, C++, C# and Java, blind to what a disguise changes first.

Nothing is parsed, so broken code and Python 2 read like any other. Every pattern below succeeds once it has
begun, closed or not, which keeps the time linear on any input.
"""

import keyword
import re
from posixpath import splitext

from msgspec import Struct

_QUOTED = (
    r""" "{3}(?:\\.|(?!"{3}).)*+"{0,3} | "(?:\\.|[^"\\\n])*+"? | '(?:\\.|[^'\\\n])*+'? """
)
_LONG = r""" '{3}(?:\\.|(?!'{3}).)*+'{0,3} | "{3}(?:\\.|(?!"{3}).)*+"{0,3} """
_REST = r"""
    | (?P<number> \.?\d(?:[\w.]|'(?=\d))*+ )
    | (?P<word> \w+ )
    | (?P<mark> \+\+ | -- | && | \|\| | -> | :: | << | >> | \*\* | [-+*/%=!<>&|^]= | \S )
"""
# Declarations come and go as statements are split or moved, and braces with a matter of taste.
_SILENT = "{ } ; \\ public private protected internal static final const readonly"
_SAME = {
    "while": "for",
    "foreach": "for",
    "->": ".",
    "::": ".",
    "nullptr": "null",
    "NULL": "null",
}
_TYPES = "int long short float double char bool boolean void byte unsigned auto var string String"
_KEYWORDS = """if else for do switch case default break continue return goto new delete class struct enum
    interface try catch finally throw throws null true false sizeof typedef template instanceof extends"""


class Language(Struct, frozen=True):
    pattern: re.Pattern[str]
    words: dict[str, str]  # what each reserved word or mark counts as; "" for nothing


def _language(comment: str, imports: str, string: str, words: dict[str, str]) -> Language:
    ignored = rf"{imports} | (?:self|this)(?:\.|->)"
    pattern = (
        f"(?P<comment>{comment}) | (?P<ignored>{ignored}) | (?P<string>{string}) {_REST}"
    )
    return Language(
        re.compile(pattern, re.X | re.S | re.M),
        words | _SAME | dict.fromkeys(_SILENT.split(), ""),
    )


_PYTHON = _language(
    comment=rf"\#[^\n]* | ^[ \t]*+[rR]?(?:{_LONG})",
    imports=r"^[ \t]*+(?:import|from)[ \t][^\n;#]*",
    string=rf"[rRbBuUfF]{{0,2}}(?:{_LONG}|{_QUOTED})",
    words={word: word for word in [*keyword.kwlist, "range", "len", "print"]},
)
_C = _language(
    comment=r"//[^\n]* | /\*(?:(?!\*/).)*+(?:\*/)?",
    imports=r"^[ \t]*+(?:\#[ \t]*+include|(?:import|package|using)[ \t]++(?!\(|var\b))[^\n;]*",
    string=rf""" \$?@\$?"(?:""|[^"])*+"? | R"\((?:(?!\)").)*+(?:\)")? | \$?(?:{_QUOTED}) """,
    words={word: word for word in _KEYWORDS.split()} | dict.fromkeys(_TYPES.split(), ""),
)
_LANGUAGES = {".py": _PYTHON} | dict.fromkeys(
    [".c", ".h", ".cc", ".cpp", ".cxx", ".c++", ".hh", ".hpp", ".hxx", ".cs", ".java"], _C
)


class Tokens(Struct, frozen=True):
    shapes: list[str]  # the code, with the author's names and constants made alike
    spans: list[tuple[int, int]]  # where each is in the text
    constants: list[str]
    comments: list[str]


def language_of(name: str) -> Language | None:
    return _LANGUAGES.get(splitext(name)[1].lower())


def decode(data: bytes) -> str:
    return b"\n".join(data.splitlines()).decode("utf-8-sig", "replace")


def tokenize(text: str, language: Language) -> Tokens:
    tokens = Tokens([], [], [], [])
    own: set[str] = set()
    members: list[int] = []
    before = ""
    for found in language.pattern.finditer(text):
        kind, token = found.lastgroup, found[0]
        shape = language.words.get(token, token)
        if kind == "comment":
            tokens.comments.append(token)
            continue
        if kind == "ignored":
            continue
        if kind == "word" and token not in language.words:
            if before in (".", "->", "::"):
                members.append(len(tokens.shapes))
            else:
                own.add(token)
                shape = "$name"
        elif kind in ("string", "number"):
            tokens.constants.append(token.replace("'", '"'))
            shape = f"${kind}"
        if shape:
            tokens.shapes.append(shape)
            tokens.spans.append(found.span())
        before = token
    # A name that only ever follows a dot is a library's, and cannot be renamed.
    for index in members:
        if tokens.shapes[index] in own:
            tokens.shapes[index] = "$name"
    return tokens
