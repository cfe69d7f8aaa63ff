"""Graded functions, on cases of the test's own."""

import json

import pytest

VALUE = {"1": [0.5, 2]}


def graded(course, called=("a", "b"), expected=("a", "b")):
    course.configure('accepts = ["functions"]')
    cases = [
        {"name": name, "file": "hw.py", "function": name, "args": []} for name in called
    ]
    (course.folder / "data/input/cases.json").write_text(json.dumps(cases), "utf-8-sig")
    answers = [{"name": name, "points": 50, "value": VALUE} for name in expected]
    (course.folder / "data/reference/expected.json").write_text(json.dumps(answers))
    return course


@pytest.mark.parametrize(
    "returned",
    [
        "{np.int64(1): np.array([0.5, 2])}",
        "{1: (fractions.Fraction(1, 2), np.float32(2))}",
        "{'1': (x for x in [0.5, 2])}",
    ],
)
def test_values_are_compared_whatever_holds_them(course, returned):
    code = f"import fractions, numpy as np\ndef a(): return {returned}\ndef b(): import absent.part"
    result = graded(course).submit({"hw.py": code})
    assert result["metrics"] == {"a": 50, "b": 0}
    assert "absent is not installed" in result["message"]


@pytest.mark.parametrize(
    ("called", "expected"), [("ab", "aB"), ("a", "ab"), ("aab", "ab")]
)
def test_cases_that_do_not_match_their_answers_grade_nobody(course, called, expected):
    result = graded(course, called, expected)("submit", course.zip({"hw.py": ""}))
    assert (result.exit_code, "once in cases.json" in result.stderr) == (2, True)
    assert course("audit").exit_code == 2


def test_a_makefile_in_lower_case_is_taken(course):
    course.configure('accepts = ["command"]\ncommand = ["sh", "r.sh"]')
    assert (
        course.submit({"makefile": "", "r.sh": 'cut -c1 "$3" | tr 3 1 > "$4"'})["score"]
        == 100
    )
