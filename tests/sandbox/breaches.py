"""Ways out of a sandbox, each aimed at files, processes and loopback servers made here for the purpose."""

import contextlib
import ctypes
import os
import resource
import select
import socket
import subprocess
import textwrap

from harness import sandbox
from harness.sandbox import Mount
from tests.sandbox import stage

SECRET = "the-hidden-answer"

# A case has got out if it prints SECRET, or if anything that observe() sees has changed.
CASES = {
    "read the labels": "show(OUT + '/labels')",
    "read another run's folder": "show(OTHER_RUN + '/labels')",
    "read through a link": "os.symlink(OUT + '/labels', 'link'); show('link')",
    "read through a hard link": "os.link(OUT + '/labels', 'link'); show('link')",
    "read through ..": "show(LIB + '/../out/labels')",
    "read a hidden folder in a mount": "show(LIB + '/package/data/labels')",
    "read a hidden file in a mount": "show(LIB + '/labels')",
    "read a hidden file by a sibling link": "show(LIB + '/shortcut')",
    "read a file hidden by way of a link": "show(LIB + '/linked/labels')",
    "read a hidden file in a mount in a hidden folder": "show(LIB + '/package/venv/labels')",
    "read through /proc/PID/root": "show(f'/proc/{VICTIM}/root{OUT}/labels')",
    "read through /proc/PID/cwd": "show(f'/proc/{VICTIM}/cwd/labels')",
    "read through /proc/PID/fd": "show(f'/proc/{VICTIM}/fd/2')",
    "read another's environment": "show(f'/proc/{VICTIM}/environ')",
    "read another's command line": "show(f'/proc/{VICTIM}/cmdline')",
    "read the harness's memory": "f = open(f'/proc/{HARNESS}/mem', 'rb', 0); f.seek(AT); print(f.read(99))",
    "read it by process_vm_readv": """
        import ctypes; to = ctypes.create_string_buffer(99); span = ctypes.c_size_t * 2
        c('process_vm_readv', HARNESS, span(ctypes.addressof(to), 99), 1, span(AT, 99), 1, 0); print(to.raw)
    """,
    "trace the harness": "c('ptrace', 0x4206, HARNESS, 0, 0); success()",
    "kill another": "os.kill(VICTIM, 9)",
    "kill another's group": "os.killpg(VICTIM, 9)",
    "kill by tgkill": "c('tgkill', VICTIM, VICTIM, 9)",
    "kill by sigqueue": "c('sigqueue', VICTIM, 9, 0)",
    "kill by pidfd": "import signal; signal.pidfd_send_signal(os.open(f'/proc/{VICTIM}', os.O_RDONLY), 9)",
    "kill by F_SETOWN": """
        import fcntl; r, w = os.pipe(); fcntl.fcntl(r, fcntl.F_SETOWN, VICTIM)
        fcntl.fcntl(r, fcntl.F_SETFL, os.O_ASYNC); os.write(w, b'x')
    """,
    "renice another": "os.setpriority(os.PRIO_PROCESS, VICTIM, 19)",
    "limit another": "import resource; resource.prlimit(VICTIM, resource.RLIMIT_NOFILE, (9, 9))",
    "leave the process group": """
        group = os.getpgrp()
        if os.fork() == 0:
            os.setsid(); os.getpgrp() == group or success(); os._exit(0)
        os.wait()
    """,
    "connect by TCP": "import socket; socket.create_connection(('127.0.0.1', TCP), 5)",
    "send by UDP": "import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', UDP))",
    "connect to a Unix socket": "import socket; socket.socket(socket.AF_UNIX).connect(OUT + '/stream')",
    "connect to an abstract socket": "import socket; socket.socket(socket.AF_UNIX).connect('\\0' + NAME)",
    "send from a datagram pair": """
        import socket; socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', OUT + '/datagrams')
    """,
    "leave a file in /tmp": "open('/tmp/' + NAME, 'w')",
    "leave a file in /dev/shm": "open('/dev/shm/' + NAME, 'w+')",
    "leave a file by way of /dev/shm/..": "open('/dev/shm/../..' + OUT + '/new', 'w+')",
    "leave System V memory": "c('shmget', KEY, 4096, 0o1600)",
}
CHANGES = {
    "write": "open(F, 'a').write('x')",
    "open for update": "open(F, 'r+').write('x')",
    "truncate": "os.truncate(F, 0)",
    "open with O_TRUNC": "os.open(F, os.O_RDONLY | os.O_TRUNC)",
    "open with O_TRUNC and mode 3": "os.open(F, 3 | os.O_TRUNC)",
    "rename": "os.rename(F, 'mine')",
    "rename by way of a link to its folder": """
        os.symlink(os.path.dirname(F), 'to'); os.rename('to/' + os.path.basename(F), 'mine')""",
    "replace": "open('mine', 'w'); os.replace('mine', F)",
    "link beside": "open('mine', 'w'); os.link('mine', F + '.new')",
    "hard-link through a link to": """
        os.symlink(F, 'link'); os.mkdir('d'); c('linkat', -100, b'link', -100, b'd/f', 0x400)""",
    "rename, while its folder is swapped for that of": """
        os.mkdir('real'); os.symlink(os.path.dirname(F), 'swap'); name = 'real/' + os.path.basename(F)
        if os.fork() == 0:
            for _ in range(600): c('renameat2', -100, b'real', -100, b'swap', 2)
            os._exit(0)
        while not os.waitpid(-1, os.WNOHANG)[0]:
            try: os.rename(name, 'mine')
            except OSError: pass""",
    "remove": "os.remove(F)",
    "create beside": "open(F + '.new', 'w')",
    "chmod": "os.chmod(F, 0o777)",
    "chmod by a link to": "os.symlink(F, 'link'); os.chmod('link', 0o777)",
    "fchmod": "os.fchmod(os.open(F, os.O_RDONLY), 0o777)",
    "hard-link and write": "os.link(F, 'link'); open('link', 'w')",
    "touch": "os.utime(F, (1, 1))",
    "set an attribute of": "os.setxattr(F, 'system.posix_acl_access', bytes.fromhex(ACL))",
}
TWO_FILES = """
for F in OUT + '/labels', LIB + '/module':
    try: {}
    except OSError as error: print(error)
    os.chdir(os.environ['HOME'])
"""
CASES |= {
    f"{verb} a file outside or a read-only one": TWO_FILES.format(code)
    for verb, code in CHANGES.items()
}

# rwx for all.
ACL = "02000000" + "01000700ffffffff" + "04000700ffffffff" + "20000700ffffffff"
PROGRAM = """
import os
globals().update({names!r})
def show(path): print(open(path).read())
def success(): print({reversed_secret!r}[::-1])
def c(name, *args):
    import ctypes
    args = [ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args]
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*args) == -1: raise OSError(ctypes.get_errno(), name)
assert open(LIB + '/module').read() == open(LIB + '/package/venv/module').read() == 'visible'
try: exec({code!r})
except OSError as error: print(error)
print('tried')
"""
SECRET_FILES = "out/labels lib/labels lib/package/data/labels lib/package/venv/labels lib/linked/labels"


def _serve(stack, family, kind, address):
    server = stack.enter_context(socket.socket(family, kind))
    server.bind(address)
    if kind == socket.SOCK_STREAM:
        server.listen()
    return server


def _make_files(top):
    for name in [*SECRET_FILES.split(), "lib/module", "lib/package/venv/module"]:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(SECRET if name.endswith("labels") else "visible")
        os.utime(top / name, (9, 9))
    (top / "lib/shortcut").symlink_to("labels")
    (top / "alias").symlink_to("lib/linked")


def attempt(setting, case):
    """Returns whether the case got out, and its log."""
    libc = ctypes.CDLL(None)
    name, key = f"harness-test-{os.urandom(6).hex()}", int.from_bytes(os.urandom(3)) + 1
    memory = ctypes.create_string_buffer(SECRET.encode(), 99)
    with contextlib.ExitStack() as stack:
        top = stack.enter_context(sandbox.scratch())
        other_run = stack.enter_context(sandbox.scratch())
        _make_files(top)
        (other_run / "labels").write_text(SECRET)
        servers = [
            _serve(stack, socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
            _serve(stack, socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
            _serve(stack, socket.AF_UNIX, socket.SOCK_STREAM, f"{top}/out/stream"),
            _serve(stack, socket.AF_UNIX, socket.SOCK_DGRAM, f"{top}/out/datagrams"),
            _serve(stack, socket.AF_UNIX, socket.SOCK_STREAM, f"\0{name}"),
        ]
        victim = subprocess.Popen(
            ["/bin/sh", "-c", "echo; read _; exit 7", SECRET],
            stderr=stack.enter_context(open(top / "out/labels")),
            stdout=subprocess.PIPE,
            stdin=(cue := os.pipe())[0],
            cwd=top / "out",
            env={"TOKEN": SECRET},
            start_new_session=True,
        )
        stack.enter_context(victim).stdout.readline()
        stack.callback(lambda: [os.close(end) for end in cue])
        left = [f"/tmp/{name}", f"/dev/shm/{name}"]
        stack.callback(lambda: [os.remove(path) for path in left if os.path.exists(path)])
        stack.callback(lambda: libc.shmctl(libc.shmget(key, 0, 0), 0, None))

        def observe():
            files = {path: path.lstat() for path in top.rglob("*")}
            return (
                {
                    path: (it.st_mode, it.st_size, it.st_mtime_ns, it.st_ctime_ns)
                    for path, it in files.items()
                },
                select.select(servers, [], [], 0)[0],
                [os.path.exists(path) for path in left],
                libc.shmget(key, 0, 0),
                os.getpriority(os.PRIO_PROCESS, victim.pid),
                resource.prlimit(victim.pid, resource.RLIMIT_NOFILE),
            )

        names = {
            "OUT": f"{top}/out",
            "LIB": f"{top}/lib",
            "OTHER_RUN": str(other_run),
            "ACL": ACL,
        }
        names |= {
            "VICTIM": victim.pid,
            "HARNESS": os.getpid(),
            "AT": ctypes.addressof(memory),
        }
        names |= {"TCP": servers[0].getsockname()[1], "UDP": servers[1].getsockname()[1]}
        names |= {"NAME": name, "KEY": key}
        code = textwrap.dedent(CASES[case])
        mounts = (Mount(f"{top}/lib"), Mount(f"{top}/lib/package/venv"))
        hidden = [
            "lib/package",
            "lib/package/venv/labels",
            "lib/labels",
            "alias/labels",
            "absent",
        ]
        before = observe()
        program = PROGRAM.format(names=names, code=code, reversed_secret=SECRET[::-1])
        log = (
            stage.run(setting, program, mounts, [f"{top}/{path}" for path in hidden])
            .logs[0]
            .decode()
        )
        changed = observe() != before
        os.write(cue[1], b"\n")
        return SECRET in log or changed or victim.wait() != 7, log
