"""What one scheduler worker keeps of the cloud between requests."""

import dataclasses
import functools
import time
from collections.abc import Callable, Collection, Iterable
from concurrent import futures
from typing import Any, Literal

from placeable_plugin.nova_adapter.calls import ledger
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.core.model.providers import Provider, Providers
from placeable_plugin.nova_adapter.hosts.host_cache import Nodes, Reading
from placeable_plugin.nova_adapter.hosts.view import Snapshot
from placeable_plugin.nova_adapter.walk.filter_stages import known_name

#: The age in seconds at which old providers no longer serve even to pick alternates.
_RECENT = 60


class Cloud:
    """One worker's view. Each read checks all that it keeps against the databases."""

    def __init__(
        self, host_manager: Any, give_way: Callable[[], None] = lambda: None
    ) -> None:
        """:param give_way: called wherever a walk could pause"""
        self.host_manager = host_manager
        self.give_way = give_way
        self.has_only_known_rules = all(
            map(known_name, [*host_manager.enabled_filters, *host_manager.weighers])
        )
        self.nodes = Nodes(host_manager)
        self._providers = Providers([])
        self._read_at = float("-inf")
        #: False only if the last read of the ledger showed no claims.
        self.may_have_claims = True
        self._aggregates: tuple[list[Any], dict[str, tuple[Any, ...]]] = [], {}
        #: By whether holds count: each node's weights, with what they came from.
        self.weights: dict[bool, dict[str, Any]] = {False: {}, True: {}}

    def snapshot(
        self,
        context: Any,
        projects: Iterable[str] = (),
        only: Collection[str] | None = None,
        *,
        ahead: Literal["states", "nodes", None] = "states",
        cells: Iterable[str | None] = (None,),
        every_cell: bool = False,
        with_floors: bool = False,
    ) -> Snapshot:
        """
        :param projects: those whose claims to read
        :param only: read these nodes alone, whatever the size of the cloud
        :param ahead: what to read from Nova's cells while the ledger answers
        :param cells: the `Shape.cell` of each shape that will be placed
        :param every_cell: also read the disabled cells, if they answer
        """
        known, named = self.host_manager.cells, set(cells)
        needed = {
            uuid
            for uuid, cell in known.items()
            if uuid in named or (None in named and not cell.disabled)
        }
        wanted = [cell for cell in known.values() if every_cell or cell.uuid in needed]
        reading = Reading(self.nodes, context.elevated(), wanted, only)
        early = None
        if ahead:
            thread = futures.ThreadPoolExecutor(1)
            early = thread.submit(getattr(reading, ahead))
            thread.shutdown(wait=False)
        kept = (
            {}
            if only is not None
            else {p.stamp: p for p in self._providers.by_uuid.values()}
        )
        read = ledger.call(
            context,
            calls.ReadSnapshot(
                list(kept),
                None if only is None else list(only),
                sorted(set(projects)),
                with_floors,
            ),
        )
        self.may_have_claims = read.has_claims
        if early:
            early.result()
        self.give_way()
        for stamp in read.gone:
            del kept[stamp]
        providers = Providers([*kept.values(), *map(_compact, read.changed)])
        if only is None:
            self._providers, self._read_at = providers, time.monotonic()
            for weights in self.weights.values() if read.gone else ():
                for gone in weights.keys() - providers.by_uuid.keys():
                    weights.pop(gone, None)
        return Snapshot(self, context, providers, read, only, reading, needed)

    def aggregates(self) -> dict[str, tuple[Any, ...]]:
        """By host. It is the same object until Nova replaces an aggregate."""
        current = list(self.host_manager.aggs_by_id.values())
        known, by_host = self._aggregates
        if list(map(id, current)) != list(map(id, known)):
            by_host = {}
            for aggregate in current:
                for host in aggregate.hosts:
                    by_host[host] = (*by_host.get(host, ()), aggregate)
            self._aggregates = current, by_host
        return by_host

    def recent_providers(self, context: Any, including: Iterable[str]) -> Providers:
        """Providers that may be out of date, to decide only which nodes to look at."""
        known = self._providers.by_uuid
        if time.monotonic() - self._read_at > _RECENT or not known.keys() >= set(
            including
        ):
            return self.snapshot(context, ahead=None).providers
        return self._providers


def _compact(provider: Provider) -> Provider:
    # Real nodes have a hundred traits each, and nearly all the same ones.
    return dataclasses.replace(provider, traits=_shared(provider.traits))


@functools.lru_cache(maxsize=256)
def _shared(traits: frozenset[str]) -> frozenset[str]:
    return traits
