"""init, audit, kit, check and the settings file."""

import errno
import gzip
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from harness import layout
from tests.support import LABELS, Course, harness, lines, program, zipped

X = [f"{3 * label},{(n * 7) % 5},{n}" for n, label in enumerate(LABELS)]
Y = list(map(str, LABELS))


def text(rows, end="\n"):
    return end.join([*rows, ""])


def indexed(rows, header):
    return text([header, *(f"{n},{row}" for n, row in enumerate(rows))])


def init(tmp_path, name, **files):
    files = {"Xtrain": text(X), "Ytrain": text(Y)} | files
    (tmp_path / f"{name}.zip").write_bytes(
        zipped({f"hw/{key}.csv": data for key, data in files.items() if data})
    )
    result = harness("init", tmp_path / name, "--data", tmp_path / f"{name}.zip")
    return result, {
        path.name: path.read_text() for path in (tmp_path / name).rglob("*.csv")
    }


SAME = {
    "Windows": {
        "Xtrain": "\ufeff" + text(X, "\r\n"),
        "Ytrain": "\ufeff" + text(Y, "\r\n"),
    },
    "the handout's spaces": {"Xtrain": text(X).replace(",", ", ")},
    "semicolons and empty rows": {
        "Xtrain": text([*X[:3], ",,", *X[3:], ""]).replace(",", ";")
    },
    "tabs": {"Xtrain": text(X).replace(",", "\t")},
    "savetxt": {
        "Xtrain": text(" ".join(f"{float(v):.18e}" for v in row.split(",")) for row in X)
    },
    "headers": {"Xtrain": text(["a,b,c", *X]), "Ytrain": text(["label", *Y])},
    "pandas": {"Xtrain": indexed(X, ",0,1,2"), "Ytrain": indexed(Y, ",0")},
    "a number among the words": {"Xtrain": text(["2010,onion,tax", *X])},
    "rows numbered from 451": {
        "Xtrain": text(["id,a,b,c", *(f"{n},{x}" for n, x in enumerate(X, 451))])
    },
    "pandas without its index": {"Xtrain": text(["0,1,2", *X])},
    "quotes and trailing commas": {
        "Xtrain": text('"' + row.replace(",", '","') + '",' for row in X)
    },
}
WRONG = {
    "a word": (
        {"Xtrain": text([*X[:4], "1,x,2", *X[5:]])},
        "Xtrain.csv: line 5, column 2",
    ),
    "a gap": ({"Xtrain": text([*X[:4], "1,,2", *X[5:]])}, "Xtrain.csv: line 5, column 2"),
    "nan": ({"Xtrain": text([*X[:9], "1,2,nan"])}, "line 10, column 3"),
    "thousands": ({"Xtrain": text([*X[:9], '1,2,"1,234"'])}, "thousands"),
    "thousands, in Germany": (
        {"Xtrain": text([*X[:9], "1,2,1.234"]).replace(",", ";")},
        "thousands",
    ),
    "a short row": ({"Xtrain": text([*X[:2], "1,2", *X[3:]])}, "line 3 has 2 values"),
    "a label of 2": (
        {"Ytrain": text(["label", *Y[:6], "2", *Y[7:]])},
        "Ytrain.csv: Line 8 is 2",
    ),
    "too few labels": ({"Ytrain": text(Y[1:])}, "10 rows, but hw/Ytrain.csv has 9"),
    "one class": ({"Ytrain": "1\n" * 10}, "both 0 and 1"),
    "no labels": ({"Ytrain": None}, "no Ytrain.csv"),
    "a narrower test file": ({"Xtest": "1,2\n", "Ytest": "1\n"}, "2 columns"),
    "columns in another order": (
        {"Xtrain": indexed(X, ",a,b,c"), "Xtest": "a,c,b\n1,2,3\n", "Ytest": "1\n"},
        "Column 2 is 'b' in Xtrain.csv, but 'c' in Xtest.csv",
    ),
    "a row of gaps": (
        {"Xtrain": text(["NA,NA,1", *X[1:]])},
        "9 rows, but hw/Ytrain.csv has 10",
    ),
    "UTF-16": ({"Xtrain": text(X).encode("utf-16")}, "UTF-8"),
}


@pytest.mark.parametrize("files", SAME.values(), ids=SAME)
def test_init_gives_the_clean_files_result(tmp_path, files):
    result, written = init(tmp_path, "variant", **files)
    assert result.exit_code == 0, result.stderr
    assert written == init(tmp_path, "clean")[1]


@pytest.mark.parametrize(("files", "cause"), WRONG.values(), ids=WRONG)
def test_init_names_what_is_wrong_and_writes_nothing(tmp_path, files, cause):
    result, _ = init(tmp_path, "course", **files)
    assert (result.exit_code, cause in result.stderr, (tmp_path / "course").exists()) == (
        2,
        True,
        False,
    ), result.stderr


def test_init_holds_out_a_stratified_split_unless_test_files_are_given(tmp_path):
    result, written = init(tmp_path, "held")
    assert "only the training part" in result.stdout
    assert sorted(written["Ytest.csv"].split()) == ["0", "1"]
    rows = (written["Xtrain.csv"] + written["Xtest.csv"]).split()
    labels = (written["Ytrain.csv"] + written["Ytest.csv"]).split()
    assert dict(zip(rows, labels, strict=True)) == dict(zip(X, Y, strict=True))
    _, written = init(tmp_path, "given", Xtest="1,2,3\n", Ytest="1\n")
    assert (written["Xtrain.csv"], written["Xtest.csv"]) == (text(X), "1,2,3\n")
    assert "already" in init(tmp_path, "given")[0].stderr


def test_init_takes_headers_that_agree(tmp_path):
    _, written = init(
        tmp_path, "c", Xtrain=indexed(X, ",a,b,c"), Xtest="A,B,C\n1,2,3\n", Ytest="1\n"
    )
    assert (written["Xtrain.csv"], written["Xtest.csv"]) == (text(X), "1,2,3\n")


def test_a_full_disk_leaves_no_half_of_a_competition_or_a_kit(tmp_path, monkeypatch):
    def then_full(write):
        def writing(*arguments):
            write(*arguments)
            raise OSError(errno.ENOSPC, "No space left on device")

        return writing

    (kit := tmp_path / "kit.zip").write_text("the earlier kit")
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "move", then_full(shutil.move))
        patch.setattr(shutil, "copyfileobj", then_full(shutil.copyfileobj))
        results = [init(tmp_path, "course")[0], harness("kit", "-o", kit)]
    assert [
        (result.exit_code, "same command" in result.stderr) for result in results
    ] == [(3, True)] * 2
    assert kit.read_text() == "the earlier kit"
    assert init(tmp_path, "course")[0].exit_code == 0


def test_cut_off_answers_are_named(course):
    course.reference.with_suffix(".csv.gz").write_bytes(
        gzip.compress(course.reference.read_bytes())[:-5]
    )
    course.reference.unlink()
    result = course("submit", course.zip(program()))
    assert (result.exit_code, "Ytest.csv.gz cannot be read" in result.stderr) == (2, True)


@pytest.mark.course_data
def test_the_course_data(tmp_path):
    source = os.environ["HARNESS_COURSE_DATA"]
    with zipfile.ZipFile(source) as data:
        (split := tmp_path / "split").mkdir()
        for letter in "XY":
            rows = data.read(f"{letter}train.csv").splitlines(keepends=True)
            (split / f"{letter}train.csv").write_bytes(b"".join(rows[:450]))
            (split / f"{letter}test.csv").write_bytes(b"".join(rows[450:]))
    zips = [tmp_path / "a_naive_bayes.zip", tmp_path / "a_voted_perceptron.zip"]
    for path in zips:
        harness("bundle", layout.SOLUTIONS / path.stem[2:], "-o", path)
    scores = {}
    for name, data in ("whole", source), ("known", split):
        assert harness("init", tmp_path / name, "--data", data).exit_code == 0
        scores[name] = [
            result["score"]
            for result in lines(harness("-C", tmp_path / name, "submit", *zips, "--json"))
        ]
    assert min(scores["whole"]) > 80
    assert [round(score, 4) for score in scores["known"]] == [96.6190, 100]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("time_limt = 3", "unknown key time_limt in phase 1. Did you mean time_limit?"),
        ("time_limit = -1", "time_limit"),
        ("metrics = { acuracy = 1 }", "accuracy"),
        ("deadline = 2027-02-05", "timezone"),
        ('[[phase]]\nname = "MAIN"', "twice"),
        ("name =", "line 5"),
        ('timezone = "UTC"', "timezone belongs at the top"),
        ('forbidden_imports = ["scikit-learn"]', "sklearn, not scikit-learn"),
        ('data = "elsewhere"', "elsewhere"),
    ],
)
def test_a_wrong_setting_is_named_before_anything_is_recorded(course, settings, cause):
    course.configure(settings)
    result = course("submit", course.zip(program()))
    assert (result.exit_code, cause in result.stderr) == (2, True), result.stderr
    course.configure()
    assert course.lines("history") == []


@pytest.mark.parametrize("name", layout.shipped())
def test_every_shipped_competition_copies_and_passes_its_audit(tmp_path, name):
    assert "public" in harness("init", tmp_path / "own", "--example", name).stdout
    result = harness("-C", tmp_path / "own", "audit")
    assert (result.exit_code, "Perfect answers score 100" in result.stdout) == (
        0,
        True,
    ), result.output


@pytest.mark.parametrize(
    ("file", "content", "finding"),
    [
        ("reference/Ytest.csv", "1\n0\n", "fault    Xtest.csv has 10 rows for 2 labels"),
        ("reference/Ytest.csv", "0\n" * 10, "fault    Perfect answers fall short in f1"),
        ("input/Ytrain.csv", "1\n0\n", "has 20 rows for 2 labels"),
        ("input/Xtest.csv", "1,2\n" * 10, "fault    The rows differ in width"),
        (
            "input/Xtest.csv",
            "9,9,9\n" * 9 + "3, 0, 0\n",
            "warning  1 test row(s) are also in the training data: 10",
        ),
    ],
)
def test_audit_finds(course, file, content, finding):
    (course.folder / "data" / file).write_text(content)
    result = course("audit")
    assert finding in result.stdout
    assert result.exit_code == (0 if finding.startswith("warning") else 2)


def test_check_is_free_shows_the_log_and_needs_no_hidden_file(course):
    course.reference.unlink()
    (course.folder / "data/input/Xtest.csv").unlink()
    body = "print(len(open(xtrain).readlines())); "
    body += "open(pred, 'w').writelines(f'{int(x[0]) // 3}\\n' for x in open(xtest))"
    (result,) = course.lines("check", course.zip(program(body, labels=None)))
    assert (result["score"], result["log"]) == (100, "16\n")
    failed = course("check", course.zip(program("{}['key']")))
    assert (
        failed.exit_code,
        "Traceback" in failed.stdout,
        "_judge" in failed.stdout,
    ) == (1, True, False)
    assert not course.state.exists()


def test_check_hides_the_label_column_of_the_rows_that_it_holds_out(tmp_path):
    course = Course(tmp_path, 'inputs = ["train.csv", "test.csv"]\nlabel_column = "y"')
    (course.folder / "data/input/train.csv").write_text(
        "a, y\n" + "".join(f"{y}, {y}\n" for y in LABELS * 2)
    )
    copy = "def run(a, b, c): "
    copy += "print(*(x.split(',')[{}].strip() for x in open(b)), sep='\\n', file=open(c, 'w'))"
    assert [
        course.lines("check", course.zip(copy.format(column)))[0]["metrics"]["f1"]
        for column in (0, 1)
    ] == [1, 0]


@pytest.mark.parametrize("name", layout.shipped())
def test_the_kit_holds_no_hidden_file(tmp_path, name):
    assert harness("-C", name, "kit", "-o", tmp_path / "kit.zip").exit_code == 0
    with zipfile.ZipFile(tmp_path / "kit.zip") as kit:
        data = {member: kit.read(member) for member in kit.namelist()}
    assert not [
        member for member in data if "test" in member.lower() or "reference/" in member
    ]
    solutions = [
        path
        for path in layout.SOLUTIONS.rglob("*.py")
        if "starter" not in path.parent.name
    ]
    hidden = [*layout.COMPETITIONS.glob("*/data/reference/*"), *solutions]
    assert not {path.read_bytes() for path in hidden} & set(data.values())


def test_a_student_needs_only_the_kit(tmp_path):
    harness("kit", "-o", tmp_path / "kit.zip")
    zipfile.ZipFile(tmp_path / "kit.zip").extractall(kit := tmp_path / "kit")

    def python(*arguments):
        return subprocess.run(
            [sys.executable, *arguments],
            cwd=kit,
            capture_output=True,
            text=True,
            check=True,
        ).stdout

    assert str(kit) in python("-c", "import harness; print(harness.__file__)")
    python("-S", "bundle.py", "starter", "-o", "naive_bayes.zip")
    assert "scored" in python("-m", "harness", "check", "naive_bayes.zip")
