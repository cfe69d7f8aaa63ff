"""Predict the last column of a CSV file with a linear model, trained by gradient descent."""

import argparse
import csv

import features
import numpy as np
import ridge

WEIGHTS_FILE = "weights.csv"


def run(
    train_file: str,
    test_file: str,
    pred_file: str,
    folds: int = 5,
    use_bias: bool = True,
    use_missing: bool = True,
) -> float:
    """Write the predictions and the weights. Return the accuracy by the test file's own last column."""
    header, train = features.read_csv(train_file)
    test_header, test = features.read_csv(test_file)
    if test_header != header:
        raise ValueError(
            f"{test_file}: the columns must be those of {train_file}, in the same order"
        )
    train = [row for row in train if row[-1] not in features.MISSING]
    if not use_missing:
        train = [
            row for row in train if not any(field in features.MISSING for field in row)
        ]
    labels = sorted({row[-1] for row in train})
    if len(labels) != 2:
        raise ValueError(
            f"{train_file}: the last column must hold two different labels, not {len(labels)}"
        )
    columns = features.learn_columns(header[:-1], train)
    X = features.encode(columns, train)
    y = np.array([labels.index(row[-1]) for row in train], dtype=float)

    accuracies = ridge.validate(X, y, folds, use_bias)
    for penalty, accuracy in accuracies.items():
        print(f"lambda {penalty:g}: validation accuracy {accuracy:.4f}")
    best = max(accuracies, key=lambda penalty: accuracies[penalty])
    model = ridge.fit(ridge.moments(X, y, use_bias), best)
    print(f"Trained on {len(y)} rows with lambda {best:g}")

    with open(WEIGHTS_FILE, "w", encoding="utf-8", newline="") as file:
        names = [name for column in columns for name in column.names()]
        csv.writer(file).writerows(
            [*zip(names, model.weights.tolist(), strict=True), ("(bias)", model.bias)]
        )

    predictions = [
        labels[int(answer)] for answer in model.predict(features.encode(columns, test))
    ]
    with open(pred_file, "w", encoding="utf-8") as file:
        file.writelines(f"{label}\n" for label in predictions)
    return sum(
        label == row[-1] for label, row in zip(predictions, test, strict=True)
    ) / len(test)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in "train_file", "test_file", "pred_file":
        parser.add_argument(argument)
    parser.add_argument(
        "--folds", type=int, default=5, help="1 for a single validation split"
    )
    parser.add_argument("--no-bias", dest="use_bias", action="store_false")
    parser.add_argument("--drop-missing", dest="use_missing", action="store_false")
    print(f"Test accuracy {run(**vars(parser.parse_args())):.4f}")
