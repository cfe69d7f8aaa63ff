"""How sure the standings are: an interval for each score, and a range for each rank.

Every team is scored again under the same random weights on the rows: the Bayesian bootstrap. That alone
gives a perfect score no width, so each draw is made twice, with one more row that the team gets wrong and
with one that it gets right. For accuracy, this is the Clopper-Pearson interval.
"""

from collections.abc import Sequence
from pathlib import Path
from statistics import NormalDist

import msgspec
import numpy as np

from scoring_program.cells import Array
from scoring_program.key import Key
from scoring_program.metrics import LOSSES, RATIOS, Counts, ranked_classes
from scoring_program.predictions import Predictions
from scoring_program.rules import METRICS, higher_is_better

_TAIL = 0.025
_DRAWS = 1000
_BLOCKS = 1000  # beyond this many, rows share weights in random blocks, which keeps the variance


class Interval(msgspec.Struct, frozen=True):
    low: float
    high: float
    best_rank: int
    worst_rank: int
    like_leader: bool


def intervals(
    key: Key, outputs: Sequence[Path | bytes], *, private: bool = False, seed: int = 0
) -> list[Interval]:
    """One for each valid output, in order; on the public rows, or on the private ones if the key has any."""
    if not outputs:
        return []
    rows = key.parts[-1 if private else 0]
    resampler = _Resampler(key, rows, seed)
    # From here on, higher is better.
    sign = 1 if higher_is_better(key.rules.weights) else -1
    scores = np.empty(len(outputs))
    worse, better = np.empty((2, len(outputs), _DRAWS))
    for team, predictions in enumerate(map(key.read, outputs)):
        scores[team] = sign * key.score_rows(predictions, rows).value
        worse[team], better[team] = sign * resampler.scores(predictions)[:, 1:]
    lows = np.minimum(np.quantile(worse, _TAIL, axis=1), scores)
    highs = np.maximum(np.quantile(better, 1 - _TAIL, axis=1), scores)
    ahead = _ahead(scores, worse, better)
    like_leader = ~ahead[np.isclose(scores, scores.max(), 1e-12, 0)].all(axis=0)
    return [
        Interval(
            low=float(min(sign * lows[team], sign * highs[team])),
            high=float(max(sign * lows[team], sign * highs[team])),
            best_rank=1 + int(ahead[:, team].sum()),
            worst_rank=len(outputs) - int(ahead[team].sum()),
            like_leader=bool(like_leader[team]),
        )
        for team in range(len(outputs))
    ]


def _ahead(scores: Array, worse: Array, better: Array) -> Array:
    """[a, b] says whether a is surely ahead of b, by the spread of their gap over the same draws."""
    # A team is set against every other, and the luckiest of many equal teams must not seem ahead.
    spreads = NormalDist().inv_cdf(1 - _TAIL / max(len(scores) - 1, 1))
    low, high = worse.mean(axis=1), better.mean(axis=1)
    covariance = (worse - low[:, None]) @ (better - high[:, None]).T / _DRAWS
    variance = worse.var(axis=1)[:, None] + better.var(axis=1) - 2 * covariance
    gap = scores[:, None] - scores
    # Half of the added rows' effect is a correction for continuity.
    corrected = np.minimum(gap, (gap + low[:, None] - high) / 2)
    margin = spreads * np.sqrt(variance.clip(0))
    ahead: Array = (corrected > margin) & (low[:, None] > high)
    return ahead


class _Resampler:
    """Scores as arrays [2, draw]: with the added row wrong, and with it right. Draw 0 is the plain score."""

    def __init__(self, key: Key, rows: Array | slice, seed: int) -> None:
        random = np.random.default_rng(seed)
        self.key, self.rows, self.truth = key, rows, key.truth[rows]
        size = len(self.truth)
        self.block = random.permutation(size) % _BLOCKS
        self.weights = np.insert(
            random.standard_exponential((min(size, _BLOCKS), _DRAWS)), 0, 1, axis=1
        )
        self.total = self._sum(np.ones(size))
        self.added = np.insert(random.standard_exponential((2, _DRAWS)), 0, 0, axis=1)
        if key.classes:
            self.actual = self._count(self.truth)
            # The added row is shared among the classes. A rare one, of which least is known, gets more.
            sizes = np.bincount(self.truth, minlength=len(key.classes))
            present = (sizes > 0) | (len(sizes) == 2)
            share = present / np.sqrt(sizes.clip(1))
            shares = random.gamma(
                share[:, None] / share.sum(), size=(2, len(sizes), _DRAWS)
            )
            self.shares = np.insert(shares, 0, 0, axis=2)
            # What the wrong row is taken for: the next class.
            self.mistaken = self.shares[0].copy()
            self.mistaken[present] = np.roll(self.mistaken[present], 1, axis=0)

    def scores(self, predictions: Predictions) -> Array:
        counts, total = None, np.zeros_like(self.added)
        for name, weight in self.key.rules.weights.items():
            if name in RATIOS:
                counts = counts or self._counts(predictions.codes[self.rows])
                tops, bottoms = np.array(list(RATIOS[name](counts))).swapaxes(0, 1)
                ratios = tops / np.where(bottoms, bottoms, 1)
                drawn = ratios.sum(axis=0) / (bottoms > 0).sum(axis=0).clip(1)
            elif name in LOSSES:
                loss, power = LOSSES[name]
                losses = loss(self.truth, predictions.values[self.rows])
                drawn = self._mean_loss(losses) ** power
            else:
                drawn = self._roc_auc(predictions.values[self.rows].T)
            total += weight * drawn.clip(*METRICS[name].bounds)
        return total

    def _sum(self, values: Array, rows: Array | slice = slice(None)) -> Array:
        total: Array = (
            np.bincount(self.block[rows], values, len(self.weights)) @ self.weights
        )
        return total

    def _count(self, codes: Array, kept: Array | None = None) -> Array:
        """[class, draw]: the weight of the rows that have each code."""
        blocks = len(self.weights)
        tally = np.bincount(
            codes * blocks + self.block, kept, len(self.key.classes) * blocks
        )
        counts: Array = tally.reshape(-1, blocks).astype(float) @ self.weights
        return counts

    def _counts(self, codes: Array) -> Counts:
        hits, predicted = self._count(codes, codes == self.truth), self._count(codes)
        wrong, right = self.shares
        return Counts(
            list(np.stack([hits, hits + right], axis=1)),
            list(np.stack([self.actual + wrong, self.actual + right], axis=1)),
            list(np.stack([predicted + self.mistaken, predicted + right], axis=1)),
            self.key.positive,
        )

    def _mean_loss(self, losses: Array) -> Array:
        # A loss has no ceiling, so the wrong row is twice as bad as the worst one seen.
        added = self.added * [[2 * losses.max()], [0]]
        mean: Array = (self._sum(losses) + added) / (self.total + self.added)
        return mean

    def _roc_auc(self, columns: Array) -> Array:
        """To first order, as DeLong does: from the share of its pairs that each row wins."""
        areas = []
        for code in ranked_classes(self.actual[:, 0].tolist(), self.key.positive):
            members, own = self.truth == code, self.shares[:, code]
            places = np.unique(columns[code], return_inverse=True)[1]
            area = np.zeros_like(self.added)
            for side, place, weight, added in (
                (members, places, self.actual[code], own),
                (
                    ~members,
                    places.max() - places,
                    self.total - self.actual[code],
                    self.shares.sum(1) - own,
                ),
            ):
                others = np.bincount(place, ~side)
                won = (others.cumsum() - others / 2)[place[side]] / others.sum()
                wins = self._sum(won, side) + added * [[0], [1]]
                area += wins / (weight + added) - won.mean() / 2
            areas.append(area)
        return np.array(np.mean(areas, axis=0))
