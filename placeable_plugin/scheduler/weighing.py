"""The operator's weighers, with each host weighed once until it is charged."""

import collections
from collections.abc import Callable, Iterable
from typing import Any

from nova import weights as nova_weights

from placeable_plugin.conf import CONF
from placeable_plugin.core.ranking import Weights
from placeable_plugin.scheduler.asks import Ask

#: Nova's weighers that look only at the host. Their multipliers, like those of
#: the next two sets, depend only on its aggregates.
_BY_HOST = {
    "BuildFailureWeigher",
    "CPUWeigher",
    "DiskWeigher",
    "HypervisorVersionWeigher",
    "IoOpsWeigher",
    "MetricsWeigher",
    "NumInstancesWeigher",
    "PCIWeigher",
    "RAMWeigher",
}
_BY_GROUP = {"ServerGroupSoftAffinityWeigher", "ServerGroupSoftAntiAffinityWeigher"}
_BY_SHAPE = {"CrossCellWeigher", "ImagePropertiesWeigher"}


def _name(weigher: Any) -> str | None:
    kind = type(weigher)
    known = (
        kind.__module__.startswith("nova.")
        and kind.__name__ in _BY_HOST | _BY_GROUP | _BY_SHAPE
    )
    return kind.__name__ if known else None


class Weighing:
    def __init__(self, weighers: list[Any], state_of: Callable[[str], Any]) -> None:
        self._weighers = [(weigher, _name(weigher)) for weigher in weighers]
        self._state_of = state_of
        self._raw: dict[tuple[int, Any], dict[str, float]] = collections.defaultdict(
            dict
        )
        self._multipliers: dict[int, dict[str, float]] = collections.defaultdict(dict)
        self._by_aggregates: dict[tuple[Any, ...], float] = {}
        #: Whether some weigher scores a host by comparing it with the others.
        self.whole_list = any(
            type(weigher).weigh_objects is not nova_weights.BaseWeigher.weigh_objects
            for weigher in weighers
        )
        #: Whether some weigher may fail on, or be slow for, a host that a filter drops.
        self.filter_first = (
            any(name is None for _, name in self._weighers)
            or bool(CONF.metrics.weight_setting)
            or bool(getattr(CONF.filter_scheduler, "image_props_weight_multiplier", 0))
        )

    def weigh(self, ask: Ask, nodes: list[str]) -> list[Weights]:
        found = []
        for index, (weigher, name) in enumerate(self._weighers):
            raw = self._raw[index, self._reads(name, ask)]
            if missing := [node for node in nodes if node not in raw]:
                hosts = [
                    nova_weights.WeighedObject(self._state_of(n), 0.0) for n in missing
                ]
                raw.update(
                    zip(missing, weigher.weigh_objects(hosts, ask.spec), strict=True)
                )
                self._multiply(index, missing)
            multipliers = self._multipliers[index]
            found.append(
                Weights(
                    [raw[node] for node in nodes],
                    [multipliers[node] for node in nodes],
                    weigher.minval,
                    weigher.maxval,
                )
            )
        return found

    def forget(self, nodes: Iterable[str], ask: Ask | None = None) -> None:
        """:param ask: one whose group has gained a member"""
        for node in nodes:
            for raw in self._raw.values():
                raw.pop(node, None)
        # An unknown weigher's results for one ask are of no use to the next.
        for key in [key for key in self._raw if isinstance(key[1], Ask)]:
            if key[1] is not ask or (ask and ask.nova_group):
                del self._raw[key]

    @staticmethod
    def _reads(name: str | None, ask: Ask) -> Any:
        if name in _BY_GROUP:
            return ask.shape.group
        if name in _BY_SHAPE:
            return ask.shape.image_id
        return None if name else ask

    def _multiply(self, index: int, nodes: list[str]) -> None:
        weigher, name = self._weighers[index]
        for node in nodes:
            state = self._state_of(node)
            key = (index, *map(id, state.aggregates))
            if not name or key not in self._by_aggregates:
                self._by_aggregates[key] = weigher.weight_multiplier(state)
            self._multipliers[index][node] = self._by_aggregates[key]
