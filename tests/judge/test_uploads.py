"""Uploaded predictions cannot run again, so a rerun must not score them against other rows."""

import pytest

from tests.course.conftest import Class
from tests.support import LABELS, program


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


@pytest.mark.parametrize("order", [1, -1])
def test_nor_when_the_rows_and_the_answers_move_one_after_the_other(tmp_path, order):
    course = Class(tmp_path)
    course.hand_in(100)
    for path in [course.folder / "data/input/Xtest.csv", course.reference][::order]:
        reverse(path)
        course("rescore")
        course("rerun")
    assert "harness rerun" in course.refuses("grades")


def test_other_inputs_do_not_matter_and_a_named_upload_is_scored_again(tmp_path):
    course = Class(tmp_path)
    course.hand_in(100)
    (course.folder / "data/input/README").write_text("one")
    assert course.totals() == {"team": 100}
    test = course.folder / "data/input/Xtest.csv"
    test.write_text("9" + test.read_text())
    course.label([1 - LABELS[0], *LABELS[1:]])
    course.ok("rerun", 1)
    assert course.totals() == {"team": 90}


def test_a_rescore_does_not_fail_an_upload_for_a_row_that_was_dropped(tmp_path):
    course = Class(tmp_path)
    course.configure('id_column = "id"')
    course.reference.write_text("id,y\na,0\nb,1\nc,1\n")
    upload = course.submit({"predictions.csv": "# id,y\nc,1\nb,1\na,0\n"})
    assert upload["score"] == 100
    course.reference.write_text("id,y\na,0\nb,1\n")
    assert "unknown id 'c'" in course.refuses("rescore")
    assert "harness rescore" in course.refuses("grades")
    assert course.lines("rerun", 1)[0]["verdict"] == "bad_output"


def test_a_score_lost_to_a_setting_that_was_undone_blocks_the_grades(course):
    course.submit(program(top="import json"))
    course.configure('forbidden_imports = ["json"]')
    assert course.lines("rerun")[0]["verdict"] == "rejected"
    course.configure()
    refusal = course("grades")
    assert (refusal.exit_code, "harness rerun" in refusal.stderr) == (2, True)
    assert course.lines("rerun")[0]["score"] == 100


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
