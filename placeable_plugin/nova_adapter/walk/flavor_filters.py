"""The operator's filters, run once for all the flavors that they cannot tell apart.

Only Nova's own classes are trusted to look at no more than is listed here. Any
other filter, even a subclass of one of them, is run for each flavor.
"""

import collections
import copy
import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from nova.scheduler import filters

from placeable_plugin.core.walk import headroom
from placeable_plugin.nova_adapter import candidates
from placeable_plugin.nova_adapter.hosts import residents
from placeable_plugin.nova_adapter.walk.preparation import Ask
from placeable_plugin.nova_adapter.hosts.view import Snapshot
from placeable_plugin.nova_adapter.walk.filter_stages import known_name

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


class Verdicts:
    """For asks that differ only in their flavors, on one snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self.states = {}
        for node in snapshot.states:
            state = snapshot.copy_of(node, collections.defaultdict(dict))
            snapshot.complete_state(state)
            residents.count_holds(state, snapshot.providers.by_uuid[node])
            self.states[node] = state
        self._passing: dict[_Rule, set[str]] = {}
        #: How many servers a node is known to take, and whether it takes no more.
        self._taking: dict[_Rule, dict[str, tuple[int, bool]]] = (
            collections.defaultdict(dict)
        )

    def passing(self, ask: Ask) -> set[str]:
        """The nodes that every filter but the fitting ones passes now."""
        nodes = set(self.states)
        for rule in self._rules(ask):
            if rule not in self._passing:
                states = list(self.states.values())
                if rule.key is ask:
                    states = [self._offered(ask, node) for node in self.states]
                passed = rule.filter.filter_all(states, ask.spec) or ()
                self._passing[rule] = {state.uuid for state in passed}
            nodes &= self._passing[rule]
        return nodes

    def taking(self, ask: Ask) -> Taking:
        counting = [(r, self._taking[r]) for r in self._rules(ask) if r.counts]

        def takes(node: str, wanted: int) -> int:
            for rule, by_node in counting:
                known, full = by_node.get(node, (1, False))
                if known < wanted and not full:
                    passes = functools.partial(self._passes_with, rule, ask, node)
                    known = headroom.first_false(wanted, passes)
                    by_node[node] = known, known < wanted
                wanted = min(wanted, known)
            return wanted

        return takes

    def fitting(self, ask: Ask) -> Fitting:
        spec = ask.spec
        wants = bool(
            spec.numa_topology or (spec.pci_requests and spec.pci_requests.requests)
        )
        fitters = list(filter(_fits, self._snapshot.host_manager.enabled_filters))
        known = all(
            known_name(one) in ("NUMATopologyFilter", "PciPassthroughFilter")
            for one in fitters
        )
        return Fitting(bool(fitters) and (wants or not known), known)

    def _rules(self, ask: Ask) -> list[_Rule]:
        enabled = self._snapshot.host_manager.enabled_filters
        return [_rule(one, ask) for one in enabled if not _fits(one)]

    def _offered(self, ask: Ask, node: str) -> Any:
        state = self.states[node]
        state.allocation_candidates = [
            candidates.to_request(one) for one in ask.candidates.get(node, ())
        ]
        return state

    def _passes_with(self, rule: _Rule, ask: Ask, node: str, servers: int) -> bool:
        state = copy.copy(self._offered(ask, node))
        size = {name: amount * servers for name, amount in ask.demand.size.items()}
        residents.count(state, size, servers)
        return any(rule.filter.filter_all([state], ask.spec) or ())


def _rule(one: Any, ask: Ask) -> _Rule:
    name = known_name(one)
    if name in _BLIND or name in _COUNTING:
        return _Rule(one, None, counts=name in _COUNTING)
    if name in _SCOPES:
        read = frozenset(
            (key, value)
            for key, value in ask.shape.flavor.extra_specs.items()
            if ":" not in key or key.startswith(_SCOPES[name])
        )
        if not any(key.endswith(_CHARGED) for key, _ in read):
            return _Rule(one, read, counts=False)
        return _Rule(one, ask, counts=True)
    return _Rule(one, ask, counts=not one.run_filter_once_per_request)


def _fits(one: Any) -> bool:
    return isinstance(one, filters.CandidateFilterMixin)
