"""A host's free PCI devices, made cheap to copy."""

import copy
from typing import Any

from nova.pci import stats


class DevicePools(stats.PciDeviceStats):
    """Nova copies these for each fit, with all of the host's NUMA cells.

    A scheduler changes only the pools' counts, so the rest can be shared.
    """

    def __deepcopy__(self, memo: Any) -> "DevicePools":
        copied = copy.copy(self)
        copied.pools = [dict(pool) for pool in self.pools]
        return copied

    @classmethod
    def like(cls, original: Any) -> "DevicePools":
        pools: DevicePools = cls.__new__(cls)
        pools.__dict__.update(vars(original))
        return pools
