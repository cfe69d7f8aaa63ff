"""Submissions that once met a limit of the sandbox itself, with the verdicts that they must get."""

import pytest

from tests.sandbox import stage
from tests.support import LABELS, SANDBOXES, Course, program

COMPILED = """
accepts = ["command"]
entry = "main.c"
build = ["gcc", "-O0", "-o", "main", "main.c"]
command = ["./main"]
"""
BIG_LOCAL = """
#include <stdio.h>
int main(int count, char **paths) {
    volatile double t[2000][1000];
    for (int i = 0; i < 2000; i++) t[i][0] = i;
    return fputs("%s", fopen(paths[count - 1], "w")) < 0;
}"""


@pytest.mark.parametrize("move", ["replace", "link"])
def test_predictions_moved_from_another_folder_are_scored(each_sandbox, move):
    text = "".join(f"{label}\n" for label in LABELS)
    body = f"os.mkdir('out'); open('out/p.csv', 'w').write({text!r}); os.{move}('out/p.csv', pred)"
    with stage.forced(
        stage.Setting(
            each_sandbox.sandbox, 1 if each_sandbox.sandbox == "landlock" else None
        )
    ):
        result = each_sandbox.submit(program(body, "import os", labels=None))
    assert (result["verdict"], result["score"]) == ("scored", 100)


@pytest.mark.parametrize("name", [*SANDBOXES, "none"])
def test_a_large_local_array_in_c_is_scored(tmp_path, name):
    course = Course(tmp_path, COMPILED, sandbox=name)
    result = course.submit(
        {"main.c": BIG_LOCAL % "".join(f"{label}\\n" for label in LABELS)}
    )
    assert (result["verdict"], result["score"]) == ("scored", 100)


def test_a_process_named_like_a_line_of_proc_is_scored(each_sandbox):
    body = "ctypes.CDLL(None).prctl(15, b'VmRSS: x', 0, 0, 0); time.sleep(0.2)"
    assert (
        each_sandbox.submit(program(body, "import ctypes, time"))["verdict"] == "scored"
    )
