"""Starter code for the second function."""

from typing import Any

from numpy.typing import NDArray


def my_train_test(
    method: str, X: NDArray[Any], y: NDArray[Any], pi: float, k: int
) -> list[float]:
    """Return the test error rates of k random splits, each with a share pi of the rows for training."""
    # Your code goes here.
    return [1.0] * k
