"""What one scheduler worker keeps of the cloud, and the snapshots that it takes."""

import dataclasses
import functools
import time
from collections.abc import Callable, Collection, Iterable
from concurrent import futures
from typing import Literal

from placeable_plugin.core.admission.floors import Floors
from placeable_plugin.core.model.claim import Claim
from placeable_plugin.core.model.providers import Provider, Providers
from placeable_plugin.core.protocol import ledger_calls as calls
from placeable_plugin.nova_adapter.calls import ledger
from placeable_plugin.nova_adapter.context import Context
from placeable_plugin.nova_adapter.hardware.readings import NovaReadings
from placeable_plugin.nova_adapter.hosts.host_cache import CellReading, HostCache
from placeable_plugin.nova_adapter.hosts.view import HostView

#: The age in seconds at which old providers no longer serve even to pick alternates.
_RECENT = 60


@dataclasses.dataclass(frozen=True)
class Snapshot:
    """The cloud as one request sees it."""

    context: Context
    providers: Providers
    hosts: HostView
    #: Those of the projects that were asked for.
    claims: list[Claim]
    #: Whether any project at all has one.
    has_claims: bool
    floors: Floors
    hardware: NovaReadings


class Cloud:
    """Each snapshot checks all that is kept here against the databases."""

    def __init__(
        self, hosts: HostCache, give_way: Callable[[], None] = lambda: None
    ) -> None:
        """:param give_way: called wherever a walk could pause"""
        self.hosts, self._give_way = hosts, give_way
        #: False only if the last read of the ledger showed no claims.
        self.may_have_claims = True
        self._providers = Providers([])
        self._read_at = float("-inf")

    def snapshot(
        self,
        context: Context,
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
        reading = CellReading(self.hosts, context, only, cells, every_cell=every_cell)
        early = _in_the_background(getattr(reading, ahead)) if ahead else None
        known = self._providers.by_uuid.values() if only is None else ()
        kept = {provider.stamp: provider for provider in known}
        nodes = None if only is None else list(only)
        read = ledger.call(
            context,
            calls.ReadRoom(list(kept), nodes, sorted(set(projects)), with_floors),
        )
        self.may_have_claims = read.has_claims
        if early:
            early.result()
        self._give_way()

        for stamp in read.gone:
            del kept[stamp]
        providers = Providers([*kept.values(), *map(_compact, read.changed)])
        if only is None:
            self._providers, self._read_at = providers, time.monotonic()
            if read.gone:
                self.hosts.keep_weights_of(providers.by_uuid.keys())
        hosts = HostView(reading, providers, self._give_way)
        return Snapshot(
            context,
            providers,
            hosts,
            read.claims,
            read.has_claims,
            read.floors,
            NovaReadings(hosts),
        )

    def recent_providers(self, context: Context, including: Iterable[str]) -> Providers:
        """Providers that may be out of date, to decide only which nodes to look at."""
        is_old = time.monotonic() - self._read_at > _RECENT
        if is_old or not self._providers.by_uuid.keys() >= set(including):
            return self.snapshot(context, ahead=None).providers
        return self._providers


def _in_the_background(read: Callable[[], object]) -> futures.Future[object]:
    thread = futures.ThreadPoolExecutor(1)
    started = thread.submit(read)
    thread.shutdown(wait=False)
    return started


def _compact(provider: Provider) -> Provider:
    # Real nodes have a hundred traits each, and nearly all the same ones.
    return dataclasses.replace(provider, traits=_shared(provider.traits))


@functools.lru_cache(maxsize=256)
def _shared(traits: frozenset[str]) -> frozenset[str]:
    return traits
