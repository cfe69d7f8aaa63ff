"""Damage is named, and a full disk or a kill loses nothing that was there."""

import os
import resource
import sqlite3
import subprocess
import sys

import pytest

from tests.support import program


def spoil_a_page(state):
    """One of a table that opening the store does not read."""
    database = sqlite3.connect(state / "harness.db")
    (page,) = database.execute(
        "SELECT rootpage FROM sqlite_master WHERE name = 'scores'"
    ).fetchone()
    database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    database.close()
    with open(state / "harness.db", "r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)


DAMAGE = {
    "a page": (spoil_a_page, "harness.db"),
    "a missing zip": (
        lambda state: next(state.glob("zips/*")).unlink(),
        "zip of submission 1",
    ),
    "a changed zip": (
        lambda state: next(state.glob("zips/*")).write_text("x"),
        "zip of submission 1",
    ),
    "an empty database": (
        lambda state: (state / "harness.db").write_text(""),
        "harness.db",
    ),
    "no database": (lambda state: (state / "harness.db").unlink(), "harness.db"),
}


@pytest.mark.parametrize(("spoil", "named"), DAMAGE.values(), ids=DAMAGE)
def test_a_backup_of_a_damaged_state_names_the_damage(course, tmp_path, spoil, named):
    course.start("submit", course.zip(program())).communicate(timeout=60)
    spoil(course.state)
    for _ in range(2):
        result = course("backup", tmp_path / "backups/new")
        assert (result.exit_code, named in result.stderr, "damaged" in result.stderr) == (
            3,
            True,
            True,
        )
    assert list(tmp_path.glob("backups/*")) == []


def test_the_next_backup_clears_what_a_killed_one_left(course, tmp_path):
    course.submit(program())
    dying = "import os, shutil; shutil.copyfile = lambda *_: os._exit(9); import harness.__main__"
    command = [
        sys.executable,
        "-c",
        dying,
        *course.options(),
        "backup",
        tmp_path / "backups/first",
    ]
    assert subprocess.run(command, timeout=60).returncode == 9
    assert len(os.listdir(tmp_path / "backups")) == 1
    (tmp_path / "backups/.backup-mine").mkdir()
    assert course("backup", tmp_path / "backups/second").exit_code == 0
    assert sorted(os.listdir(tmp_path / "backups")) == [".backup-mine", "second"]


def enrol(course, students):
    (roster := course.zips / "roster.csv").write_text(
        "id\n" + "".join(f"s{n:060}\n" for n in range(students))
    )
    assert course("roster", roster).exit_code == 0


def test_a_full_disk_leaves_the_old_gradebook(course, tmp_path):
    enrol(course, 600)
    (out := tmp_path / "out/grades.csv").parent.mkdir()
    out.write_text("the old grades")
    small = (40_000, 40_000)  # enough for SQLite's index of its log
    process = course.start(
        "grades",
        "-o",
        out,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, small),
    )
    process.communicate(timeout=60)
    assert (process.returncode, out.read_text(), os.listdir(out.parent)) == (
        3,
        "the old grades",
        [out.name],
    )


def test_no_token_is_issued_that_could_not_be_written(course):
    enrol(course, 3)
    with open("/dev/full", "w") as full:
        command = [
            sys.executable,
            "-m",
            "harness",
            *course.options(),
            "token",
            "--roster",
        ]
        done = subprocess.run(
            command, stdout=full, stderr=subprocess.PIPE, text=True, timeout=60
        )
    assert (done.returncode, "Traceback" in done.stderr) == (3, False)
    assert course("token", "--roster").stdout.count("hn_") == 3
