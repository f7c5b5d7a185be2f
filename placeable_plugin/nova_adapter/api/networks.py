"""Asks Neutron what networks and ports need of a node, with Nova's own code."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterable, Iterator
from typing import Any

from neutronclient.common import exceptions as neutron_exc
from nova import exception, objects
from nova.network import neutron
from nova.scheduler import utils as scheduler_utils
from nova.scheduler.client import report
from nova.virt import hardware

from placeable_plugin.core import errors
from placeable_plugin.core.model.networks import Networks
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.nova_adapter import ports, specs
from placeable_plugin.nova_adapter.api.catalogue import Unusable


class NetworkLookup:
    """Looks each network and port up once for a request."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._api = neutron.API()
        self._network = functools.cache(functools.partial(self._api.get, context))
        self._port = functools.cache(self._find_port)
        self._routes = functools.cache(self._aggregates_of_network)

    def of_shape(self, shape: Shape, declared: list[dict[str, str]]) -> Networks:
        """What a create with these ``networks`` would ask for."""
        with _telling_outages():
            asked = objects.NetworkRequestList(
                objects=list(map(self._request, declared))
            )
            spec = objects.RequestSpec(
                requested_networks=asked,
                pci_requests=objects.InstancePCIRequests(requests=[]),
            )
            policy = hardware.get_pci_numa_policy_constraint(
                specs.nova_flavor(shape.flavor), specs.nova_image(shape)
            )
            found = self._api.create_resource_requests(
                self._context, asked, spec.pci_requests, affinity_policy=policy
            )
            spec.network_metadata, spec.requested_resources = found[:2]
            spec.request_level_params = found[2]
            return dataclasses.replace(
                ports.networks_of(spec), segments=self.segments(asked)
            )

    def add_ports(self, spec: Any, instance: Any) -> None:
        """Give a server's spec what Nova's conductor does before a move."""
        spec.requested_resources = []
        spec.ensure_network_information(instance)
        if instance.get_network_info().has_port_with_allocation():
            with _telling_outages():
                spec.requested_resources, spec.request_level_params = (
                    self._api.get_requested_resource_for_instance(
                        self._context, instance.uuid
                    )
                )

    def segments(self, asked: Iterable[Any]) -> tuple[tuple[str, ...], ...]:
        """As Nova's ``routed_networks_filter`` finds them."""
        with _telling_outages():
            return tuple(
                sorted({tuple(sorted(a)) for a in map(self._reach, asked) if a})
            )

    def _request(self, declared: dict[str, str]) -> Any:
        """The caller's own token must see it, since the rest is asked as an admin."""
        if "uuid" in declared:
            self._network(declared["uuid"])
            return objects.NetworkRequest(network_id=declared["uuid"])
        port = self._port(declared["port"])
        if port.get("device_profile"):
            raise Unusable(
                f"port {port['id']} has a Cyborg device profile, which cannot be held"
            )
        return objects.NetworkRequest(network_id=port["network_id"], port_id=port["id"])

    def _find_port(self, port_id: str) -> dict[str, Any]:
        return dict(self._api.show_port(self._context, port_id)["port"])

    def _reach(self, request: Any) -> list[str]:
        """The aggregates of the segments that could serve a routed request."""
        anywhere = self._routes(request.network_id)
        if anywhere and request.port_id:
            for address in self._port(request.port_id)["fixed_ips"]:
                return list(
                    scheduler_utils.get_aggregates_for_routed_subnet(
                        *self._clients(), address["subnet_id"]
                    )
                )
        return anywhere

    def _aggregates_of_network(self, network_id: str) -> list[str]:
        find = scheduler_utils.get_aggregates_for_routed_network
        return list(find(*self._clients(), network_id))

    def _clients(self) -> tuple[Any, Any, Any]:
        return self._context, self._api, report.report_client_singleton()


@contextlib.contextmanager
def _telling_outages() -> Iterator[None]:
    try:
        yield
    except (exception.NovaException, neutron_exc.NeutronClientException) as exc:
        # Nova wraps some of Neutron's errors in its own.
        for cause in (exc, exc.__context__):
            if isinstance(cause, neutron_exc.NeutronClientException) and not (
                400 <= cause.status_code < 500
            ):
                raise errors.unavailable("The network service") from exc
        if isinstance(exc, exception.InvalidRoutedNetworkConfiguration):
            raise Unusable(
                "a routed network has a segment that no host is known to be in"
            ) from exc
        raise
