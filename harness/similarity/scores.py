"""How alike every two owners' code is, from 0 to 1."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from harness.similarity.fingerprints import Fingerprints, Hashes

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

SHORT = 40  # tokens; less is too short to judge
_SHORT_SHARE = 0.4  # keeps such a pair's score under any threshold
# Honest short programs share their structure, as the task leaves little choice; then the constants tell.
# Each counts for several runs of structure, but all together for no more than a short program's.
_CONSTANT, _ALL_CONSTANTS = 6, 130
_STRUCTURE_ALONE = 0.7  # what a copy keeps when every constant was changed
_COMMENTS = 0.5  # comments can only add, as anyone can remove them
_STOCK_PHRASES = 5  # a few shared phrases prove nothing
_PADDING = 6  # code beyond so many times the smaller side's no longer lowers the score


class _Index:
    """The attempts that hold each fingerprint. One that many owners hold weighs little."""

    def __init__(self, sets: Sequence[Hashes], owners: Indices) -> None:
        self.counts = np.array([len(hashes) for hashes in sets])
        self.bounds = np.r_[0, self.counts.cumsum()]
        hashes = np.concatenate(sets)
        attempts = np.repeat(np.arange(len(sets)), self.counts)
        order = np.argsort(hashes, kind="stable")
        hashes, self.holders = hashes[order], attempts[order]
        new = np.ones(len(hashes), bool)
        new[1:] = hashes[1:] != hashes[:-1]
        kinds = new.cumsum() - 1
        holding = np.bincount(
            kinds, new | (np.diff(owners[self.holders], prepend=-1) != 0)
        )
        everyone = len(np.unique(owners)) + 1
        rarity = np.log(everyone / np.maximum(holding, 2)) / np.log(everyone / 2)
        # In the order of `sets`: each fingerprint's place among the holders, its kind's end, and its weight.
        self.places = np.empty_like(order)
        self.places[order] = np.arange(len(order))
        kinds = kinds[self.places]
        self.ends = np.bincount(kinds).cumsum()[kinds]
        self.weights = rarity[kinds]
        self.totals = np.bincount(attempts, self.weights, len(sets))

    def shared(self, attempt: int) -> Floats:
        """The weight that an attempt has in common with each later one."""
        own = slice(*self.bounds[attempt : attempt + 2])
        starts = self.places[own] + 1
        lengths = self.ends[own] - starts
        places = np.arange(lengths.sum()) + np.repeat(
            starts - lengths.cumsum() + lengths, lengths
        )
        weights = np.repeat(self.weights[own], lengths)
        return np.bincount(self.holders[places], weights, len(self.counts)).astype(
            np.float64
        )

    def likeness(self, attempt: int) -> Floats:
        """Mostly the share of the smaller side, so that added code hides little."""
        small = np.maximum(np.minimum(self.totals, self.totals[attempt]), 1e-9)
        ratio = np.clip(
            np.maximum(self.totals, self.totals[attempt]) / small, 1, _PADDING
        )
        return self.shared(attempt) / (small * ratio**0.25)  # type: ignore[no-any-return]

    def fewer(self, attempt: int) -> Indices:
        return np.minimum(self.counts, self.counts[attempt])  # type: ignore[no-any-return]


def code_scores(
    prints: Sequence[Sequence[Fingerprints]],
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """For owners a < b: the score of their closest attempts, and which of a's attempts that is."""
    scores = np.zeros((len(prints), len(prints)), np.float32)
    closest = np.zeros(scores.shape, np.int32)
    attempts = [
        (owner, number, attempt)
        for owner, own in enumerate(prints)
        for number, attempt in enumerate(own)
        if attempt.size and not any(attempt is earlier for earlier in own[:number])
    ]
    owners = np.array([owner for owner, _, _ in attempts], np.intp)
    present, firsts = np.unique(owners, return_index=True)
    if len(present) < 2:
        return scores, closest
    structure = _Index([attempt.structure for _, _, attempt in attempts], owners)
    constants = _Index([attempt.constants for _, _, attempt in attempts], owners)
    comments = _Index([attempt.comments for _, _, attempt in attempts], owners)
    short = np.array([attempt.size < SHORT for _, _, attempt in attempts])
    phrases = np.sqrt(comments.totals + _STOCK_PHRASES)
    for at, (owner, number, _) in enumerate(attempts):
        alike, runs = structure.likeness(at), structure.fewer(at)
        details = np.minimum(_CONSTANT * constants.fewer(at), _ALL_CONSTANTS)
        row = (runs * alike + details * constants.likeness(at)) / (runs + details)
        row = np.maximum(row, _STRUCTURE_ALONE * alike)
        row += (1 - row) * _COMMENTS * comments.shared(at) / (phrases * phrases[at])
        row[short | short[at]] *= _SHORT_SHARE
        best = np.maximum.reduceat(row, firsts).astype(np.float32)
        better = (present > owner) & (best > scores[owner, present])
        scores[owner, present[better]] = best[better]
        closest[owner, present[better]] = number
    return scores, closest
