"""Kill the harness at random moments: python -m tests.kills [COUNT] [SANDBOX]

Each turn submits a batch of two new zips and is killed part-way. A submission is acknowledged once the
record lists it. Afterwards each must be there exactly once, with its own score, and no process may be left.
"""

import os
import random
import select
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from harness.store import Store
from tests.support import LABELS, Course, program

# The run starts a daemon in a session of its own, which ends by itself if we fail to end it.
DAEMON = (
    "import subprocess, time; "
    "subprocess.Popen(['sleep', '{}'], start_new_session=True); time.sleep(0.03)"
)


def survivors(marks):
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if any(mark in (entry / "cmdline").read_bytes() for mark in marks):
                found.append(entry.name)
    return found


def kill_many(folder, count, sandbox="auto", seed=0):
    course = Course(folder, "max_submissions = 10000", sandbox=sandbox)
    chance = random.Random(seed)
    duration, temporary = f"20.{os.getpid()}", Path(folder, "tmp")
    temporary.mkdir()
    marks = [duration.encode(), bytes(temporary)]
    environment = os.environ | {"TMPDIR": str(temporary)}
    expected, acknowledged, seen = {}, {}, Counter()

    def batch():
        paths = []
        for _ in range(2):
            wrong, name = chance.randrange(len(LABELS)), f"{len(expected)}.zip"
            labels = [label ^ (row < wrong) for row, label in enumerate(LABELS)]
            paths.append(
                course.zip(program(DAEMON.format(duration), f"# {name}", labels), name)
            )
            expected[name] = (len(LABELS) - wrong) / len(LABELS)
        return course.start("submit", "--team", "one", *paths, env=environment)

    lifetime = None
    while seen["killed"] < count:
        started, process = time.monotonic(), batch()
        descriptor = os.pidfd_open(process.pid)
        if not select.select(
            [descriptor], [], [], lifetime and chance.uniform(0, lifetime)
        )[0]:
            process.send_signal(signal.SIGKILL)
        os.close(descriptor)
        process.communicate(timeout=60)
        lifetime = lifetime or time.monotonic() - started
        assert process.returncode in (0, -signal.SIGKILL)
        seen["killed"] += process.returncode != 0
        deadline = time.monotonic() + 2
        while left := survivors(marks):
            assert time.monotonic() < deadline, f"processes {left} outlived the harness"
        record = {result["filename"]: result for result in course.lines("history")}
        assert all(record[name]["id"] == id for name, id in acknowledged.items())
        seen.update(
            result["verdict"]
            for name, result in record.items()
            if name not in acknowledged
        )
        assert not any(result["verdict"] == "running" for result in record.values())
        acknowledged = {name: result["id"] for name, result in record.items()}

    course("resume")
    assert {
        result["filename"]: result["metrics"]["accuracy"]
        for result in course.lines("history")
    } == {name: expected[name] for name in acknowledged}
    course("submit", "--team", "one", course.zips)
    record = course.lines("history")
    assert sorted(
        (result["filename"], result["metrics"]["accuracy"]) for result in record
    ) == sorted(expected.items())
    assert record[0]["attempts_left"] == 10000 - len(expected)
    assert Store(course.state).value("SELECT count(*) FROM runs") == len(expected)
    return seen + Counter(zips=len(expected), acknowledged=len(acknowledged))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        figures = kill_many(
            scratch, int(sys.argv[1]) if sys.argv[1:] else 200, *sys.argv[2:3]
        )
    print(f"None lost, none counted twice, no process left: {dict(figures)}")
