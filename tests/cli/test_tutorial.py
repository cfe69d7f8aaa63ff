import os
import re
import subprocess
import sys

from tests.support import ROOT


def test_the_tutorials_commands_print_what_it_says(tmp_path):
    text = (ROOT / "docs/tutorial.md").read_text()
    commands, outputs = (
        re.findall(f"```{kind}\n(.*?)```", text, re.DOTALL) for kind in ("sh", "text")
    )
    (tmp_path / "submissions").symlink_to(ROOT / "submissions")
    script = 'harness() { "$PYTHON" -m harness "$@"; }\n' + "".join(commands)
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("HARNESS_")
    }
    env["PYTHON"] = sys.executable
    done = subprocess.run(
        ["sh", "-ec", script],
        cwd=tmp_path,
        env=env,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert outputs
    for output in outputs:
        assert output in done.stdout
    for name in (
        "kit.zip",
        "standings.png",
        "curve.png",
        "marking/Engines/voted_perceptron.report.pdf",
    ):
        assert (tmp_path / "hw2" / name).stat().st_size
