"""Honest programs are scored, and mistaken ones are told why not, on both sandboxes."""

import pytest

from tests.support import LABELS, program

ANSWER = "".join(f"{label}\n" for label in LABELS)
SCORED = {
    "other parameters": f"def run(a, b, c, d, passes=3):\n    open(d, 'w').write({ANSWER!r})\n    return [7]",
    "opens its inputs to write": program(
        "open(xtrain, 'r+').write('spoilt'); open(xtest, 'w').close()"
    ),
    "bare names": {
        "run.py": program(
            "assert rows == open(xtrain).read() != 'old'",
            top="rows = open('Xtrain.csv').read()",
        ),
        "Xtrain.csv": "old",
    },
    "siblings and libraries": {
        "run.py": program(
            "plt.plot(pandas.Series([1])); plt.savefig('p.png')",
            top="import pandas, mine\nplt = mine.plt",
        ),
        "mine.py": "import matplotlib.pyplot as plt",
    },
    "chatter, and a main block": program("for _ in range(3000): print('x' * 1000)")
    + "if __name__ == '__main__':\n    import sklearn, broken\n    open('/Users/me/X.csv')",
    "matrices": program(
        "a = numpy.ones((400, 400)); assert (a @ a)[0, 0] == 400", top="import numpy"
    ),
    "a pool": program(
        "with multiprocessing.Pool(2) as pool: assert pool.map(square, [2, 3]) == [4, 9]",
        top="import multiprocessing\ndef square(x): return x * x",
    ),
    "a process pool executor": program(
        "with ProcessPoolExecutor(2) as pool: assert list(pool.map(abs, [-2])) == [2]",
        top="from concurrent.futures import ProcessPoolExecutor",
    ),
    "an unused Python 2 file": {"run.py": program(), "old.py": "print 'x'"},
    "a forbidden package that is only tried": program(
        top="try: import sklearn\nexcept ImportError: pass"
    ),
    "leaves its file open": f"def run(*paths):\n  run.f = open(paths[3], 'w')\n  run.f.write({ANSWER!r})",
    "leaves it open in a class, from import on": "class Out: file = open('predictions.csv', 'w')\n"
    f"def run(*paths): Out.file.write({ANSWER!r})",
    "writes from a thread that outlasts run": "import threading, pathlib\n"
    f"def run(*paths): threading.Timer(0.05, pathlib.Path(paths[3]).write_text, [{ANSWER!r}]).start()",
    "exits when done": program() + "    raise SystemExit(0)",
    "changes folder": program("import os; os.mkdir('d'); os.chdir('d')"),
    "Latin-1 by declaration": {
        "run.py": b"# coding: latin-1\n# caf\xe9\n" + program().encode()
    },
    "prints anything": program(r"import os; os.write(1, b'\xff\x1b[2J<b>')"),
}
SIGNATURE = "run(Xtrain_file, Ytrain_file, test_data_file, pred_file)"
FAILED = {
    "Python 2": (
        "x = 1\nprint x\n",
        "rejected",
        "run.py line 2",
        "this looks like Python 2",
    ),
    "Python 2 in an imported file": (
        {
            "run.py": program(top="from lib import m"),
            "lib/m.py": "try: pass\nexcept OSError, e: pass",
        },
        "rejected",
        "lib/m.py line 2",
        "this looks like Python 2",
    ),
    "Python 2's operator": ("x = 1 <> 2", "rejected", "this looks like Python 2"),
    "Python 2's except": (
        "try: pass\nexcept (OSError, KeyError), e: pass",
        "rejected",
        "like Python 2",
    ),
    "a syntax error met later": (
        {"run.py": program("import m"), "m.py": "\n\n("},
        "runtime_error",
        "m.py line 3",
    ),
    "UTF-16": ({"run.py": program().encode("utf-16")}, "rejected", "UTF-8"),
    "no run": ("def main(): pass", "runtime_error", SIGNATURE),
    "five parameters": ("def run(a, b, c, d, e): pass", "runtime_error", SIGNATURE),
    "forbidden": (
        program(top="import os\nfrom sklearn.svm import SVC"),
        "rejected",
        "line 2",
        "forbidden_imports",
    ),
    "forbidden, by a call": (
        program("__import__('skl' + 'earn')"),
        "runtime_error",
        "sklearn",
        "forbidden_imports",
    ),
    "missing package": (program("import seabornn"), "runtime_error", "seabornn", "numpy"),
    "input()": (
        program("input()"),
        "runtime_error",
        "EOFError at run.py line 4",
        "keyboard",
    ),
    "a TypeError of its own": (
        program("len(3)"),
        "runtime_error",
        "TypeError at run.py line 4: object of type",
    ),
    "exits with an error": (
        program("raise SystemExit(3)"),
        "runtime_error",
        "SystemExit",
    ),
    "raises after writing, with no stderr": (
        program() + "    import sys; sys.stderr.close(); raise KeyError",
        "runtime_error",
        "KeyError",
    ),
    "crashes": (
        program("import ctypes; ctypes.string_at(0)"),
        "runtime_error",
        "Segmentation fault",
    ),
    "writes nothing": (
        {"run.py": program(labels=None), "predictions.csv": ANSWER},
        "bad_output",
        "predictions.csv",
    ),
    "writes elsewhere": (
        program("pred = 'out.csv'"),
        "bad_output",
        "predictions.csv",
        "out.csv",
    ),
    "one label short": (program(labels=LABELS[1:]), "bad_output", "9", "10"),
    "a link": (
        program("import os; os.symlink('{reference}', pred)", labels=None),
        "bad_output",
        "plain file",
    ),
    "a pipe": (
        program("import os; os.mkfifo(pred)", labels=None),
        "bad_output",
        "plain file",
    ),
    "a folder": (
        program("import os; os.mkdir(pred)", labels=None),
        "bad_output",
        "plain file",
    ),
    "a gigabyte": (
        program("open(pred, 'w').truncate(10**9)", labels=None),
        "output_limit",
        "larger than",
    ),
    "a forged result": (
        {
            "run.py": program("print('{\"score\": 100}')", labels=None),
            "scores.txt": "score: 100",
        },
        "bad_output",
    ),
    "a forged rejection": (
        program(r"print('\x1erejected'); import os; os._exit(1)"),
        "runtime_error",
    ),
}
LIMITS = {
    "time_limit = 0.5": ("print('so far'); import time; time.sleep(20)", "time_limit"),
    "memory_limit = 100": (
        "print('so far'); x = b'x' * 300_000_000; import time; time.sleep(5)",
        "memory_limit",
    ),
    "disk_limit = 5": (
        "print('so far')\nfor n in range(20): open(str(n), 'w').write('x' * 10**6)",
        "output_limit",
    ),
    "process_limit = 8": (
        "print('so far'); import os, time\nfor _ in range(30):\n    if not os.fork(): "
        "time.sleep(3); os._exit(0)\n"
        "time.sleep(3)",
        "runtime_error",
    ),
}


@pytest.mark.parametrize("content", SCORED.values(), ids=SCORED)
def test_scored(each_sandbox, content):
    each_sandbox.configure('forbidden_imports = ["sklearn"]')
    inputs = {
        path: path.read_bytes() for path in (each_sandbox.folder / "data/input").iterdir()
    }
    result = each_sandbox.submit(content)
    assert (result["verdict"], result["score"]) == ("scored", 100), result["message"]
    assert result["sandbox"] == each_sandbox.sandbox
    assert inputs == {path: path.read_bytes() for path in inputs}


@pytest.mark.parametrize("case", FAILED.values(), ids=FAILED)
def test_failed(each_sandbox, case):
    content, verdict, *words = case
    if isinstance(content, str):
        content = content.replace("{reference}", str(each_sandbox.reference))
    each_sandbox.configure('forbidden_imports = ["sklearn"]\nmax_submissions = 1')
    result = each_sandbox.submit(content)
    assert (result["verdict"], result["score"], result["attempts_left"]) == (
        verdict,
        None,
        1,
    ), result["message"]
    assert all(word in result["message"] for word in words), result["message"]


@pytest.mark.parametrize("setting", LIMITS)
def test_each_limit_is_named_and_the_log_is_kept(each_sandbox, setting):
    body, verdict = LIMITS[setting]
    each_sandbox.configure(setting)
    result = each_sandbox.submit(program(body))
    assert result["verdict"] == verdict
    assert setting.split()[0] in result["message"]
    assert each_sandbox.lines("show", result["id"])[0]["log"].startswith("so far")


def test_what_only_bubblewrap_allows_says_so(each_sandbox):
    result = each_sandbox.submit(
        program("import multiprocessing; multiprocessing.Manager().list()")
    )
    refused = each_sandbox.sandbox == "landlock"
    assert (result["verdict"] != "scored", "install bubblewrap" in result["message"]) == (
        refused,
        refused,
    )


def test_a_long_log_keeps_its_start_and_its_end(course):
    course.configure("log_limit = 8")
    result = course.submit(
        program("print('first'); print('x' * 20_000_000); raise KeyError('last')")
    )
    log = course.lines("show", result["id"])[0]["log"]
    assert (
        log.startswith("first") and log.endswith("KeyError: 'last'\n") and len(log) < 9000
    )
    assert "log_limit" in log


def test_a_log_is_shown_as_harmless_text(course):
    result = course.submit(
        program(
            r"import os; os.write(1, b'\xff\x1b]0;t\x07\xc2\x9b'); raise OSError('\x1b[2J\x9b')"
        )
    )
    for arguments in ([], ["--json"]):
        shown = course("show", result["id"], *arguments).stdout
        assert "]0;t" in shown
        assert not {"\x1b", "\x07", "\x9b"} & set(shown)
