"""Order, ties, which entry counts, rescoring, and what stays secret or stays text."""

import io
import json
import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from harness.competition.loading import load
from harness.errors import UsageError
from harness.judge import Judge
from harness.scorers import Scored, metrics
from harness.store import Store
from harness.views import Row, boards, formats, plots
from harness.views.audience import PARTICIPANT
from tests.course.conftest import Class, table
from tests.support import LABELS, Course, participant_views, program

NICKNAMES = [
    "a, b",
    'say "hi"',
    "数据挖掘",
    "<script>alert(1)</script>",
    "[red]x[/red]",
    "=1+1",
    "$\\bad{$",
    "_x|y",
]


def judge_of(course):
    return Judge(load(course.folder), Store(course.state))


def seen_by_participants(course):
    return json.dumps(participant_views(course))


@pytest.mark.parametrize("form", formats.BOARD_FORMATS)
@pytest.mark.parametrize("metrics", ["mae = 1", "mae = -1"])
def test_order_is_by_the_full_value_and_the_direction(course, form, metrics):
    course.configure(metrics=metrics)
    for team, error in (("large", 0.814149), ("small", 0.814141)):
        course.submit(
            {"predictions.csv": "".join(f"{x + error}\n" for x in LABELS)}, "--team", team
        )
    assert (
        re.findall("small|large", course.ok("leaderboard", "--format", form).stdout)[0]
        == "small"
    )
    assert [row[:2] for row in course.ranking()] == [(1, "small"), (2, "large")]


def test_equal_scores_share_a_rank_and_the_earlier_stays_first(course):
    for team, points, day in (("b", 80, 2), ("z", 80, 1), ("c", 70, 3)):
        course.hand_in(points, "--team", team, "--received", f"2026-01-0{day}")
    course.hand_in(80, "--team", "z", notes_txt="again")
    assert course.ranking() == [(1, "z", 80), (1, "b", 80), (3, "c", 70)]
    course.label([1 - LABELS[0], *LABELS[1:]])
    course.ok("rescore")
    assert course.ranking() == [(1, "z", 70), (1, "b", 70), (3, "c", 60)]


@pytest.mark.parametrize(
    ("counts", "decisions", "expected"),
    [
        ("best", [], 90),
        ("latest", [], 80),
        ("best", ["withdraw 2"], 80),
        ("latest", ["withdraw 3"], 90),
        ("best", ["withdraw 2", "reinstate 2"], 90),
        ("chosen", [], 90),
        ("chosen", ["choose 1"], 70),
        ("chosen", ["choose 1", "choose 3"], 80),
        ("chosen", ["choose 1", "withdraw 1"], 90),
    ],
)
def test_the_board_and_the_grade_follow_the_rule_at_once(
    course, counts, decisions, expected
):
    course.configure("max_submissions = 3")
    for points in (70, 90, 80):
        course.hand_in(points)
    course.configure(f'max_submissions = 3\ncounts = "{counts}"')
    for decision in decisions:
        course.ok("decide", *decision.split())
    assert course.ranking() == [(1, "team", expected)]
    assert course.totals() == {"team": expected}
    assert course.hand_in(100)["verdict"] == "rejected"


def test_decisions_are_recorded_with_who_when_and_why(course, monkeypatch):
    monkeypatch.setenv("LOGNAME", "prof")
    course.configure("deadline = 2099-01-01")
    course.hand_in(70)
    assert "counts" in course.refuses("decide", "choose", 1)
    assert "Did you mean team?" in course.refuses("decide", "nickname", "taem", "Owls")
    for decision in (
        "extension team 2099-01-03",
        "attempts team 2",
        "withdraw 1",
        "nickname team Owls",
    ):
        course.ok("decide", *decision.split(), "--reason", "ill")
    rows = course.lines("decide", "list")
    assert [(row["decision"], row["value"]) for row in rows] == [
        ("extension", "2099-01-03 23:59:59 EST"),
        ("attempts", 2),
        ("withdrawal", 1),
        ("nickname", None),
    ]
    assert all(
        row["by"] == "prof" and "ill" in row["reason"] and row["when"] for row in rows
    )
    assert "withdrawal" in course.ok("decide").stdout


def test_a_mended_label_makes_scores_stale_and_rescore_is_all_or_nothing(
    course, monkeypatch
):
    for team, points in (("a", 100), ("b", 90), ("c", 50)):
        course.hand_in(points, "--team", team)
    course.label([*LABELS[:-1], 1 - LABELS[-1]])
    assert [row["stale"] for row in course.board()] == [True] * 3
    assert "harness rescore" in course.refuses("grades")

    honest, calls = metrics._Labels.score, iter([True, True, False])
    with monkeypatch.context() as patch:
        fault = Scored("harness_error", "broken")
        patch.setattr(
            metrics._Labels,
            "score",
            lambda *given: honest(*given) if next(calls) else fault,
        )
        assert course("rescore").exit_code == 3
    assert [(row["score"], row["stale"]) for row in course.board()] == [
        (100, True),
        (90, True),
        (50, True),
    ]

    moved = {
        row["team"]: (row["old_rank"], row["rank"], row["score"])
        for row in course.lines("rescore")
    }
    assert moved == {"a": (1, 2, 90), "b": (2, 1, 100), "c": (3, 3, 60)}
    assert not any(row["stale"] for row in course.board())


@pytest.fixture
def split(tmp_path):
    """Student 00123 is publicly ahead with entry 1, but privately behind, and better off with entry 2."""
    labels = [0, 1] * 37
    course = Class(
        tmp_path, "private_fraction = 0.5\ndeadline = 2099-01-01", labels=labels
    )
    course.enrol("id,name\n00123,Ada Lovelace\n00456,Alan Turing\n")
    judge = judge_of(course)
    public, private = judge.key(judge.competition.phases[0])[1].labels.parts
    assert sum(labels[row] for row in private) in (18, 19)
    for student, misses in (("00123", (0, 20)), ("00123", (5, 1)), ("00456", (3, 2))):
        wrong = {*public[: misses[0]], *private[: misses[1]]}
        text = "".join(f"{label ^ (row in wrong)}\n" for row, label in enumerate(labels))
        course.submit({"predictions.csv": text}, "--student", student)
    return course


def test_private_scores_and_ids_reach_no_public_view_until_the_release(split):
    published = [
        split.ok("leaderboard", "--format", form).stdout for form in formats.PUBLISHED
    ]
    for text in (seen_by_participants(split), *published):
        assert not re.search(
            r"45\.94|97\.29|94\.59|0\.459|\b00123\b|\b00456\b|Lovelace", text
        )
    assert [(row["team"], row["submission"]) for row in split.board()] == [
        ("00123", 1),
        ("00456", 3),
    ]
    assert [row["submission"] for row in split.board("--private")] == [3, 1]
    assert split.totals() == {"00123": 45.9459, "00456": 94.5946}
    judge = judge_of(split)
    with pytest.raises(UsageError, match="not been released"):
        boards.board(judge, judge.competition.phases[0], PARTICIPANT, private=True)

    assert "still takes work" in split.refuses("decide", "release")
    split.ok("decide", "release", "--early")
    assert "45.94" in seen_by_participants(split)
    split.configure('private_fraction = 0.5\ncounts = "chosen"')
    assert "released" in split.refuses("decide", "choose", 2)


def test_rescore_shows_who_moved_on_the_private_rows(split):
    judge = judge_of(split)
    labels = [0, 1] * 37
    row = judge.key(judge.competition.phases[0])[1].labels.parts[1][-1]
    labels[row] ^= 1
    split.label(labels)
    assert [moved["board"] for moved in split.lines("rescore")] == [
        "on time, private"
    ] * 2


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("print(secret)", "bad_output"),
        ("raise ValueError(secret)", "runtime_error"),
        ("raise type(secret, (Exception,), {})()", "runtime_error"),
        ("__import__(secret)", "runtime_error"),
        ("open(secret + '.csv', 'w').write('1')", "bad_output"),
        ("open(pred, 'w').write((secret + '\\n') * 10)", "bad_output"),
    ],
)
def test_a_marker_in_the_hidden_input_reaches_no_participant(tmp_path, body, verdict):
    course = Course(tmp_path)
    (course.folder / "data/input/Xtest.csv").write_text("MARKER\n" * 10)
    result = course.submit(
        program(f"secret = open(xtest).readline().strip()\n{body}", labels=None)
    )
    assert result["verdict"] == verdict
    assert "MARKER" in course("show", 1).stdout
    assert "MARKER" not in seen_by_participants(course)


def test_names_stay_text_in_every_format(course):
    quoted = [name.replace('"', '""') for name in NICKNAMES]
    course.enrol(
        "id,nickname\n"
        + "".join(f'0012{at},"{name}"\n' for at, name in enumerate(quoted))
    )
    for at in range(len(NICKNAMES)):
        course.hand_in(100 - 10 * at, "--student", f"0012{at}")
    shown = {
        form: course.ok("leaderboard", "--format", form).stdout
        for form in formats.BOARD_FORMATS
    }
    assert all(name in shown["table"] for name in NICKNAMES)
    assert [row["nickname"] for row in json.loads(shown["json"])] == NICKNAMES
    assert [row["nickname"] for row in table(shown["csv"])] == [
        n.replace("=", "'=") for n in NICKNAMES
    ]
    assert table(shown["csv"])[3]["team"] == "00123"
    assert "00123" in course.grades()
    assert "<script>" not in shown["html"] + shown["markdown"]
    assert r"\[red\]" in shown["markdown"]
    assert r"\_x\|y" in shown["markdown"]

    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # as for a letter that the font lacks
        course.ok("leaderboard", "--plot", plot := course.zips / "board.svg")
    drawn = plot.read_text()  # each label stands in a comment beside its outline
    assert "<script>" not in drawn
    assert "00123" not in re.findall("<!-- (.*) -->", drawn)
    assert "<!-- _x|y -->" in drawn
    assert "<!-- $\\bad{$ -->" in drawn


def test_plots_of_no_team_and_of_many_are_drawn_in_threads(course):
    same = {"phase": "p", "metrics": {}, "received": "", "stale": False}
    rows = [
        Row(team=f"t{at}", rank=at + 1, score=300.0 - at, submission=at, **same)
        for at in range(300)
    ]
    course.hand_in(90)
    judge = judge_of(course)
    chart = boards.chart(judge, judge.competition.phases[0], PARTICIPANT)
    chart.timeline = [(row.team, 1.8e9, row.score) for row in rows]
    files = [io.BytesIO(), io.BytesIO()]
    with ThreadPoolExecutor(2) as pool:
        list(
            pool.map(
                plots.draw_standings,
                [[replace(chart, rows=rows)], [replace(chart, rows=[])]],
                files,
            )
        )
    assert all(file.getvalue().startswith(b"\x89PNG") for file in files)
    assert ".png, .pdf or .svg" in course.refuses(
        "leaderboard", "--plot", course.zips / "board.doc"
    )
