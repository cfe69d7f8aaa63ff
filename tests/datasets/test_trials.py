"""A trial meets the inputs that a submission meets."""

import pytest
from msgspec import structs

from harness.competition.loading import load
from tests.support import SANDBOXES, Course, program

ZEROS = "open(pred, 'w').writelines('0\\n' for _ in open(xtest))"


def test_rows_of_text_are_cut_whatever_their_files_are_called(course):
    for name in ("Xtrain", "Xtest"):
        path = course.folder / f"data/input/{name}.csv"
        path.rename(path.with_suffix(".svm"))
    course.configure('inputs = ["Xtrain.svm", "Ytrain.csv", "Xtest.svm"]')
    (result,) = course.lines("check", course.zip(program(ZEROS, labels=None)))
    assert result["verdict"] == "scored"


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_a_trials_inputs_are_read_only_where_a_submissions_are(tmp_path, sandbox):
    course = Course(tmp_path, sandbox=sandbox)
    with open(course.folder / "data/input/weights.bin", "wb") as file:
        file.truncate(65 << 20)
    reads = course.zip(program(ZEROS, labels=None), "reads.zip")
    writes = course.zip(program(f"open(xtrain, 'a'); {ZEROS}", labels=None), "writes.zip")
    for command in ("check", "submit"):
        verdicts = [course.lines(command, path)[0]["verdict"] for path in (reads, writes)]
        assert verdicts == ["scored", "runtime_error"], command


def test_a_copy_of_a_dataset_does_not_inherit_its_listing(course, tmp_path):
    dataset = load(course.folder).phases[0].dataset
    assert "Xtest.csv" in dataset.files()[0].names
    assert structs.replace(dataset, folder=tmp_path).files()[0].names == []


def test_tables_may_have_blank_rows_and_headers_in_another_case(course):
    inputs = course.folder / "data/input"
    rows = [f"r{at},{at % 2},{at}\n" for at in range(20)]
    (inputs / "train.csv").write_text("".join(["ID,Y,X\n", *rows[:5], ",,\n", *rows[5:]]))
    (inputs / "test.csv").write_text("id,y,x\na,0,50\nb,0,51\n")
    course.reference.write_text("id,y\na,0\nb,1\n")
    course.configure(
        'inputs = ["train.csv", "test.csv"]\nid_column = "id"\nlabel_column = "y"'
    )
    assert "20 training and 2 test rows" in course("audit").stdout
