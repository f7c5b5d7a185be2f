"""Which nodes a run of Nova's scheduler looks at, and their candidates."""

import itertools
import random
from collections.abc import Callable, Collection, Mapping

from placeable_plugin.conf import CONF
from placeable_plugin.core.model.providers import Providers
from placeable_plugin.core.model.resources import MEMORY_MB
from placeable_plugin.core.model.room import Room
from placeable_plugin.core.walk.query import Candidate, PlacementQuery
from placeable_plugin.nova_adapter import candidates
from placeable_plugin.nova_adapter.candidates import ByNode
from placeable_plugin.nova_adapter.context import Context

#: Gives those of a node's candidates that a request may have.
Usable = Callable[[str, list[Candidate]], list[Candidate]]

#: The nodes that a held create tries as alternates, however large the cloud.
_SAMPLE = 256


def alternates(
    recent: Providers, query: PlacementQuery, but: Collection[str]
) -> list[str]:
    """A few nodes that lately had room, in case a build fails."""
    room, nodes = Room(recent), list(recent.roots)
    roomy = (
        node
        for node in random.sample(nodes, min(len(nodes), _SAMPLE))
        if node not in but and not query.drop(room, node)
    )
    return list(itertools.islice(roomy, CONF.scheduler.max_attempts - 1))


def on_nodes(
    context: Context,
    query: str,
    providers: Providers,
    usable: Usable,
    nodes: Collection[str],
) -> ByNode:
    return _allowed(candidates.find(context, query, providers, nodes), usable)


def anywhere(
    context: Context,
    query: str,
    providers: Providers,
    usable: Usable,
    *,
    limit: int | None,
    including: Collection[str],
) -> ByNode:
    """Candidates from the whole cloud. Those that need held room use up no limit.

    :param including: nodes that come on top of the limit
    """

    def ask(**more: str) -> ByNode:
        found = candidates.ask_placement(context, query, **more)
        return {node: found[node] for node in found if _is_node(providers, node)}

    def others(found: ByNode) -> ByNode:
        return {node: found[node] for node in found if node not in wanted}

    wanted = set(including)
    if not limit:
        return _allowed(ask(), usable)
    # One more for each node with holds is enough, unless nodes have several each.
    padded = limit + sum(
        1 for p in providers.by_uuid.values() if p.available or p.consumed
    )
    found = ask(limit=str(padded))
    kept, whole = _allowed(found, usable), _count(found) < padded
    if not whole and _count(others(kept)) < limit:
        kept, whole = _allowed(ask(), usable), True
    first = _first(others(kept), limit)
    if whole:
        return first | {node: kept[node] for node in including if node in kept}
    return first | on_nodes(context, query, providers, usable, including)


def _is_node(providers: Providers, uuid: str) -> bool:
    provider = providers.by_uuid.get(uuid)
    if provider is None:  # It is newer than the snapshot.
        return True
    return provider.root == uuid and (
        MEMORY_MB in provider.inventories or provider not in providers.sharing
    )


def _allowed(found: Mapping[str, list[Candidate]], usable: Usable) -> ByNode:
    return {
        node: kept for node, options in found.items() if (kept := usable(node, options))
    }


def _count(found: ByNode) -> int:
    return sum(map(len, found.values()))


def _first(found: ByNode, limit: int) -> ByNode:
    """The first nodes that have this many candidates between them."""
    first = {}
    for node, options in found.items():
        if limit <= 0:
            break
        first[node] = options
        limit -= len(options)
    return first
