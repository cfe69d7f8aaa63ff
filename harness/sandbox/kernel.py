"""Linux calls that Python has no function for."""

import ctypes
import os
from functools import cache

from harness.sandbox.values import Unavailable

libc = ctypes.CDLL(None, use_errno=True)

# The filter reads arguments as these machines lay them out.
MACHINES = ("x86_64", "aarch64")
PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 36, 38


@cache
def libseccomp() -> ctypes.CDLL:
    """It knows the number of each system call on this machine."""
    if os.uname().machine not in MACHINES:
        raise Unavailable(
            f"The sandboxes need one of these processors: {', '.join(MACHINES)}."
        )
    try:
        return ctypes.CDLL("libseccomp.so.2")
    except OSError:
        raise Unavailable(
            "libseccomp is missing. Install it (`sudo apt install libseccomp2`)."
        ) from None


@cache
def number(name: str) -> int:
    """Negative for a call that this machine lacks."""
    return int(libseccomp().seccomp_syscall_resolve_name(name.encode()))


def call(name: str | int, *arguments: object) -> int:
    words = [number(name) if isinstance(name, str) else name, *arguments]
    typed = [ctypes.c_long(word) if isinstance(word, int) else word for word in words]
    result = int(libc.syscall(*typed))
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{os.strerror(code)} (system call {name})")
    return result


def adopt_orphans() -> None:
    """Become the parent of a run's orphans, so that we can wait for the last of them."""
    call("prctl", PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def drop_privileges() -> None:
    """For this thread and its children. Not even root regains them at exec."""
    call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("capset", (ctypes.c_uint32 * 2)(0x20080522, 0), bytes(24))
