"""A stand-in for Cyborg on loopback, with enough for Nova to schedule a server.

Every device profile asks for 1 GB of disk, which any host has, so that only the
request filter matters.
"""

import contextlib
import http.server
import json
import threading
import uuid
from collections.abc import Iterator
from typing import Any

from placeable_plugin.sandbox.site import HOST


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if "device_profiles" in self.path:
            self._answer(
                {"device_profiles": [{"groups": [{"resources:DISK_GB": "1"}]}]}
            )
        else:
            link = {"rel": "self", "href": f"http://{self.headers['Host']}/v2"}
            version = {"id": "v2.0", "status": "CURRENT", "links": [link]}
            self._answer({"versions": [version]})

    def do_POST(self) -> None:
        self._answer(
            {"arqs": [{"uuid": str(uuid.uuid4()), "device_profile_group_id": 0}]}
        )

    def do_PATCH(self) -> None:
        self._answer({})

    def log_message(self, *arguments: Any) -> None:
        """Keep requests out of the campaign's output."""

    def _answer(self, body: Any) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@contextlib.contextmanager
def serve() -> Iterator[str]:
    """Serve it, and give the option that tells Nova where."""
    with http.server.ThreadingHTTPServer((HOST, 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"cyborg.endpoint_override=http://{HOST}:{server.server_port}/v2"
        finally:
            server.shutdown()
