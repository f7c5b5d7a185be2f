"""Short ways to write core's values."""

import datetime
import random

from placeable_plugin.core.model.claim import Claim, Displacement, Hold
from placeable_plugin.core.model.providers import SHARING_TRAIT, Inventory, Provider
from placeable_plugin.core.model.shape import Flavor, Shape
from placeable_plugin.core.walk.best_fit import Offer

NOW = datetime.datetime(2030, 1, 2, 3, 4, 5)
DISPLACED = Displacement("silent", NOW)


def seeded(cases):
    """Yield each case's seed, for a failure to name, and its dice."""
    return ((seed, random.Random(seed)) for seed in range(cases))


def shape(cpus=2, memory=4096, disk=10, flavor="f", size=(), specs=(), **fields):
    amounts = {"VCPU": cpus, "MEMORY_MB": memory, "DISK_GB": disk, **dict(size)}
    return Shape(
        Flavor(flavor, "name", cpus, memory, disk, extra_specs=dict(specs)),
        {name: amount for name, amount in amounts.items() if amount},
        **{"project_id": "project", **fields},
    )


def hold(id="h", node="a", entry=0, serial=0, held=None, **fields):
    return Hold(id, entry, serial, node, held or {}, held or {}, **fields)


def offer(id, node, rank=0, **size):
    return Offer((rank,), hold(id, node, held={node: size}))


def claim(*shapes, id="c", **fields):
    """Unless told otherwise, a hold for each shape, oldest first: c0, c1 and so on."""
    usual = {
        "name": "name",
        "project_id": "project",
        "user_id": None,
        "state": "active",
        "match": "any",
        "limits": None,
        "drain_host": None,
        "holds": [hold(f"{id}{i}", entry=i, serial=i) for i in range(len(shapes))],
        **dict.fromkeys(("expires_at", "created_at", "updated_at"), NOW),
    }
    return Claim(id, shapes=list(shapes), **usual | fields)


def inventory(
    capacity, used=0, held=0, min_unit=1, max_unit=2**31, step_size=1, **more
):
    return Inventory(capacity, used, held, min_unit, max_unit, step_size, **more)


def provider(uuid, root=None, traits=(), aggregates=(), **inventories):
    """:param inventories: each a `inventory`, or just its capacity"""
    return Provider(
        uuid,
        root or uuid,
        "stamp",
        frozenset(traits),
        frozenset(aggregates),
        {
            name: inventory(one) if isinstance(one, int) else one
            for name, one in inventories.items()
        },
    )


def storage(uuid, disk, aggregates="x", traits=()):
    return provider(uuid, None, [SHARING_TRAIT, *traits], aggregates, DISK_GB=disk)
