import os
import random
import shlex
import subprocess
import sys
import zipfile

import pytest

from harness import archive, layout
from tests.support import ROOT, harness, program


def bundle(*arguments, cwd):
    """Without site-packages, as in a bare clone."""
    command = [sys.executable, "-S", ROOT / "bundle.py", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )


@pytest.mark.parametrize(
    "name", sorted(path.name for path in layout.SOLUTIONS.iterdir() if path.is_dir())
)
def test_every_shipped_solution_bundles(tmp_path, name):
    done = bundle(layout.SOLUTIONS / name, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert zipfile.ZipFile(tmp_path / f"{name}.zip").testzip() is None


def test_the_printed_command_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = bundle(
        layout.SOLUTIONS / "majority", "-o", "my work.zip", cwd=tmp_path
    ).stdout.split("Next: ")[1]
    result = harness(*shlex.split(command)[1:])
    assert (result.exit_code, "of my work" in result.stdout) == (0, True)


def test_it_is_reproducible_and_leaves_out_junk_and_itself(tmp_path):
    junk = [
        "__pycache__/run.pyc",
        ".git/HEAD",
        ".DS_Store",
        "venv/pyvenv.cfg",
        "venv/lib/run.py",
    ]
    write(
        folder := tmp_path / "hw",
        {"run.py": program(), ".params": "1"} | dict.fromkeys(junk, ""),
    )
    assert bundle(".", cwd=folder).returncode == 0
    first = (folder / "hw.zip").read_bytes()
    os.utime(folder / "run.py", (10**9, 10**9))
    (folder / "run.py").chmod(0o600)
    assert (
        bundle(".", cwd=folder).returncode == bundle("hw", cwd=tmp_path).returncode == 0
    )
    assert first == (folder / "hw.zip").read_bytes() == (tmp_path / "hw.zip").read_bytes()
    assert zipfile.ZipFile(folder / "hw.zip").namelist() == [".params", "run.py"]


def test_a_virtual_environment_among_the_code_is_left_out(tmp_path):
    venv = dict.fromkeys(
        ["pyvenv.cfg", "bin/activate", "lib/python3.12/site-packages/a.py"], ""
    )
    write(tmp_path / "hw", {"run.py": program(), "lib/m.py": ""} | venv)
    (tmp_path / "hw/lib64").symlink_to("lib")
    assert bundle("hw", "-o", "new/hw.zip", cwd=tmp_path).returncode == 0
    assert zipfile.ZipFile(tmp_path / "new/hw.zip").namelist() == ["lib/m.py", "run.py"]


def test_only_a_plain_file_is_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    done = bundle(layout.SOLUTIONS / "majority", "-o", "pipe", cwd=tmp_path)
    assert (done.returncode, (tmp_path / "pipe").is_fifo()) == (2, True)


def test_an_old_python_and_wrong_settings_are_named(tmp_path):
    old = "import sys; sys.version_info = (3, 9); import harness.bundling"
    done = subprocess.run([sys.executable, "-c", old], capture_output=True, text=True)
    assert done.stderr.startswith("bundle.py needs Python 3.11")
    write(tmp_path, {"competition.toml": '[phase]\nname = "a"', "hw/run.py": ""})
    assert "competition.toml is not valid" in bundle("hw", cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"main.py": ""}, "no run.py"),
        ({"run.py": "print 1"}, "Python 2"),
        ({"run.py": "import sklearn"}, "forbidden"),
    ],
)
def test_what_the_judge_would_reject_is_not_written(tmp_path, files, cause):
    write(tmp_path / "hw", files)
    done = bundle("hw", cwd=tmp_path)
    assert (done.returncode, cause in done.stderr, os.listdir(tmp_path)) == (
        1,
        True,
        ["hw"],
    )


def test_bundling_and_unpacking_give_the_same_files_back(tmp_path):
    chance = random.Random(0)
    for turn in range(30):
        names = [
            "/".join(
                chance.choices(["a", "é ü", "报告", ".d", "-x"], k=chance.randint(1, 4))
            )
            for _ in range(6)
        ]
        files = {
            f"{name}.{n}": chance.randbytes(chance.choice([0, 1, 5000]))
            for n, name in enumerate(names)
        }
        write(before := tmp_path / f"before{turn}", files | {"run.py": b""})
        assert harness("bundle", before, "-o", tmp_path / "out.zip").exit_code == 0
        with archive.opened(tmp_path / "out.zip", layout.Caps()) as zipped:
            zipped.unpack(after := tmp_path / f"after{turn}")
        found = {
            str(path.relative_to(after)): path.read_bytes()
            for path in after.rglob("*")
            if path.is_file()
        }
        assert found == files | {"run.py": b""}
