"""The operator's filters, run once for all the flavors that they cannot tell apart.

Only Nova's own classes are trusted to look at no more than is listed here. Any
other filter, even a subclass of one of them, is run for each flavor.
"""

import collections
import copy
import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, cast

from nova.scheduler import filters

from placeable_plugin.core.walk import headroom
from placeable_plugin.core.walk.prepared import PreparedShape
from placeable_plugin.nova_adapter import candidates
from placeable_plugin.nova_adapter.hosts import residents
from placeable_plugin.nova_adapter.hosts.rules import known_name
from placeable_plugin.nova_adapter.hosts.view import HostView
from placeable_plugin.nova_adapter.walk.preparation import NovaShape

#: These look at neither the flavor nor the room. A host's I/O load passes, so it
#: decides whether the host takes servers now, but not how many.
_BLIND = frozenset(
    {
        "AggregateImagePropertiesIsolation",
        "AggregateIoOpsFilter",
        "AggregateMultiTenancyIsolation",
        "AllHostsFilter",
        "ComputeFilter",
        "DifferentHostFilter",
        "ImagePropertiesFilter",
        "IoOpsFilter",
        "IsolatedHostsFilter",
        "JsonFilter",
        "MetricsFilter",
        "PlaceableFilter",
        "SameHostFilter",
        "ServerGroupAffinityFilter",
        "ServerGroupAntiAffinityFilter",
        "SimpleCIDRAffinityFilter",
    }
)
#: These look at how many servers a host has, whatever their size.
_COUNTING = frozenset({"AggregateNumInstancesFilter", "NumInstancesFilter"})
#: These look at the extra specs that have no scope, or begin in one of these ways.
_SCOPES = {
    "AggregateInstanceExtraSpecsFilter": ("aggregate_instance_extra_specs:",),
    "ComputeCapabilitiesFilter": ("capabilities:", "hw:maxphysaddr_bits"),
}
#: What a server changes in a host's state, where an extra spec could name it.
_CHARGED = ("free_ram_mb", "free_disk_mb", "vcpus_used", "num_instances")

#: How many of so many servers a passing node takes before a filter drops it.
Taking = Callable[[str, int], int]


class Fitting(NamedTuple):
    """The filters that must see each member in turn, as they fit it to a host."""

    needed: bool
    #: Whether they look only at a host's NUMA cells and PCI devices.
    by_hardware: bool


class _Rule(NamedTuple):
    filter: Any
    #: Equal for flavors that get the same verdicts.
    key: Hashable
    #: Whether each further server can change the verdict.
    counts: bool


class FlavorFilters:
    """For shapes that differ only in their flavors, on one view."""

    def __init__(self, view: HostView) -> None:
        self._view = view
        self._states = {}
        for node in view.states:
            state = view.copy_of(node, collections.defaultdict(dict))
            view.complete_state(state)
            residents.count_holds(state, view.providers.by_uuid[node])
            self._states[node] = state
        self._passing: dict[_Rule, set[str]] = {}
        #: How many servers a node is known to take, and whether it takes no more.
        self._taking: dict[_Rule, dict[str, tuple[int, bool]]] = (
            collections.defaultdict(dict)
        )

    def passing(self, prepared: PreparedShape) -> set[str]:
        """The nodes that every filter but the fitting ones passes now."""
        prepared = cast(NovaShape, prepared)
        nodes = set(self._states)
        for rule in self._rules(prepared):
            if rule not in self._passing:
                states = list(self._states.values())
                if rule.key is prepared:
                    states = [self._offered(prepared, node) for node in self._states]
                passed = rule.filter.filter_all(states, prepared.spec) or ()
                self._passing[rule] = {state.uuid for state in passed}
            nodes &= self._passing[rule]
        return nodes

    def taking(self, prepared: PreparedShape) -> Taking:
        prepared = cast(NovaShape, prepared)
        counting = [(r, self._taking[r]) for r in self._rules(prepared) if r.counts]

        def takes(node: str, wanted: int) -> int:
            for rule, by_node in counting:
                known, full = by_node.get(node, (1, False))
                if known < wanted and not full:
                    passes = functools.partial(self._passes_with, rule, prepared, node)
                    known = headroom.first_false(wanted, passes)
                    by_node[node] = known, known < wanted
                wanted = min(wanted, known)
            return wanted

        return takes

    def per_member(self, prepared: PreparedShape) -> Fitting:
        prepared = cast(NovaShape, prepared)
        spec = prepared.spec
        wants = bool(
            spec.numa_topology or (spec.pci_requests and spec.pci_requests.requests)
        )
        fitters = list(filter(_fits, self._view.host_manager.enabled_filters))
        known = all(
            known_name(one) in ("NUMATopologyFilter", "PciPassthroughFilter")
            for one in fitters
        )
        return Fitting(bool(fitters) and (wants or not known), known)

    def hardware(self, node: str) -> str:
        """Equal for nodes that the NUMA and PCI filters cannot tell apart."""
        state = self._states[node]
        cells = state.numa_topology and state.numa_topology.obj_to_primitive()
        pools = state.pci_stats and state.pci_stats.pools
        ratios = state.cpu_allocation_ratio, state.ram_allocation_ratio
        return repr((cells, pools, ratios))

    def _rules(self, prepared: NovaShape) -> list[_Rule]:
        enabled = self._view.host_manager.enabled_filters
        return [_rule(one, prepared) for one in enabled if not _fits(one)]

    def _offered(self, prepared: NovaShape, node: str) -> Any:
        state = self._states[node]
        state.allocation_candidates = [
            candidates.to_request(one) for one in prepared.candidates.get(node, ())
        ]
        return state

    def _passes_with(
        self, rule: _Rule, prepared: NovaShape, node: str, servers: int
    ) -> bool:
        state = copy.copy(self._offered(prepared, node))
        size = {name: amount * servers for name, amount in prepared.query.size.items()}
        residents.count(state, size, servers)
        return any(rule.filter.filter_all([state], prepared.spec) or ())


def _rule(one: Any, prepared: NovaShape) -> _Rule:
    name = known_name(one)
    if name in _BLIND or name in _COUNTING:
        return _Rule(one, None, counts=name in _COUNTING)
    if name in _SCOPES:
        read = frozenset(
            (key, value)
            for key, value in prepared.shape.flavor.extra_specs.items()
            if ":" not in key or key.startswith(_SCOPES[name])
        )
        if not any(key.endswith(_CHARGED) for key, _ in read):
            return _Rule(one, read, counts=False)
        return _Rule(one, prepared, counts=True)
    return _Rule(one, prepared, counts=not one.run_filter_once_per_request)


def _fits(one: Any) -> bool:
    return isinstance(one, filters.CandidateFilterMixin)
