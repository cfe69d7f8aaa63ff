"""Time the document solutions as whole processes, beside np.loadtxt and scikit-learn's MultinomialNB.

Run as: python -m tests.benchmarks.solutions COURSE_ZIP
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.reference_data.programs import SOLUTIONS, split_course_data

LEAST_SPEEDUP, MOST_MEGABYTES = 2.5, 400
BASELINE = """
import numpy as np
from sklearn.naive_bayes import MultinomialNB
X, y, test = (np.loadtxt(name, delimiter=",") for name in ("Xtrain.csv", "Ytrain.csv", "Xtest.csv"))
np.savetxt("predictions.csv", MultinomialNB().fit(X, y).predict(test), fmt="%d")
"""
SOLUTION = """
import sys
sys.path.insert(0, {folder!r})
import run
run.run("Xtrain.csv", "Ytrain.csv", "Xtest.csv", "predictions.csv")
"""


def measure(script):
    """Return the seconds and the peak megabytes of one process."""
    start = time.perf_counter()
    _, status, usage = os.wait4(
        os.posix_spawn(sys.executable, [sys.executable, "-Bc", script], os.environ), 0
    )
    if status:
        sys.exit(f"This script failed:{script}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("course_zip", type=Path)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    scripts = {"scikit-learn": BASELINE}
    scripts |= {
        name: SOLUTION.format(folder=str(SOLUTIONS / name))
        for name in ("naive_bayes", "voted_perceptron")
    }
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(split_course_data(options.course_zip, Path(folder)))
        # The scripts take turns, so that a busy moment slows them alike. The first round warms the caches.
        _, *rounds = (
            {name: measure(code) for name, code in scripts.items()}
            for _ in range(options.rounds + 1)
        )
    seconds = {
        name: statistics.median(taken[name][0] for taken in rounds) for name in scripts
    }
    missed = []
    for name in scripts:
        speedup, megabytes = (
            seconds["scikit-learn"] / seconds[name],
            max(taken[name][1] for taken in rounds),
        )
        print(f"{name:18} {seconds[name]:6.2f} s {speedup:5.1f}x {megabytes:5.0f} MB")
        if name != "scikit-learn" and (
            speedup < LEAST_SPEEDUP or megabytes > MOST_MEGABYTES
        ):
            missed.append(name)
    if missed:
        sys.exit(
            f"Not {LEAST_SPEEDUP} times as fast within {MOST_MEGABYTES} MB: {', '.join(missed)}"
        )


if __name__ == "__main__":
    main()
