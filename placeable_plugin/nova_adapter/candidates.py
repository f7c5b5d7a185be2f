"""Allocation candidates by node."""

import copy
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple
from urllib import parse

from nova.scheduler.client import report

from placeable_plugin.core import errors
from placeable_plugin.core.model.providers import Providers
from placeable_plugin.core.walk.query import Candidate, PlacementQuery
from placeable_plugin.nova_adapter import private

ByNode = dict[str, list[Candidate]]

#: Beyond this many nodes, one query for the whole cloud costs less than one each.
_FEW = 6


class _Query(NamedTuple):
    """All that Nova's client needs of a ResourceRequest."""

    pairs: list[tuple[str, str]]

    def to_querystring(self) -> str:
        return parse.urlencode(self.pairs)


def find(
    context: Any, query: str, providers: Providers, nodes: Collection[str]
) -> Mapping[str, list[Candidate]]:
    """Placement's candidates on these nodes, by the quickest way to them."""
    if (plain := PlacementQuery(query).plain_candidates(providers, nodes)) is not None:
        return plain
    found: ByNode = {}
    # in_tree leaves out sharing providers, and needs an unnumbered group to be in.
    if len(nodes) <= _FEW and not providers.sharing and _may_name_a_tree(query):
        for node in nodes:
            found |= ask_placement(context, query, in_tree=node)
    else:
        found |= ask_placement(context, query)
    return {node: found[node] for node in nodes if node in found}


def ask_placement(context: Any, query: str, **more: str) -> ByNode:
    """Ask with no limit. As in Nova, list a candidate under each of its providers."""
    pairs = [pair for pair in parse.parse_qsl(query) if pair[0] != "limit"]
    found: ByNode = {}
    for request in fetch(context, _Query([*pairs, *more.items()]))[0]:
        candidate = from_request(request)
        for provider in candidate.amounts:
            found.setdefault(provider, []).append(candidate)
    return found


def fetch(context: Any, request: Any) -> Any:
    """Nova's own call, made to tell an outage from a query that nothing can serve."""
    real, statuses = report.report_client_singleton(), []

    def get(*args: Any, **kwargs: Any) -> Any:
        response = real.get(*args, **kwargs)
        statuses.append(response.status_code)
        return response

    client = copy.copy(real)
    client.get = get
    answer = client.get_allocation_candidates(context, request)
    if answer and answer[0] is not None:
        return answer
    if statuses == [400]:  # It names a resource class or trait that does not exist.
        return [], {}, private.CANDIDATES_VERSION
    if statuses in ([401], [403]):
        raise PermissionError("Placement does not let Nova list candidates.")
    raise errors.unavailable("Placement")


def limit_of(query: str) -> int | None:
    limit = dict(parse.parse_qsl(query)).get("limit")
    return int(limit) if limit else None


def from_request(request: dict[str, Any]) -> Candidate:
    amounts = {uuid: part["resources"] for uuid, part in request["allocations"].items()}
    return Candidate(amounts, request.get("mappings", {}))


def to_request(candidate: Candidate) -> dict[str, Any]:
    allocations = {
        uuid: {"resources": dict(size)} for uuid, size in candidate.amounts.items()
    }
    return {"allocations": allocations, "mappings": candidate.mappings}


def _may_name_a_tree(query: str) -> bool:
    keys = dict(parse.parse_qsl(query))
    return "resources" in keys and "in_tree" not in keys
