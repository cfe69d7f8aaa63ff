"""A course of 300 students, against a gradebook worked out here from the zips' contents alone."""

import datetime as dt
import random
from collections import defaultdict
from fractions import Fraction

import pytest

from tests.course.conftest import Class

PHASES, ROWS = ("main", "second"), 40
# The clocks change in between.
DUE, EXTENDED = (dt.datetime(2026, 10, 31, 20), dt.datetime(2026, 11, 3, 20))
RULES = f"deadline = {DUE.isoformat()}\nlate_days = 4\nlate_penalty = 0.1\nweight = 40\nmax_submissions = 2\n"


def points(truth, guess):
    right = sum(a == b for a, b in zip(truth, guess, strict=True))
    hits = sum(a & b for a, b in zip(truth, guess, strict=True))
    return Fraction(50 * right, ROWS) + Fraction(100 * hits, sum(truth) + sum(guess))


def test_a_course_of_300_ends_in_the_right_gradebook(tmp_path):
    draw = random.Random(4)
    truth = [draw.randrange(2) for _ in range(ROWS)]
    course, metrics = Class(tmp_path, labels=truth), "accuracy = 50, f1 = 50"
    second = f'[[phase]]\nname = "second"\naccepts = ["predictions"]\nmetrics = {{ {metrics} }}\n{RULES}'
    course.configure(
        RULES + second, 'timezone = "America/New_York"\n[marks]\nreport = 20', metrics
    )
    teams = {f"{n:05}": f"pair {n // 2}" if n < 200 else "" for n in range(300)}
    course.enrol("id,team\n" + "".join(f"{id},{team}\n" for id, team in teams.items()))
    teams = {id: team or id for id, team in teams.items()}

    handed_in, manifest = defaultdict(list), ["file,student,phase,received"]
    plan = [
        (id, phase)
        for id in teams
        for phase in PHASES
        for _ in range(draw.choice([0, 0, 1, 1, 2]))
    ]
    for at, (id, phase) in enumerate(plan):
        guess = [label ^ (draw.random() < 0.2) for label in truth]
        when = DUE + dt.timedelta(hours=draw.randrange(-150, 110), minutes=30, seconds=at)
        is_broken = draw.random() < 0.05
        course.zip(
            {"predictions.csv": "\n".join(map(str, guess[is_broken:])), "id": str(at)},
            f"{at:04}.zip",
        )
        manifest.append(f"{at:04}.zip,{id},{phase},{when}")
        handed_in[teams[id], phase].append((when, guess, is_broken))
    extended = next(
        team
        for (team, _), own in handed_in.items()
        if all(DUE < w < EXTENDED for w, *_ in own)
    )
    course.ok("decide", "extension", extended, EXTENDED)

    def expected(team, phase):
        """Each piece of work's days late and grade. The quota goes by the order of arrival."""
        due, accepted = EXTENDED if team == extended else DUE, []
        for when, guess, is_broken in sorted(handed_in[team, phase]):
            days = max(0, -((due - when) // dt.timedelta(days=1)))
            if days <= 4 and not is_broken and len(accepted) < 2:
                accepted.append(points(truth, guess) * (10 - days) / 10)
        return max(accepted, default=0)

    course("submit", course.zips, "--manifest", course.sheet("\n".join(manifest)))
    truth[7] ^= 1
    course.label(truth)
    assert "stale" in course.refuses("grades")
    course.ok("rescore")

    marks = {id: draw.randrange(41) / 2 for id in teams}
    sheet = course.sheet(
        "id,report\n" + "".join(f"{id},{mark}\n" for id, mark in marks.items())
    )
    totals = {
        id: marks[id] + sum(0.4 * expected(team, phase) for phase in PHASES)
        for id, team in teams.items()
    }
    assert course.totals("--marks", sheet) == pytest.approx(totals, abs=1e-4)
    assert {row["main_days_late"] for row in course.grades().values()} == {
        "",
        "0",
        "1",
        "2",
        "3",
        "4",
    }
