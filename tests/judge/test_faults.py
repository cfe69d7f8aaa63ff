"""Our own faults cost no attempt, never become a score, and lose nothing."""

import errno
import json
import os
import resource
import signal
import sqlite3
import time

import pytest

from harness.execution import local, trees
from harness.scorers import metrics
from harness.store import Store, schema
from tests import kills
from tests.support import lines, program

SLOW_ONCE = "import os, time; time.sleep(30 * os.path.exists('slow'))"


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def verdicts(course):
    return [result["verdict"] for result in course.lines("history")]


@pytest.mark.parametrize("zips", [1, 3])
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_batch_is_resumed(course, ending, zips):
    course.configure("max_submissions = 2")
    (slow := course.folder / "data/input/slow").touch()
    process = course.start(
        "submit", *(course.zip(program(SLOW_ONCE), f"t{n}.zip") for n in range(zips))
    )
    until(lambda: "running" in verdicts(course))
    process.send_signal(ending)
    _, said = process.communicate(timeout=10)
    assert "Traceback" not in said and ("resume" in said) == (ending == signal.SIGINT)
    assert verdicts(course) == ["queued"] * zips
    assert "harness resume" in course("history").stderr
    slow.unlink()
    assert [
        (result["score"], result["attempts_left"]) for result in course.lines("resume")
    ] == [(100, 1)] * zips
    assert "Nothing is waiting" in course("resume").stdout
    assert not list((course.state / "owners").iterdir())


def test_kills_at_random_moments(tmp_path):
    assert kills.kill_many(tmp_path, 10)["killed"] == 10


def test_a_batch_has_a_row_for_each_zip_and_runs_only_new_ones(course):
    course.configure("time_limit = 1\nmax_submissions = 5")
    odd = {
        "loops": program("while True: pass"),
        "crashes": program("1/0"),
        "corrupt": b"PK\3\4",
    }
    for name, content in (odd | {f"team{n}": program() for n in range(4)}).items():
        course.zip(content, f"{name}.zip")
    first = course("submit", course.zips, "--json")
    assert first.exit_code == 1
    assert [result["verdict"] for result in lines(first)] == [
        "rejected",
        "runtime_error",
        "time_limit",
    ] + ["scored"] * 4
    course.zip(program(), "zed.zip")
    again = course.lines("submit", course.zips)
    assert [result["id"] for result in again] == list(range(1, 9))
    assert [result["attempts_left"] for result in again] == [5] * 3 + [4] * 5
    assert Store(course.state).value("SELECT count(*) FROM runs") == 7


def test_one_attempt_among_ten_processes(course):
    course.configure("max_submissions = 1")
    paths = [course.zip(program(f"'{n}'"), f"{n}.zip") for n in range(10)]
    processes = [
        course.start("submit", path, "--team", "one", "--json") for path in paths
    ]
    results = [json.loads(process.communicate(timeout=60)[0]) for process in processes]
    assert sorted(result["verdict"] for result in results) == ["rejected"] * 9 + [
        "scored"
    ]


def test_the_same_zip_from_many_processes_runs_once(course):
    path = course.zip(program("import time; time.sleep(0.3)"))
    processes = [course.start("submit", path, "--json") for _ in range(4)]
    results = [json.loads(process.communicate(timeout=60)[0]) for process in processes]
    assert {(result["id"], result["score"]) for result in results} == {(1, 100)}
    assert Store(course.state).value("SELECT count(*) FROM runs") == 1


def fail(error):
    def failing(*_, **__):
        raise error

    return failing


FAULTS = {
    "the disk fills as it is unpacked": (
        trees,
        "place",
        OSError(errno.ENOSPC, "No space left on device"),
    ),
    "the machine runs out of memory": (local._Run, "_unpack", MemoryError()),
    "the scorer crashes": (metrics._Labels, "score", ZeroDivisionError()),
}


@pytest.mark.parametrize("mend", ["submit", "resume"])
@pytest.mark.parametrize(("owner", "name", "error"), FAULTS.values(), ids=FAULTS)
def test_our_fault_is_free_and_can_be_run_again(
    course, monkeypatch, owner, name, error, mend
):
    course.configure("max_submissions = 1")
    path = course.zip(program())
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, fail(error))
        result = course("submit", path, "--json")
    (fault,) = lines(result)
    assert (
        result.exit_code,
        fault["verdict"],
        fault["score"],
        fault["attempts_left"],
    ) == (
        3,
        "harness_error",
        None,
        1,
    )
    assert course.board() == []
    (mended,) = (
        course.lines("submit", path) if mend == "submit" else course.lines("resume")
    )
    assert (mended["id"], mended["score"], mended["received"]) == (
        fault["id"],
        100,
        fault["received"],
    )
    assert mended["attempts_left"] == 0


def test_a_zip_that_the_disk_cannot_hold_is_not_acknowledged(course):
    course.submit(program(), name="first.zip")
    path = course.zip({"run.py": program(), "noise": os.urandom(2 << 20)})
    process = course.start(
        "submit",
        path,
        "--json",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20,) * 2),
    )
    result = json.loads(process.communicate(timeout=30)[0])
    assert (process.returncode, result["verdict"], result["id"]) == (
        3,
        "harness_error",
        None,
    )
    assert verdicts(course) == ["scored"]
    assert not list((course.state / "owners").iterdir())


def test_a_damaged_zip_spoils_no_score_and_is_mended_by_its_bytes(course):
    course.submit(program())
    (stored,) = (course.state / "zips").iterdir()
    stored.write_bytes(course.zip(program(labels=[0] * 10), "other.zip").read_bytes())
    result = course("rerun", "--json")
    assert (result.exit_code, lines(result)[0]["verdict"]) == (3, "harness_error")
    assert "damaged" in lines(result)[0]["message"]
    assert course.board()[0]["score"] == 100
    assert course.submit(program())["repeated"]
    assert course.lines("rerun")[0]["score"] == 100


def test_failed_runs_have_a_cap_of_their_own(course):
    course.configure("max_failures = 2")
    results = [course.submit(program(f"{n}/0")) for n in range(3)]
    assert [result["verdict"] for result in results] == [
        "runtime_error",
        "runtime_error",
        "rejected",
    ]
    assert "max_failures" in results[-1]["message"]


def test_a_later_migration_keeps_the_record_and_an_older_harness_refuses_it(
    course, monkeypatch
):
    course.submit(program())
    before = course.lines("history")
    with monkeypatch.context() as patch:
        patch.setattr(
            "harness.store.MIGRATIONS",
            (*schema.MIGRATIONS, ("ALTER TABLE runs ADD note", "nonsense")),
        )
        with pytest.raises(sqlite3.Error):
            Store(course.state)
        patch.setattr(
            "harness.store.MIGRATIONS",
            (*schema.MIGRATIONS, ("ALTER TABLE runs ADD note",)),
        )
        assert course.lines("history") == before
    result = course("history")
    assert (result.exit_code, "newer harness" in result.stderr) == (2, True)
