"""A real scheduler and two worker processes, all on loopback."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest
from distributed import LocalCluster

from harness.execution.cluster import Cluster
from tests.judge.test_faults import until
from tests.support import LABELS, ROOT, Course, program


@pytest.fixture(params=["tcp", "tls"])
def cluster(request, tmp_path, monkeypatch):
    """The scheduler's address, and each worker with its folder. TLS is set up by the manual's commands."""
    if request.param == "tls":
        script = (ROOT / "docs/cluster.md").read_text().split("```sh")[1].split("```")[
            0
        ] + "env"
        made = subprocess.run(
            ["sh", "-ec", script],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=True,
        )
        for line in made.stdout.splitlines():
            if line.startswith("DASK_"):
                monkeypatch.setenv(*line.split("=", 1))
    with ExitStack() as stack:

        def dask(*arguments, **variables):
            command = [
                sys.executable,
                "-m",
                "dask",
                *map(str, arguments),
                "--host",
                "127.0.0.1",
                "--no-dashboard",
            ]
            command += [
                "--dashboard-address",
                "127.0.0.1:0",
                "--scheduler-file",
                str(tmp_path / "scheduler"),
            ]
            process = subprocess.Popen(
                command, stderr=subprocess.DEVNULL, env=os.environ | variables
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        dask("scheduler", "--port", 0, "--protocol", request.param)
        workers = []
        for folder in (tmp_path / "worker1", tmp_path / "worker2"):
            folder.mkdir()
            options = [
                "--protocol",
                request.param,
                "--nthreads",
                1,
                "--no-nanny",
                "--local-directory",
                folder,
            ]
            workers.append((dask("worker", *options, TMPDIR=str(folder)), folder))
        until(
            lambda: (
                (tmp_path / "scheduler").exists()
                and (tmp_path / "scheduler").read_text().endswith("}")
            )
        )
        yield json.loads((tmp_path / "scheduler").read_text())["address"], workers


def test_a_connection_that_dask_gave_up_is_made_anew(tmp_path):
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "local_directory": str(tmp_path),
    }
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=5, processes=False, protocol="tcp", **local
        ) as dask,
        closing(Cluster(dask.scheduler_address)) as workers,
    ):
        workers._client.close()  # as Dask does when the scheduler has been away for ten seconds
        assert workers.capacity([]) == 10


def test_scores_equal_the_local_ones_though_a_worker_is_killed(tmp_path, cluster):
    address, workers = cluster
    remote, local = (
        Course(tmp_path / name, "max_submissions = 2") for name in ("remote", "local")
    )
    for wrong in range(6):
        labels = [label ^ (row < wrong) for row, label in enumerate(LABELS)]
        body = "import os, time; open('started', 'w'); time.sleep(0.6 * os.path.exists('slow'))"
        local.zip(
            program(body + "; 1/0" * (wrong == 5), labels=labels), f"team{wrong}.zip"
        )
    (remote.folder / "data/input/slow").touch()
    process = remote.start("submit", local.zips, "--cluster", address, "--json")

    def running(folder):
        return any("started" in files for _, _, files in os.walk(folder))

    until(lambda: running(workers[0][1]))
    workers[0][0].kill()
    results = list(map(json.loads, process.communicate(timeout=60)[0].splitlines()))
    keys = ("team", "verdict", "score", "attempts_left", "sandbox")
    expected = [
        [result[key] for key in keys] for result in local.lines("submit", local.zips)
    ]
    assert [[result[key] for key in keys] for result in results] == expected
    assert len({score for _, _, score, *_ in expected}) == 6

    inputs = sorted(
        path.read_bytes() for path in (remote.folder / "data/input").iterdir()
    )
    received = sorted(workers[1][1].rglob("harness-inputs/*/*"))
    assert sorted(path.read_bytes() for path in received) == inputs
    stamps = [path.stat().st_ino for path in received]
    again = remote.start("rerun", 1, "--cluster", address, "--json")
    assert json.loads(again.communicate(timeout=60)[0])["score"] == 100
    assert [path.stat().st_ino for path in received] == stamps


def test_a_scheduler_beyond_loopback_needs_tls(course, monkeypatch):
    # So that nothing could connect if the guard failed.
    monkeypatch.setattr("distributed.Client", None)
    result = course(
        "submit", course.zip(program()), "--cluster", "tcp://scheduler.invalid:8786"
    )
    assert (result.exit_code, "TLS" in result.stderr, course.lines("history")) == (
        2,
        True,
        [],
    )
