"""What a server's networks and ports ask of a node.

Claims store these, so that upkeep needs neither Neutron nor the tenant's token.
"""

import collections
from dataclasses import dataclass

from placeable_plugin.core.model.hardware import Devices
from placeable_plugin.core.model.resources import Size


@dataclass(frozen=True)
class PortGroup:
    """Bandwidth or packet rate that a port wants of one provider."""

    size: Size
    traits: frozenset[str]


@dataclass(frozen=True)
class Networks:
    ids: frozenset[str] = frozenset()
    #: For each routed network, the aggregates of which a node must be in one.
    segments: tuple[tuple[str, ...], ...] = ()
    groups: tuple[PortGroup, ...] = ()
    #: Sets of indexes into ``groups``, whose providers must be in one subtree.
    same_subtree: tuple[tuple[int, ...], ...] = ()
    functions: tuple[Devices, ...] = ()
    physnets: frozenset[str] = frozenset()
    tunneled: bool = False

    @property
    def size(self) -> collections.Counter[str]:
        """What its ports take in Placement."""
        size: collections.Counter[str] = collections.Counter()
        for group in self.groups:
            size.update(group.size)
        return size

    @property
    def function_counts(self) -> collections.Counter[str]:
        """Its SR-IOV functions, each named ``sriov:PHYSNET``."""
        return collections.Counter(
            f"sriov:{one.specs[0].get('physical_network')}" for one in self.functions
        )


NO_NETWORKS = Networks()
