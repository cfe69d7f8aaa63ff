"""Uploaded predictions cannot run again, so a rerun must not score them against other rows."""

from tests.course.conftest import Class
from tests.support import LABELS


def reverse(path):
    path.write_text("".join(reversed(path.read_text().splitlines(keepends=True))))


def test_a_rerun_leaves_predictions_for_rows_that_have_moved(tmp_path):
    course = Class(tmp_path)
    course.hand_in(100)
    files = [course.folder / "data/input/Xtest.csv", course.reference]
    for path in files:
        reverse(path)
    assert "harness rerun 1" in course("rerun").stderr
    assert "harness rerun" in course.refuses("grades")
    assert "harness rerun" in course.refuses("leaderboard", "--intervals")
    for path in files:
        reverse(path)
    assert course.totals() == {"team": 100}


def test_they_are_scored_again_when_named_or_when_only_the_inputs_changed(tmp_path):
    course = Class(tmp_path)
    course.hand_in(100)
    (course.folder / "data/input/README").write_text("one")
    course.ok("rerun")
    assert course.totals() == {"team": 100}
    (course.folder / "data/input/README").write_text("two")
    course.label([1 - LABELS[0], *LABELS[1:]])
    course.ok("rerun", 1)
    assert course.totals() == {"team": 90}


def test_a_retired_phase_is_shown_by_its_last_name(tmp_path):
    course = Class(tmp_path)
    course.hand_in(100)
    settings = course.folder / "competition.toml"
    text = settings.read_text()
    settings.write_text(
        text.replace('name = "main"', 'name = "first"\naliases = ["main"]')
    )
    course.ok("decide", "withdraw", 1)
    settings.write_text('retired = ["first"]\n' + text.replace('"main"', '"second"'))
    assert [
        row["phase"] for row in course.lines("history") + course.lines("decide", "list")
    ] == ["first"] * 2
