"""An organiser's own scoring program."""

import subprocess
import sys
import zipfile

import pytest

from tests.support import LABELS, details, program, zipped

SCORER = """
import sys, time
names = "/ref/Ytest.csv", "/res/predictions.csv"
truth, guess = (open(sys.argv[1] + name).read().split() for name in names)
print("answers", "".join(truth))
name, text = "scores.txt", "score: %s" % sum(a == b for a, b in zip(truth, guess, strict=True))
{}
open(sys.argv[2] + "/" + name, "w").write(text)
"""
ONES = [1] * 10


def score_with(course, line="", settings=""):
    (folder := course.folder / "scorer").mkdir(exist_ok=True)
    (folder / "metadata").write_text("command: python3 $program/score.py $input $output")
    (folder / "score.py").write_text(SCORER.format(line))
    course.configure(f'scorer = "scorer"\n{settings}')


def test_it_scores_and_rescores_and_the_run_cannot_reach_it(each_sandbox):
    score_with(each_sandbox)
    look = f"try: open({str(each_sandbox.folder / 'scorer/score.py')!r})\nexcept OSError: pass\nelse: return"
    assert each_sandbox.submit(program(look, labels=ONES))["score"] == 4
    score_with(
        each_sandbox,
        """name, text = "scores.json", '{"score": "1e-05", "other": {"a": 1}}'""",
    )
    assert each_sandbox.board()[0]["stale"]
    assert not each_sandbox("rescore").exit_code
    assert [(row["score"], row["stale"]) for row in each_sandbox.board()] == [
        (1e-5, False)
    ]


@pytest.mark.parametrize(
    ("way", "files"),
    [
        ("predictions", {"mine.csv": "1\n" * 10}),
        ("results", {"predictions.csv": "1\n" * 10, "more": ""}),
    ],
)
def test_other_ways_to_run(course, way, files):
    score_with(course, settings=f'accepts = ["{way}"]')
    assert course.submit(files)["score"] == 4


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("sys.exit(3)", "harness_error"),
        ("text = 'score: nan'", "harness_error"),
        ("text = 'points: 1'", "harness_error"),
        ("name = 'other.txt'", "harness_error"),
        ("name, text = 'scores.json', '[1]'", "harness_error"),
        ("if truth != guess: text = 'score: inf'", "bad_output"),
        (
            "if truth != guess: open(sys.argv[2] + '/' + name, 'w').write(text); sys.exit(1)",
            "bad_output",
        ),
    ],
)
def test_a_failure_is_never_a_score(course, line, verdict):
    score_with(course, line, "max_submissions = 1")
    result = course.submit(program(labels=ONES))
    assert (result["verdict"], result["score"], result["attempts_left"]) == (
        verdict,
        None,
        1,
    )


@pytest.mark.parametrize(
    ("text", "platform", "metrics"),
    [
        (
            "a: 1\r\nby_class:\r\n  a: 9\r\n\r\n  b:c: 9\r\nrows:\r\n- a: 9",
            "codabench",
            {"a": 1},
        ),
        (
            "by_class:\n  a: 9\n'a': 010 # note\nb:c: 2\n",
            "codabench",
            {"a": 10, "b:c": 2},
        ),
        ("a:1\nb:c: null", "codabench", {"a": 1}),
        ("Results:\n  a: 1", "codalab", {"a": 1}),
    ],
)
def test_the_scores_file_is_read_as_its_platform_reads_it(
    course, text, platform, metrics
):
    columns = '[[phase.column]]\nkey = "a"\n[[phase.column]]\nkey = "b:c"'
    score_with(course, f"text = {text!r}", f'platform = "{platform}"\n{columns}')
    assert course.submit(program())["metrics"] == metrics


def test_a_hang_is_stopped(course):
    score_with(course, "time.sleep(20)", "scorer_time_limit = 0.2")
    result = course.submit(program())
    assert result["verdict"] == "harness_error"
    assert "scorer_time_limit" in result["message"]


def test_participants_never_see_what_it_says(course):
    score_with(course, "assert truth == guess, ''.join(truth)", "public_inputs = true")
    assert course.submit(program("print('mine')", labels=ONES))["verdict"] == "bad_output"
    answers = "".join(map(str, LABELS))
    theirs, ours = (
        details(course.folder, 1, who) for who in ("participant", "organiser")
    )
    assert answers in ours["log"]
    assert "mine" in theirs["log"]
    assert answers not in str(theirs)


def test_audit_check_and_kit(course, tmp_path):
    score_with(course)
    assert "the file of labels gets 10" in (audit := course("audit")).stdout
    assert (audit.exit_code, "Junk is refused" in audit.stdout) == (0, True)
    assert course.lines("check", course.zip(program()))[0]["score"] == 10
    course("kit", "-o", tmp_path / "kit.zip")
    zipfile.ZipFile(tmp_path / "kit.zip").extractall(kit := tmp_path / "kit")
    assert not [*kit.rglob("metadata"), *kit.rglob("Ytest.csv")]
    (kit / "mine.zip").write_bytes(zipped({"run.py": program()}))
    command = [sys.executable, "-m", "harness", "check", "mine.zip"]
    assert (
        "only the organiser"
        in subprocess.run(command, cwd=kit, capture_output=True, text=True).stderr
    )
    score_with(course, "sys.exit(1)")
    assert course("audit").exit_code == 2


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ('scorer = "s"\nprivate_fraction = 0.5', "private_fraction cannot be honoured"),
        ('scorer = "s"\nmetrics = {accuracy = 1}', "metrics cannot be honoured"),
        (
            'scorer = "s"\naccepts = ["results"]\nforbidden_imports = ["a"]',
            "forbidden_imports cannot",
        ),
        ('scorer = "s"\nprimary = "f1"', "no column's key"),
        (
            'scorer = "s"\n[[phase.column]]\nkey = "a"\nordr = "asc"',
            "Did you mean order?",
        ),
        ('scorer = "gone"', "scorer folder of main is missing"),
        ('accepts = ["results"]', "needs a scorer"),
        ("scorer_time_limit = 5", "scorer_time_limit needs a scorer"),
        ('[[phase.column]]\nkey = "a"', "needs a scorer"),
    ],
)
def test_settings_that_cannot_be_honoured_are_refused(course, settings, said):
    course.configure(settings)
    result = course("submit", course.zip(program()))
    assert result.exit_code == 2
    assert said in result.stderr


def test_a_column_may_be_computed_of_an_earlier_computed_one(course):
    columns = """column = [
        { key = "a" },
        { key = "twice", computation = "sum", of = ["a", "a"] },
        { key = "mean", computation = "avg", of = ["a", "twice"] },
    ]"""
    score_with(course, "text = 'a: 2'", columns)
    assert course.submit(program())["metrics"] == {"a": 2, "twice": 4, "mean": 3}
