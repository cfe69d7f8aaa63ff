"""No sandbox: for code that you trust, and for systems other than Linux."""

from collections.abc import Sequence

from harness.sandbox.child import Child
from harness.sandbox.interface import Sandbox
from harness.sandbox.values import Process


class NoSandbox(Sandbox):
    name = "none"
    contains = False

    def probe(self) -> str:
        return "It contains nothing."

    def start(
        self, child: Child, process: Process, hidden: Sequence[str], private: str
    ) -> None:
        env = {"HOME": private, "TMPDIR": private} | process.env
        child.spawn((), process.argv, cwd=process.cwd, env=env)
