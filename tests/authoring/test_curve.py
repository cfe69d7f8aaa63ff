import json
import os
import zipfile

import pytest

from harness import archive
from tests.support import ROOT, Course, lines, program

# It must get the first rows to train on and the last 20 to predict, and gets one right for each trained on.
COUNTER = """
train, test = ([int(line) for line in open(path)] for path in (xtrain, xtest))
assert train == list(range(len(train))) and test == list(range(180, 200))
assert len(train) != FAILS_AT
open(pred, 'w').write(''.join(f'{(row + (row - 180 >= len(train))) % 2}\\n' for row in test))
"""


def test_each_point_trains_on_the_first_rows_and_needs_no_hidden_file(tmp_path):
    course = Course(tmp_path, "metrics = { f1 = 1 }")
    inputs = course.folder / "data/input"
    (inputs / "Xtrain.csv").write_text("".join(f"{row}\n" for row in range(200)))
    (inputs / "Ytrain.csv").write_text("0\n1\n" * 100)
    (inputs / "Xtest.csv").unlink()
    course.reference.unlink()
    zips = [
        course.zip(program(COUNTER, f"FAILS_AT = {n}", None), f"{n}/same.zip")
        for n in (0, 9)
    ]
    result = course("curve", *zips, "--json", "--out", out := tmp_path / "curve.json")
    points = lines(result)
    assert [
        (point["percent"], point["rows"], point["accuracy"]) for point in points[:6]
    ] == [
        (1, 1, 0.05),
        (2, 3, 0.15),
        (5, 9, 0.45),
        (10, 18, 0.9),
        (20, 36, 1),
        (100, 180, 1),
    ]
    assert (result.exit_code, points[8]["accuracy"], points[8]["verdict"]) == (
        1,
        None,
        "runtime_error",
    )
    assert len({point["submission"] for point in points}) == 2
    assert json.loads(out.read_text()) == points
    assert not course.state.exists()


def test_the_plot_is_the_same_each_time_and_survives_failed_points(tmp_path):
    course = Course(tmp_path)
    path, outs = course.zip(b"no zip"), [tmp_path / "1.pdf", tmp_path / "2.pdf"]
    assert [course("curve", path, "--out", out).exit_code for out in outs] == [1, 1]
    assert outs[0].read_bytes() == outs[1].read_bytes()
    for pdf in (outs[0], ROOT / "submissions/voted_perceptron/report.pdf"):
        assert pdf.read_bytes().startswith(b"%PDF")
        assert b"CreationDate" not in pdf.read_bytes()


@pytest.mark.course_data
def test_the_curve_on_the_course_data(tmp_path):
    course = Course(tmp_path)
    with zipfile.ZipFile(os.environ["HARNESS_COURSE_DATA"]) as data:
        for name in data.namelist():
            if (base := os.path.basename(name)) in ("Xtrain.csv", "Ytrain.csv"):
                (course.folder / "data/input" / base).write_bytes(data.read(name))
    zips = [tmp_path / f"{name}.zip" for name in ("naive_bayes", "voted_perceptron")]
    for path in zips:
        archive.pack(archive.files_in(ROOT / "submissions" / path.stem), path)
    points = course.lines("curve", *zips)
    assert [point["rows"] for point in points] == [4, 9, 22, 45, 90, 450] * 2
    assert [point["accuracy"] for point in points[:6]] == [
        0.78,
        0.78,
        0.78,
        0.78,
        0.78,
        0.98,
    ]
    assert [point["accuracy"] for point in points[6:]] == [
        0.76,
        0.82,
        0.94,
        0.92,
        0.94,
        1.0,
    ]
