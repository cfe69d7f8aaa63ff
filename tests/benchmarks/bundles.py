"""Import the platforms' example bundles, and check the scores that they are known to give.

    python tests/benchmarks/bundles.py CHECKOUT

CHECKOUT is a copy of github.com/codalab/competition-examples. It needs bubblewrap, Python 2.7, 3.7 and
3.11, and a package index. Each bundle is tried as a zip and as a folder.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import archive

SCIENCE = "scipy pandas scikit-learn PyYAML psutil"
NEW = ["--python", "3.11", "--packages", f"numpy {SCIENCE} Pillow"]
OLD = ["--python", "3.7", "--packages", f"numpy<1.24 {SCIENCE}"]
TWO = ["--python", "2.7"]
THIRD = 0.333333333333
# The example's folder, its bundle as a folder and as a zip, the options, and (zip, phase, score).
# A score of None stands for any accuracy: that solution is not seeded.
EXAMPLES = [
    (
        "codabench/Mini-MNIST",
        ("Mini-MNIST-Bundle", "Mini-MNIST-Bundle.zip"),
        NEW,
        [
            (f"mini_MNIST_{kind}_submission.zip", "Competition Phase", 0.72)
            for kind in ("code", "result")
        ],
    ),
    (
        "codabench/iris",
        ("bundle", "bundle.zip"),
        NEW,
        [
            (f"sample_{kind}_submission.zip", "Development", THIRD)
            for kind in ("code", "result")
        ],
    ),
    (
        "codabench/wheat_seeds",
        ("results_submission_bundle", "results_submission_bundle.zip"),
        NEW,
        [
            ("sample_results_dev_submission.zip", "Development Phase", 0.85),
            ("sample_results_final_submission.zip", "Testing Phase", 0.2830188679),
        ],
    ),
    (
        "codabench/wheat_seeds",
        ("ingestion_during_scoring_bundle", "ingestion_during_scoring_bundle.zip"),
        NEW,
        [("ingestion_during_scoring_bundle/solution", "Development Phase", None)],
    ),
    (
        "codalab/Iris",
        ("iris_competition_bundle", "iris_competition_bundle.zip"),
        OLD,
        [
            (f"sample_{kind}_submission.zip", "Development", THIRD)
            for kind in ("code", "result")
        ],
    ),
    (
        "codalab/Compute_pi",
        ("compute_pi_competition_bundle", "compute_pi_competition_bundle.zip"),
        TWO,
        [("compute_pi_sample_submission.zip", "Feed-back", 0.986433)],
    ),
    (
        "codalab/Yellow_world",
        ("yellow_world_competition_bundle", "yellow_world_competition_bundle.zip"),
        TWO,
        [("yellow_world_sample_submission.zip", "First phase", 1)],
    ),
]


def harness(*arguments):
    command = [sys.executable, "-m", "harness", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def tried(bundle, options, submissions, scratch):
    """Yield whether each submission got its score, and a line to print."""
    home = scratch / "competition"
    if (done := harness("init", home, "--codalab", bundle, *options)).returncode:
        yield False, done.stderr
        return
    settings = home / "competition.toml"
    settings.write_text(
        settings.read_text().replace(
            "allow_label_access = false", "allow_label_access = true"
        )
    )
    for name, phase, expected in submissions:
        path = bundle.parent / name
        if path.is_dir():
            archive.pack(archive.files_in(path), path := scratch / "solution.zip")
        started = time.monotonic()
        done = harness("-C", home, "check", path, "--phase", phase, "--json")
        result = (
            json.loads(done.stdout)
            if done.stdout
            else {"score": None, "message": done.stderr}
        )
        score = result["score"]
        right = score is not None and (
            0 <= score <= 1 if expected is None else abs(score - expected) < 1e-9
        )
        yield (
            right,
            f"{name}: {score} in {time.monotonic() - started:.1f} s {result['message']}",
        )


def main(checkout):
    results = []
    for folder, bundles, options, submissions in EXAMPLES:
        for bundle in bundles:
            with tempfile.TemporaryDirectory() as scratch:
                for right, line in tried(
                    checkout / folder / bundle, options, submissions, Path(scratch)
                ):
                    print(
                        "ok   " if right else "WRONG",
                        f"{folder}/{bundle}",
                        line,
                        flush=True,
                    )
                    results.append(right)
    print(f"{sum(results)} of {len(results)} are right.")
    sys.exit(not all(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__))
