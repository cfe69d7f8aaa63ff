"""Store the Digits data, and measure a reference solution's error rates on it. See README.md."""

import argparse
import gzip
import io
import json
import runpy
import warnings
from pathlib import Path

import numpy as np
from reseed import (
    DATA,
    HANDOUT_PI,
    HIDDEN_METHODS,
    HIDDEN_PIS,
    NOISES,
    SECONDS,
    mislabel,
    setting,
)
from sklearn.datasets import load_digits

SPLITS = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "solution", type=Path, help="the reference solution's homework4_q2.py"
    )
    train_test = runpy.run_path(str(parser.parse_args().solution))["my_train_test"]
    # The assignment's parameters are deprecated, and do not always converge.
    warnings.simplefilter("ignore")

    images, labels = load_digits(return_X_y=True)
    for folder in "input", "reference":
        (DATA / folder).mkdir(parents=True, exist_ok=True)
    stored = io.BytesIO()
    np.save(stored, images)
    (DATA / "input/digits.npy.gz").write_bytes(gzip.compress(stored.getvalue(), mtime=0))
    np.save(DATA / "input/labels.npy", labels)

    settings = [(method, HANDOUT_PI, 0.0) for method in SECONDS]
    settings += [(method, pi, 0.0) for method in HIDDEN_METHODS for pi in HIDDEN_PIS]
    settings += [
        (method, HANDOUT_PI, noise) for method in HIDDEN_METHODS for noise in NOISES
    ]
    np.random.seed(0)  # The solution draws its splits from numpy's global generator.
    random = np.random.default_rng(0)
    lines = []
    for method, pi, noise in settings:
        # New noise for each split, so that the rates hold for whichever labels reseed.py draws.
        rates = [
            train_test(method, images, mislabel(labels, noise, random), pi, 1)[0]
            for _ in range(SPLITS)
        ]
        name = setting(method, pi, noise)
        print(f"{name}: {np.mean(rates):.4f} ± {np.std(rates, ddof=1):.4f}", flush=True)
        lines.append(
            f"{json.dumps(name)}: {json.dumps([round(rate, 5) for rate in rates])}"
        )
    (DATA / "reference/error_rates.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
