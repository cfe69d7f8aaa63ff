"""Estimate a classifier's error rate by repeated random splits into training and test rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, LinearSVC
from xgboost import XGBClassifier

METHODS: dict[str, tuple[Any, dict[str, Any]]] = {
    "LinearSVC": (LinearSVC, {"max_iter": 2000}),
    "SVC": (SVC, {"gamma": "scale", "C": 10}),
    "LogisticRegression": (
        LogisticRegression,
        {"penalty": "l2", "solver": "lbfgs", "multi_class": "multinomial"},
    ),
    "RandomForestClassifier": (
        RandomForestClassifier,
        {"max_depth": 20, "random_state": 0, "n_estimators": 500},
    ),
    "XGBClassifier": (XGBClassifier, {"max_depth": 5}),
}


def my_train_test(
    method: str, X: NDArray[Any], y: NDArray[Any], pi: float, k: int
) -> list[float]:
    """Return the test error rates of k random splits, each with a share pi of the rows for training."""
    classifier, parameters = METHODS[method]
    error_rates = []
    for _ in range(k):
        train, test = np.split(np.random.permutation(len(y)), [round(pi * len(y))])
        model = classifier(**parameters).fit(X[train], y[train])
        error_rates.append(float(np.mean(model.predict(X[test]) != y[test])))
    return error_rates
