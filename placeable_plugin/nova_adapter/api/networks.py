"""Asks Neutron what networks and ports need of a node, with Nova's own code."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterable, Iterator
from typing import Any

from neutronclient.common import exceptions as neutron_exc
from nova import exception, objects
from nova.network import model, neutron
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
        self._needs = functools.cache(self._find_needs)
        self._port = functools.cache(self._find_port)
        self._segments = functools.cache(
            functools.partial(self._api.get_segment_ids_for_network, context)
        )
        self._aggregates = functools.cache(self._find_aggregates)

    def of_shape(self, shape: Shape, declared: list[dict[str, str]]) -> Networks:
        """What a create with these ``networks`` would ask for."""
        policy = hardware.get_pci_numa_policy_constraint(
            specs.nova_flavor(shape.flavor), specs.nova_image(shape)
        )
        # One at a time, since a port may be listed twice and Nova names a port's
        # request groups after it.
        with _telling_outages():
            each = [self._needs(i.get("uuid"), i.get("port"), policy) for i in declared]
        return functools.reduce(_both, each)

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

    def segments_of_server(self, asked: Iterable[Any]) -> tuple[tuple[str, ...], ...]:
        """Those that are known. A server that exists is not refused for others."""
        found = set()
        for request in asked:
            with (
                contextlib.suppress(Unusable, exception.PortNotFound),
                _telling_outages(),
            ):
                found.add(self._reach(request))
        return tuple(sorted(filter(None, found)))

    def _find_needs(
        self, network_id: str | None, port_id: str | None, policy: str | None
    ) -> Networks:
        asked = objects.NetworkRequestList(objects=[self._request(network_id, port_id)])
        spec = objects.RequestSpec(
            requested_networks=asked,
            pci_requests=objects.InstancePCIRequests(requests=[]),
        )
        spec.network_metadata, spec.requested_resources, spec.request_level_params = (
            self._api.create_resource_requests(
                self._context, asked, spec.pci_requests, affinity_policy=policy
            )
        )
        segments = tuple(filter(None, map(self._reach, asked)))
        return dataclasses.replace(ports.networks_of(spec), segments=segments)

    def _request(self, network_id: str | None, port_id: str | None) -> Any:
        """The caller's own token must see it, since the rest is asked as an admin."""
        if not port_id:
            network = self._api.get(self._context, network_id)
            return objects.NetworkRequest(network_id=network["id"])
        port = self._port(port_id)
        if (
            port.get("device_profile")
            or port.get("binding:vnic_type") in model.VNIC_TYPES_ACCELERATOR
        ):
            raise Unusable(
                f"port {port_id} needs a Cyborg device profile, which cannot be held"
            )
        return objects.NetworkRequest(network_id=port["network_id"], port_id=port["id"])

    def _find_port(self, port_id: str) -> dict[str, Any]:
        return dict(self._api.show_port(self._context, port_id)["port"])

    def _reach(self, request: Any) -> tuple[str, ...]:
        """The aggregates that ``routed_networks_filter`` would ask for, if any."""
        segments = self._segments(request.network_id)
        if segments and request.port_id:
            # All of a port's addresses are in one segment.
            for address in self._port(request.port_id)["fixed_ips"][:1]:
                find = self._api.get_segment_id_for_subnet
                segments = filter(None, [find(self._context, address["subnet_id"])])
        return tuple(sorted(set().union(*map(self._aggregates, segments))))

    def _find_aggregates(self, segment: str) -> list[str]:
        """As ``get_aggregates_for_routed_network``, which takes outages for faults."""
        answer = report.report_client_singleton().get(
            f"/resource_providers/{segment}/aggregates",
            version=report.AGGREGATE_GENERATION_VERSION,
            global_request_id=self._context.global_id,
        )
        if answer.status_code >= 500:
            raise errors.unavailable("Placement")
        if answer.status_code != 404:
            answer.raise_for_status()
            if aggregates := answer.json()["aggregates"]:
                return list(aggregates)
        raise Unusable("a routed network has a segment that no host is known to be in")


def _both(first: Networks, second: Networks) -> Networks:
    offset = len(first.groups)
    subtrees = (tuple(offset + i for i in some) for some in second.same_subtree)
    return Networks(
        ids=first.ids | second.ids,
        segments=tuple(sorted({*first.segments, *second.segments})),
        groups=first.groups + second.groups,
        same_subtree=(*first.same_subtree, *subtrees),
        functions=first.functions + second.functions,
        physnets=first.physnets | second.physnets,
        tunneled=first.tunneled or second.tunneled,
    )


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
        raise
