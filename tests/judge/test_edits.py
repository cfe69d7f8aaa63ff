"""An edit during a course changes no grade in silence, and a command that moves one says whose."""

import csv
import gzip
import io
import re
import zipfile

import pytest

from harness.judge.intake import Upload, accept
from tests.course.conftest import Class, answers
from tests.support import LABELS, Course, details, opened, program

# Right on every row of a Course's data, in any order.
READS_THE_ROWS = program(
    "open(pred, 'w').writelines(str(int(row[0] == '3')) + '\\n' for row in open(xtest))",
    labels=None,
)
APART = "id,team\nada,Owls\nbob,Larks\ncy,Wrens\n"
MERGED = "id,team\nada,Owls\nbob,Owls\ncy,Wrens\n"


@pytest.fixture
def uploads(tmp_path):
    return Class(tmp_path)


def edit_settings(course, old, new):
    path = course.folder / "competition.toml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def totals(course):
    result = course("grades")
    assert result.exit_code == 0, result.output
    return {
        row["id"] or row["team"]: float(row["total"])
        for row in csv.DictReader(result.stdout.splitlines())
    }


def moved(output):
    """From the table of moves: whose entry moved, with the score before and after."""
    if "These moved:" not in output:
        return {}
    header, *rows = output.partition("These moved:")[2].strip().splitlines()
    spans = {found[0]: found.span() for found in re.finditer(r"\S+", header)}

    def cell(row, column):
        """Text is aligned to the left of its title, and numbers to the right."""
        start, end = spans[column]
        words = [
            word[0]
            for word in re.finditer(r"\S+", row)
            if word.start() < end and word.end() > start
        ]
        return "".join(words)

    def score(row, column):
        return float(cell(row, column)) if cell(row, column) else None

    who = "student" if "student" in spans else "team"
    return {
        cell(row, who): (score(row, "old_score"), score(row, "score"))
        for row in rows
        if row.startswith("main")
    }


def test_a_renamed_data_folder_keeps_its_private_rows(tmp_path):
    labels = LABELS * 20
    course = Course(tmp_path, "private_fraction = 0.5", labels=labels)
    guesses = [
        [label ^ (row % step == 0) for row, label in enumerate(labels)]
        for step in (3, 4, 7)
    ]

    def scores(prefix):
        for number, guess in enumerate(guesses):
            course.submit(program(labels=guess), "--team", f"{prefix}{number}")
        boards = course.board(), course.board("--private")
        return [
            [row["metrics"] for row in board if row["team"].startswith(prefix)]
            for board in boards
        ]

    before, board, grades = scores("early"), course.board("--private"), totals(course)
    (course.folder / "data").rename(course.folder / "moved")
    course.configure('private_fraction = 0.5\ndata = "moved"')
    assert (course.board("--private"), totals(course)) == (board, grades)
    assert scores("late") == before


def test_a_phase_renamed_with_an_alias_keeps_its_board_quotas_and_decisions(uploads):
    uploads.configure("max_submissions = 2\nprivate_fraction = 0.5")
    uploads.hand_in(100)
    uploads.hand_in(60)
    uploads.ok("decide", "withdraw", 1)
    board, grades = uploads.board("--private"), totals(uploads)
    edit_settings(uploads, 'name = "main"', 'name = "first"\naliases = ["main"]')
    assert uploads.board("--private") == [row | {"phase": "first"} for row in board]
    assert totals(uploads) == grades
    assert "All 2 attempts are used" in uploads.hand_in(90)["message"]
    edit_settings(uploads, 'aliases = ["main"]', "")
    assert totals(uploads) == grades


def test_a_phase_renamed_with_an_alias_keeps_its_columns_hidden(course):
    (scorer := course.folder / "scorer").mkdir()
    (scorer / "metadata").write_text("command: python $program/score.py $output\n")
    (scorer / "score.py").write_text(
        "import sys; open(sys.argv[1] + '/scores.txt', 'w').write('score: 7\\nsecret: 4321\\n')"
    )
    columns = 'column = [{ key = "score" }, { key = "secret", hidden = true }]'
    course.configure(f'accepts = ["results"]\nscorer = "scorer"\n{columns}')
    assert course.submit({"answer.txt": "1"})["score"] == 7
    edit_settings(course, 'name = "main"', 'name = "first"\naliases = ["main"]')
    assert course.lines("history")[0]["metrics"] == {"score": 7}
    assert details(course.folder, 1, "participant")["metrics"] == {"score": 7}
    edit_settings(course, "hidden = true", "hidden = false")
    assert details(course.folder, 1, "participant")["metrics"] == {
        "score": 7,
        "secret": 4321,
    }


@pytest.mark.parametrize("command", ["leaderboard", "grades", "history"])
@pytest.mark.parametrize("rest", ["first", "other"], ids=["renamed", "removed"])
def test_a_phase_that_is_gone_with_its_work_is_an_error(uploads, rest, command):
    uploads.configure('[[phase]]\nname = "other"' if rest == "other" else "")
    uploads.hand_in(80, "--phase", "main")
    path = uploads.folder / "competition.toml"
    original = path.read_text()
    edited = f'title = "Test"\n[[phase]]\nname = "{rest}"\n'
    path.write_text(edited)
    error = uploads.refuses(command)
    assert 'aliases = ["main"]' in error and 'retired = ["main"]' in error
    path.write_text(f'retired = ["main"]\n{edited}')
    uploads.ok(command)
    assert uploads.board() == []
    path.write_text(original)
    assert uploads.ranking() == [(1, "team", 80)]


def test_test_rows_in_a_new_order_demand_a_rerun(course):
    assert course.submit(READS_THE_ROWS)["score"] == 100
    for path in (course.folder / "data/input/Xtest.csv", course.reference):
        path.write_text("".join(reversed(path.read_text().splitlines(keepends=True))))
    for command in ("rescore", "grades"):
        result = course(command)
        assert (result.exit_code, result.stdout, "harness rerun" in result.stderr) == (
            2,
            "",
            True,
        )
    assert [(row["score"], row["stale"]) for row in course.board()] == [(100, True)]
    assert course("rerun").exit_code == 0
    assert totals(course) == {"team": 100}


def test_a_zip_that_ran_out_of_time_runs_again_under_a_higher_limit(course):
    course.configure("time_limit = 0.1")
    slow = program("import time; time.sleep(0.4)")
    assert course.submit(slow)["verdict"] == "time_limit"
    assert course.submit(slow)["repeated"]
    course.configure("time_limit = 30")
    assert course.submit(slow)["score"] == 100


def test_a_zip_that_lacked_a_package_runs_again_once_it_is_added(
    course, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    wheel = tmp_path / "lecture_notes-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as file:
        file.writestr("lecture_notes.py", "")
        info = "lecture_notes-1.dist-info"
        file.writestr(
            f"{info}/METADATA", "Metadata-Version: 2.1\nName: lecture_notes\nVersion: 1\n"
        )
        file.writestr(
            f"{info}/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        )
        file.writestr(f"{info}/RECORD", "")
    code = program(top="import lecture_notes")
    assert "lecture_notes" in course.submit(code)["message"]
    course.configure(top=f'[environment]\npackages = ["{wheel}"]')
    assert course.submit(code)["score"] == 100


def test_a_teams_name_in_another_case_is_the_same_team(uploads):
    uploads.configure("max_submissions = 2")
    results = [
        uploads.hand_in(score, "--team", team)
        for score, team in [(60, "Owls"), (70, "owls"), (80, "OWLS")]
    ]
    assert [(one["team"], one["verdict"]) for one in results] == [
        ("Owls", "scored"),
        ("Owls", "scored"),
        ("Owls", "rejected"),
    ]
    assert uploads.ranking() == [(1, "Owls", 70)]


def test_a_merge_of_teams_says_whose_entry_changes_and_can_be_undone(uploads):
    uploads.configure('counts = "chosen"')
    uploads.enrol(APART)
    for student, score in [
        ("ada", 100),
        ("ada", 90),
        ("bob", 70),
        ("bob", 60),
        ("cy", 50),
    ]:
        uploads.hand_in(score, "--student", student)
    for id in (2, 4):
        uploads.ok("decide", "choose", id)
    assert totals(uploads) == {"ada": 90, "bob": 60, "cy": 50}
    assert moved(uploads.ok("roster", uploads.sheet(MERGED)).stdout) == {"ada": (90, 60)}
    assert totals(uploads) == {"ada": 60, "bob": 60, "cy": 50}
    assert moved(uploads.ok("roster", uploads.sheet(APART)).stdout) == {"ada": (60, 90)}
    assert totals(uploads) == {"ada": 90, "bob": 60, "cy": 50}


def test_rerun_refuses_a_submission_of_another_phase(uploads):
    uploads.configure('[[phase]]\nname = "final"\naccepts = ["predictions"]')
    uploads.hand_in(70, "--phase", "final")
    uploads.hand_in(80, "--phase", "main")
    assert "Submission 2 is of team, in main" in uploads.refuses(
        "rerun", 2, "--phase", "final"
    )
    assert [one["score"] for one in uploads.lines("rerun", 2, "--phase", "main")] == [80]


@pytest.mark.parametrize("command", ["submit", "check"])
def test_an_input_that_is_named_with_gz_reaches_the_run_packed(course, command):
    plain = course.folder / "data/input/Xtrain.csv"
    plain.with_suffix(".csv.gz").write_bytes(gzip.compress(plain.read_bytes()))
    plain.unlink()
    course.configure('inputs = ["Xtrain.csv.gz", "Ytrain.csv", "Xtest.csv"]')
    body = "    import gzip; assert len(gzip.open(xtrain).readlines()) == len(open(ytrain).readlines())\n"
    (result,) = course.lines(command, course.zip(READS_THE_ROWS + body))
    assert result["score"] == 100, result["message"]


@pytest.mark.parametrize("command", ["submit", "check"])
def test_a_file_beside_the_inputs_is_there_in_a_trial_too(course, command):
    (course.folder / "data/input/glove.txt").write_text("vectors")
    code = READS_THE_ROWS + "    assert open('glove.txt').read() == 'vectors'\n"
    (result,) = course.lines(command, course.zip(code))
    assert result["score"] == 100, result["message"]


def test_decide_says_whose_entry_moved(uploads):
    uploads.configure(
        'counts = "chosen"\ndeadline = 2026-02-05\nlate_days = 1\nlate_penalty = 0.5'
    )
    for team, score, day in [
        ("Owls", 90, 1),
        ("Owls", 60, 2),
        ("Larks", 70, 1),
        ("Larks", 100, 6),
    ]:
        uploads.hand_in(score, "--team", team, "--received", f"2026-02-0{day}")

    def decide(*arguments):
        return moved(uploads.ok("decide", *arguments).stdout)

    assert decide("choose", 2) == {"Owls": (90, 60)}
    assert decide("withdraw", 2) == {"Owls": (60, 90)}
    assert decide("withdraw", 1) == {"Owls": (90, None)}
    assert decide("reinstate", 1) == {"Owls": (None, 90)}
    assert decide("attempts", "Owls", 1) == {}
    assert decide("extension", "Larks", "2026-02-06").keys() == {"Larks"}
    assert totals(uploads) == {"Larks": 100, "Owls": 90}


def test_rescore_says_whose_score_moved(uploads):
    uploads.hand_in(100, "--team", "Owls")
    uploads.hand_in(0, "--team", "Larks")
    uploads.hand_in(50, "--team", "Wrens")
    uploads.label([1 - LABELS[0], *LABELS[1:-1], 1 - LABELS[-1]])
    assert moved(uploads.ok("rescore").stdout) == {"Owls": (100, 80), "Larks": (0, 20)}


def test_rerun_says_whose_score_moved(course):
    course.configure("metrics = { accuracy = 100 }")
    course.submit(READS_THE_ROWS, "--team", "Owls")
    course.submit(program(), "--team", "Larks")
    path = course.folder / "data/input/Xtest.csv"
    path.write_text("0" + path.read_text()[1:])
    assert moved(course("rerun").stdout) == {"Owls": (100, 90)}


def test_resume_says_whose_score_moved(uploads):
    uploads.hand_in(60, "--team", "Owls")
    uploads.hand_in(70, "--team", "Larks")
    with opened(uploads.folder) as judge:
        phase, better = judge.competition.phases[0], io.BytesIO(answers(90))
        accept(
            judge,
            Upload(phase=phase, team="Owls", filename="better.zip", open=lambda: better),
        )
    assert moved(uploads.ok("resume").stdout) == {"Owls": (60, 90)}
