import csv
import importlib
import sys

import numpy as np
import pandas as pd
import pytest

from .programs import COMPETITIONS, SOLUTIONS, function, unpack

LABEL = "label(IsOver50K)"


@pytest.fixture(autouse=True)
def solution_on_the_path(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(SOLUTIONS / "census")
    monkeypatch.chdir(tmp_path)
    yield
    for name in "features", "ridge":
        sys.modules.pop(name, None)


def saved_weights():
    with open("weights.csv", newline="") as file:
        return pd.Series({name: float(weight) for name, weight in csv.reader(file)})


def predict(folder, train, test, **options):
    (folder / "train.csv").write_bytes(train.encode())
    (folder / "test.csv").write_bytes(test.encode())
    accuracy = function("census")("train.csv", "test.csv", "predictions.csv", **options)
    return (folder / "predictions.csv").read_text().split(), accuracy


def test_the_data_is_adult_with_the_test_labels_held_back(tmp_path):
    unpack("census", tmp_path)
    train, test = (
        pd.read_csv(name, skipinitialspace=True)
        for name in ("census.csv", "census-test.csv")
    )
    labels = np.loadtxt(COMPETITIONS / "census/data/reference/Ytest.csv")
    assert (train.shape, test.shape, labels.shape) == ((32561, 14), (16281, 14), (16281,))
    assert (train[LABEL].sum(), test[LABEL].sum(), labels.sum()) == (7841, 0, 3846)


@pytest.mark.parametrize(
    "options",
    [{}, {"folds": 1, "use_bias": False, "use_missing": False}],
    ids=["bonus", "plain"],
)
def test_the_weights_are_those_of_the_closed_form(options, tmp_path):
    unpack("census", tmp_path)
    function("census")("census.csv", "census-test.csv", "predictions.csv", **options)

    table = pd.read_csv(
        "census.csv", skipinitialspace=True, na_values=["?"] if options else None
    ).dropna()
    y = table.pop(LABEL)
    numbers = table.select_dtypes("number")
    table[numbers.columns] = (numbers - numbers.min()) / (numbers.max() - numbers.min())
    X = pd.get_dummies(table, prefix_sep="=", dtype=float)
    X["(bias)"] = 0.0 if options else 1.0
    penalty = 0.001 * np.diag((X.columns != "(bias)") | bool(options))
    closed_form = pd.Series(
        np.linalg.solve(X.T @ X / len(y) + penalty, X.T @ y / len(y)), X.columns
    )
    assert saved_weights().sub(closed_form, fill_value=0).abs().max() < 1e-5

    labels = np.loadtxt(COMPETITIONS / "census/data/reference/Ytest.csv")
    assert np.mean(np.loadtxt("predictions.csv") == labels) >= 0.84


def test_any_table_with_any_two_labels(tmp_path):
    rows = "".join(
        f'{n}, "a, {n % 2}", 7, {"no" if n < 50 else "yes"}\r\n' for n in range(100)
    )
    header = "\ufeffsize, kind, constant, answer\r\n"
    test = header + "2, new, 7, no\r\n\r\n500, ?, 8, yes\r\n95, ?, ?, no\r\n"
    assert predict(tmp_path, header + rows + "n/a, ?, ?, no\r\n", test) == (
        ["no", "yes", "yes"],
        2 / 3,
    )
    assert list(saved_weights().index) == [
        *(
            "size",
            "kind=a, 0",
            "kind=a, 1",
            "kind=?",
            "kind=(other)",
            "constant",
            "(bias)",
        )
    ]


def test_a_column_of_ids_gets_a_bounded_number_of_features(tmp_path):
    table = "id,x,y\n" + "".join(f"p{n},{n % 2},{n % 2}\n" for n in range(1000))
    assert predict(tmp_path, table, table)[1] == 1
    assert len(saved_weights()) == 50 + 1 + 1 + 1


def test_test_rows_are_scaled_by_the_training_rows(tmp_path):
    train = "x,y\n" + "".join(f"{n},{int(n >= 50)}\n" for n in range(100))
    assert predict(tmp_path, train, "x,y\n80,0\n90,0\n")[0] == ["1", "1"]


@pytest.mark.parametrize(
    ("train", "message"),
    [
        ("", "a header and at least one row"),
        ("y,x\n1,0\n0,1\n", "in the same order"),
        ("x,y\n1,0\n2\n", "row 2 has 1 fields"),
        ("x,y\n1,0\n2,0\n", "two different labels, not 1"),
    ],
)
def test_a_bad_table_is_named(train, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        predict(tmp_path, train, "x,y\n1,0\n")


def test_folds_are_stratified_and_cover_each_row_once():
    y = np.repeat([0.0, 1.0], [80, 20])
    folds = importlib.import_module("ridge").stratified_folds(y, 5)
    assert [(rows.sum(), y[rows].sum()) for rows in folds] == [(20, 4)] * 5
    assert (np.sum(folds, axis=0) == 1).all()
