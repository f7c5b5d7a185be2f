"""Answers dry runs with no short cut, in a process that has a sandbox's nova.conf.

Nova's configuration is global, so it cannot be loaded where the tests run.
"""

import collections
import concurrent.futures
import contextlib
import functools
import importlib
import json
import logging
import multiprocessing
import warnings
from unittest import mock


@contextlib.contextmanager
def process(sandbox):
    """Yield a function that calls one of this module's functions over there."""
    with concurrent.futures.ProcessPoolExecutor(
        1,
        multiprocessing.get_context("spawn"),
        initializer=_configure,
        initargs=[str(sandbox.site.etc / "nova.conf")],
    ) as pool:
        yield lambda function, *args: pool.submit(function, *args).result()


def answer(body):
    """Start from nothing, ask Placement, and run Nova's handlers on every host."""
    from placeable_plugin.core.walk import query, walk
    from placeable_plugin.nova_adapter.walk import walk_hosts

    always = property(lambda self: True, lambda self, value: None)
    choices = walk.Walk.choices

    def afresh(self, ask):
        self._open.clear()
        self._verdicts.clear()
        return choices(self, ask)

    with (
        mock.patch.object(query.PlacementQuery, "plain_candidates", return_value=None),
        mock.patch.object(walk_hosts.WalkHosts, "exhaustive", always, create=True),
        mock.patch.object(walk.Walk, "choices", afresh),
    ):
        return _ask(_cloud(), body)


def kept_around(body):
    """What a scheduler keeps between requests, before and after a dry run."""
    from nova import context
    from oslo_serialization import jsonutils

    cloud = _cloud()
    manager = cloud.hosts.host_manager

    def kept():
        states = cloud.snapshot(context.get_admin_context()).hosts.states.values()
        return jsonutils.to_primitive(
            {
                "states": [(id(state), _contents(state)) for state in states],
                "instances": {
                    host: sorted(info["instances"])
                    for host, info in manager._instance_info.items()
                },
                "aggregates": {
                    h: sorted(a) for h, a in manager.host_aggregates_map.items()
                },
            },
            max_depth=20,
        )

    before = kept()
    return before, _ask(cloud, body), kept()


def host_states():
    """By node: the states that this process has kept, and those that Nova builds."""
    from nova import context

    cloud, admin = _warm_cloud(), context.get_admin_context()
    manager = cloud.hosts.host_manager
    manager._init_aggregates()
    snapshot = cloud.snapshot(admin).hosts
    kept = [snapshot.copy_of(n, collections.defaultdict(dict)) for n in snapshot.states]
    for state in kept:
        snapshot.complete_state(state)

    def described(state):
        # A heartbeat may come between the two reads, so its times are left out.
        service = {k: state.service[k] for k in ("host", "disabled", "forced_down")}
        return _contents(state) | {
            "service": service,
            "instances": sorted(state.instances),
            "aggregates": sorted(one.uuid for one in state.aggregates),
        }

    built = manager.get_host_states_by_uuids(admin, None, None)
    return [{state.uuid: described(state) for state in each} for each in (kept, built)]


def _contents(state):
    numa, pci = state.numa_topology, state.pci_stats
    return {name: repr(value) for name, value in vars(state).items()} | {
        "numa_topology": numa and numa.obj_to_primitive(),
        "pci_stats": repr(pci.pools),
    }


def _configure(path):
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    importlib.import_module("nova.cmd.scheduler")  # It chooses threads or eventlet.
    from nova import config, objects

    objects.register_all()
    config.parse_args(["plain-walk"], [path])
    # Nothing reports to this process, and the first listing would race with a test.
    config.CONF.set_override("track_instance_changes", False, "filter_scheduler")


def _cloud():
    from nova.scheduler import host_manager

    from placeable_plugin.nova_adapter.hosts.host_cache import HostCache
    from placeable_plugin.scheduler.cloud import Cloud

    return Cloud(HostCache(host_manager.HostManager()))


_warm_cloud = functools.cache(_cloud)


def _ask(cloud, body):
    import webob
    from nova import context

    from placeable_plugin.api.handlers import dry_run as api
    from placeable_plugin.scheduler import dry_run

    admin = context.RequestContext("admin", "admin", is_admin=True, roles=["admin"])
    request = webob.Request.blank("/", method="POST", body=json.dumps(body).encode())
    with mock.patch.object(
        api.scheduler, "call", lambda *args: dry_run.dry_run(cloud, *args)
    ):
        return api.create(request, admin).json
