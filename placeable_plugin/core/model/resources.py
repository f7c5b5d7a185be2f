"""Resource classes, and the sums that tenants know them by."""

import collections
from collections.abc import Iterator, Mapping

VCPU = "VCPU"
PCPU = "PCPU"
MEMORY_MB = "MEMORY_MB"
DISK_GB = "DISK_GB"
ORDINARY = frozenset({VCPU, MEMORY_MB, DISK_GB})

DIMENSIONS = {"cpus": (VCPU, PCPU), "memory": (MEMORY_MB,), "disk": (DISK_GB,)}
IN_DIMENSIONS = frozenset(name for names in DIMENSIONS.values() for name in names)

#: Resource class to amount.
Size = dict[str, int]
#: Provider uuid to what is taken from it.
Amounts = dict[str, Size]


def each(amounts: Amounts) -> Iterator[tuple[str, str, int]]:
    for provider, size in amounts.items():
        for resource_class, amount in size.items():
            yield provider, resource_class, amount


def at(amounts: Amounts, provider: str, resource_class: str) -> int:
    return amounts[provider].get(resource_class, 0) if provider in amounts else 0


def total(*many: Amounts) -> collections.Counter[str]:
    size: collections.Counter[str] = collections.Counter()
    for amounts in many:
        for part in amounts.values():
            size.update(part)
    return size


def overlap(first: Amounts, second: Amounts) -> int:
    """Count the inventories that both draw on."""
    return sum(1 for provider, name, _ in each(first) if at(second, provider, name))


def less(amounts: Amounts, taken: Amounts) -> Amounts:
    """Subtract, keeping only what stays above zero."""
    rest: Amounts = {}
    for provider, name, amount in each(amounts):
        if (left := amount - at(taken, provider, name)) > 0:
            rest.setdefault(provider, {})[name] = left
    return rest


def uncovered(size: Mapping[str, int], by: Mapping[str, int]) -> list[str]:
    return [name for name, amount in size.items() if amount > by.get(name, 0)]


def dimensions(size: Mapping[str, int]) -> dict[str, int]:
    return {
        dimension: sum(size.get(name, 0) for name in classes)
        for dimension, classes in DIMENSIONS.items()
    }


def without_ports(size: Mapping[str, int]) -> Size:
    """Leave out bandwidth and packet rate, which a hold need not cover."""
    return {name: n for name, n in size.items() if not name.startswith("NET_")}
