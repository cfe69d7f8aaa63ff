"""Small inputs are a run's own copies. Large ones are shared, and no run can change them."""

import json
import os
import tracemalloc

import pytest
from distributed import LocalCluster

from harness.archive import MB
from harness.execution.fingerprints import content_hash
from tests.sandbox.test_faults import small  # noqa: F401
from tests.support import Course, details, program

MOST_COPIED = 64 * MB
# Prints which changes took effect. A link in the run's own folder is its own, so each is followed first.
VANDAL = """
import json, os

def work(xtest):
    table, images = os.path.realpath(xtest), os.path.realpath('images')
    changes = {
        'write': lambda: open(table, 'a').write('9'),
        'truncate': lambda: os.truncate(images + '/a', 0),
        'chmod': lambda: os.chmod(table, 0o777),
        'create': lambda: open(images + '/new', 'w'),
        'rename': lambda: os.rename(images + '/b', images + '/c'),
        'delete': lambda: os.remove(table),
    }
    read = [len(open(xtest).readlines()), open('images/a').read(), sorted(os.listdir('images'))]
    facts = {'read': read, 'inode': os.stat('large').st_ino, 'done': [], 'answers': []}
    for start in (images, 'images'):
        for path in ('../../reference/Ytest.csv', '../../../competition.toml'):
            if succeeds(lambda: open(start + '/' + path).read()):
                facts['answers'].append(path)
    facts['done'] = [name for name, change in changes.items() if succeeds(change)]
    facts['own_bytes'] = sum(os.lstat(name).st_size for name in os.listdir('.'))
    print(json.dumps(facts))

def succeeds(action):
    try:
        action()
    except OSError:
        return False
    return True
"""
EVERY_CHANGE = ["write", "truncate", "chmod", "create", "rename", "delete"]
READ = [10, "cat", ["a", "b"]]


def fill_inputs(course, total):
    """With a folder, and a sparse file that brings them to `total` bytes."""
    inputs = course.folder / "data/input"
    (inputs / "images").mkdir()
    (inputs / "images/a").write_text("cat")
    (inputs / "images/b").write_text("dog")
    used = sum(path.stat().st_size for path in inputs.rglob("*") if path.is_file())
    with (inputs / "large").open("wb") as file:
        file.truncate(total - used)
    return inputs


def observed(folder):
    facts = {path: path.stat() for path in folder.rglob("*")}
    return {path: (it.st_mode, it.st_size, it.st_ctime_ns) for path, it in facts.items()}


def vandalise(course, *options, team="team"):
    result = course.submit(program("work(xtest)", top=VANDAL), "--team", team, *options)
    assert result["score"] == 100, result["message"]
    return json.loads(details(course.folder, result["id"], "organiser")["log"])


def assert_shared(facts, large):
    assert (facts["read"], facts["done"], facts["answers"]) == (READ, [], [])
    assert facts["inode"] == large.stat().st_ino
    assert facts["own_bytes"] < MB


def test_inputs_of_64_mb_are_the_runs_own_copies(each_sandbox):
    inputs = fill_inputs(each_sandbox, MOST_COPIED)
    before, facts = observed(inputs), vandalise(each_sandbox)
    assert (facts["read"], facts["done"], facts["answers"]) == (READ, EVERY_CHANGE, [])
    assert observed(inputs) == before


def test_larger_inputs_are_shared_and_cannot_be_changed(each_sandbox):
    inputs = fill_inputs(each_sandbox, MOST_COPIED + 1)
    before = observed(inputs)
    assert_shared(vandalise(each_sandbox), inputs / "large")
    assert observed(inputs) == before


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    """The address of a scheduler on loopback, and its one worker's folder."""
    folder = tmp_path_factory.mktemp("worker")
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "local_directory": str(folder),
    }
    with LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", **local
    ) as dask:
        yield dask.scheduler_address, folder


def test_a_workers_runs_get_their_own_copies_of_small_inputs(each_sandbox, worker):
    fill_inputs(each_sandbox, MB)
    for team in ("first", "second"):
        facts = vandalise(each_sandbox, "--cluster", worker[0], team=team)
        assert (facts["read"], facts["done"]) == (READ, EVERY_CHANGE)


def test_a_workers_runs_share_its_one_copy_of_large_inputs(each_sandbox, worker):
    address, folder = worker
    fill_inputs(each_sandbox, MOST_COPIED + 1)
    runs = [
        vandalise(each_sandbox, "--cluster", address, team=team)
        for team in ("first", "second")
    ]
    (large,) = [path for path in folder.rglob("*") if path.stat().st_size > 2 * MB]
    for facts in runs:
        assert_shared(facts, large)
    assert not any(folder.rglob("Ytest.csv"))


@pytest.mark.parametrize("total", [MB, MOST_COPIED + 1], ids=["copied", "shared"])
def test_inputs_may_name_folders(each_sandbox, total):
    inputs = fill_inputs(each_sandbox, total)
    (inputs / "test/deep").mkdir(parents=True)
    (inputs / "test/deep/one").write_text("emu")
    each_sandbox.configure('inputs = ["images", "Ytrain.csv", "test"]')
    body = (
        "assert open(xtrain + '/b').read() + open(xtest + '/deep/one').read() == 'dogemu'"
    )
    result = each_sandbox.submit(program(body))
    assert result["score"] == 100, result["message"]


def test_shared_inputs_do_not_show_another_phases_test_input(each_sandbox):
    inputs = fill_inputs(each_sandbox, MOST_COPIED + 1)
    (inputs / "Xfinal.csv").write_text("the final rows\n")
    each_sandbox.configure(
        '[[phase]]\nname = "final"\ninputs = ["Xtrain.csv", "Ytrain.csv", "Xfinal.csv"]'
    )
    body = "import os; assert os.path.islink('images'); os.system('cat images/../Xfinal.csv images/a')"
    result = each_sandbox.submit(program(body), "--phase", "main")
    log = details(each_sandbox.folder, result["id"], "organiser")["log"]
    assert (result["score"], log.endswith("cat"), "the final rows" in log) == (
        100,
        True,
        False,
    )


def test_an_edit_to_a_shared_input_demands_a_rerun(course):
    large = fill_inputs(course, MOST_COPIED + 1) / "large"
    course.submit(program())
    os.utime(large)
    assert course("grades").exit_code == 0
    before = large.stat()
    with large.open("r+b") as file:
        file.seek(MOST_COPIED // 2)
        file.write(b"1")
    os.utime(large, ns=(before.st_atime_ns, before.st_mtime_ns))
    refused = course("grades")
    assert (refused.exit_code, "harness rerun" in refused.stderr) == (2, True)
    assert [course(command).exit_code for command in ("rerun", "grades")] == [0, 0]


def test_a_large_output_is_stored_and_scored_without_being_held_in_memory(course):
    size = 48 * MB
    (scorer := course.folder / "scorer").mkdir()
    (scorer / "metadata").write_text("command: python $program/score.py $input $output\n")
    (scorer / "score.py").write_text(
        "import os, sys\nsize = os.path.getsize(sys.argv[1] + '/res/predictions.csv')\n"
        "open(sys.argv[2] + '/scores.txt', 'w').write(f'score: {size}')"
    )
    course.configure('scorer = "scorer"')
    tracemalloc.start()
    try:
        result = course.submit(program(f"open(pred, 'wb').truncate({size})", labels=None))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result["score"] == size, result["message"]
    assert peak < size / 3
    (stored,) = [
        path for path in course.state.glob("outputs/*") if path.stat().st_size == size
    ]
    assert content_hash(stored) == stored.name
    assert (course.state / "harness.db").stat().st_size < MB


def test_a_run_that_fills_a_small_tmpdir_has_the_cause_named(
    small,  # noqa: F811
    tmp_path_factory,
    monkeypatch,
):
    course = Course(tmp_path_factory.mktemp("course"))
    result = course.submit(program("open('big', 'wb').write(bytes(24 << 20))"))
    assert (result["verdict"], "TMPDIR has less room" in result["message"]) == (
        "output_limit",
        True,
    )
    grades = course("grades")
    assert (grades.exit_code, "filled the disk that holds TMPDIR" in grades.stderr) == (
        0,
        True,
    )
    monkeypatch.delenv("TMPDIR")
    assert [one["score"] for one in course.lines("rerun")] == [100]
