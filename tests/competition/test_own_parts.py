"""A new kind of competition needs a dataset, a runner and a scorer, and no change to the engine."""

import functools
import io
from contextlib import closing

import pytest
from msgspec import structs

from harness.competition import Competition, Phase
from harness.competition.policy import Policy
from harness.course.grades import gradebook
from harness.datasets import Dataset
from harness.execution.fingerprints import fingerprint
from harness.execution.job import Job, Stage
from harness.judge import Judge, trial
from harness.judge.batch import Batch
from harness.judge.intake import Upload
from harness.judge.rescore import rescore
from harness.runners import Runner, in_work, inputs
from harness.scorers import AnswerKey, Scored, Scorer
from harness.scorers.columns import Column
from harness.store import Store, submissions
from harness.views import boards, results
from harness.views.audience import ORGANISER, PARTICIPANT
from scoring_program.rules import Score
from tests.support import zipped

SHOUT = {"filter.sh": "tr a-z A-Z"}
SHOUT_VOWELS = {"filter.sh": "tr aeiou AEIOU"}


class Words(Dataset):
    """A word on each line. A trial has one word, which is no secret."""

    def trial(self, folder, *, for_participant):
        write_words(folder, "sample", "SAMPLE")
        return Words(folder=folder, inputs=self.inputs, labels=self.labels)


class FilterRunner(Runner, frozen=True):
    """Pipes the input through a shell script."""

    def entries(self, dataset):
        return ("filter.sh",)

    def job(self, zip, listing, dataset, limits):
        stage = Stage(
            "run", in_work("sh", "-c", self.call(dataset)), limits, files=inputs(dataset)
        )
        return Job(zip=zip, stages=(stage,), output=f"work/{self.output}")

    def call(self, dataset):
        return f"sh filter.sh < {dataset.inputs[-1]} > {self.output}"


class TypoScorer(Scorer):
    higher_is_better = False

    def __init__(self):
        self.columns = {"typos": Column(key="typos", order="asc")}

    def describe(self):
        return "the number of wrong letters"

    def fingerprint(self, dataset, cache):
        return fingerprint("typos", cache.file(dataset.answers))

    def load(self, context):
        return Spelling(context.dataset.answers.read_text())


class Spelling(AnswerKey):
    def __init__(self, text):
        self.text = text

    def score(self, outputs):
        (output,) = outputs.values()
        written = output.read_text()
        if len(written) != len(self.text):
            return Scored(
                "bad_output", f"It has {len(written)} letters.", "Its length is wrong."
            )
        typos = sum(one != other for one, other in zip(written, self.text, strict=True))
        return Scored("scored", public=Score(typos, {"typos": typos}, None))


def write_words(folder, words, answers):
    for name, text in (("input/words.txt", words), ("reference/answers.txt", answers)):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def judge(tmp_path):
    folder = tmp_path / "course"
    write_words(folder, "owl\nlark\n", "OWL\nLARK\n")
    phase = Phase(
        id="shout",
        name="shout",
        dataset=Words(folder=folder, inputs=("words.txt",), labels="answers.txt"),
        runners=(FilterRunner(output="out.txt"),),
        scorer=TypoScorer(),
        policy=Policy(max_submissions=1),
    )
    with closing(Store(folder / ".harness")) as store:
        yield Judge(Competition(folder=folder, title="Spelling", phases=(phase,)), store)


def submit(judge, team, files):
    """The result as its team sees it."""
    data = functools.partial(io.BytesIO, zipped(files))
    upload = Upload(
        phase=judge.competition.phase("shout"), team=team, filename="a.zip", open=data
    )
    ((id, _),) = Batch(judge).submit([upload])
    return results.details(judge, submissions.get(judge.store, id), PARTICIPANT)


def board(judge):
    rows = boards.board(judge, judge.competition.phase("shout"), ORGANISER).rows
    return [(row.team, row.metrics["typos"], row.stale) for row in rows]


def test_submissions_are_judged_ranked_and_graded(judge):
    assert submit(judge, "Larks", SHOUT_VOWELS).score == 5
    assert submit(judge, "Owls", SHOUT).score == 0
    assert board(judge) == [("Owls", 0, False), ("Larks", 5, False)]
    assert "max_submissions" in submit(judge, "Larks", SHOUT).message
    grades = gradebook(judge, None, {}).grades
    assert {one.student.team: one.work["shout"].entry.score for one in grades} == {
        "Larks": 5,
        "Owls": 0,
    }


@pytest.mark.parametrize(
    ("files", "verdict", "words"),
    [
        ({"run.py": ""}, "rejected", "filter.sh"),
        ({"filter.sh": "exit 1"}, "runtime_error", "ended with an error"),
        ({"filter.sh": "echo short"}, "bad_output", "Its length is wrong."),
    ],
)
def test_failures_get_the_usual_verdicts(judge, files, verdict, words):
    result = submit(judge, "Owls", files)
    assert (result.verdict, result.attempts_left) == (verdict, 1)
    assert words in result.message


def test_the_answers_are_hidden_from_a_run(judge):
    answers = judge.competition.phase("shout").dataset.answers
    assert submit(judge, "Owls", {"filter.sh": f"cat {answers} || cat"}).score == 7


def test_new_answers_need_a_rescore_and_new_inputs_a_rerun(judge):
    submit(judge, "Larks", SHOUT_VOWELS)
    submit(judge, "Owls", SHOUT)
    phases = judge.competition.phases
    phases[0].dataset.answers.write_text("Owl\nlArk\n")
    assert board(judge) == [("Owls", 0, True), ("Larks", 5, True)]
    assert rescore(judge, phases) == (2, [])
    assert board(judge) == [("Larks", 0, False), ("Owls", 5, False)]

    write_words(judge.competition.folder, "emu\n", "EMU\n")
    # A dataset keeps its listing for a moment, so take a new one, as the next command would.
    dataset = Words(
        folder=judge.competition.folder, inputs=("words.txt",), labels="answers.txt"
    )
    phases = (structs.replace(phases[0], dataset=dataset),)
    judge = Judge(structs.replace(judge.competition, phases=phases), judge.store)
    assert rescore(judge, phases) == (0, [1, 2])
    Batch(judge).rerun([], phases, None)
    assert board(judge) == [("Owls", 0, False), ("Larks", 1, False)]


def test_a_trial_runs_on_the_datasets_own_sample_and_records_nothing(judge, tmp_path):
    (path := tmp_path / "a.zip").write_bytes(
        zipped({"filter.sh": "cat words.txt >&2; tr aeiou AEIOU"})
    )
    phase = judge.competition.phase("shout")
    tried = trial.attempt(judge.executor, judge.setup, phase, path, for_participant=True)
    shown = results.trial(judge.competition, phase, tried)
    assert (shown.verdict, shown.score, shown.log) == ("scored", 4, "sample")
    assert submissions.find(judge.store) == []
