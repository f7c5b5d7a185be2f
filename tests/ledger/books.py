"""What the tables say, worked out with none of the ledger's code."""

import collections
import dataclasses
import json

DIMENSIONS = {"cpus": "VCPU", "memory": "MEMORY_MB", "disk": "DISK_GB"}


def flat(amounts):
    return collections.Counter(
        {(p, name): n for p, size in amounts.items() for name, n in size.items()}
    )


def nested(counter):
    amounts = {}
    for (provider, name), amount in counter.items():
        amounts.setdefault(provider, {})[name] = amount
    return amounts


def of_class(counter, name):
    return sum(amount for (_, each), amount in counter.items() if each == name)


@dataclasses.dataclass
class Hold:
    id: str
    claim: str
    project: str
    entry: int
    node: str
    server: str | None
    drains: str | None
    displaced: bool
    amounts: collections.Counter
    held: collections.Counter

    @property
    def available(self):
        return not (self.server or self.displaced)


class Books:
    """Amounts are counters by (provider, resource class)."""

    def __init__(self, placement, migrations):
        """:param migrations: each migration's server, as the caller remembers it"""
        rows = placement.rows
        providers = dict(rows("SELECT id, uuid FROM resource_providers"))
        classes = dict(rows("SELECT id, name FROM resource_classes"))
        self.capacity = {
            (providers[p], classes[c]): total
            for p, c, total in rows(
                "SELECT resource_provider_id, resource_class_id, total FROM inventories"
            )
        }
        self.allocations = collections.defaultdict(collections.Counter)
        for consumer, p, c, used in rows(
            "SELECT consumer_id, resource_provider_id, resource_class_id, used"
            " FROM allocations"
        ):
            self.allocations[consumer][providers[p], classes[c]] = used
        self.used = sum(self.allocations.values(), collections.Counter())
        self.owners = dict(
            rows(
                "SELECT uuid, external_id FROM consumers"
                " JOIN projects ON projects.id = project_id"
            )
        )
        self.disabled = {
            providers[id_]
            for (id_,) in rows(
                "SELECT r.id FROM resource_providers r JOIN resource_provider_traits t"
                " ON t.resource_provider_id = r.root_provider_id JOIN traits"
                " ON traits.id = trait_id WHERE traits.name = 'COMPUTE_STATUS_DISABLED'"
            )
        }
        self.claims, self.limits, self.shapes, owners = {}, {}, {}, {}
        for key, id_, project, limits, shapes in rows(
            "SELECT id, uuid, project_id, limits, shapes FROM placeable_claims"
            " WHERE NOT deleted AND expires_at > '2002-01-01' ORDER BY id"
        ):
            self.claims[id_] = project.decode()
            self.limits[id_] = json.loads(limits or "{}")
            self.shapes[id_] = json.loads(shapes)
            owners[key] = id_
        self.holds = self._holds(rows, owners, migrations)
        self.held = sum((h.held for h in self.holds.values()), collections.Counter())

    def _holds(self, rows, owners, migrations):
        amounts = collections.defaultdict(collections.Counter)
        for key, provider, name, amount in rows(
            "SELECT hold_id, provider, resource_class, amount FROM placeable_amounts"
        ):
            amounts[key][provider, name] = amount
        holds = {}
        for key, id_, owner, entry, node, server, drains, displaced in rows(
            "SELECT id, uuid, claim_id, entry, node, server_id, drains, displaced_at"
            " FROM placeable_holds ORDER BY id"
        ):
            if claim := owners.get(owner):
                held = amounts[key] - self.allocations[server]
                for migration in (m for m, s in migrations.items() if s == server):
                    held -= self.allocations[migration]
                holds[id_] = Hold(
                    *(id_, claim, self.claims[claim], entry, node),
                    server if held != amounts[key] else None,
                    *(drains, bool(displaced), amounts[key], held),
                )
        return holds

    @property
    def has_floors(self):
        return any(self.limits.values())

    @property
    def bindings(self):
        return {(hold.id, hold.server) for hold in self.holds.values() if hold.server}

    def hold_of(self, server):
        return next((h for h in self.holds.values() if h.server == server), None)

    def room(self, key):
        return self.capacity.get(key, 0) - self.used[key] - self.held[key]

    def fits(self, amounts):
        return all(amount <= self.room(key) for key, amount in amounts.items())

    def has(self, project, name):
        mine = [a for c, a in self.allocations.items() if self.owners.get(c) == project]
        mine += [hold.held for hold in self.holds.values() if hold.project == project]
        return sum(of_class(amounts, name) for amounts in mine)

    def limit(self, project, dimension):
        return sum(
            limits.get(dimension, 0)
            for claim, limits in self.limits.items()
            if self.claims[claim] == project
        )

    def floor(self, project, dimension):
        has = self.has(project, DIMENSIONS[dimension])
        return max(0, self.limit(project, dimension) - has)

    def commitment(self, project, dimension):
        return self.has(project, DIMENSIONS[dimension]) + self.floor(project, dimension)

    def spare(self, dimension):
        """Total room less all floors."""
        total = sum(
            self.room((provider, name))
            for provider, name in self.capacity
            if name == DIMENSIONS[dimension] and provider not in self.disabled
        )
        return total - sum(self.floor(p, dimension) for p in set(self.claims.values()))
