"""The operator's weighers, with each host weighed once until it changes."""

import collections
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from nova import weights as nova_weights

from placeable_plugin.conf import CONF
from placeable_plugin.core.walk.ranking import Weights
from placeable_plugin.nova_adapter.hosts.rules import known_name
from placeable_plugin.nova_adapter.hosts.view import HostView
from placeable_plugin.nova_adapter.walk.preparation import NovaShape

#: Nova's own weighers. For a server with no group, on a cloud that does not weigh by
#: image or by metric, each looks only at the host. Their multipliers come from its
#: aggregates, and from options that change only with a restart.
_NOVAS = {
    "BuildFailureWeigher",
    "CPUWeigher",
    "CrossCellWeigher",
    "DiskWeigher",
    "HypervisorVersionWeigher",
    "ImagePropertiesWeigher",
    "IoOpsWeigher",
    "MetricsWeigher",
    "NumInstancesWeigher",
    "PCIWeigher",
    "RAMWeigher",
    "ServerGroupSoftAffinityWeigher",
    "ServerGroupSoftAntiAffinityWeigher",
}


class _Row(NamedTuple):
    """One node's result from each weigher, and the objects that it came from."""

    raw: tuple[float, ...]
    multipliers: tuple[float, ...]
    state: Any
    provider: Any
    aggregates: Any


class Weighing:
    def __init__(
        self, view: HostView, state_of: Callable[[str], Any], *, count_holds: bool
    ) -> None:
        self._view = view
        self._weighers = view.host_manager.weighers
        self._state_of = state_of
        #: Whether some weigher scores a host by comparing it with the others.
        self.whole_list = any(
            type(weigher).weigh_objects is not nova_weights.BaseWeigher.weigh_objects
            for weigher in self._weighers
        )
        #: Whether some weigher may look at anything, or fail on a host that a filter
        #: would have dropped.
        self.filter_first = (
            not _NOVAS.issuperset(map(known_name, self._weighers))
            or bool(CONF.metrics.weight_setting)
            or bool(getattr(CONF.filter_scheduler, "image_props_weight_multiplier", 0))
        )
        self._between_walks: dict[str, _Row] = view.weights[count_holds]
        self._charged: set[str] = set()
        #: By what they were weighed for, where that matters.
        self._rows: dict[Any, dict[str, _Row]] = collections.defaultdict(dict)

    def weigh(self, prepared: NovaShape, nodes: list[str]) -> Iterator[Weights]:
        """Lazy, since nothing need be weighed when no node passes."""
        purpose = self._purpose(prepared)
        rows = self._rows[purpose]
        missing = [node for node in nodes if node not in rows]
        if missing and purpose is None:
            missing = self._recall(missing, rows)
        if missing:
            rows.update(self._weigh(prepared, missing))
            if purpose is None:
                self._between_walks.update(
                    (n, rows[n]) for n in missing if n not in self._charged
                )
        chosen = [rows[node] for node in nodes]
        raw = [row.raw for row in chosen]
        multipliers = [row.multipliers for row in chosen]
        alike = multipliers.count(multipliers[0]) == len(nodes)
        for index, weigher in enumerate(self._weighers):
            yield Weights(
                list(map(operator.itemgetter(index), raw)),
                [multipliers[0][index]] * len(nodes)
                if alike
                else list(map(operator.itemgetter(index), multipliers)),
                weigher.minval,
                weigher.maxval,
            )

    def forget(self, node: str, prepared: NovaShape | None = None) -> None:
        """:param prepared: the one whose member the node has just gained"""
        self._charged.add(node)
        for purpose, rows in list(self._rows.items()):
            # An unknown weigher's results serve no other shape, nor a changed group.
            if isinstance(purpose, NovaShape) and (
                purpose is not prepared or purpose.nova_group
            ):
                del self._rows[purpose]
            elif purpose is None:
                rows.pop(node, None)
            else:
                # A host's nodes share its servers.
                nodes = self._view.nodes
                for other in [n for n in rows if nodes[n].host == nodes[node].host]:
                    del rows[other]

    def _purpose(self, prepared: NovaShape) -> Any:
        """Equal for shapes that every weigher treats alike. None for most."""
        destination = prepared.spec.requested_destination
        if self.filter_first or (destination and "cell" in destination):
            return prepared
        group = prepared.nova_group
        return group.uuid if group and group.policy.startswith("soft-") else None

    def _recall(self, nodes: list[str], rows: dict[str, _Row]) -> list[str]:
        """Take the rows that earlier walks left, and return the nodes with none."""
        view = self._view
        states, providers = view.states, view.providers.by_uuid
        missing = []
        for node in nodes:
            row = self._between_walks.get(node)
            if (
                row
                and row.state is states[node]
                and row.provider is providers[node]
                and row.aggregates is view.aggregates
                and node not in self._charged
            ):
                rows[node] = row
            else:
                missing.append(node)
        return missing

    def _weigh(self, prepared: NovaShape, nodes: list[str]) -> dict[str, _Row]:
        view = self._view
        hosts = [
            nova_weights.WeighedObject(self._state_of(node), 0.0) for node in nodes
        ]
        columns = [
            weigher.weigh_objects(hosts, prepared.spec) for weigher in self._weighers
        ]
        multipliers: dict[Any, tuple[float, ...]] = {}
        rows = {}
        for index, (node, host) in enumerate(zip(nodes, hosts, strict=True)):
            alike = node if self.filter_first else tuple(map(id, host.obj.aggregates))
            if alike not in multipliers:
                multipliers[alike] = tuple(
                    w.weight_multiplier(host.obj) for w in self._weighers
                )
            rows[node] = _Row(
                tuple(column[index] for column in columns),
                multipliers[alike],
                view.states[node],
                view.providers.by_uuid[node],
                view.aggregates,
            )
        return rows
