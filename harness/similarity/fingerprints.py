"""What is compared of a piece of code: its structure, its constants and its comments, less the starter's."""

import re
import zlib
from collections.abc import Iterable, Mapping

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from harness.similarity.tokens import Tokens, decode, language_of, tokenize

Hashes = NDArray[np.uint64]
RUN = 8  # tokens in a row that make one fingerprint of structure
_PHRASE = 3  # words in a row that make one of a comment
_WORD = re.compile(r"[\w.]+")
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Fingerprints(Struct, frozen=True):
    structure: Hashes
    constants: Hashes
    comments: Hashes
    size: int = 0  # in tokens that are not the starter's


_NONE = np.zeros(0, np.uint64)
NOTHING = Fingerprints(_NONE, _NONE, _NONE)


class Source(Struct, frozen=True):
    text: str
    tokens: Tokens
    runs: Hashes  # the fingerprint of the run that starts at each token
    own: NDArray[np.bool_]  # whether that run is the author's


def read_source(name: str, data: bytes, starter: Fingerprints) -> Source:
    text, language = decode(data), language_of(name)
    tokens = tokenize(text, language) if language else Tokens([], [], [], [])
    runs = _runs(tokens.shapes, RUN)
    given = covered(np.isin(runs, starter.structure))
    # A run that lies mostly on starter code would match in everyone who filled the same gap.
    own = np.convolve(given, np.ones(RUN), "valid") <= RUN // 2 if len(runs) else given
    return Source(text, tokens, runs, own)


def covered(starts: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The tokens that are in the runs which start where `starts` is true."""
    return np.convolve(starts, np.ones(RUN)) > 0 if len(starts) else starts


def fingerprint(
    files: Mapping[str, bytes], starter: Fingerprints = NOTHING
) -> Fingerprints:
    """Of all the files together, so that it does not matter how the code is split or ordered."""
    structure, comments = [_NONE], [_NONE]
    constants = set()
    size = 0
    for name, data in files.items():
        source = read_source(name, data, starter)
        structure.append(source.runs[source.own])
        size += _size(source)
        for constant in set(source.tokens.constants):
            # By its words too, so that a reworded message still matches in part.
            constants.update(["=" + constant, *_WORD.findall(constant.lower())])
        words = re.findall(r"\w+", " ".join(source.tokens.comments).lower())
        comments.append(_runs(words, _PHRASE))
    return Fingerprints(
        np.unique(np.concatenate(structure)),
        np.setdiff1d(_runs(constants, 1), starter.constants),
        np.setdiff1d(np.concatenate(comments), starter.comments),
        size,
    )


def _size(source: Source) -> int:
    """A few lines are few however dense they are, unless a whole program was squeezed into them."""
    own = np.flatnonzero(covered(source.own)).tolist()
    if len(own) > 120:
        return len(own)
    lines = {source.text.count("\n", 0, source.tokens.spans[at][0]) for at in own}
    return min(len(own), 12 * len(lines))


def _runs(words: Iterable[str], length: int) -> Hashes:
    hashes = np.fromiter(map(zlib.crc32, map(str.encode, words)), np.uint64)
    runs = np.zeros(max(0, len(hashes) - length + 1), np.uint64)
    for offset in range(length):
        runs = runs * _MIX + hashes[offset : offset + len(runs)]
    return runs
