"""How well and how fast `harness similarity` finds copies. Every figure comes from the whole command.

    python -m tests.benchmarks.similarity accuracy IR-PLAG-FOLDER
    python -m tests.benchmarks.similarity speed [--owners 300] [--alone]

IR-Plag is by Karnalim et al. (github.com/oscarkarnalim/sourcecodeplagiarismdataset); give the folder that
its zip was unpacked into. `speed` needs copydetect, unless --alone is given.
"""

import argparse
import ast
import json
import os
import random
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
import warnings
from pathlib import Path

from sklearn.metrics import roc_auc_score

COMMAND = [sys.executable, "-m", "harness", "similarity"]
TUNED_ON = ("case-01", "case-02", "case-03")


def against_original(task):
    """The level of disguise (0 for independent work) and the score of each other file of a task."""
    (original,) = task.glob("original/*.java")
    files = [original, *task.glob("*plagiarized/**/*.java")]
    random.Random(0).shuffle(files)  # so that an owner's name and place tell nothing
    with tempfile.TemporaryDirectory() as folder:
        for owner, file in enumerate(files):
            Path(folder, str(owner)).mkdir()
            shutil.copy(file, Path(folder, str(owner)))
        done = subprocess.run(
            [*COMMAND, "--dir", folder, "--json"], capture_output=True, check=True
        )
    for pair in map(json.loads, done.stdout.splitlines()):
        both = {files[int(pair["a"])], files[int(pair["b"])]}
        if original in both:
            kind, level, *_ = (both - {original}).pop().relative_to(task).parts
            yield int(level[1]) if kind == "plagiarized" else 0, pair["score"]


def auc(rows):
    return roc_auc_score([level > 0 for level, _ in rows], [score for _, score in rows])


def accuracy(folder):
    tasks = {
        path.parent.name: list(against_original(path.parent))
        for path in sorted(folder.rglob("original"))
    }
    if not tasks:
        sys.exit(f"{folder} holds no task. Unpack IR-Plag-Dataset.zip into it.")
    for name, rows in tasks.items():
        print(f"{name}  {len(rows) + 1} files  AUC {auc(rows):.3f}")
    held_out = [name for name in tasks if name not in TUNED_ON]
    for title, names in {
        "tuned on": TUNED_ON,
        "held out": held_out,
        "all": tasks,
    }.items():
        if chosen := [tasks[name] for name in names if name in tasks]:
            pooled = [row for rows in chosen for row in rows]
            levels = (
                f"L{n} {auc([row for row in pooled if row[0] in (0, n)]):.2f}"
                for n in range(1, 7)
            )
            mean = sum(map(auc, chosen)) / len(chosen)
            print(
                f"{title:<8}  pooled {auc(pooled):.3f}  mean {mean:.3f}  by level: {' '.join(levels)}"
            )


def write_class(folder, owners):
    """Programs of 200 lines, of the standard library's functions. A third of each is common in the class."""
    functions = []
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        with warnings.catch_warnings(action="ignore"):
            nodes = ast.walk(ast.parse(path.read_bytes()))
        functions += [
            ast.unparse(node).splitlines()
            for node in nodes
            if isinstance(node, ast.FunctionDef)
        ]
    functions = [lines for lines in functions if 8 <= len(lines) <= 30]
    draw = random.Random(0)
    common = draw.sample(functions, 12)
    for owner in range(owners):
        lines = [line for function in draw.sample(common, 4) for line in function]
        while len(lines) < 200:
            lines += draw.choice(functions)
        (folder / f"s{owner}").mkdir(parents=True)
        (folder / f"s{owner}/run.py").write_text("\n".join(lines) + "\n", "utf-8")


def timed(name, command, folder):
    start = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed: {command}")
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(
        f"{name:<10}  {wall:6.2f} s  {cpu:6.2f} s of CPU  {usage.ru_maxrss / 1024:5.0f} MB",
        flush=True,
    )
    return wall, cpu


def speed(owners, alone):
    with tempfile.TemporaryDirectory() as folder:
        write_class(Path(folder, "class"), owners)
        ours = timed(
            "harness",
            [*COMMAND, "--dir", "class", "--json", "--out", "ours.html"],
            folder,
        )
        if not alone:
            command = [
                sys.executable,
                "-m",
                "copydetect",
                "-t",
                "class",
                "-e",
                "py",
                "-a",
                "-O",
                "theirs.html",
            ]
            theirs = timed("copydetect", command, folder)
            print(
                f"ratio {ours[0] / theirs[0]:.3f} by the clock, {ours[1] / theirs[1]:.3f} by CPU; at most 0.2"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("accuracy").add_argument("folder", type=Path)
    timing = commands.add_parser("speed")
    timing.add_argument("--owners", type=int, default=300)
    timing.add_argument("--alone", action="store_true")
    arguments = vars(parser.parse_args())
    {"accuracy": accuracy, "speed": speed}[arguments.pop("command")](**arguments)
