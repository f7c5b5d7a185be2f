"""The operator's filters, each with the stage that it stands for."""

from collections.abc import Iterable
from typing import Any

from nova import filters

from placeable_plugin.core.model.refusal import Drop, Stage

_STAGES = {
    "NUMATopologyFilter": Stage.sufficient_idle_cpu,
    "PciPassthroughFilter": Stage.sufficient_idle_cpu,
    "DifferentHostFilter": Stage.affinity_constraints,
    "SameHostFilter": Stage.affinity_constraints,
    "ServerGroupAffinityFilter": Stage.affinity_constraints,
    "ServerGroupAntiAffinityFilter": Stage.affinity_constraints,
    "NumInstancesFilter": Stage.queue_state,
    "IoOpsFilter": Stage.sufficient_idle_disk,
    "MetricsFilter": Stage.sufficient_idle_disk,
}


class StagedFilters:
    def __init__(self, enabled: Iterable[Any]) -> None:
        #: Those that override how the list is filtered, and so must see all of it.
        self.whole_list = []
        self._each: list[tuple[Drop, Any]] = []
        for one in enabled:
            kind = type(one)
            if kind.filter_all is not filters.BaseFilter.filter_all:
                self.whole_list.append(one)
            else:
                stages = (
                    _STAGES[c.__name__] for c in kind.__mro__ if c.__name__ in _STAGES
                )
                self._each.append(
                    (Drop(next(stages, Stage.is_hypervisor), kind.__name__), one)
                )
        self._each.sort(key=lambda pair: pair[0].stage)

    def has(self, stage: Stage) -> bool:
        return any(drop.stage is stage for drop, _ in self._each)

    def drop(
        self,
        state: Any,
        spec: Any,
        stage: Stage | None = None,
        *,
        whole_list: bool = True,
    ) -> Drop | None:
        """The first filter, of one stage or of all, that drops a host.

        A whole-list filter never decides from one host alone. It is shown one only
        when its stage is asked for, to explain a host that is dropped already.
        """
        for drop, one in self._each:
            if stage in (None, drop.stage) and not any(one.filter_all([state], spec)):
                return drop
        for one in (
            self.whole_list if whole_list and stage is Stage.is_hypervisor else ()
        ):
            if not any(one.filter_all([state], spec) or ()):
                return Drop(Stage.is_hypervisor, type(one).__name__)
        return None
