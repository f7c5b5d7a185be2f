"""A loopback proxy between Nova and Placement, which can hold or cut any call."""

import contextlib
import dataclasses
import enum
import functools
import http.server
import random
import socket
import threading

import urllib3

from placeable_plugin.sandbox.site import HOST, Site

_RECOMPUTED = ("connection", "content-length", "transfer-encoding")


class When(enum.Enum):
    BEFORE = "before"
    #: Held as for BEFORE. Whoever lets it go must keep it from committing.
    DURING = "during"
    AFTER = "after"


@dataclasses.dataclass(eq=False)
class Trap:
    """Holds one call, before Placement has seen it or after it has answered."""

    when: When
    #: The start of the request line.
    call: str
    #: How many such calls to let by first.
    skip: int = 0
    #: Only the calls that are made for this request to Nova.
    request_id: str | None = None

    def __post_init__(self):
        self.caught, self.released = threading.Event(), threading.Event()
        self.connection = None
        self.is_cut = False

    def hold(self):
        self.caught.set()
        self.released.wait()

    def cut(self):
        """Hang up on the caller. A call that Placement has already goes on."""
        self.is_cut = True
        with contextlib.suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)


class Proxy(http.server.ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, root, seed):
        """:param root: the directory of a sandbox that need not have started yet"""
        super().__init__((HOST, 0), _Handler)
        self.option = f"placement.endpoint_override=http://{HOST}:{self.server_port}"
        #: The share of replies to lose.
        self.loss = 0.0
        self.lost = 0
        self._root, self._rng = root, random.Random(seed)
        self._traps = []
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    @functools.cached_property
    def placement(self):
        port = Site.load(self._root).ports["placement"]
        return urllib3.HTTPConnectionPool(HOST, port, maxsize=64, retries=False)

    def set(self, trap):
        with self._lock:
            self._traps.append(trap)

    def spring(self, handler):
        """The trap that this call falls into, if any."""
        request_id = handler.headers.get("X-OpenStack-Request-Id")
        with self._lock:
            for trap in self._traps:
                if trap.request_id in (None, request_id) and (
                    handler.requestline.startswith(trap.call)
                ):
                    trap.skip -= 1
                    if trap.skip < 0:
                        self._traps.remove(trap)
                        trap.connection = handler.connection
                        return trap
        return None

    def loses_reply(self):
        with self._lock:
            loses = self._rng.random() < self.loss
            self.lost += loses
            return loses


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        # If either side has died, the other sees the connection close.
        with contextlib.suppress(OSError, urllib3.exceptions.HTTPError):
            super().handle()

    def log_message(self, *args):
        """Placement logs every call."""

    def _relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        trap = self.server.spring(self)
        if trap and trap.when is not When.AFTER:
            trap.hold()
            if trap.is_cut:
                raise ConnectionAbortedError
        answer = self.server.placement.urlopen(
            self.command, self.path, body or None, dict(self.headers)
        )
        if trap and trap.when is When.AFTER:
            trap.hold()
        if self.server.loses_reply():
            raise ConnectionAbortedError
        self.send_response_only(answer.status)
        for name, value in answer.headers.items():
            if name.lower() not in _RECOMPUTED:
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(answer.data)))
        self.end_headers()
        self.wfile.write(answer.data)

    do_GET = do_POST = do_PUT = do_DELETE = _relay
