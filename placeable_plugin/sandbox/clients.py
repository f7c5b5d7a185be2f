"""Thin HTTP clients, which return every answer and raise for none."""

import dataclasses
import functools
import json
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import urllib3

from placeable_plugin.sandbox import accounts
from placeable_plugin.sandbox.errors import SandboxError
from placeable_plugin.sandbox.site import Site

TIMEOUT = 180
_VERSIONED = {"compute": "compute", "placement": "placement", "block-storage": "volume"}


@dataclasses.dataclass(frozen=True)
class Response:
    status: int
    text: str
    headers: Mapping[str, str] = dataclasses.field(repr=False)

    @functools.cached_property
    def json(self) -> Any:
        """The parsed body, or None if it is not JSON."""
        is_json = "json" in self.headers.get("Content-Type", "")
        return json.loads(self.text) if is_json and self.text else None

    def ok(self) -> Any:
        """The parsed body of an answer that has to be a success."""
        if self.status >= 300:
            raise SandboxError(f"HTTP {self.status}: {self.text}")
        return self.json


class Client:
    """One caller's view of one service, at its latest microversion. Thread-safe."""

    def __init__(self, site: Site, service: str, token: str | None) -> None:
        self.url = site.url(service)
        self._pool = urllib3.PoolManager(maxsize=64, retries=False, timeout=TIMEOUT)
        self._headers = {"Accept": "application/json"}
        if service in _VERSIONED:
            self._headers["OpenStack-API-Version"] = f"{_VERSIONED[service]} latest"
        if token:
            self._headers["X-Auth-Token"] = token

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        """Send ``body`` as JSON, or as it is if it is bytes."""
        sent = urllib3.HTTPHeaderDict(self._headers)
        if body is not None:
            sent["Content-Type"] = "application/json"
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
        sent.update(headers or {})
        answer = self._pool.request(method, self.url + path, body=body, headers=sent)
        text = answer.data.decode(errors="replace")
        return Response(answer.status, text, answer.headers)

    get = functools.partialmethod(request, "GET")
    post = functools.partialmethod(request, "POST")
    put = functools.partialmethod(request, "PUT")
    patch = functools.partialmethod(request, "PATCH")
    delete = functools.partialmethod(request, "DELETE")


class Caller:
    """A user who is signed in to a project, or with no user an anonymous caller."""

    def __init__(self, site: Site, user: str | None = None, project: str = "") -> None:
        self._site = site
        self.user, self.project = user, project
        self.token = self.user_id = self.project_id = ""
        if user:
            self._sign_in()
        self.compute = Client(site, "compute", self.token)
        self.placement = Client(site, "placement", self.token)
        self.identity = Client(site, "identity", self.token)
        self.image = Client(site, "image", self.token)
        self.network = Client(site, "network", self.token)

    @functools.cached_property
    def volume(self) -> Client:
        """Cinder's client, which only the deployed backend can give."""
        return Client(self._site, "block-storage", self.token)

    def _sign_in(self) -> None:
        domain = {"domain": {"id": "default"}}
        user = {"name": self.user, "password": accounts.PASSWORD, **domain}
        auth = {
            "identity": {"methods": ["password"], "password": {"user": user}},
            "scope": {"project": {"name": self.project, **domain}},
        }
        identity = Client(self._site, "identity", None)
        answer = identity.post("/auth/tokens?nocatalog", {"auth": auth})
        token = answer.ok()["token"]
        self.token = answer.headers["X-Subject-Token"]
        self.user_id, self.project_id = token["user"]["id"], token["project"]["id"]

    def new_user(
        self, project: "Caller | None" = None, roles: Sequence[str] = ("member",)
    ) -> "Caller":
        """As an admin, make a user in another caller's project, or in a new one."""
        name = f"tenant-{uuid.uuid4().hex[:12]}"
        if project:
            scope = {"id": project.project_id, "name": project.project}
        else:
            made = self.identity.post("/projects", {"project": {"name": name}})
            scope = made.ok()["project"]
        user = {"name": name, "password": accounts.PASSWORD}
        user = self.identity.post("/users", {"user": user}).ok()["user"]
        for role in roles:
            grant = f"users/{user['id']}/roles/{accounts.fixed_id('role', role)}"
            self.identity.put(f"/projects/{scope['id']}/{grant}").ok()
        return Caller(self._site, name, scope["name"])
