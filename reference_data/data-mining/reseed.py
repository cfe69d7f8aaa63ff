"""Write this folder's cases and their expected results, with the hidden ones drawn from a seed."""

import argparse
import json
import statistics
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

DATA = Path(__file__).parent / "data"
SECONDS = {  # What a case may take: enough even for a file that tries all five methods as it is imported.
    "LinearSVC": 60,
    "SVC": 60,
    "LogisticRegression": 60,
    "RandomForestClassifier": 180,
    "XGBClassifier": 90,
}
PUBLIC_METHODS = ("LinearSVC", "SVC", "LogisticRegression")  # The quick ones.
HIDDEN_METHODS = ("SVC", "LogisticRegression")
HANDOUT_PI, HANDOUT_K = 0.75, 10
# So few rows that the error is far from that at the handout's share.
HIDDEN_PIS = (0.05, 0.06, 0.07)
HIDDEN_KS = (8, 9, 11, 12, 13, 14)
NOISES = (0.15, 0.2, 0.25, 0.3)


class Case(NamedTuple):
    call: dict[str, Any]
    expected: dict[str, Any]


def setting(method: str, pi: float = HANDOUT_PI, noise: float = 0.0) -> str:
    """Name an entry of error_rates.json."""
    return f"{method} pi={pi} noise={noise}"


def mislabel(
    labels: NDArray[Any], share: float, random: np.random.Generator
) -> NDArray[Any]:
    """Give a share of the rows another digit's label."""
    rows = random.choice(len(labels), round(share * len(labels)), replace=False)
    noisy = labels.copy()
    noisy[rows] = (labels[rows] + random.integers(1, 10, len(rows))) % 10
    return noisy


def candy_case(
    name: str, priors: list[int], cherries: list[int], draws: list[int], public: bool
) -> Case:
    """Take probabilities in hundredths, so that the posteriors are worked out exactly."""
    posteriors = []
    for seen in range(1, len(draws) + 1):
        limes = sum(draws[:seen])
        joint = [
            a * p ** (seen - limes) * (100 - p) ** limes
            for a, p in zip(priors, cherries, strict=True)
        ]
        posteriors.append(
            [round(float(Fraction(weight, sum(joint))), 12) for weight in joint]
        )
    args = [[prior / 100 for prior in priors], [p / 100 for p in cherries], draws]
    call = {
        "file": "homework4_q1.py",
        "function": "my_Bayes_candy",
        "args": args,
        "time_limit": 10,
    }
    return Case(
        {"name": name, **call, "public": public},
        {"name": name, "points": 5, "value": posteriors, "tolerance": 1e-6},
    )


def candy_cases(random: np.random.Generator) -> list[Case]:
    handout = [10, 20, 40, 20, 10], [100, 75, 50, 25, 0]
    cases = [
        candy_case("candy-limes", *handout, [1] * 10, public=True),
        candy_case("candy-mixed", *handout, [0, 0, 1, 0, 1, 1, 0, 0, 0, 1], public=True),
    ]
    for number in range(1, 9):
        priors = (1 + random.multinomial(95, random.dirichlet([2] * 5))).tolist()
        cherries = random.choice(range(5, 96), 5, replace=False).tolist()
        # Zeros trip up solutions that divide, or take logarithms, without care.
        if number == 7:
            priors[:2] = 0, priors[0] + priors[1]
        if number == 8:
            cherries[1], cherries[3] = 0, 100
        draws = random.permutation([0, 1, *random.integers(0, 2, 8)]).tolist()
        cases.append(
            candy_case(f"candy-hidden-{number}", priors, cherries, draws, public=False)
        )
    return cases


def digits_case(
    name: str, points: int, args: tuple[str, str, float, int], error_rates: list[float]
) -> Case:
    method, labels, pi, k = args
    call = {
        "name": name,
        "file": "homework4_q2.py",
        "function": "my_train_test",
        "args": [method, {"npy": "digits.npy"}, {"npy": labels}, pi, k],
        "time_limit": SECONDS[method],
        "public": name in PUBLIC_METHODS,
    }
    mean, deviation = statistics.fmean(error_rates), statistics.stdev(error_rates)
    sample = {"count": k, "mean": round(mean, 6), "deviation": round(deviation, 6)}
    return Case(call, {"name": name, "points": points, "sample": sample})


def digits_cases(random: np.random.Generator) -> list[Case]:
    """Return the cases, and write the noisy labels that some of them name."""
    rates = json.loads((DATA / "reference/error_rates.json").read_bytes())
    cases = [
        digits_case(
            method,
            6,
            (method, "labels.npy", HANDOUT_PI, HANDOUT_K),
            rates[setting(method)],
        )
        for method in SECONDS
    ]
    noise = float(random.choice(NOISES))
    np.save(
        DATA / "input/noisy_labels.npy",
        mislabel(np.load(DATA / "input/labels.npy"), noise, random),
    )
    for method in HIDDEN_METHODS:
        pi, k = float(random.choice(HIDDEN_PIS)), int(random.choice(HIDDEN_KS))
        few, noisy = (
            (method, "labels.npy", pi, k),
            (method, "noisy_labels.npy", HANDOUT_PI, k),
        )
        cases.append(
            digits_case(f"{method}-other-pi", 5, few, rates[setting(method, pi=pi)])
        )
        cases.append(
            digits_case(
                f"{method}-other-labels", 5, noisy, rates[setting(method, noise=noise)]
            )
        )
    return cases


def write_entries(name: str, entries: list[dict[str, Any]]) -> None:
    (DATA / name).parent.mkdir(exist_ok=True)
    (DATA / name).write_text("[\n" + ",\n".join(map(json.dumps, entries)) + "\n]\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    random = np.random.default_rng(abs(parser.parse_args().seed))
    cases = candy_cases(random) + digits_cases(random)
    write_entries("input/cases.json", [case.call for case in cases])
    write_entries("reference/expected.json", [case.expected for case in cases])
    write_entries(
        "public/expected.json", [case.expected for case in cases if case.call["public"]]
    )


if __name__ == "__main__":
    main()
