"""A linear model that minimises mean((Xw + b - y)²) + λ‖w‖², and the choice of λ. Labels are 0 and 1."""

from typing import NamedTuple

import numpy as np
from features import Array
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

PENALTIES = (0.001, 0.01, 0.1, 1.0)
SETTLED = 1e-9  # Descent stops once no weight moves by more than this.
VALIDATION_PARTS = 5  # A single validation split holds one row in five.


class Model(NamedTuple):
    weights: Array
    bias: float

    def predict(self, X: Array) -> Mask:
        """Round each score to the nearer label. Exactly half goes to 0."""
        return X @ self.weights + self.bias > 0.5


class Moments(NamedTuple):
    """All that the gradient needs of the rows, so that a step costs the same however many there are."""

    x_mean: Array
    y_mean: float
    xx: Array
    xy: Array


def moments(X: Array, y: Array, use_bias: bool) -> Moments:
    """The best bias is always ȳ - x̄·w. Centring the rows builds that in, and leaves the bias unpenalised."""
    x_mean = X.mean(axis=0) if use_bias else np.zeros(X.shape[1])
    y_mean = float(y.mean()) if use_bias else 0.0
    centred = X - x_mean
    return Moments(
        x_mean, y_mean, centred.T @ centred / len(y), centred.T @ (y - y_mean) / len(y)
    )


def fit(data: Moments, penalty: float) -> Model:
    """Descend the gradient until the weights stop changing."""
    # With a rate of one over the objective's greatest curvature, no step can overshoot.
    rate = 1 / (2 * (np.linalg.norm(data.xx, 2) + penalty))
    weights = np.zeros(len(data.xy))
    while True:
        gradient = 2 * (data.xx @ weights - data.xy + penalty * weights)
        step = rate * gradient
        weights -= step
        if np.abs(step).max() <= SETTLED:
            return Model(weights, data.y_mean - float(data.x_mean @ weights))


def stratified_folds(y: Array, count: int) -> list[Mask]:
    """Shuffle the rows, sort them by label and deal them out: each fold gets its share of each label."""
    shuffled = np.random.default_rng(0).permutation(len(y))
    fold = np.empty(len(y), dtype=int)
    fold[shuffled[np.argsort(y[shuffled], kind="stable")]] = np.arange(len(y)) % count
    return [fold == number for number in range(min(count, len(y)))]


def validate(X: Array, y: Array, folds: int, use_bias: bool) -> dict[float, float]:
    """Return each λ's accuracy on held-out rows: by cross-validation or, if folds is 1, on a single split."""
    held_out = (
        stratified_folds(y, folds)
        if folds > 1
        else stratified_folds(y, VALIDATION_PARTS)[:1]
    )
    accuracies = []
    for rows in held_out:
        data = moments(X[~rows], y[~rows], use_bias)
        accuracies.append(
            [
                np.mean(fit(data, penalty).predict(X[rows]) == y[rows])
                for penalty in PENALTIES
            ]
        )
    return dict(zip(PENALTIES, np.mean(accuracies, axis=0).tolist(), strict=True))
