"""A class that uploads all at once, for the test and for the benchmark."""

import http.client
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple

from harness.store import Store
from tests.web.served import Client, until, wrong_in


class Rush(NamedTuple):
    acknowledged: list[float]  # seconds from each team's first try to its receipt
    board: list[float]  # seconds for each look at the board, until the queue was empty
    retries: int
    drained: float  # seconds from the start


def rush(served, teams, seconds, run_seconds, kill=False):
    """Each team uploads within `seconds`, and polls until its run, which keeps a core busy, has ended.

    Asserts that each was scored exactly once.
    """
    clients = [served.team(f"rush{at}") for at in range(teams)]
    labels = [int(label) for label in served.course.reference.read_text().split()]
    draw, retries, board, done = random.Random(0), [], [], threading.Event()
    starts = [draw.uniform(0, seconds) for _ in clients]

    def answer(status, send, *arguments):
        for _ in range(240):
            try:
                reply = send(*arguments)
            except (OSError, http.client.HTTPException):
                assert kill
                retries.append(arguments)
                time.sleep(0.25)
            else:
                assert reply.status == status, reply.text
                return reply.json
        raise AssertionError("No answer.")

    def hand_in(at):
        busy = (
            f"import time  # team {at}\nwhile time.process_time() < {run_seconds}: pass"
        )
        code = wrong_in(at % 5, busy, labels)
        time.sleep(max(0, began + starts[at] - time.monotonic()))
        first_try = time.monotonic()
        id = answer(202, clients[at].upload, code)["id"]
        took, pause = time.monotonic() - first_try, 0.3
        while answer(200, clients[at].get, "/api/queue"):  # as often as the pages do
            assert time.monotonic() < began + 60 + teams * (1 + run_seconds)
            time.sleep(pause := min(3, pause * 1.3))
        assert (
            answer(200, clients[at].get, f"/api/submissions/{id}")["verdict"] == "scored"
        )
        return id, took

    def watch():
        while not done.wait(0.1):
            asked = time.monotonic()
            try:
                assert (
                    Client(served).get(("/", "/api/leaderboard")[len(board) % 2]).status
                    == 200
                )
                board.append(time.monotonic() - asked)
            except (OSError, http.client.HTTPException):
                assert kill

    with (
        ThreadPoolExecutor(teams + 1) as pool,
        closing(Store(served.course.state)) as store,
    ):
        # Each has one run and one score.
        earlier = store.value("SELECT count(*) FROM submissions")
        began, watcher = time.monotonic() + 0.2, pool.submit(watch)
        try:
            uploads = [pool.submit(hand_in, at) for at in range(teams)]
            if kill:
                until(
                    lambda: (
                        store.value("SELECT count(*) FROM submissions")
                        >= earlier + teams // 3
                    )
                )
                served.stop(kill=True)
                served.start()
            ids, acknowledged = zip(*(one.result() for one in uploads), strict=True)
        finally:
            done.set()
        drained = time.monotonic() - began
        watcher.result()
        runs = store.rows("SELECT submission FROM runs WHERE id > ?", earlier)
        assert sorted(runs) == sorted((id,) for id in ids)
        assert (
            len(set(ids)) == store.value("SELECT count(*) FROM scores") - earlier == teams
        )
        rows = store.rows(
            "SELECT id, team, verdict, cost FROM submissions WHERE id > ?", earlier
        )
        assert sorted(rows) == sorted(
            (id, f"rush{at}", "scored", "attempt") for at, id in enumerate(ids)
        )
    shown = Client(served).get("/api/leaderboard").json
    wrong = {
        row["submission"]: (1 - row["metrics"]["accuracy"]) * len(labels) for row in shown
    }
    assert [round(wrong[id], 5) for id in ids] == [at % 5 for at in range(teams)]
    return Rush(sorted(acknowledged), sorted(board), len(retries), drained)
