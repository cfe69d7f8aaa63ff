"""Nothing that a run does turns its failure into ours."""

import subprocess
from unittest import mock

import pytest

from harness import sandbox
from harness.sandbox import Limits, Process, SandboxError, cgroups, watcher
from tests.sandbox import stage
from tests.sandbox.stage import EVERY_CAP, EVERY_VERSION, LANDLOCK, NONE, SANDBOXES

NAMED = "import ctypes, time; ctypes.CDLL(None).prctl(15, {!r}, 0, 0, 0)\n"
ODD = {
    "names": """
os.mkdir(b'\\xff\\n'); open(b'\\xff\\n/r\\xe9s' + b'\\xf0' * 250, 'w'); os.mkfifo('fifo')
os.symlink('loop', 'loop'); os.symlink('/', 'top'); time.sleep(0.1)""",
    "depth": """
for depth in range(300): os.mkdir('😀' * 60); os.chdir('😀' * 60); depth < 9 and os.chmod('..', 0o100)""",
    "calls": """
import ctypes; libc = ctypes.CDLL(None); os.mkdir('d'); open('f', 'w')
words = [ctypes.c_long(n) for n in (0, 1, -1, -100, 1 << 63)]
words += [b'', b'/', b'd/..', b'd/\\xff/', b'/dev/shm/', b'/dev/shm/..', b'x' * 5000]
for a in words:
    for b in words:
        for call in libc.rename, libc.link: call(a, b)
        libc.renameat2(a, b'f', b, b'd/f', b); libc.linkat(a, b, a, b, a)
        libc.truncate(a, b); libc.unlinkat(a, b, 0); libc.open(a, 2); libc.fchmodat(a, b'f', b, 0)""",
    "a signal to its group": "os.kill(0, 15)",
    "a kill of its group": "os.kill(0, 9)",
    "a stop of its group": "os.kill(0, 19)",
    "urgent data": "socket.socket(fileno=0).send(b'x', socket.MSG_OOB)",
    "a flood on the control socket": "os.write(0, bytes(1 << 22))",
    "a shut control socket": "socket.socket(fileno=0).shutdown(socket.SHUT_RDWR)",
    "descriptors on the control socket": "socket.send_fds(socket.socket(fileno=0), [b'x'], [0, 1])",
}
FILL = "file = open('big', 'wb', 0)\nfor _ in range(32): file.write(bytes(1 << 20))"
FILLERS = {
    "bytes": FILL,
    "files": "for n in range(2000): open(str(n), 'w')",
    "and waits": f"import time\ntry: exec({FILL!r})\nfinally: time.sleep(20)",
}
SEND_AWAY = """import os, socket
file = open('big', 'wb', 0); os.remove('big'); one, other = socket.socketpair()
socket.send_fds({}, [b'x'], [file.fileno(), one.fileno(), other.fileno()])
for _ in range(32): file.write(bytes(1 << 20))"""


def run_with_control(setting, program, **limits):
    with stage.forced(setting), sandbox.scratch() as folder:
        plain = stage.process(folder, program)
        process = Process(plain.argv, plain.cwd, mounts=plain.mounts, control=True)
        result = sandbox.run(setting.backend(), [process], Limits(**limits), folder)
    assert not folder.exists()
    return result


@pytest.mark.parametrize("setting", SANDBOXES, ids=str)
@pytest.mark.parametrize("name", [b"VmRSS: x", b"\nVmRSS: x", b"\rVmRSS: x", b"\xff"])
def test_a_process_may_have_any_name(setting, name):
    result = stage.run(setting, NAMED.format(name) + "time.sleep(0.15)")
    assert (result.statuses, result.limit) == ((0,), None)


@pytest.mark.parametrize("setting", EVERY_CAP[2:], ids=str)
def test_a_name_does_not_hide_memory(setting):
    program = NAMED.format(b"VmRSS: 0") + "x = b'x' * (80 << 20); time.sleep(5)"
    result = stage.run(setting, program, memory_mb=60)
    assert result.limit == "memory"
    assert result.seconds < 5


@pytest.mark.parametrize("setting", EVERY_VERSION[:3], ids=str)
@pytest.mark.parametrize("case", ODD)
def test_an_odd_run_gets_a_result_and_its_folder_goes(setting, case):
    waits = case in ("a stop of its group", "a flood on the control socket")
    program = f"import os, socket, time\n{ODD[case]}"
    result = run_with_control(setting, program, seconds=0.3 if waits else 30)
    assert result.logs == (b"",)
    assert (result.limit == "time") == waits


@pytest.mark.parametrize("setting", [NONE, *SANDBOXES], ids=str)
def test_a_run_cannot_keep_its_next_stage_from_starting(as_user, setting):
    assert as_user(stage.close_the_folder_and_run_again, setting) == (0,)


@pytest.mark.parametrize("setting", SANDBOXES, ids=str)
def test_a_kill_by_its_own_memory_cap_after_another_limit(setting):
    if not cgroups.parent():
        pytest.skip("cgroups are not writable")
    program = "import os, time; os.fork() or b'x' * (80 << 20); time.sleep(9)"

    def look(self, groups):
        return "processes" if self.cgroup.oom_kills() else None

    with mock.patch.object(watcher.Watcher, "look", look):
        assert stage.run(setting, program, memory_mb=40).limit == "processes"


def test_remove_tree_follows_no_link(tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/kept").touch()
    (tmp_path / "link").symlink_to("folder")
    sandbox.remove_tree(str(tmp_path / "link"))
    assert [path.name for path in tmp_path.rglob("*")] == ["folder", "kept"]


@pytest.fixture
def small(tmp_path, monkeypatch):
    """A TMPDIR of 16 MB and 1,000 files."""
    command = ["mount", "-t", "tmpfs", "-o", "size=16m,nr_inodes=1000", "tmpfs", tmp_path]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("a tmpfs cannot be mounted")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.parametrize("setting", [NONE, *SANDBOXES], ids=str)
@pytest.mark.parametrize("case", FILLERS)
def test_a_run_that_fills_a_small_tmpdir_is_stopped(small, setting, case):
    result = stage.run(setting, FILLERS[case])
    assert result.limit == "space"
    assert result.seconds < 10


@pytest.mark.parametrize("setting", [NONE, *SANDBOXES], ids=str)
def test_a_run_may_use_most_of_a_small_tmpdir(small, setting):
    result = stage.run(setting, "open('f', 'wb').write(bytes(14 << 20))")
    assert (result.statuses, result.limit) == ((0,), None)


@pytest.mark.parametrize("setting", [LANDLOCK], ids=str)
def test_stages_that_fill_it_little_by_little(small, setting):
    with sandbox.scratch() as folder:
        limits = []
        for size in 14_500, 900:
            process = stage.process(folder, f"open('f', 'ab').write(bytes({size} << 10))")
            limits.append(
                sandbox.run(setting.backend(), [process], Limits(), folder).limit
            )
    assert limits == [None, "space"]


@pytest.mark.parametrize("setting", SANDBOXES, ids=str)
@pytest.mark.parametrize("through", ["socket.socket(fileno=0)", "one"])
def test_filling_it_with_a_deleted_file_in_transit_is_the_runs_failure(
    small, setting, through
):
    result = run_with_control(setting, SEND_AWAY.format(through))
    assert result.limit == "space" or b"No space left" in result.logs[0]


@pytest.mark.parametrize("setting", [NONE, *SANDBOXES], ids=str)
def test_a_tmpdir_that_others_filled_is_the_machines_fault(small, setting):
    (small / "others").write_bytes(bytes(15_900 << 10))
    with pytest.raises(SandboxError, match="is full"):
        stage.run(setting, FILL)


@pytest.mark.parametrize("setting", [NONE], ids=str)
def test_a_tmpdir_that_others_fill_meanwhile_is_the_machines_fault(small, setting):
    program = f"open('f', 'wb').write(bytes(2 << 20)); import os; os.chdir({str(small)!r})\n{FILL}"
    with pytest.raises(SandboxError, match="is full"):
        stage.run(setting, program)
