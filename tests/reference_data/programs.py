"""Reach the shipped solutions and data directly, without the engine."""

import gzip
import runpy
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOLUTIONS = ROOT / "submissions"
COMPETITIONS = ROOT / "reference_data"


def function(solution, name="run", file="run.py"):
    return runpy.run_path(str(SOLUTIONS / solution / file))[name]


def unpack(competition, folder):
    """Put a competition's inputs in a folder, as a run gets them."""
    for path in (COMPETITIONS / competition / "data/input").iterdir():
        content = (
            gzip.decompress(path.read_bytes())
            if path.suffix == ".gz"
            else path.read_bytes()
        )
        (folder / path.name.removesuffix(".gz")).write_bytes(content)
    return folder


def split_course_data(archive, folder):
    """Train on the course's first 450 rows, and test on its last 50."""
    with zipfile.ZipFile(archive) as course:
        for letter in "XY":
            rows = course.read(f"{letter}train.csv").splitlines(keepends=True)
            (folder / f"{letter}train.csv").write_bytes(b"".join(rows[:450]))
            (folder / f"{letter}test.csv").write_bytes(b"".join(rows[450:]))
    return folder
