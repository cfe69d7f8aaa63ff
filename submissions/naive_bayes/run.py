"""Multinomial Naive Bayes for two classes, in logarithms, with Laplace smoothing.

A document with word counts x gets the class c that makes log P(c) + Σ xᵢ log P(word i | c) the larger.
A tie goes to class 0.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Table = NDArray[Any]

# Every word is counted once more in each class, so that none has probability zero.
ALPHA = 1
TIE = 1e-9  # Sums of logarithms that are equal on paper can differ by rounding.


def read_table(path: str) -> Table:
    """Read rows of comma-separated numbers. Whole numbers load several times faster, in half the memory."""
    try:
        return np.loadtxt(
            path, dtype=np.int32, delimiter=",", ndmin=2, encoding="utf-8-sig"
        )
    except ValueError:
        table = np.loadtxt(path, delimiter=",", ndmin=2, encoding="utf-8-sig")
        return np.asarray_chkfinite(table)


def train(counts: Table, labels: Table) -> tuple[Table, Table]:
    """Return log P(c) for each class, and log P(word | c) with one row for each class."""
    documents = np.array([np.sum(labels == c) for c in (0, 1)])
    words = np.array([counts[labels == c].sum(axis=0) for c in (0, 1)]) + ALPHA
    # A class without documents gets log 0 = -∞, and never wins.
    with np.errstate(divide="ignore"):
        log_prior = np.log(documents / documents.sum())
    return log_prior, np.log(words / words.sum(axis=1, keepdims=True))


def predict(log_prior: Table, log_likelihood: Table, counts: Table) -> Table:
    """Answer 1 where the odds favour class 1."""
    prior_odds = log_prior[1] - log_prior[0]
    word_odds = log_likelihood[1] - log_likelihood[0]
    return np.where(prior_odds + counts @ word_odds > TIE, 1, 0)


def run(Xtrain_file: str, Ytrain_file: str, test_data_file: str, pred_file: str) -> None:
    labels = read_table(Ytrain_file).ravel()
    log_prior, log_likelihood = train(read_table(Xtrain_file), labels)
    predictions = predict(log_prior, log_likelihood, read_table(test_data_file))
    np.savetxt(pred_file, predictions, fmt="%d")
