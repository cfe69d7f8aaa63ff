"""A cancellation ends only its own runs, and lanes take turns."""

import functools
import gc
import os
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from harness import sandbox
from harness.competition.loading import load
from harness.execution.local import Executor
from harness.judge import work
from harness.judge.scheduler import Scheduler, Task, raise_if_cancelled, run_all
from harness.sandbox import Cancelled
from tests.judge.test_faults import until
from tests.support import opened, program

WAITS = """
import os, time
open('started', 'w').close()
while not os.path.exists('go'):
    time.sleep(0.01)
"""


def test_a_cancellation_kills_one_schedulers_run_and_leaves_the_others(each_sandbox):
    course = each_sandbox
    course.configure("time_limit = 30")
    competition, path = load(course.folder), course.zip(program(WAITS))
    setup, phase = competition.setup(course.sandbox), competition.phases[0]
    ended = queue.Queue()
    first, second = (
        Scheduler(lambda task, result: ended.put((task.lane, result)), 1)
        for _ in range(2)
    )

    def start(scheduler, lane, folder):
        scheduler.add(
            Task(lane, 1, lambda: work.run(Executor(), setup, phase, path, 1000, folder))
        )

    def working_folder(folder):
        until(lambda: any(folder.rglob("started")))
        return next(folder.rglob("started")).parent

    with sandbox.scratch() as doomed, sandbox.scratch() as spared:
        try:
            start(first, "doomed", doomed)
            assert processes_in(working_folder(doomed))
            start(second, "spared", spared)
            # With no core free it cannot start yet, and must be spared all the same.
            patience = time.monotonic() + 2
            until(lambda: any(spared.rglob("started")) or time.monotonic() > patience)
            first.cancel_all()
            lane, result = ended.get(timeout=20)
            assert (lane, type(result)) == ("doomed", Cancelled)
            assert processes_in(working_folder(doomed)) == []
            (working_folder(spared) / "go").touch()
            lane, result = ended.get(timeout=20)
            assert (lane, result.verdict, list(result.outputs)) == (
                "spared",
                None,
                ["predictions.csv"],
            )
        finally:
            first.stop()
            second.stop()


def processes_in(folder):
    """By inode, as a sandbox may show the folder under another path."""
    found = []
    for cwd in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            if os.path.samefile(cwd, folder):
                found.append(cwd.parent.name)
    return found


def test_a_stopped_scheduler_starts_no_more_and_a_new_one_is_not_cancelled():
    ended = queue.Queue()
    scheduler = Scheduler(lambda task, result: ended.put((task.id, type(result))), 1)
    running = Task("a", 1, lambda: until(raise_if_cancelled))
    waiting = Task("b", 2, lambda: None)
    scheduler.add(running)
    scheduler.add(waiting)
    scheduler.stop()
    assert ended.get(timeout=20) == (1, Cancelled)
    assert scheduler.tasks() == ([], [waiting])
    assert list(run_all([raise_if_cancelled], 1)) == [(0, None)]


def test_a_batch_that_fails_cancels_its_own_work_alone():
    begun, cancelled, go = threading.Event(), threading.Event(), threading.Event()

    def endless():
        try:
            until(raise_if_cancelled)
        except Cancelled:
            cancelled.set()

    def patient():
        begun.set()
        go.wait(20)
        raise_if_cancelled()
        return "finished"

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(list, run_all([patient], 1))
        assert begun.wait(20)
        with pytest.raises(ZeroDivisionError):
            list(run_all([endless, lambda: 1 / 0], 2))
        assert cancelled.is_set()
        go.set()
        assert other.result(20) == [(0, "finished")]


def test_lanes_take_turns_when_several_run_at_once():
    names = ["a1", "a2", "a3", "b1", "b2", "c1", "d1"]
    releases, ended = {name: threading.Event() for name in names}, queue.Queue()
    scheduler = Scheduler(lambda task, _: ended.put(task), 2)
    for at, name in enumerate(names):
        scheduler.add(Task(name[0], at, functools.partial(releases[name].wait, 20)))

    def running_after(name):
        releases[name].set()
        assert names[ended.get(timeout=20).id] == name
        return {names[task.id] for task in scheduler.tasks()[0]}

    assert running_after("a1") == {"b1", "c1"}
    assert running_after("c1") == {"b1", "d1"}
    assert running_after("b1") == {"d1", "a2"}
    assert running_after("a2") == {"d1", "b2"}
    assert running_after("d1") == {"b2", "a3"}
    assert running_after("b2") == {"a3"}
    assert running_after("a3") == set()


def test_a_task_leaves_no_connection_open(course):
    with opened(course.folder) as judge:
        before = len(os.listdir("/proc/self/fd"))
        gc.disable()  # the commands collect garbage rarely
        try:
            list(run_all([lambda: judge.store.rows("SELECT 1 FROM queue")] * 100, 2))
            assert len(os.listdir("/proc/self/fd")) < before + 20
        finally:
            gc.enable()
