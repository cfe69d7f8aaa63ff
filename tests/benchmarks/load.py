"""Each page's time on a large record. Then 300 more teams upload within 10 s, twice: once with a kill.

python -m tests.benchmarks.load [--teams 300] [--each 30] [--seconds 10] [--run-seconds 0.2] [--only PART]
"""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.workloads import recorded
from tests.web.rush import rush
from tests.web.served import Client, Served, until

PAGES = {
    "anyone": [
        "/",
        "/plot.png",
        "/rules",
        "/api/leaderboard",
        "/api/leaderboard?intervals=1",
    ],
    "a team": [
        "/team",
        "/submissions/1",
        "/api/submissions",
        "/api/submissions/1",
        "/api/queue",
    ],
    "organiser": [
        "/organiser",
        "/organiser?before=200",
        "/submissions/1",
        "/api/submissions",
    ],
}


def percentile(ordered, share):
    return ordered[min(len(ordered) - 1, int(share * len(ordered)))]


def spread(ordered):
    median, high, most = (1000 * percentile(ordered, share) for share in (0.5, 0.95, 1))
    return f"median {median:.0f} ms, 95% {high:.0f} ms, most {most:.0f} ms, of {len(ordered)}"


def timed(client, path):
    began = time.perf_counter()
    assert client.get(path).status == 200, path
    return time.perf_counter() - began


def time_pages(served):
    anyone, organiser = (
        Client(served),
        Client(served, served.course("token", "--organiser").stdout.strip()),
    )
    until(lambda: anyone.get("/plot.png").status == 200, 600)
    for (who, paths), client in zip(
        PAGES.items(), (anyone, served.team("team0"), organiser), strict=True
    ):
        for path in paths:
            print(
                f"  {who:<10}{path:<30}{spread(sorted(timed(client, path) for _ in range(20)))}"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--teams", type=int, default=300)
    parser.add_argument(
        "--each", type=int, default=30, help="earlier submissions of each team"
    )
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--run-seconds", type=float, default=0.2)
    parser.add_argument("--only", choices=["pages", "rush", "kill"])
    options, met = parser.parse_args(), True
    with tempfile.TemporaryDirectory() as folder:
        course = recorded(folder, options.teams, options.each)
        record = shutil.copytree(course.state, Path(folder, "record"))
        print(
            f"On a record of {options.teams} teams and {options.teams * options.each:,} submissions"
        )
        if options.each and options.only in (None, "pages"):
            with Served(course) as served:
                time_pages(served)
        course.configure("max_submissions = 1\nmemory_limit = 512")
        for kill in (
            one == "kill" for one in ("rush", "kill") if options.only in (None, one)
        ):
            shutil.rmtree(course.state)
            shutil.copytree(record, course.state)
            with Served(course) as served:
                found = rush(
                    served, options.teams, options.seconds, options.run_seconds, kill
                )
            print("Killed and restarted" if kill else "Undisturbed")
            print(
                f"  receipts  {spread(found.acknowledged)}; {found.retries} requests retried"
            )
            print(
                f"  board     {spread(found.board)}; {sum(one >= 0.1 for one in found.board)} over 100 ms"
            )
            print(f"  each scored exactly once, after {found.drained:.0f} s")
            if not kill:
                met = percentile(found.acknowledged, 0.95) < 1 and found.board[-1] < 0.1
                print(
                    "  95% of receipts within 1 s, every board within 100 ms:",
                    "met" if met else "missed",
                )
    sys.exit(not met)


if __name__ == "__main__":
    main()
