import os
import tracemalloc

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score
from sklearn.naive_bayes import MultinomialNB

from .programs import COMPETITIONS, function, split_course_data, unpack

FILES = "Xtrain.csv", "Ytrain.csv", "Xtest.csv"
ALL = "naive_bayes", "voted_perceptron", "starter", "majority"


def predict(solution, folder):
    function(solution)(*(str(folder / name) for name in (*FILES, "predictions.csv")))
    return [int(line) for line in (folder / "predictions.csv").read_text().splitlines()]


def save(folder, *tables, fmt="%d", **options):
    for name, table in zip(FILES, tables, strict=True):
        np.savetxt(folder / name, table, fmt=fmt, **{"delimiter": ",", **options})
    return folder


def random_tables(seed):
    """Few words and small counts, so that zero rows and zero votes are common."""
    random = np.random.default_rng(seed)
    rows, words = random.integers(4, 40), random.integers(1, 12)
    labels = random.permutation([0, 1, *random.integers(0, 2, rows - 2)])
    return random.poisson(0.7, (rows, words)), labels, random.poisson(0.7, (30, words))


def scikit_learn_bayes(counts, labels, test):
    scores = MultinomialNB(alpha=1).fit(counts, labels).predict_joint_log_proba(test)
    return (scores[:, 1] - scores[:, 0] > 1e-9).astype(int).tolist()


def literal_perceptron(counts, labels, test):
    """Figure 1 of Freund and Schapire, keeping every vector."""
    v, c = [np.zeros(counts.shape[1], dtype=np.int64)], [0]
    for _ in range(10):
        for x, y in zip(counts, 2 * labels - 1, strict=True):
            if y * (v[-1] @ x) <= 0:
                v.append(v[-1] + y * x)
                c.append(1)
            else:
                c[-1] += 1
    return [
        int(sum(ck * np.sign(vk @ x) for vk, ck in zip(v, c, strict=True)) > 0)
        for x in test
    ]


ORACLES = [("naive_bayes", scikit_learn_bayes), ("voted_perceptron", literal_perceptron)]


@pytest.mark.parametrize(("solution", "oracle"), ORACLES)
def test_agrees_with_its_oracle_on_random_tables(solution, oracle, tmp_path):
    for seed in range(40):
        tables = random_tables(seed)
        assert predict(solution, save(tmp_path, *tables)) == oracle(*tables), seed


@pytest.mark.parametrize(("solution", "oracle"), ORACLES)
def test_agrees_with_its_oracle_on_the_shipped_data(solution, oracle, tmp_path):
    unpack("documents", tmp_path)
    tables = [np.loadtxt(tmp_path / name, delimiter=",", dtype=int) for name in FILES]
    predictions = predict(solution, tmp_path)
    assert predictions == oracle(*tables)
    assert (
        accuracy_score(
            np.loadtxt(COMPETITIONS / "documents/data/reference/Ytest.csv"), predictions
        )
        > 0.8
    )


@pytest.mark.parametrize("solution", ALL)
@pytest.mark.parametrize(
    "options",
    [
        {"delimiter": ", "},
        {"newline": "\r\n"},
        {"newline": "\n\n"},
        {"encoding": "utf-8-sig"},
        {"fmt": "%.18e"},
    ],
    ids=["spaces", "crlf", "blank-lines", "bom", "floats"],
)
def test_the_way_a_file_is_saved_does_not_matter(solution, options, tmp_path):
    clean = predict(solution, save(tmp_path, *random_tables(0)))
    assert predict(solution, save(tmp_path, *random_tables(0), **options)) == clean


@pytest.mark.parametrize("solution", ["naive_bayes", "voted_perceptron", "majority"])
@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize("counts", [[[1, 2, 3]], [[1, 2, 3], [3, 0, 1]], [[2], [1]]])
def test_one_class_and_one_row(solution, label, counts, tmp_path):
    assert predict(
        solution, save(tmp_path, counts, [label] * len(counts), counts[:1])
    ) == [label]


@pytest.mark.parametrize("solution", ["naive_bayes", "voted_perceptron", "majority"])
def test_a_tie_goes_to_zero(solution, tmp_path):
    assert predict(
        solution, save(tmp_path, [[1, 0, 0], [0, 1, 0]], [1, 0], [[0, 0, 0], [0, 0, 4]])
    ) == [0, 0]


def test_rounding_does_not_break_a_naive_bayes_tie(tmp_path):
    """The classes have the same counts in another order, so a row of ones is equally likely in both."""
    for seed in range(20):
        random = np.random.default_rng(seed)
        row = random.integers(0, 50, 30)
        assert predict(
            "naive_bayes",
            save(tmp_path, [row, random.permutation(row)], [0, 1], [[1] * 30]),
        ) == [0]


def test_the_perceptron_does_not_keep_a_vector_for_each_mistake():
    counts, labels = np.zeros((200, 20_000), dtype=np.int32), np.arange(200) % 2
    counts[:, 0] = 1
    train, vote = (
        function("voted_perceptron", "train"),
        function("voted_perceptron", "predict"),
    )
    tracemalloc.start()
    try:
        updates, votes = train(counts, labels)
        vote(updates, votes, counts)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(updates) == 2000  # Their vectors would take 320 MB.
    assert peak < 2_000_000


@pytest.mark.course_data
@pytest.mark.parametrize(
    ("solution", "score"), [("naive_bayes", 96.6190), ("voted_perceptron", 100)]
)
def test_score_on_the_course_data(solution, score, tmp_path):
    predictions = predict(
        solution, split_course_data(os.environ["HARNESS_COURSE_DATA"], tmp_path)
    )
    labels = np.loadtxt(tmp_path / "Ytest.csv")
    assert (
        round(
            50 * accuracy_score(labels, predictions) + 50 * f1_score(labels, predictions),
            4,
        )
        == score
    )
