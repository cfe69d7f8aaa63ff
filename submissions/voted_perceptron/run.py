"""The voted perceptron (Freund and Schapire, 1999).

The perceptron goes through a sequence of weight vectors, one more after each mistake. Here each of them
votes, with the number of rows that it lasted for: the answer is sign(Σ cₖ sign⟨wₖ, x⟩).
A tie goes to class 0.

Keeping every wₖ would take mistakes × vocabulary numbers. But wₖ = wₖ₋₁ + y x for the row (x, y) of mistake
k, so it is enough to remember which row that was.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Table = NDArray[Any]
# The columns of the words that occur, and their counts times the label, ±1.
Document = tuple[Table, Table]

PASSES = 10


def read_table(path: str) -> Table:
    """Read rows of comma-separated numbers. Whole numbers load several times faster, in half the memory."""
    try:
        return np.loadtxt(
            path, dtype=np.int32, delimiter=",", ndmin=2, encoding="utf-8-sig"
        )
    except ValueError:
        table = np.loadtxt(path, delimiter=",", ndmin=2, encoding="utf-8-sig")
        return np.asarray_chkfinite(table)


def signed_document(row: Table, label: int) -> Document:
    """Return y x without its zeros, which are nearly all of it."""
    words = np.flatnonzero(row)
    return words, row[words] * (1.0 if label == 1 else -1.0)


def train(counts: Table, labels: Table) -> tuple[list[Document], list[int]]:
    """Return the update y x that made each weight vector, and the votes that the vector earned."""
    documents = [
        signed_document(row, label) for row, label in zip(counts, labels, strict=True)
    ]
    weights = np.zeros(counts.shape[1])
    updates: list[Document] = []
    votes: list[int] = []
    for _ in range(PASSES):
        for words, signed_counts in documents:
            # The first row always fails, as w starts at zero.
            if weights[words] @ signed_counts <= 0:
                weights[words] += signed_counts
                updates.append((words, signed_counts))
                votes.append(1)
            else:
                votes[-1] += 1
    return updates, votes


def predict(updates: list[Document], votes: list[int], counts: Table) -> Table:
    """Replay the updates, keeping ⟨wₖ, x⟩ for each test row x instead of wₖ itself."""
    activation = np.zeros(len(counts))
    tally = np.zeros(len(counts))
    for (words, signed_counts), vote in zip(updates, votes, strict=True):
        activation += counts[:, words] @ signed_counts
        tally += vote * np.sign(activation)
    return np.where(tally > 0, 1, 0)


def run(Xtrain_file: str, Ytrain_file: str, test_data_file: str, pred_file: str) -> None:
    updates, votes = train(read_table(Xtrain_file), read_table(Ytrain_file).ravel())
    np.savetxt(pred_file, predict(updates, votes, read_table(test_data_file)), fmt="%d")
