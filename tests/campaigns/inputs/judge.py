"""What every answer must satisfy, whatever was asked."""

import dataclasses
import json
import time
import typing

import sqlalchemy as sa

from tests.functional.plugin import ROOT

_LONGEST_MESSAGE = 1000
#: What heartbeats, upkeep and the end of a delete write later, mere locks, and the
#: order that events get when they are first listed.
_IGNORED = {"services", "notify_at", "consumers", "batch"}
_IGNORED |= {"placeable_locks", "placeable_leases"}


class Exchange(typing.NamedTuple):
    request: str
    status: int
    seconds: float


@dataclasses.dataclass
class Tally:
    exchanges: list[Exchange] = dataclasses.field(default_factory=list)
    faults: list[str] = dataclasses.field(default_factory=list)
    #: The most bytes by which a service's peak memory rose.
    growth: int = 0
    seconds: float = 0


class Judge:
    def __init__(self, scene):
        self.tally = Tally()
        self._scene = scene
        self._sandbox = scene.cloud.sandbox
        self._reads = list(self._queries())
        self._state = None

    def send(self, caller, method, path, body=None, headers=None, expect=None):
        """:param expect: the status, or several, that the answer must have"""
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body, separators=(",", ":")).encode()
        request = f"{method} {path} {(body or b'').decode('ascii', 'replace')}"
        before = self._state or self._read()
        start = time.monotonic()
        answer = caller.compute.request(method, path, body, headers)
        seconds = time.monotonic() - start
        self.tally.exchanges.append(Exchange(request[:300], answer.status, seconds))

        writes = answer.status < 300 and method != "GET" and "/placement" not in path
        self._state = None if writes else self._read()
        faults = list(_broken_contract(answer, ours=ROOT in path or _is_ours(answer)))
        if not writes and self._state != before:
            faults.append("it wrote to a database")
        if expect and answer.status not in (
            [expect] if type(expect) is int else expect
        ):
            faults.append(f"the status is not {expect}")
        if caller is not self._scene.cloud.admin:
            shown = f"{answer.text} {dict(answer.headers)}"
            faults += [
                f"it reveals {secret}"
                for secret in self._scene.secrets
                if secret in shown and secret not in request
            ]
        for fault in faults:
            self.fault(fault, f"{request[:400]} -> {answer.status} {answer.text[:400]}")
        return answer

    def fault(self, what, evidence):
        self.tally.faults.append(f"{what}: {evidence}")

    def forget(self):
        """Call after changing the cloud other than through ``send``."""
        self._state = None

    def _queries(self):
        """Every value of the ledger and of allocations, and other tables' lengths."""
        databases = ("placement", "nova_api", *self._sandbox.reachable_cell_databases())
        for database in databases:
            inspector = sa.inspect(self._sandbox.backend.engine(database))
            tables = sorted(set(inspector.get_table_names()) - _IGNORED)
            counts = ", ".join(f"(SELECT COUNT(*) FROM `{name}`)" for name in tables)
            yield database, f"SELECT {counts}"
            for name in tables:
                if name.startswith("placeable_") or name == "allocations":
                    columns = {column["name"] for column in inspector.get_columns(name)}
                    listed = "`, `".join(sorted(columns - _IGNORED))
                    yield database, f"SELECT `{listed}` FROM {name}"

    def _read(self):
        return [set(self._sandbox.sql(*query)) for query in self._reads]


def _is_ours(answer):
    return answer.status >= 400 and "error" in (answer.json or {})


def _broken_contract(answer, *, ours):
    if answer.status >= 500 and answer.status != 507:
        yield "it is a server error"
    # Nova's size limit comes before the plugin, and has words of its own.
    elif ours and answer.status >= 400 and answer.status != 413:
        error = (answer.json or {}).get("error", {})
        if error.get("code") != answer.status or not error.get("reason"):
            yield "it is not in the form of an error"
        elif not 0 < len(error["message"]) <= _LONGEST_MESSAGE:
            yield "its message is empty or too long to read"
        elif error["transient"] is not ("Retry-After" in answer.headers):
            yield "Retry-After disagrees with transient"
