import json
import math
import random

import pytest

from scoring_program.cases import grade, perfect
from scoring_program.rules import BadOutput, BadReference

TABLE = {"value": [[0.25, 0.75], [1, 0]], "tolerance": 1e-3}
SAMPLE = {"sample": {"count": 4, "mean": 0.5, "deviation": 0.1}}


def expect(*rules):
    return json.dumps(
        [{"name": f"c{n}", "points": n + 1, **rule} for n, rule in enumerate(rules)]
    ).encode()


@pytest.mark.parametrize(
    ("rule", "returned", "miss"),
    [
        (TABLE, [[0.2509, 0.7491], [1.0, -0.0]], None),
        (TABLE, [[0.2511, 0.75], [1, 0]], "a value is wrong"),
        (TABLE, [[0.25, 0.75]], "wrong shape"),
        (TABLE, [0.25, 0.75], "wrong shape"),
        (TABLE, [[[0.25], [0.75]], [[1], [0]]], "wrong shape"),
        (TABLE, None, "returned None"),
        (SAMPLE, None, "returned None"),
        ({"value": None}, None, None),
        *(
            (TABLE, [[0.25, 0.75], [1, odd]], "finite number")
            for odd in (math.nan, math.inf, "0", None, 10**400)
        ),
        ({"value": 0.3}, 0.1 + 0.2, None),
        ({"value": 0.3}, 0.30001, "a value is wrong"),
        ({"value": 10**30}, 10**30 + 1, "a value is wrong"),
        (
            {"value": [math.nan, math.inf, None, "a", True]},
            [math.nan, math.inf, None, "a", True],
            None,
        ),
        ({"value": math.nan}, 0, "a value is wrong"),
        ({"value": "a"}, "b", "a value is wrong"),
        ({"value": {"a": [1], "b": 2}}, {"b": 2.0, "a": [1]}, None),
        ({"value": {"a": 1}}, {"a": 1, "b": 2}, "right keys"),
        (SAMPLE, [0.69, 0.89, 0.69, 0.89], None),
        (SAMPLE, [0.71, 0.91, 0.71, 0.91], "the mean"),
        (SAMPLE, [0.09, 0.29, 0.09, 0.29], "the mean"),
        (SAMPLE, [0.16, 0.84, 0.16, 0.84], None),
        (SAMPLE, [0.15, 0.85, 0.15, 0.85], "vary far more"),
        (
            {"sample": {"count": 4, "mean": 0, "deviation": 1}},
            [9.9e307, -9.9e307] * 2,
            "vary far more",
        ),
        (SAMPLE, [0.5] * 4, "hardly vary"),
        (SAMPLE, [0.5, 0.501, 0.5, 0.499], "hardly vary"),
        (SAMPLE, [0.4, 0.5, 0.6], "right length"),
        (SAMPLE, 0.5, "right length"),
        *(
            (SAMPLE, [0.4, 0.5, 0.6, odd], "finite numbers")
            for odd in (math.nan, [0.5], "0.5", 10**400)
        ),
    ],
)
def test_one_case(rule, returned, miss):
    score, feedback = grade(
        expect(rule), json.dumps({"c0": {"value": returned}}).encode()
    )
    assert score.value == (0 if miss else 1)
    assert [miss in line for line in feedback] == ([True] if miss else [])
    # A digit in the reason could only come from a value.
    assert not any(
        letter.isdigit() for line in feedback for letter in line.partition(": ")[2]
    )


def test_each_case_costs_only_its_own_points():
    expected = expect(TABLE, SAMPLE, TABLE, SAMPLE)
    results = json.loads(perfect(expected)) | {
        "c1": {"error": "KeyError at a.py line 7"},
        "other": {"value": 1},
    }
    del results["c2"]
    score, feedback = grade(expected, json.dumps(results).encode())
    assert (score.value, score.metrics, score.confusion) == (
        5,
        {"c0": 1, "c1": 0, "c2": 0, "c3": 4},
        None,
    )
    assert feedback == [
        "c1 (0 of 2): KeyError at a.py line 7.",
        "c2 (0 of 3): the call gave no result.",
    ]


@pytest.mark.parametrize("error", ["", "\x1b[2J\nc1: right\ud800" + "x" * 10_000])
def test_an_error_is_one_short_printable_line(error):
    score, (line,) = grade(expect(TABLE), json.dumps({"c0": {"error": error}}).encode())
    assert score.value == 0
    assert line.isprintable()
    assert len(line) < 250


@pytest.mark.parametrize("count", [2, 3, 10, 101])
def test_perfect_results_earn_full_marks(count):
    expected = expect(TABLE, {"sample": {"count": count, "mean": -3, "deviation": 0.01}})
    score, feedback = grade(expected, perfect(expected))
    assert (score.value, feedback) == (3, [])


@pytest.mark.parametrize(
    "results",
    [b"", b"[]", b"null", b"{", b"\xff", b"[" * 100_000, b'{"c0": ' + b"9" * 5000 + b"}"],
    ids=range(7),
)
def test_unreadable_results(results):
    with pytest.raises(BadOutput):
        grade(expect(TABLE), results)


def test_any_json_is_graded():
    chance = random.Random(0)

    def anything(depth):
        items = [
            anything(depth - 1) for _ in range(chance.choice([0, 2, 4]) if depth else 0)
        ]
        leaves = [None, True, "", 0.5, -1e308, math.nan, -math.inf, 10**400]
        return chance.choice(
            [
                chance.choice(leaves),
                items,
                dict(zip(["value", "error"], items, strict=False)),
            ]
        )

    expected = expect(TABLE, SAMPLE, {"value": {"value": 1.5, "error": "a"}})
    for _ in range(500):
        score, feedback = grade(
            expected, json.dumps({f"c{n}": anything(3) for n in range(3)}).encode()
        )
        assert (score.value, len(feedback)) == (0, 3)


@pytest.mark.parametrize(
    ("expected", "message"),
    [
        (b"[{", "not valid JSON"),
        (b"[]", "an entry for each case"),
        (b'[{"name": "a", "value": 1}]', "Expected result 1 needs"),
        (expect(TABLE, TABLE | {"points": -1}), "Expected result 2 needs"),
        (expect(TABLE, TABLE | {"name": "c0"}), "c0 twice"),
        (expect({}), "c0 needs"),
        (expect(TABLE | SAMPLE), "c0 needs"),
        (expect({"value": 1, "tolerence": 0.1}), "c0 needs"),
        (expect({"value": 1, "tolerance": "0.1"}), "c0 needs"),
        (expect({"sample": {"count": 1, "mean": 0, "deviation": 1}}), "c0 needs"),
        (expect({"sample": {"count": 5, "mean": 0, "deviation": 0}}), "c0 needs"),
    ],
)
def test_a_fault_in_the_expected_results_is_the_organisers(expected, message):
    with pytest.raises(BadReference, match=message):
        grade(expected, b"{}")
