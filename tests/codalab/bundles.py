"""Small bundles with the traits of real ones."""

import copy
import json

import yaml

from tests.support import harness, lines, zipped

# Counts the right lines. It writes as the platforms' own examples do: no space, and a key of its own.
SCORER = """
import os, sys
given, out = sys.argv[1:3]
truth = open(given + "/ref/truth.txt").read().split()
print("labels", truth)
guess = open(given + "/res/answer.txt").read().split()
assert len(guess) == len(truth), truth
right = sum(a == b for a, b in zip(truth, guess))
facts = given + "/res/metadata"
open(out + "/scores.txt", "w").write("right:%d\\nwrong: %d\\nnote: a: b\\n" % (right, len(truth) - right))
open(out + "/scores.html", "w").write("<pre>%s</pre>" % (open(facts).read() if os.path.exists(facts) else ""))
"""
INGESTION = """
import sys
given, out, submission = sys.argv[1:4]
sys.path.append(submission)
import model
open(out + "/answer.txt", "w").write(model.predict(open(given + "/question.txt").read()))
"""
FILES = {
    "score/metadata": "command: python $program/score.py $input $output\r\ndescription: Counts.\r\n",
    "score/score.py": SCORER,
    "ingest/metadata": "command: python $ingestion_program/ingest.py $input $output $submission_program",
    "ingest/ingest.py": INGESTION,
    "input/question.txt": "A B SECRET",
    "truth/truth.txt": "a b secret",
    "logo.png": "png",
    "terms.md": "Be fair.",
}
TASK = {
    "index": 0,
    "scoring_program": "score",
    "ingestion_program": "ingest/",
    "input_data": "input",
    "reference_data": "truth",
}
COLUMNS = [
    {"index": 1, "key": "wrong", "title": "Slips", "sorting": "asc", "precision": 0},
    {"index": 0, "key": "right", "title": "Hits", "precision": 1},
]
V2 = {
    "version": 2,
    "title": "Letters",
    "image": "logo.png",
    "terms": "terms.md",
    "pages": [{"title": "Terms", "file": "terms.md"}],
    "tasks": [TASK],
    "phases": [
        {
            "name": "main",
            "start": "2020-01-01 00:00:00",
            "tasks": [0],
            "max_submissions_per_day": 0,
        }
    ],
    "leaderboards": [{"title": "Results", "key": "main", "columns": COLUMNS}],
}
V1 = {
    "title": "Letters",
    "phases": {
        1: {
            "phasenumber": 1,
            "label": "main",
            "start_date": "2020-01-01",
            "is_scoring_only": False,
            "scoring_program": "score.zip",
            "ingestion_program": "ingest.zip",
            "input_data": "input.zip",
            "reference_data": "truth.zip",
        }
    },
    "leaderboard": {
        "columns": {"right": {"rank": 2}, "wrong": {"rank": 1, "sort": "asc"}}
    },
}
MODEL = {"model.py": "def predict(text): return text.lower()"}


def changed(manifest, changes):
    """A copy, with a value for each path of keys."""
    manifest = copy.deepcopy(manifest)
    for (*parents, last), value in changes.items():
        table = manifest
        for key in parents:
            table = table[key]
        table[last] = value
    return manifest


def members(manifest, files=()):
    """A version 1.5 bundle holds its folders as zips."""
    found = FILES | dict(files)
    if isinstance(manifest, dict) and "version" not in manifest:
        for top in {name.partition("/")[0] for name in found if "/" in name}:
            inner = {
                name: found.pop(name)
                for name in list(found)
                if name.startswith(top + "/")
            }
            found[f"{top}.zip"] = zipped(
                {name.partition("/")[2]: data for name, data in inner.items()}
            )
    text = (
        manifest
        if isinstance(manifest, str)
        else yaml.safe_dump(manifest, sort_keys=False)
    )
    return found | {"competition.yaml": text}


class Imported:
    def __init__(self, folder, manifest=V2, files=(), sandbox="auto", options=()):
        self.folder, self.home, self.sandbox = folder, folder / "home", sandbox
        (folder / "bundle.zip").write_bytes(zipped(members(manifest, files)))
        self.init = harness(
            "init", self.home, "--codalab", folder / "bundle.zip", *options
        )
        self.settings = self.home / "competition.toml"

    def __call__(self, *arguments):
        assert not self.init.exit_code, self.init.stderr
        return harness("-C", self.home, "--sandbox", self.sandbox, *arguments)

    def zip(self, files, team="team"):
        (path := self.folder / f"{team}.zip").write_bytes(zipped(files))
        return path

    def submit(self, files, team="team"):
        return lines(self("submit", self.zip(files, team), "--json"))[0]

    def board(self):
        return json.loads(self("leaderboard", "--format", "json").stdout)

    def edit(self, old, new):
        assert old in self.settings.read_text()
        self.settings.write_text(self.settings.read_text().replace(old, new))
