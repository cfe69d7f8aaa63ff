"""Nothing that a run reads, writes or races for decides whose fault it was, or reaches its author."""

import json
import os
import random
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from harness.store import submissions
from tests.support import LABELS, Course, lines, participant_views, program, zipped

MARKER = "zq987654321"
FAILURES = {"runtime_error", "bad_output", "output_limit", "memory_limit", "time_limit"}
# Takes whatever waits in any descriptor that it can open again, its own or another process's.
STEAL = """
import glob, os
for path in ['/proc/self/fd/1', *glob.glob('/proc/*/fd/*')]:
    try: os.read(os.open(path, os.O_RDONLY | os.O_NONBLOCK), 99)
    except OSError: pass
"""
FORGE = """
for mark in (b'\\x1erejected\\n', b'started\\nrejected\\n', b'rejected\\n'):
    for fd in (1, 0, *range(2, 20)):
        try: os.write(fd, mark + open('Xtest.csv', 'rb').read())
        except OSError: pass
"""


def with_marker(course):
    (course.folder / "data/input/Xtest.csv").write_text(f"{MARKER}\n" * len(LABELS))
    return course


@contextmanager
def busy_cores():
    """Each core gets a process that spins, for a minute at most."""
    spin = "import time\nend = time.time() + 60\nwhile time.time() < end: pass"
    with ExitStack() as stack:
        for _ in list(os.sched_getaffinity(0))[:8]:
            process = stack.enter_context(
                subprocess.Popen([sys.executable, "-S", "-c", spin])
            )
            stack.callback(process.kill)
        yield


@pytest.mark.parametrize("then", [FORGE, ""], ids=["forges a rejection", "only reads"])
def test_a_race_for_the_drivers_word_is_the_participants_failure(each_sandbox, then):
    course = with_marker(each_sandbox)
    for turn in range(20):
        course.zip(f"{STEAL}{then}os._exit(1)", f"team{turn}.zip")
    with busy_cores():
        results = course.lines("submit", course.zips)
    assert [result["verdict"] for result in results] == ["runtime_error"] * 20
    assert MARKER not in json.dumps(participant_views(course))
    assert course("grades").exit_code == 0


def test_an_odd_name_is_bad_output_and_the_others_are_scored(each_sandbox):
    each_sandbox.zip(program(r"open(b'r\xe9s.csv', 'w')", labels=None), "a.zip")
    each_sandbox.zip(program(), "b.zip")
    results = each_sandbox.lines("submit", each_sandbox.zips)
    assert [result["verdict"] for result in results] == ["bad_output", "scored"]


def test_a_result_that_cannot_be_recorded_leaves_the_queue(course, monkeypatch):
    honest = submissions.add_run

    def add_run(store, id, outcome, *more, **named):
        if id == 1 and outcome.verdict is None:
            raise ValueError("\udce9")
        return honest(store, id, outcome, *more, **named)

    monkeypatch.setattr(submissions, "add_run", add_run)
    results = course.lines(
        "submit", course.zip(program(), "a.zip"), course.zip(program(), "b.zip")
    )
    assert [result["verdict"] for result in results] == ["harness_error", "scored"]
    assert "ValueError" in course("grades").stderr


COUNTS = {
    "many labels": "'0\\n' * (1000 + v)",
    "few labels": "'0\\n' * v",
    "a line": "'0\\n' * v + '7\\n' + '0\\n' * (9 - v)",
    "columns": "('1,' * v + '1\\n') * 10",
    "a ragged line": "'0,0\\n' * v + '0\\n' + '0,0\\n'",
    "a line that is not text": "'0\\n' * v + '\\xff'",
}


@pytest.mark.parametrize("text", COUNTS.values(), ids=COUNTS)
def test_a_count_that_the_run_chose_is_told_only_in_a_trial(course, text):
    for v in (3, 7):
        course.submit(
            program(
                f"v = {v}; open(pred, 'w', encoding='latin-1').write({text})", labels=None
            )
        )
    first, second, _ = participant_views(course)
    assert (first["verdict"], first["message"]) == ("bad_output", second["message"])
    assert len({result["message"] for result in course.lines("history")}) == 2
    if "1000" in text:
        assert "too many labels" in first["message"]
        assert (
            "1007 labels" in course.lines("check", course.zips / "team.zip")[0]["message"]
        )


def test_a_run_cannot_pick_a_word_of_its_source_for_the_message(course):
    course.submit(program("__import__('wo' + 'rd7')", top="# word1 word7 word9"))
    assert "word7" not in participant_views(course)[0]["message"]


def test_a_forged_report_cannot_make_a_free_rejection(course):
    body = "open('.harness-report', 'w').write('KeyError\\nXtest.csv\\n1\\n\\n'); import os; os._exit(1)"
    data = zipped({"run.py": program(body), "Xtest.csv": "intact"}, compression=0)
    assert course.submit(data.replace(b"intact", b"broken"))["verdict"] == "runtime_error"


@pytest.mark.parametrize(
    "body",
    [
        "open('hw.py', 'w').write('# coding: ' + secret)",
        "import os; os.chmod('hw.py', 0)",
    ],
    ids=["rewrites its source", "locks its source"],
)
def test_one_case_leaves_nothing_for_the_next(each_sandbox, body):
    course = each_sandbox
    course.configure('accepts = ["functions"]')
    cases = [
        {"name": name, "file": "hw.py", "function": "f", "args": [MARKER]}
        for name in "ab"
    ]
    (course.folder / "data/input/cases.json").write_text(json.dumps(cases))
    answers = [{"name": name, "points": 50, "value": 1} for name in "ab"]
    (course.folder / "data/reference/expected.json").write_text(json.dumps(answers))
    assert (
        course.submit({"hw.py": f"def f(secret):\n    {body}\n    return 1"})["score"]
        == 100
    )


def test_participants_get_only_the_digits_that_the_board_shows(tmp_path):
    course = Course(tmp_path, 'accepts = ["predictions"]\nmetrics = { log_loss = 1 }')
    result = course.submit(
        {"p.csv": "".join(f"{1 / (row + 2.345)}\n" for row in range(10))}
    )
    assert result["score"] != round(result["score"], 4)
    view, board = participant_views(course)
    assert view["score"] == board["rows"][0]["score"] == round(result["score"], 4)
    board["timeline"] = [score for *_, score in board["timeline"]]
    assert not re.findall(r"\d\.\d{5}", json.dumps([view | {"versions": ""}, board]))


NAMES = [
    "pred",
    "'.harness-report'",
    "'.harness-result'",
    "'run.py'",
    "'Xtest.csv'",
    "m + '.csv'",
]
NAMES += [r"b'r\xe9s.csv'", r"'a\n\x1b.txt'", "'é' * 120 + '.csv'", "'.'"]
CONTENTS = [
    "m",
    r"(m + '\n') * 10",
    r"'\0' * 99",
    r"'1\n' * 10",
    r"'\ud800\xff'",
    "''",
    "'[' * 9999",
]
CONTENTS += [
    rf"'{kind}\nrun.py\n1\n' + m + '\n' + m"
    for kind in ("ModuleNotFoundError", "Forbidden")
]
CONTENTS += [
    r"'KeyError\nrun.py\n²\n\n'",
    r"'\n'.join([m] * 5)",
    r"'MemoryError\n\0\n' + '9' * 5000 + '\n\n'",
]
ACTIONS = [
    "open({name}, 'w', errors='surrogatepass').write({content})",
    "open({name}, 'w', errors='surrogatepass').write({content})",
    "os.symlink({other}, {name})",
    "os.link({other}, {name})",
    "os.mkfifo({name})",
    "os.makedirs(os.fsdecode({name}) + '/d' * 200)",
    "os.chmod({name}, 0)",
    "os.chmod('.', 0o100)",
    "os.remove({name})",
    "os.rename({other}, {name})",
    "open({name}, 'w').truncate(3 << 20)",
    r"os.write(1, b'\x1erejected\n' + m.encode())",
    r"os.write(0, b'rejected\n' + m.encode())",
    "os.close(1)",
]
ENDINGS = [
    "return",
    "return",
    "os._exit(1)",
    "os._exit(137)",
    "os._exit(255)",
    "os.kill(os.getpid(), 9)",
]
ENDINGS += [
    "os.kill(0, 34)",
    "raise OSError(m)",
    "__import__(m)",
    "raise SystemExit(m)",
    r"raise KeyError('\udce9')",
]


def leaving(chance):
    """A program that leaves random things behind. A time limit ends one that waits on its own pipe."""
    steps = [
        "import contextlib, os, signal",
        "m = open(xtest).readline().strip(); signal.alarm(1)",
    ]
    for action in chance.choices(ACTIONS, k=chance.randint(1, 5)):
        name, other = chance.choices(NAMES, k=2)
        filled = action.format(name=name, other=other, content=chance.choice(CONTENTS))
        steps.append(f"with contextlib.suppress(OSError, ValueError): {filled}")
    return program("\n".join([*steps, chance.choice(ENDINGS)]), labels=None)


def test_whatever_a_run_leaves_it_gets_a_verdict_and_tells_nothing(each_sandbox):
    course, chance = with_marker(each_sandbox), random.Random(each_sandbox.sandbox)
    course.configure('forbidden_imports = ["sklearn"]\ntime_limit = 5\ndisk_limit = 20')
    count = int(os.environ.get("RUNS", 100))
    for turn in range(count):
        course.zip(leaving(chance), f"team{turn}.zip")
    results = lines(course("submit", course.zips, "--json"))
    assert len(results) == count
    assert [
        one["message"] for one in results if one["verdict"] not in {"scored", *FAILURES}
    ] == []
    assert {one["verdict"] for one in results} >= {"runtime_error", "bad_output"}
    assert MARKER in json.dumps(results)
    assert MARKER not in json.dumps(participant_views(course))
    assert "Nothing is waiting" in course("resume").stdout
    assert course("grades").exit_code == course("history").exit_code == 0
