"""Every two owners compared: the pairs in order, the leads among them, their groups and who was first."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.similarity.fingerprints import Fingerprints, fingerprint
from harness.similarity.mistakes import Agreement, Expected, agreements
from harness.similarity.owners import Attempt, Owner
from harness.similarity.scores import SHORT, code_scores

TOO_SHORT = "too short to judge"
CAUTION = "A lead is for a person to judge. It is no verdict, and changes no grade."
_THRESHOLD = 0.5
_CLASS = 10  # owners; fewer do not show what is usual


class Pair(NamedTuple):
    a: int  # places in Comparison.owners
    b: int
    score: float
    flagged: bool
    too_short: bool
    agreement: Agreement | None


class Comparison:
    def __init__(
        self,
        owners: Sequence[Owner],
        starter: Attempt | None = None,
        expected: Expected = lambda phase: (),
        skipped: Mapping[str, str] | None = None,
    ) -> None:
        self.owners = owners
        # `expected` adds to it while the owners are compared, so it is not copied.
        self._skipped = {} if skipped is None else skipped
        self.starter = fingerprint(starter.files if starter else {})
        self.prints = [self._prints(owner) for owner in owners]
        self.short = np.array(
            [all(each.size < SHORT for each in prints) for prints in self.prints], bool
        )
        self.scores, self._closest = code_scores(self.prints)
        self.agreements = agreements(owners, expected)
        judged = self.scores[np.triu(np.outer(~self.short, ~self.short), 1)]
        self.usual = float(np.median(judged)) if (~self.short).sum() >= _CLASS else None
        # Where the task leaves little choice, honest pairs score high, and a lead must stand out from them.
        self.threshold = min(0.8, max(_THRESHOLD, 0.45 + 0.55 * (self.usual or 0)))
        self.flagged = self.scores >= self.threshold
        for pair in self.agreements:
            self.flagged[pair] = True

    def _prints(self, owner: Owner) -> list[Fingerprints]:
        """Attempts with the same code share one value, and are compared once."""
        versions = {
            tuple(attempt.files.values()): attempt.files for attempt in owner.attempts
        }
        prints = {
            version: fingerprint(files, self.starter)
            for version, files in versions.items()
        }
        return [prints[tuple(attempt.files.values())] for attempt in owner.attempts]

    def pairs(self) -> Iterator[Pair]:
        """The leads first and the pairs too short to judge last, each by falling score."""
        a, b = np.triu_indices(len(self.owners), 1)
        scores, flagged = self.scores[a, b], self.flagged[a, b]
        short = self.short[a] | self.short[b]
        order = np.lexsort((-scores, short & ~flagged, ~flagged))
        for start in range(0, len(order), 10_000):
            batch = order[start : start + 10_000]
            columns = (
                column[batch].tolist() for column in (a, b, scores, flagged, short)
            )
            for one, other, score, lead, too_short in zip(*columns, strict=True):
                agreement = self.agreements.get((one, other))
                yield Pair(one, other, score, lead, too_short, agreement)

    def groups(self) -> list[list[int]]:
        """Three or more owners whom leads connect, the largest group first."""
        linked = self.flagged | self.flagged.T
        left = set(range(len(self.owners)))
        groups = []
        while left:
            group = [left.pop()]
            for member in group:
                reached = left.intersection(np.flatnonzero(linked[member]).tolist())
                left -= reached
                group.extend(reached)
            groups.append(sorted(group))
        return sorted(
            (group for group in groups if len(group) > 2), key=len, reverse=True
        )

    def closest(self, pair: Pair) -> tuple[int, int]:
        """The attempt of each in which the likeness shows best."""
        if pair.agreement and pair.score < self.threshold:
            return pair.agreement.attempts
        number = int(self._closest[pair.a, pair.b])
        return number, int(np.argmax(self._holding(pair.b, self.prints[pair.a][number])))

    def earliest(self, pair: Pair) -> tuple[Attempt, Attempt]:
        """The attempt in which each first handed in most of what they share."""
        one, other = self.closest(pair)
        if not pair.agreement or pair.score >= self.threshold:
            one, other = (
                self._first_holding(pair.a, self.prints[pair.b][other]),
                self._first_holding(pair.b, self.prints[pair.a][one]),
            )
        return self.owners[pair.a].attempts[one], self.owners[pair.b].attempts[other]

    def first(self, pair: Pair) -> int | None:
        """Which owner of a lead was first, where the times tell."""
        times = [self.owners[at].attempts[0].received for at in (pair.a, pair.b)]
        if not pair.flagged or None in times:
            return None
        one, other = (attempt.received or 0 for attempt in self.earliest(pair))
        if one == other:
            return None
        return pair.a if one < other else pair.b

    def _first_holding(self, owner: int, theirs: Fingerprints) -> int:
        counts = self._holding(owner, theirs)
        return int(np.argmax(counts >= 0.7 * counts.max()))

    def _holding(self, owner: int, theirs: Fingerprints) -> NDArray[np.intp]:
        return np.array(
            [
                np.isin(own.structure, theirs.structure, assume_unique=True).sum()
                for own in self.prints[owner]
            ]
        )

    def skipped(self) -> list[tuple[int | None, str, str]]:
        """The owner, the file and the reason. A file that many attempts repeat is listed once."""
        listed: list[tuple[int | None, str, str]] = [
            (None, name, why) for name, why in self._skipped.items()
        ]
        for at, owner in enumerate(self.owners):
            for attempt in owner.attempts:
                listed += [(at, name, why) for name, why in attempt.skipped.items()]
        return list(dict.fromkeys(listed))

    def reason(self, pair: Pair) -> str:
        reasons = ["similar code"] if pair.score >= self.threshold else []
        if pair.agreement:
            reasons.append("same wrong answers")
        return " and ".join(reasons) or (TOO_SHORT if pair.too_short else "")

    def summary(self) -> str:
        count, leads = len(self.owners), int(self.flagged.sum())
        return (
            f"Owners: {count:,}. Pairs: {count * (count - 1) // 2:,}. Leads: {leads:,} "
            f"(a score of {self.threshold:.2f} or more, or the same rare wrong answers)."
        )
