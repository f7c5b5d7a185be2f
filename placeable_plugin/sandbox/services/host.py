"""One compute host: rows in a database until it has work, then Nova's own manager."""

import contextlib
import contextvars
import pathlib
import sys
import threading
from collections.abc import Iterator
from typing import Any

import oslo_messaging
from nova import baserpc, objects, rpc
from nova import context as nova_context
from nova.compute import manager, rpcapi
from nova.objects import base as objects_base

from placeable_plugin.sandbox.nodes import Node
from placeable_plugin.sandbox.services import driver, networked
from placeable_plugin.sandbox.services.obstacles import Obstacles
from placeable_plugin.sandbox.services.tracker import Tracker
from placeable_plugin.sandbox.site import Site

_cell: contextvars.ContextVar[Any] = contextvars.ContextVar("cell", default=None)
_get_admin_context = nova_context.get_admin_context


def install(site: Site) -> None:
    # Nova loads drivers only from below nova.virt.
    sys.modules["nova.virt.sandbox"] = networked if site.settings.deployed else driver
    # A real host has only its own cell's database. Here all cells share a process.
    nova_context.get_admin_context = lambda *args, **kwargs: _in_cell(
        _get_admin_context(*args, **kwargs)
    )


def _in_cell(context: Any) -> Any:
    if cell := _cell.get():
        nova_context.set_target_cell(context, cell)
    return context


class Manager(manager.ComputeManager):
    """Nova's manager, with its host's obstacles.

    It reports the work that outlasts its RPC call, so that a reset can wait for it.
    """

    def __init__(self, owner: "Host") -> None:
        super().__init__(host=owner.name)
        self.owner = owner
        self.rt = Tracker(self.host, self.driver, reportclient=self.reportclient)
        self.rt.obstacles = owner.obstacles

    def _complete_deletion(self, context: Any, instance: Any) -> None:
        self.owner.obstacles.meet("free", instance.uuid)
        super()._complete_deletion(context, instance)

    def _ensure_existing_node_identity(self, service_ref: Any) -> None:
        """The identity file is one to a process, so the driver has the uuids."""

    def _do_build_and_run_instance(self, *args: Any, **kwargs: Any) -> Any:
        with self.owner.working():
            return super()._do_build_and_run_instance(*args, **kwargs)

    def _do_live_migration(self, *args: Any, **kwargs: Any) -> Any:
        with self.owner.working():
            return super()._do_live_migration(*args, **kwargs)


class Host:
    def __init__(
        self, name: str, nodes: dict[str, Node], cell: Any, marker: pathlib.Path
    ) -> None:
        self.name = name
        self.nodes = nodes
        self.cell = cell
        self.obstacles = Obstacles()
        self.silent = False
        self.stopped = False
        self.jobs: list[object] = []
        # Exists once the host has worked: after a crash it has something to recover.
        self.marker = marker
        self._retired = False
        self._changed = threading.Condition()
        self._manager: Manager | None = None
        self._dispatcher: Any = None

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        token = _cell.set(self.cell)
        self.jobs.append(token)
        try:
            yield
        finally:
            self.jobs.remove(token)
            _cell.reset(token)

    def dispatch(self, incoming: Any) -> Any:
        with self._changed:
            self._changed.wait_for(lambda: self._retired or not self.stopped)
            if self._retired:
                return None
        with self.working():
            self.wake()
            return self._dispatcher.dispatch(incoming)

    def stop(self) -> None:
        with self._changed:
            self.stopped = True

    def start(self) -> None:
        with self._changed:
            self._manager = None
            self.wake(recover=True)
            self.stopped = self.silent = False
            self._changed.notify_all()

    def retire(self) -> None:
        """Drop the messages that wait for this host, and any that are still to come."""
        with self._changed:
            self._retired = True
            self._changed.notify_all()

    def wake(self, recover: bool = False) -> Manager:
        """Start the manager. Recovery would take work under way for a crash's."""
        with self._changed, self.working():
            if self._manager is None:
                self.marker.touch()
                self._manager = self._start_manager(recover)
            return self._manager

    def _start_manager(self, recover: bool) -> Manager:
        context = nova_context.get_admin_context()
        service = objects.Service.get_by_compute_host(context, self.name)
        guests = objects.InstanceList.get_by_host(context, self.name, expected_attrs=[])
        compute = Manager(self)
        compute.driver.equip(self.nodes, self.obstacles, guests)
        if recover:
            compute.init_host(service)
        else:
            compute.driver.init_host(self.name)
        compute.pre_start_hook(service)
        self._dispatcher = _dispatcher(compute)
        return compute


def _dispatcher(compute: Manager) -> Any:
    """The dispatcher of the RPC server that nova-compute would run."""
    target = oslo_messaging.Target(topic=rpcapi.RPC_TOPIC, server=compute.host)
    endpoints = [
        compute,
        baserpc.BaseRPCAPI(compute.service_name, None),
        *compute.additional_endpoints,
    ]
    serializer = objects_base.NovaObjectSerializer()
    dispatcher = rpc.get_server(target, endpoints, serializer).dispatcher
    deserialize = dispatcher.serializer.deserialize_context
    dispatcher.serializer.deserialize_context = lambda raw: _in_cell(deserialize(raw))
    return dispatcher
