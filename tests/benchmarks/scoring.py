"""Scoring beside pandas with scikit-learn, on made-up data.

python -m tests.benchmarks.scoring [ROWS...]
"""

import math
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np

from harness.standings.intervals import intervals
from scoring_program.key import Key
from scoring_program.rules import Rules

# A child's ru_maxrss starts at its parent's, so each reads its own peak.
PEAK = """
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
OURS = """
import sys
from pathlib import Path
from scoring_program.key import Key
from scoring_program.rules import Rules
metric, answers, output = sys.argv[1:]
print(Key(Path(answers), Rules({metric: 1}, id_column="id")).score(Path(output))[0].value)
"""
THEIRS = """
import sys
import pandas as pd
from sklearn import metrics
metric, answers, output = sys.argv[1:]
both = pd.read_csv(answers).merge(pd.read_csv(output), on="id", suffixes=("", "_predicted"))
formula = {
    "roc_auc": metrics.roc_auc_score,
    "log_loss": metrics.log_loss,
    "rmse": metrics.root_mean_squared_error,
    "accuracy": metrics.accuracy_score,
    "macro_f1": lambda truth, predicted: metrics.f1_score(truth, predicted, average="macro"),
}[metric]
print(formula(both["y"], both.iloc[:, 2:].squeeze()))
"""
ANIMALS = np.array(
    ["cat", "dog", "emu", "golden retriever", "horse", "owl", "red panda"], object
)
CASES = [  # the metric, the form of an id, and the decimal places
    *(
        (metric, form, places)
        for metric in ("roc_auc", "log_loss", "rmse")
        for form, places in (("{}", 4), ("{}", None), ("row_{:08x}", None))
    ),
    ("accuracy", "{}", None),
    ("macro_f1", "row_{:08x}", None),
]
FORMS = {  # a small file's header, and each line
    "clean": ("", "{label}\n"),
    "1.0": ("", "{label}.0\n"),
    "CRLF": ("", "{label}\r\n"),
    "np.savetxt": ("", "{label:.18e}\n"),
    "header": ("label\n", "{label}\n"),
    "blank lines": ("", "{label}\n\n"),
    "index column": (",0\n", "{row},{label}\n"),
}
random = np.random.default_rng(0)


def made_up(metric, rows, places):
    """The answers, and the columns of predictions by name."""

    def rounded(values):
        return values if places is None else values.round(places)

    if metric == "rmse":
        truth = random.normal(50, 20, rows)
        return rounded(truth), {"y": rounded(truth + random.normal(size=rows))}
    if metric == "roc_auc":
        truth = random.integers(0, 2, rows)
        return truth, {"y": rounded(truth * 0.3 + random.random(rows) * 0.7)}
    if metric == "log_loss":
        chances = rounded(random.dirichlet([1] * 4, rows))
        return random.integers(0, 4, rows), dict(zip("0123", chances.T, strict=True))
    truth = random.integers(0, len(ANIMALS), rows)
    return ANIMALS[truth], {"y": ANIMALS[truth - (random.random(rows) < 0.2)]}


def save(path, form, order, columns):
    line = ",".join([form, *["{}"] * len(columns)]) + "\n"
    with path.open("w") as file:
        file.write(",".join(["id", *columns]) + "\n")
        for rows in np.array_split(order, 100):
            file.writelines(
                map(
                    line.format,
                    rows.tolist(),
                    *(c[rows].tolist() for c in columns.values()),
                )
            )


def process(code, arguments):
    """The seconds, the seconds of CPU, the peak MB and the score of a whole process."""
    start, cpu = time.perf_counter(), sum(os.times()[2:4])
    command = [sys.executable, "-W", "ignore", "-c", code + PEAK, *arguments]
    score, peak = map(float, subprocess.check_output(command, timeout=900).split())
    return time.perf_counter() - start, sum(os.times()[2:4]) - cpu, peak / 1024, score


def large(folder, rows, cases=CASES):
    print(
        f"{rows:,} rows with ids, in any order: whole processes, beside pandas with scikit-learn"
    )
    answers, output = folder / "answers.csv", folder / "output.csv"
    for metric, form, places in cases:
        truth, columns = made_up(metric, rows, places)
        save(answers, form, np.arange(rows), {"y": truth})
        save(output, form, random.permutation(rows), columns)
        runs = [
            [process(code, [metric, answers, output]) for code in (OURS, THEIRS)]
            for _ in range(3 if rows <= 10**6 else 1)
        ]
        ours, theirs = np.min(runs, axis=0)
        # Only ours scales rounded rows to 1.
        assert math.isclose(ours[3], theirs[3], rel_tol=1e-4)
        print(
            f"  {metric:9} ids as {form.format(7):13} places {places or 'all':<4}"
            f"{ours[0]:6.2f} s against {theirs[0]:6.2f}: {theirs[0] / ours[0]:4.1f}×;"
            f" CPU {theirs[1] / ours[1]:4.1f}×; {ours[2]:5.0f} MB against {theirs[2]:5.0f}",
            flush=True,
        )


def best(work, number=1, repeat=3):
    return min(timeit.repeat(work, number=number, repeat=repeat)) / number


def write(values, header="", line="{label}\n"):
    return (
        header
        + "".join(line.format(row=r, label=v) for r, v in enumerate(values.tolist()))
    ).encode()


def guess(truth):
    return truth ^ (random.random(len(truth)) < 0.1)


def small(folder):
    print("Key.score on a file of 1,000 labels")
    truth, path = random.integers(0, 2, 1000), folder / "output.csv"
    key = Key(write(truth), Rules())
    for name, (header, line) in FORMS.items():
        path.write_bytes(write(guess(truth), header, line))
        print(f"  {name:14}{best(lambda: key.score(path), 20, 100) * 1e6:8.0f} µs")

    print("Intervals for 300 teams and 10,000 rows")
    truth = random.integers(0, 2, 10_000)
    key, outputs = Key(write(truth), Rules()), [write(guess(truth)) for _ in range(300)]
    print(f"  {'default':14}{best(lambda: intervals(key, outputs)):8.2f} s")
    outputs = [
        write((truth * 0.3 + random.random(10_000) * 0.7).round(6)) for _ in range(300)
    ]
    for name in "roc_auc", "log_loss", "rmse":
        key = Key(write(truth), Rules({name: 1}))
        print(
            f"  {name:14}{best(lambda key=key: intervals(key, outputs), repeat=1):8.2f} s"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        small(Path(scratch))
        for size in sys.argv[1:] or [10**6, 10**7]:
            large(Path(scratch), int(size))
