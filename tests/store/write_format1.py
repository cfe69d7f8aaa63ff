"""How tests/store/format1 was written: `python write_format1.py FOLDER`, on an install of commit 3006126.

The folder holds a competition, its state with every table in use, and what the commands printed for it.
It stands for what users have stored, so it is never written again by a later version.
"""

import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import closing
from pathlib import Path

SETTINGS = """title = "Format 1"
timezone = "Europe/Paris"

[marks]
report = 20

[[phase]]
name = "main"
weight = 40
deadline = 2026-02-05
late_days = 3
late_penalty = 0.1
max_submissions = 5
counts = "chosen"
private_fraction = 0.5
report = "report.pdf"
forbidden_imports = ["sklearn"]

[[phase]]
name = "uploads"
data = "uploads"
weight = 20
accepts = ["predictions"]
id_column = "id"
metrics = { macro_f1 = 100 }
counts = "latest"
private_fraction = 0.25

[[phase]]
name = "functions"
data = "functions"
weight = 20
accepts = ["functions"]

[[phase]]
name = "scorer"
data = "scored"
weight = 0
accepts = ["results"]
scorer = "scorer"
detailed_results = true
"""
SCORER = """import sys
from pathlib import Path

given, out = map(Path, sys.argv[1:])
gap = abs(float((given / "ref/answer.txt").read_text()) - float((given / "res/answer.txt").read_text()))
print("the gap is", gap)
(out / "scores.txt").write_text(f"score: {100 - gap}\\n")
(out / "detailed_results.html").write_text(f"<p>{gap}</p>")
"""
LABELS = [int(digit) for digit in "1011001000110100101100010011"]
PETS = ["cat", "dog", "emu", "dog"] * 4
SHOWN = [
    "history --json",
    "roster --json",
    "decide list --json",
    "leaderboard --format json",
    "leaderboard --format json --late",
    "leaderboard --format json --private",
    "grades --missing-as-zero",
]


def lines(values):
    return "".join(f"{value}\n" for value in values)


def program(wrong, body="pass"):
    guesses = lines(
        label ^ (row % 3 == 0 and row < 3 * wrong) for row, label in enumerate(LABELS)
    )
    steps = [f"print('wrong:', {wrong})", body, f"open(d, 'w').write({guesses!r})"]
    return "def run(a, b, c, d):\n" + lines(f"    {step}" for step in steps)


def pets(wrong):
    rows = [f"p{row},{'cat' if row < wrong else pet}" for row, pet in enumerate(PETS)]
    return lines(["id,label", *reversed(rows)])


def write_competition(course):
    case = {"name": "double", "file": "hw.py", "function": "double", "args": [21]}
    files = {
        "competition.toml": SETTINGS,
        "data/input/Xtrain.csv": lines(
            f"{label},{row}" for row, label in enumerate(LABELS)
        ),
        "data/input/Ytrain.csv": lines(LABELS),
        "data/input/Xtest.csv": lines(
            f"{label},{row + 100}" for row, label in enumerate(LABELS)
        ),
        "data/reference/Ytest.csv": lines(LABELS),
        "uploads/input/test.csv": lines(["id", *(f"p{row}" for row in range(len(PETS)))]),
        "uploads/reference/Ytest.csv": lines(
            ["id,label", *(f"p{row},{pet}" for row, pet in enumerate(PETS))]
        ),
        "functions/input/cases.json": json.dumps([case]),
        "functions/reference/expected.json": json.dumps(
            [{"name": "double", "points": 10, "value": 42}]
        ),
        "scored/reference/answer.txt": "42\n",
        "scorer/metadata": "command: python $program/score $input $output\n",
        "scorer/score": SCORER,
    }
    for name, text in files.items():
        (course / name).parent.mkdir(parents=True, exist_ok=True)
        (course / name).write_text(text)


def main(folder, scratch):
    course = folder / "course"
    write_competition(course)
    command = [
        sys.executable,
        "-m",
        "harness",
        "-C",
        str(course),
        "--state",
        str(folder / "state"),
    ]

    def harness(*arguments):
        done = subprocess.run(
            [*command, *map(str, arguments)], capture_output=True, text=True
        )
        assert done.returncode < 2, done.stderr
        return done.stdout

    def zipped(files):
        with zipfile.ZipFile(scratch / "work.zip", "w") as file:
            for name, text in files.items():
                file.writestr(name, text)
        return scratch / "work.zip"

    def submit(phase, student, day, files):
        harness(
            "submit",
            zipped(files),
            "--phase",
            phase,
            "--student",
            student,
            "--received",
            day,
        )

    roster = "id,name,team\n001,Ada Lovelace,Engines\n002,Charles Babbage,Engines\n003,Grace Hopper,\n"
    (scratch / "roster.csv").write_text(roster + "004,Alan Turing,Bombe\n")
    harness("roster", scratch / "roster.csv")
    submit(
        "main", "001", "2026-02-01", {"run.py": program(2), "report.pdf": "%PDF draft"}
    )
    submit("main", "002", "2026-02-02", {"run.py": program(5)})
    submit("main", "002", "2026-02-07", {"run.py": program(0)})
    submit("main", "003", "2026-02-03", {"run.py": program(1, "1 / 0")})
    submit("main", "003", "2026-02-03", {"run.py": "import sklearn"})
    submit("main", "003", "2026-02-06", {"run.py": program(4), "Y.csv": lines(LABELS)})
    submit("main", "004", "2026-02-04", {"run.py": program(1)})
    submit("main", "004", "2026-02-05", {"run.py": program(7)})
    submit("main", "004", "2026-02-05", {"report.pdf": "%PDF alone"})
    submit("uploads", "001", "2026-02-01", {"predictions.csv": pets(0)})
    submit("uploads", "001", "2026-02-02", {"predictions.csv": pets(6)})
    submit("uploads", "003", "2026-02-02", {"predictions.csv": "id,label\np0,cat\n"})
    submit("functions", "003", "2026-02-02", {"hw.py": "def double(x): return 2 * x"})
    submit(
        "scorer", "004", "2026-02-02", {"answer.txt": "40", "notes/why.txt": "a guess"}
    )
    harness("rerun", 1)
    for decision in (
        "choose 2",
        "extension 003 2026-02-06 --reason ill",
        "attempts Engines 2 --phase main",
        "withdraw 7",
        "withdraw 8",
        "reinstate 8",
        "nickname 003 Nanosecond",
        "release --phase uploads",
    ):
        harness("decide", *decision.split())
    (scratch / "roster.csv").write_text(roster + "004,Alan Turing,Enigma\n")
    harness("roster", scratch / "roster.csv")
    holders = ["Engines", "--student 003", "--organiser"]
    tokens = {holder: harness("token", *holder.split()).strip() for holder in holders}
    shown = [*SHOWN, *(f"show {id} --private --json" for id in range(1, 15))]
    printed = {call: harness(*call.split()) for call in shown}

    # Submission 15 is left in the queue by a kill.
    slow = zipped({"run.py": program(3, "import time; time.sleep(1)")})
    options = ["--phase", "main", "--student", "004", "--received", "2026-02-05"]
    process = subprocess.Popen([*command, "submit", slow, *options])
    with closing(sqlite3.connect(folder / "state/harness.db")) as database:
        while not database.execute(
            "SELECT 1 FROM submissions WHERE verdict = 'running'"
        ).fetchall():
            time.sleep(0.01)
        process.kill()
        process.wait()
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    # Git keeps no empty folder, nor does a backup hold this one.
    shutil.rmtree(folder / "state/owners")

    shutil.copytree(folder / "state", scratch / "state")
    command[-1] = str(scratch / "state")
    harness("resume")
    resumed = {
        call: harness(*call.split()) for call in SHOWN if not call.startswith("history")
    }
    expected = {"tokens": tokens, "printed": printed, "printed_after_resume": resumed}
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]).resolve(), Path(temporary))
