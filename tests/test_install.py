"""The wheel, away from the checkout. It holds the shipped labels, inside the interpreter's own folders."""

import json
import os
import subprocess
import sys
import sysconfig

import pytest
from uv import find_uv_bin

from tests.support import ROOT, SANDBOXES, Course, program, zipped


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A new environment that takes only its dependencies from ours."""
    folder = tmp_path_factory.mktemp("installed")
    for command in (
        ["build", "--wheel", "--python", sys.executable, "--out-dir", folder, ROOT],
        ["venv", "--python", sys.executable, folder / "env"],
        [
            "pip",
            "install",
            "--no-deps",
            "--no-index",
            "-f",
            folder,
            "-p",
            folder / "env",
            "harness-judge",
        ],
    ):
        subprocess.run([find_uv_bin(), "--quiet", *command], check=True)
    (packages,) = folder.glob("env/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "env/bin/harness", packages / "harness"


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_it_works_from_any_folder_and_hides_its_own_labels(installed, tmp_path, sandbox):
    command, package = installed

    def harness(*arguments, sandbox=sandbox):
        done = subprocess.run(
            [command, "--sandbox", sandbox, *arguments], cwd=tmp_path, capture_output=True
        )
        assert done.returncode < 2, done.stderr
        return done.stdout

    labels = package / "reference_data/documents/data/reference/Ytest.csv"
    copying = program(f"open(pred, 'w').write(open({str(labels)!r}).read())", labels=None)
    (tmp_path / "naive_bayes.zip").write_bytes(zipped({"run.py": copying}))
    contained = json.loads(
        harness("submit", "naive_bayes.zip", "--team", "contained", "--json")
    )
    assert contained["message"].startswith(("FileNotFoundError", "PermissionError"))
    harness("submit", "naive_bayes.zip", "--team", "free", sandbox="none")
    assert [
        (row["team"], row["score"])
        for row in json.loads(harness("leaderboard", "--format", "json"))
    ] == [("free", 100)]
    assert b"Wrote" in harness("kit")


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_python_may_be_started_by_a_path_with_dots(tmp_path, sandbox):
    course = Course(tmp_path, sandbox=sandbox)
    python = os.path.relpath(sys.executable, course.zips)
    command = [
        python,
        "-m",
        "harness",
        *course.options(),
        "submit",
        course.zip(program()),
        "--json",
    ]
    result = json.loads(
        subprocess.run(command, cwd=course.zips, capture_output=True, timeout=60).stdout
    )
    assert result["score"] == 100, result["message"]
