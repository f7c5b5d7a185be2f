"""Keeps the schedulers' caches true to rows that were written behind their backs."""

import functools
from collections.abc import Collection, Mapping
from concurrent import futures
from typing import Any

import nova.conf
from nova import context as nova_context
from nova import objects
from nova.scheduler import rpcapi

from placeable_plugin.sandbox import ini
from placeable_plugin.sandbox.site import Site

CONF = nova.conf.CONF


class Schedulers:
    def __init__(self, site: Site) -> None:
        self._hosts = site.settings.scheduler_hosts
        self._site = site
        self._client = rpcapi.SchedulerAPI().client
        self._context = nova_context.get_admin_context()
        self._reported: set[str] = set()

    @functools.cached_property
    def _have_workers(self) -> bool:
        """Whether any scheduler has several. Only its own files need say so."""
        paths = {path for host in self._hosts for path in self._site.nova_files(host)}
        return any(
            ini.read(path).get("scheduler", {}).get("workers", ["1"])[-1] != "1"
            for path in paths
            if path.exists()
        )

    def forget_aggregates(self) -> None:
        for aggregate in objects.AggregateList.get_all(self._context):
            self._tell("delete_aggregate", aggregate=aggregate)

    def report_aggregates(self) -> None:
        if aggregates := objects.AggregateList.get_all(self._context).objects:
            self._tell("update_aggregates", aggregates=aggregates)

    def report_servers(self, servers: Mapping[str, Collection[str]]) -> None:
        """Without this a scheduler reads each host's servers for every request."""
        if CONF.filter_scheduler.track_instance_changes:
            with futures.ThreadPoolExecutor(4) as pool:
                list(pool.map(self._report_host, servers, servers.values()))

    def _report_host(self, host: str, uuids: Collection[str]) -> None:
        # A scheduler trusts its list once a report agrees with it. The first
        # message corrects the list, and for a new host spares it a query.
        if host in self._reported:
            self._tell("sync_instance_info", host_name=host, instance_uuids=uuids)
        else:
            known = objects.InstanceList(
                objects=[objects.Instance(uuid=uuid) for uuid in uuids]
            )
            self._tell("update_instance_info", host_name=host, instance_info=known)
            self._reported.add(host)
        self._tell("sync_instance_info", host_name=host, instance_uuids=uuids)

    def _tell(self, method: str, **arguments: Any) -> None:
        client = self._client.prepare(version="4.2")
        # Nova casts these. A call has taken effect on return, but reaches only one
        # of the workers that share a host name.
        if self._have_workers:
            client.prepare(fanout=True).cast(self._context, method, **arguments)
        for host in self._hosts:
            client.prepare(server=host).call(self._context, method, **arguments)
