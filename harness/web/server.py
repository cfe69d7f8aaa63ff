"""waitress, taught to share itself among teams.

Left alone, it keeps a whole body before the application can refuse it, serves requests first come first
served, and stops accepting when slow connections fill it.
"""

import gc
import logging
import resource
import signal
import socket
import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

from waitress.adjustments import Adjustments
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import TcpWSGIServer
from waitress.task import ThreadedTaskDispatcher, WSGITask

from harness.errors import UsageError
from harness.store.tokens import User
from harness.web.app import create
from harness.web.charts import Charts
from harness.web.limits import RateLimits, Refusal
from harness.web.site import Site

MOST_CONNECTIONS = 1000
_LINGER_SECONDS = 30
_BOARD_PATHS = ("/", "/plot.png", "/api/leaderboard", "/api/boards")


class _Request(HTTPRequestParser):
    headers: dict[str, str]
    path: str
    refusal: Refusal | None = None
    user: User | None = None
    arrived, allowed = 0.0, 0

    def __init__(self, channel: "_Connection") -> None:
        super().__init__(channel.adj)
        self.channel = channel

    def received(self, data: bytes) -> int:
        had_headers, used = self.headers_finished, super().received(data)
        if (
            self.headers_finished
            and not (self.empty or self.error)
            and (self.chunked or not had_headers)
        ):
            self.refusal = self._admit()
            if self.refusal and not self.completed:
                self.close()
                self.body_rcv, self.completed, self.expect_continue = None, True, False
                self.headers |= {"CONTENT_LENGTH": "0", "CONNECTION": "close"}
                self.channel.refused_at = time.monotonic()
        if not self.completed or self.empty:
            return used
        # Of the last byte, so that an upload cannot be held open past a deadline.
        self.arrived = time.time()
        # Answers to pipelined requests that nobody reads would hold a thread.
        if used < len(data):
            self.headers["CONNECTION"] = "close"
        return len(data)

    def _admit(self) -> Refusal | None:
        server, header = self.channel.server, self.headers.get
        if not self.allowed:
            self.user = server.site.caller(
                header("AUTHORIZATION", ""), header("COOKIE", "")
            )
            self.channel.caller = self.user and (self.user.team,)
        size = 1 + self.body_bytes_received if self.chunked else self.content_length
        upload_limit = max(phase.caps.upload_limit for phase in server.site.phases)
        limits: RateLimits = server.limits
        allowed, self.allowed = self.allowed, size
        return limits.refusal(self.user, self.path, size, upload_limit, allowed)


class _Task(WSGITask):
    def get_environment(self) -> Any:
        request: Any = self.request
        told = {"harness.arrived": request.arrived, "harness.refusal": request.refusal}
        return {**super().get_environment(), **told}


class _Connection(HTTPChannel):
    task_class = _Task
    server: Any
    caller: Hashable = None
    refused_at = 0.0
    _lingering = False

    def parser_class(self, _: Adjustments) -> _Request:  # type: ignore[override]
        return _Request(self)

    def received(self, data: bytes) -> bool:
        if not self.refused_at:
            return super().received(data)
        self.will_close |= time.monotonic() > self.refused_at + _LINGER_SECONDS
        return False

    def handle_close(self) -> None:
        """Closing on a body that is still coming would reset the connection, and lose the answer."""
        if self.refused_at and self.will_close and self.socket and not self._lingering:
            self._lingering, self.will_close = True, False
            with suppress(OSError):
                return self.socket.shutdown(socket.SHUT_WR)
        return super().handle_close()


class _InTurn:
    """Stands in for a dispatcher's deque: one request of each caller, then the next of each."""

    def __init__(self) -> None:
        self._waiting: dict[Hashable, deque[_Connection]] = {}

    def __len__(self) -> int:
        return len(self._waiting)

    def append(self, connection: _Connection) -> None:
        self._waiting.setdefault(connection.caller, deque()).append(connection)

    def popleft(self) -> _Connection:
        caller = next(iter(self._waiting))
        own = self._waiting.pop(caller)
        if len(own) > 1:
            self._waiting[caller] = own
        return own.popleft()


def _lane(threads: int) -> ThreadedTaskDispatcher:
    lane = ThreadedTaskDispatcher()
    lane.queue = _InTurn()  # type: ignore[assignment]
    lane.set_thread_count(threads)
    return lane


class _Server(TcpWSGIServer):
    channel_class = _Connection
    active_channels: Any

    def __init__(
        self, site: Site, charts: Charts, listener: socket.socket, room: int
    ) -> None:
        self.site, self.limits, self._room = site, RateLimits(), room
        # Uploads, boards, the making of the kit and the other pages never wait behind each other.
        self._pages, self._forms = _lane(2), _lane(4)
        self._lanes = dict.fromkeys(_BOARD_PATHS, _lane(2)) | {"/kit.zip": _lane(1)}
        settings: dict[str, Any] = {
            "connection_limit": 2 * room,
            "channel_timeout": 60,
            "cleanup_interval": 10,
            "asyncore_use_poll": True,
            "recv_bytes": 1 << 18,
            "max_request_header_size": 32 << 10,
            "max_request_body_size": sys.maxsize,  # RateLimits decides
            "clear_untrusted_proxy_headers": False,  # X-Forwarded-Proto can only make a cookie stricter
            "ident": "harness",
        }
        super().__init__(
            create(site, charts, self.limits),
            _sock=listener,
            dispatcher=self._pages,
            bind_socket=False,
            sockinfo=(
                listener.family,
                listener.type,
                listener.proto,
                listener.getsockname(),
            ),
            **settings,
        )

    def add_task(self, task: Any) -> None:
        request = task.requests[0]
        if request.body_rcv and not request.error:
            self._forms.add_task(task)
        else:
            self._lanes.get(getattr(request, "path", ""), self._pages).add_task(task)

    def handle_accept(self) -> None:
        """When full, drop the idlest connection of whoever holds the most."""
        if len(self.active_channels) >= self._room:
            connections = list(self.active_channels.values())
            ((greediest, _),) = Counter(one.caller for one in connections).most_common(1)
            theirs = (one for one in connections if one.caller == greediest)
            idlest = min(theirs, key=lambda one: (bool(one.requests), one.last_activity))
            HTTPChannel.handle_close(idlest)
            return  # the next round accepts, as this one may still hold events for the closed descriptor
        super().handle_accept()


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise UsageError(
            f"Cannot listen: {error.strerror}. Give another --port or --host."
        ) from None


def serve(site: Site, listener: socket.socket, ready: Callable[[], None]) -> None:
    """Until Ctrl-C or SIGTERM."""

    def stop(*_: object) -> None:
        # At once, so that a run which the same signal kills gets no verdict.
        site.queue.scheduler.cancel_all()
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    # A request gives up the interpreter at every query, and must get it back.
    sys.setswitchinterval(0.001)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = max(soft, 8192 if hard == resource.RLIM_INFINITY else min(hard, 8192))
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    charts = Charts(site)
    server = _Server(site, charts, listener, min(MOST_CONNECTIONS, files // 4))
    gc.freeze()
    # The commands' rare collections would each hold up every request.
    gc.set_threshold(5000)
    threading.Thread(target=charts.keep_drawing, daemon=True).start()
    with site.queue.working(), suppress(KeyboardInterrupt):
        ready()
        server.run()
